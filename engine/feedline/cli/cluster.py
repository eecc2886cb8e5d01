"""Joining the Ray cluster that `feedline run --ray` names."""

from __future__ import annotations

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager

from feedline._extras import require
from feedline.cli.terminal import UnavailableError, progress
from feedline.passes.pipeline import Pipeline
from feedline.training.ray_shards import write_shards
from feedline.writing.shard_folder import ShardFolder, Written


def write_on_cluster(pipeline: Pipeline, folder: ShardFolder, address: str) -> Written:
    with _connected(address):
        return write_shards(pipeline, folder.files, progress)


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
