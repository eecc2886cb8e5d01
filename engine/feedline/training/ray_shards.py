"""Writing a folder of shards with Ray's tasks."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass
from itertools import groupby
from typing import TypeAlias

from feedline.errors import DataError
from feedline.passes.pipeline import Pipeline
from feedline.runtime.partition.row_ranges import Piece
from feedline.training.ray_dataset import ranges_on_ray, run_tasks, task_count
from feedline.writing.shard_folder import MANIFEST, ShardFiles, Written

Progress: TypeAlias = Callable[[str, int | None], AbstractContextManager[Callable[[int], None]]]
"""Given a step's title and total, it gives the function that counts what is done."""


@dataclass(frozen=True)
class _Job:
    files: ShardFiles
    first: int
    piece: Piece

    def run(self) -> int:
        if not (self.files.folder / MANIFEST).exists():
            reason = "a machine of the cluster cannot see this folder. Choose one on a shared file system."
            raise DataError(reason, place=str(self.files.folder))
        return sum(1 for _ in self.files.fill(self.piece.rows(), self.first))


def write_shards(pipeline: Pipeline, files: ShardFiles, progress: Progress) -> Written:
    with progress("Counting rows", None):
        ranges = ranges_on_ray(pipeline, 0)
    shards = -(-ranges.size // files.size)
    missing = [number for number in range(shards) if not files.has(number)]
    jobs = [
        _Job(files, run[0], ranges.piece(run[0] * files.size, (run[-1] + 1) * files.size))
        for run in _runs(missing, -(-len(missing) // task_count()))
    ]
    with progress("Writing shards", len(missing)) as advance:
        for _, written in run_tasks(_Job.run, jobs):
            advance(written)
    return Written(ranges.size, shards, shards - len(missing), ranges.skipped)


def _runs(numbers: list[int], longest: int) -> Iterator[list[int]]:
    """Consecutive numbers. A task takes several shards, as it may replay a stream to reach them."""
    for _, run in groupby(enumerate(numbers), lambda pair: (pair[1] - pair[0], pair[0] // longest)):
        yield [number for _, number in run]
