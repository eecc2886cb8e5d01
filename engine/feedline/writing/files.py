"""Choosing the format, dividing the rows among shards, and putting the files in place."""

from __future__ import annotations

import re
import tempfile
from collections.abc import Callable, Iterable, Mapping
from contextlib import ExitStack
from functools import partial
from importlib import import_module
from numbers import Integral
from pathlib import Path
from typing import Any

from feedline.data import Schema
from feedline.errors import DataError, FeedlineError, PlanError
from feedline.formats.records.mindrecord import MAX_SHARDS, index_path
from feedline.ops import PathLike
from feedline.passes.pipeline import Pipeline
from feedline.plan import Source, walk
from feedline.plan.node import ENDLESS
from feedline.runtime import probing
from feedline.runtime.run import Run
from feedline.storage import Location
from feedline.storage.faults import StorageError
from feedline.storage.replacing import Replacement
from feedline.writing.rows import Output, Part, flat_rows, spooled

_MODULES = {
    ".tfrecord": "tfrecord",
    ".tfrecord.gz": "tfrecord",
    ".mindrecord": "mindrecord",
    ".parquet": "parquet",
    ".bin": "tokens",
}
SUFFIXES = tuple(_MODULES)


def write(
    pipeline: Pipeline, path: PathLike, *, shards: int = 1, progress: Callable[[int], None] | None = None
) -> int:
    """Write epoch 0 of a pipeline, and return the number of rows."""
    pipeline = pipeline.without_device()
    with Run(pipeline, 1) as run:
        return write_epoch(pipeline, iter(next(run)), path, shards=shards, progress=progress)


def write_epoch(
    pipeline: Pipeline,
    rows: Iterable[Mapping[str, Any]],
    path: PathLike,
    *,
    shards: int,
    progress: Callable[[int], None] | None,
) -> int:
    """`write`, for a caller that runs the pipeline itself."""
    shard_paths(path, shards)
    size = probing.size(pipeline)
    if size == ENDLESS:
        raise PlanError("the rows never end. Add take(n), or give repeat a count.", node="write")
    total = size if pipeline.options.on_error == "raise" else None
    outdated = partial(_outdated, pipeline, path, shards)
    return write_rows(
        pipeline.plan.schema, rows, path, shards=shards, total=total, progress=progress, outdated=outdated
    )


def earlier_shards(path: PathLike | Location, shards: int) -> list[Location]:
    """Files of this name from another shard count, which a pattern would read along with the new ones."""
    (whole,) = shard_paths(path)
    suffix = _suffix(whole)
    stem, ending = re.escape(whole.name[: -len(suffix)]), re.escape(whole.name[-len(suffix) :])
    pattern = (
        rf"{stem}{ending}\d{{0,3}}" if suffix == ".mindrecord" else rf"{stem}(-\d{{5}}-of-\d{{5}})?{ending}"
    )
    try:
        names = whole.parent.listing().files
    except (FileNotFoundError, StorageError):  # what may be written to need not be listed
        return []
    found = {whole.with_name(name) for name in names if re.fullmatch(pattern, name)}
    return sorted(found - set(shard_paths(path, shards)))


def _outdated(pipeline: Pipeline, path: PathLike, shards: int) -> list[Location]:
    if not (earlier := earlier_shards(path, shards)):
        return []
    sources = (node for node in walk(pipeline.plan) if isinstance(node, Source))
    inputs = {str(Location(file).resolve()) for source in sources for file in source.reader.files()}
    if not inputs.isdisjoint(str(file.resolve()) for file in earlier):  # what the rows were read from stays
        return []
    return earlier + [index_path(file) for file in earlier if _suffix(Location(path)) == ".mindrecord"]


def write_rows(
    schema: Schema,
    rows: Iterable[Mapping[str, Any]],
    path: PathLike | Location,
    *,
    shards: int = 1,
    total: int | None = None,
    progress: Callable[[int], None] | None = None,
    outdated: Callable[[], list[Location]] = list,
) -> int:
    """Write rows in the format that the suffix names, and return their number.

    Give the plan's own schema: every row must fit it, and an unknown dtype or rank is taken from the first.
    Shards get consecutive rows in equal shares of `total`; without it, the rows first go to a temporary file
    to be counted. `progress` is told how many rows have been taken. No file is changed, and none that is
    `outdated` removed, until all rows are written.
    """
    targets = shard_paths(path, shards)
    writer = import_module(f"feedline.writing.{_MODULES[_suffix(Location(path))]}")
    count, files = 0, None

    def count_row() -> None:
        nonlocal count
        count += 1
        if progress:
            progress(count)

    try:
        with ExitStack() as stack:
            files = stack.enter_context(Replacement(targets[0].parent))
            if taken := next((each for each in targets if not each.is_remote and each.is_dir()), None):
                raise DataError("this is a folder. Choose another name.", place=str(taken))
            schema, flat = flat_rows(schema, rows, count_row)
            if shards > 1 and total is None:
                flat = spooled(schema, flat, stack.enter_context(tempfile.TemporaryFile(dir=files.scratch)))
                total = count
            parts = [
                Part(target, share)
                for target, share in zip(targets, _shares(total or 0, shards), strict=True)
            ]
            writer.write(Output(schema, flat, parts, files.stage))
            files.commit(outdated())
    except FeedlineError as error:
        raise error.at("write") from error.__cause__
    except OSError as error:
        reason = f"{error.strerror or error}. Check the folder and its free space."
        reason += " The shards cannot be read until they are written again." * bool(files and files.has_begun)
        raise DataError(reason, node="write", place=str(Location(path))) from error
    return count


def shard_paths(path: PathLike | Location, shards: int = 1) -> list[Location]:
    """The files that get the rows, named as each format's own tools name them."""
    target = Location(path)
    target = target if target.is_remote else Location(Path(target.address).expanduser().absolute())
    suffix = _suffix(target)
    if not isinstance(shards, Integral) or not 1 <= shards <= MAX_SHARDS:
        raise PlanError(
            f"shards must be a whole number from 1 to {MAX_SHARDS}, not {shards!r}.", node="write"
        )
    if shards == 1:
        return [target]
    if suffix == ".mindrecord":
        return [target.with_name(f"{target.name}{number}") for number in range(shards)]
    stem, ending = target.name[: -len(suffix)], target.name[-len(suffix) :]
    return [target.with_name(f"{stem}-{number:05}-of-{shards:05}{ending}") for number in range(shards)]


def _suffix(path: Location) -> str:
    for suffix in SUFFIXES:
        if path.name.lower().endswith(suffix):
            return suffix
    reason = f"the name picks the format, so it must end in one of {', '.join(SUFFIXES)}."
    raise PlanError(reason, node="write", place=str(path))


def _shares(total: int, shards: int) -> list[int | None]:
    """The last shard takes whatever is left."""
    if shards > max(total, 1):
        raise PlanError(f"{total} rows cannot fill {shards} shards. Ask for fewer shards.")
    share, extra = divmod(total, shards)
    return [*(share + (number < extra) for number in range(shards - 1)), None]
