"""Choosing the format, dividing the rows among shards, and putting the files in place."""

from __future__ import annotations

import re
import tempfile
from collections.abc import Callable, Iterable, Mapping
from contextlib import ExitStack
from importlib import import_module
from numbers import Integral
from pathlib import Path
from typing import Any

from feedline.data import Schema
from feedline.errors import DataError, FeedlineError, PlanError
from feedline.formats.records.mindrecord import MAX_SHARDS
from feedline.ops import PathLike
from feedline.passes.pipeline import Pipeline
from feedline.plan import Source, walk
from feedline.plan.node import ENDLESS
from feedline.runtime import probing
from feedline.runtime.run import Run
from feedline.storage.atomic import atomic_path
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
    count = write_rows(pipeline.plan.schema, rows, path, shards=shards, total=total, progress=progress)
    _remove_earlier_shards(pipeline, path, shards)
    return count


def earlier_shards(path: PathLike, shards: int) -> list[Path]:
    """Files of this name from another shard count, which a pattern would read along with the new ones."""
    (whole,), suffix = shard_paths(path), _suffix(Path(path))
    stem, ending = re.escape(whole.name[: -len(suffix)]), re.escape(whole.name[-len(suffix) :])
    pattern = (
        rf"{stem}{ending}\d{{0,3}}" if suffix == ".mindrecord" else rf"{stem}(-\d{{5}}-of-\d{{5}})?{ending}"
    )
    found = {file for file in whole.parent.iterdir() if re.fullmatch(pattern, file.name) and file.is_file()}
    return sorted(found - set(shard_paths(path, shards)))


def _remove_earlier_shards(pipeline: Pipeline, path: PathLike, shards: int) -> None:
    try:
        if not (earlier := earlier_shards(path, shards)):
            return
        sources = (node for node in walk(pipeline.plan) if isinstance(node, Source))
        inputs = {Path(file).resolve() for source in sources for file in source.reader.files()}
        if inputs.isdisjoint(file.resolve() for file in earlier):  # what the rows were read from stays
            for file in earlier:
                file.unlink()
                if _suffix(Path(path)) == ".mindrecord":
                    file.with_name(f"{file.name}.db").unlink(missing_ok=True)
    except OSError as error:
        reason = f"the rows are written, but an earlier shard cannot be removed: {error.strerror}. Delete it."
        raise DataError(reason, node="write", place=str(error.filename)) from error


def write_rows(
    schema: Schema,
    rows: Iterable[Mapping[str, Any]],
    path: PathLike,
    *,
    shards: int = 1,
    total: int | None = None,
    progress: Callable[[int], None] | None = None,
) -> int:
    """Write rows in the format that the suffix names, and return their number.

    Give the plan's own schema: every row must fit it, and an unknown dtype or rank is taken from the first.
    Shards get consecutive rows in equal shares of `total`; without it, the rows first go to a temporary file
    to be counted. `progress` is told how many rows have been taken. If anything fails, no file is changed.
    """
    targets = shard_paths(path, shards)
    writer = import_module(f"feedline.writing.{_MODULES[_suffix(Path(path))]}")
    count = 0

    def count_row() -> None:
        nonlocal count
        count += 1
        if progress:
            progress(count)

    try:
        with ExitStack() as stack:
            folder = targets[0].parent
            folder.mkdir(parents=True, exist_ok=True)
            if taken := next(filter(Path.is_dir, targets), None):
                raise DataError("this is a folder. Choose another name.", place=str(taken))
            schema, flat = flat_rows(schema, rows, count_row)
            if shards > 1 and total is None:
                flat = spooled(schema, flat, stack.enter_context(tempfile.TemporaryFile(dir=folder)))
                total = count
            parts = [
                Part(target, share)
                for target, share in zip(targets, _shares(total or 0, shards), strict=True)
            ]
            writer.write(Output(schema, flat, parts, lambda target: stack.enter_context(atomic_path(target))))
    except FeedlineError as error:
        raise error.at("write") from error.__cause__
    except OSError as error:
        reason = f"{error.strerror or error}. Check the folder and its free space."
        raise DataError(reason, node="write", place=str(path)) from error
    return count


def shard_paths(path: PathLike, shards: int = 1) -> list[Path]:
    """The files that get the rows, named as each format's own tools name them."""
    target = Path(path).expanduser().absolute()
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


def _suffix(path: Path) -> str:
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
