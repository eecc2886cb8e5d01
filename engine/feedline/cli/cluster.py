"""Writing a folder of shards on a Ray cluster."""

from __future__ import annotations

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import groupby

from feedline._extras import require
from feedline.cli.shards import MANIFEST, ShardFiles, ShardFolder, Written
from feedline.cli.terminal import UnavailableError, progress
from feedline.errors import DataError
from feedline.passes.pipeline import Pipeline
from feedline.training.cutting import Piece
from feedline.training.ray_dataset import cutter_on_ray, run_tasks, task_count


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


def write_on_cluster(pipeline: Pipeline, folder: ShardFolder, address: str) -> Written:
    files = folder.files
    with _connected(address):
        with progress("Counting rows", None):
            cutter = cutter_on_ray(pipeline, 0)
        shards = -(-cutter.size // files.size)
        missing = [number for number in range(shards) if not files.has(number)]
        jobs = [
            _Job(files, run[0], cutter.piece(run[0] * files.size, (run[-1] + 1) * files.size))
            for run in _runs(missing, -(-len(missing) // task_count()))
        ]
        with progress("Writing shards", len(missing)) as advance:
            for _, written in run_tasks(_Job.run, jobs):
                advance(written)
    return Written(cutter.size, shards, shards - len(missing), cutter.skipped)


def _runs(numbers: list[int], longest: int) -> Iterator[list[int]]:
    """Consecutive numbers. A task takes several shards, as it may replay a stream to reach them."""
    for _, run in groupby(enumerate(numbers), lambda pair: (pair[1] - pair[0], pair[0] // longest)):
        yield [number for _, number in run]


@contextmanager
def _connected(address: str) -> Iterator[None]:
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    ray = require("ray")
    own_cluster = {"include_dashboard": False} if address == "local" else {}
    try:
        ray.init(address, logging_level=logging.ERROR, log_to_driver=False, **own_cluster)
    except (OSError, ValueError, RuntimeError) as error:
        reason = f"cannot join the cluster at {address!r}: {_last_line(error)}"
        raise UnavailableError(reason, node="--ray") from error
    try:
        yield
    except ray.exceptions.RayError as error:
        reason = f"a task failed for good: {_last_line(error)} A rerun writes what is missing."
        raise UnavailableError(reason, node="--ray") from error
    finally:
        ray.shutdown()


def _last_line(error: Exception) -> str:
    return (str(error).strip() or type(error).__name__).splitlines()[-1].rstrip(".") + "."
