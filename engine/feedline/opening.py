"""`feedline.open`: the source that a file or folder calls for."""

from __future__ import annotations

import sys
import warnings
from dataclasses import replace
from typing import Any

from feedline.dataset import Dataset
from feedline.entry import concat, source_function
from feedline.errors import DataError, DataWarning, PlanError
from feedline.ops import PathLike
from feedline.storage import Location


def open(path: PathLike, split: str | None = None, *, quiet: bool = False, **options: Any) -> Dataset:
    """Read a file, folder or URL with the source that its layout calls for.

    Without `split` it reads the training split, and "all" joins them. `options` go to the source. Unless
    `quiet`, the call that it picked is printed to standard error. If two layouts fit, it names both.
    """
    from feedline.layouts import only_layout

    if not isinstance(path, str) and not hasattr(path, "__fspath__"):
        raise PlanError(f"it takes one path or URL, not a {type(path).__name__}.", node="open")
    if not isinstance(split, str | None):
        raise PlanError(f"split must be a name such as 'train', not {split!r}.", node="open")
    try:
        layout = only_layout(Location(path))
        names = layout.names_for(split)
    except OSError as error:
        raise DataError(
            f"{error.strerror or error}. Check the path.", node="open", place=str(Location(path))
        ) from None
    except (DataError, PlanError) as error:
        raise error.at("open", "") from None
    choices = [layout.splits[name] for name in names]
    if len(choices) > 1 and "split" in choices[0].params:
        choices = [replace(choices[0], params={**choices[0].params, "split": "all"})]
    choices = [replace(choice, params={**choice.params, **options}) for choice in choices]
    if guesses := choices[0].guesses():
        assumed = ", ".join(f"{name}={value!r}" for name, value in guesses.items())
        reason = (
            f"open: the file does not tell its {' or '.join(guesses)}, so {assumed} is assumed. Pass them."
        )
        warnings.warn(reason, DataWarning, stacklevel=2)
        choices = [replace(choice, params={**choice.params, **guesses}) for choice in choices]
    if not quiet:
        print(f"Opened {' and '.join(map(str, choices))}. {layout.rest(names)}".rstrip(), file=sys.stderr)
    parts = [source_function(choice.source)(**choice.params) for choice in choices]
    return parts[0] if len(parts) == 1 else concat(parts)
