"""A folder of shards. Shard k holds the same rows whoever writes it, so any rerun can finish the folder."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import astuple, dataclass
from itertools import chain, count, islice
from pathlib import Path
from typing import Any

from feedline.data import Schema
from feedline.errors import DocumentError, PlanError
from feedline.formats.records.mindrecord import index_path
from feedline.passes.pipeline import Pipeline
from feedline.plan import ENDLESS, Source, walk
from feedline.plan.streams import settle_streams
from feedline.runtime import probing
from feedline.runtime.resume.fingerprint import Fingerprint
from feedline.runtime.run import Run
from feedline.runtime.skips import SkippedRow
from feedline.storage import Location
from feedline.storage.urls import is_url
from feedline.writing import write_rows

MANIFEST = "_feedline.json"
"""Readers of a folder of Parquet files pass over names that start with an underscore."""
_MOST_SHARDS, _FEWEST_SHARDS = 256, 8
_USUAL_ROWS, _STREAM_ROWS = 1024, 65536


@dataclass(frozen=True)
class ShardFiles:
    folder: Location
    format: str
    size: int
    """How many of the pipeline's items, rows or batches, a shard holds."""
    schema: Schema

    def path(self, number: int) -> Location:
        return self.folder / f"part-{number:05}.{self.format}"

    def has(self, number: int) -> bool:
        path = self.path(number)
        return path.is_file() and (self.format != "mindrecord" or index_path(path).is_file())

    def fill(self, rows: Iterator[Mapping[str, Any]], first: int) -> Iterator[tuple[int, int, bool]]:
        """Write rows as the shards from `first` on. Yields each one's number, size and whether it is new."""
        for number in count(first):
            if (head := next(rows, None)) is None:
                return
            mine = chain([head], islice(rows, self.size - 1))
            if self.has(number):
                yield number, sum(1 for _ in mine), False
            else:
                yield number, write_rows(self.schema, mine, self.path(number)), True


@dataclass(frozen=True)
class Written:
    items: int
    shards: int
    kept: int
    """How many of the shards an earlier run had finished."""
    skipped: list[SkippedRow]


class ShardFolder:
    """Claims a folder for one pipeline, and keeps in its manifest how far the writing has come."""

    def __init__(self, pipeline: Pipeline, folder: str | Path, format: str, size: int | None) -> None:
        if pipeline.plan.size == ENDLESS:
            raise PlanError("the rows never end. Add a take, or give the repeat a count.", node="--out")
        place = Location(folder if is_url(folder) else Path(folder).absolute())
        self._manifest = place / MANIFEST
        self._notes = self._read()
        size = size or self._notes.get("job", {}).get("shard_size") or _default_size(pipeline)
        self.files = ShardFiles(place, format, size, pipeline.plan.schema)
        job = {**_identity(pipeline), "format": format, "shard_size": size}
        if self._notes.get("job") != job:
            if place.is_dir() and place.glob("part-*"):
                reason = (
                    "it holds the shards of another pipeline, of other settings or of data that has changed."
                )
                raise DocumentError(
                    f"{reason} Empty it, or choose another folder.", place=str(Location(folder))
                )
            self._notes = {"job": job}
            self._note()

    def finished(self) -> Written | None:
        """What an earlier run wrote, if it got to the end and every shard is still there."""
        shards = self._notes.get("shards")
        if shards is None or not all(map(self.files.has, range(shards))):
            return None
        return Written(self._notes["items"], shards, shards, self._skipped())

    def write(self, pipeline: Pipeline, advance: Callable[[int], None]) -> Written:
        """Write the shards that are missing, in this process. `advance` is told of the items done."""
        shards, state, skipped_before = self._resume_point()
        items, kept = shards * self.files.size, shards

        def counted(rows: Iterable[dict[str, Any]]) -> Iterator[dict[str, Any]]:
            for row in rows:
                advance(1)
                yield row

        with Run(pipeline, 1, resume=state) as run:
            advance(items)
            for number, size, is_new in self.files.fill(counted(next(run)), shards):
                items, shards, kept = items + size, number + 1, kept + (not is_new)
                if size == self.files.size:
                    self._reached(shards, run.state_dict(), [*skipped_before, *run.skipped])
            skipped = list(dict.fromkeys([*skipped_before, *run.skipped]))
        return Written(items, shards, kept, skipped)

    def _resume_point(self) -> tuple[int, Mapping[str, Any] | None, list[SkippedRow]]:
        """The shard to go on with, the state that leads there, and the rows skipped before it."""
        shard = self._notes.get("next_shard", 0)
        if shard and all(map(self.files.has, range(shard))):
            return shard, self._notes["state"], self._skipped()
        return 0, None, []

    def _reached(self, shard: int, state: Mapping[str, Any], skipped: list[SkippedRow]) -> None:
        self._note(next_shard=shard, state=state, skipped=[astuple(row) for row in skipped])

    def finish(self, written: Written) -> Written:
        if not self.files.folder.is_remote:
            for leftover in self.files.folder.glob(".part-*.tmp"):  # of a process that was killed
                leftover.unlink()
        self._note(items=written.items, shards=written.shards, skipped=list(map(astuple, written.skipped)))
        return written

    def _skipped(self) -> list[SkippedRow]:
        return [SkippedRow(*row) for row in self._notes["skipped"]]

    def _note(self, **notes: Any) -> None:
        self._notes = {"job": self._notes["job"], **notes}
        with self._manifest.writing() as path:
            path.write_bytes(json.dumps(self._notes).encode())

    def _read(self) -> dict[str, Any]:
        try:
            notes = json.loads(self._manifest.read_bytes())
            return notes if notes["job"]["shard_size"] > 0 else {}
        except (FileNotFoundError, ValueError, KeyError, TypeError):
            return {}


def _identity(pipeline: Pipeline) -> dict[str, Any]:
    """All that could change a row."""
    digest = Fingerprint(Pipeline(settle_streams(pipeline.plan), passes=()).optimized(), strict=True)
    return {
        "pipeline": digest.data,
        "code": digest.code,
        "seed": pipeline.options.seed,
        "on_error": pipeline.options.on_error,
        "passes": [
            repr(each)
            for each in pipeline.passes or ()
            if each.approximate or not type(each).__module__.startswith("feedline.")
        ],
    }


def _default_size(pipeline: Pipeline) -> int:
    """It must not depend on the machine or the cluster."""
    batch = 1
    for node in walk(pipeline.plan):
        batch = max(batch, getattr(node, "batch_size", 1), *getattr(node, "sizes", ()))
    items = probing.size(pipeline)
    if items is None:
        sizes = [node.size for node in walk(pipeline.plan) if isinstance(node, Source)]
        if None in sizes:
            return max(_STREAM_ROWS // batch, 1)
        items = max(size or 0 for size in sizes) // batch
    return max(-(-items // _MOST_SHARDS), min(_USUAL_ROWS // batch, -(-items // _FEWEST_SHARDS)), 1)
