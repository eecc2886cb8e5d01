"""Replacing a set of files, such that old and new ones never read as one set."""

from __future__ import annotations

import tempfile
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Self

from feedline.storage.atomic import put_in_place, remove_leftovers, sync, temporary_beside
from feedline.storage.faults import PLACEHOLDER
from feedline.storage.location import Location


class Replacement:
    """Write each file where `stage` says, and then `commit`. Until then no file is changed.

    While the files are put in place, the first is a placeholder that no program reads as data.
    """

    def __init__(self, folder: Location) -> None:
        self._stack = ExitStack()
        self._staged: dict[Location, Path] = {}
        self.has_begun = False
        if folder.is_remote:
            self.scratch = Path(self._stack.enter_context(tempfile.TemporaryDirectory(prefix="feedline-")))
        else:
            self.scratch = Path(folder.address)
            self.scratch.mkdir(parents=True, exist_ok=True)
            remove_leftovers(self.scratch)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._stack.close()

    def stage(self, target: Location) -> Path:
        self._staged[target] = self._temporary(target)
        return self._staged[target]

    def commit(self, outdated: Sequence[Location] = ()) -> None:
        """`outdated` files are removed in the same step."""
        first, *others = self._staged.items()
        steps = [*(self._step(*each) for each in others), *(file.unlink for file in outdated)]
        if steps:
            (placeholder := self._temporary(first[0])).write_bytes(PLACEHOLDER)
            steps.insert(0, self._step(first[0], placeholder))
        steps.append(self._step(*first))
        interrupt = None
        while steps:
            try:
                steps[0]()
                del steps[0]
                self.has_begun = True
            except KeyboardInterrupt as error:
                if first[0].is_remote:
                    raise
                interrupt = error  # what is left takes a moment, and the old set is already lost
        if interrupt:
            raise interrupt

    def _temporary(self, target: Location) -> Path:
        return self._stack.enter_context(
            temporary_beside(self.scratch / "part" if target.is_remote else target.address)
        )

    def _step(self, target: Location, temporary: Path) -> Callable[[], object]:
        if target.is_remote:
            return partial(target.upload, temporary)  # type: ignore[attr-defined]
        sync(temporary)
        return lambda: temporary.exists() and put_in_place(temporary, target.address)  # type: ignore[func-returns-value]
