"""Settings of a whole pipeline."""

from __future__ import annotations

from typing import Literal

from feedline.ops import Op, param


class Options(Op, kind="with_options", internal=True):
    """How a pipeline runs. Only `seed` and `on_error` can change its rows."""

    seed: int = param("The same seed gives the same epochs.", default=0, minimum=0, maximum=2**64 - 1)
    workers: int | None = param(
        "Worker threads. Empty for as many as there are CPUs to use.", default=None, minimum=1, maximum=1024
    )
    on_error: Literal["raise", "skip"] = param("What to do with a row that cannot be read.", default="raise")
    max_skipped: int | None = param(
        "Fail once a pass over the rows has skipped more than this.", default=None, minimum=0
    )
    purpose: Literal["train", "eval"] = param(
        "An evaluation output is checked for randomness.", default="train"
    )
    memory_mb: int | None = param(
        "The memory that rows made ahead of use may take. Empty for 128 a worker, from 512 to 4,096.",
        default=None,
        minimum=1,
    )
    processes: bool = param("Run all your Python functions in worker processes.", default=False)
    timeout: float | None = param(
        "Seconds that one call of your function may take. It then runs in a worker process.",
        default=None,
        minimum=0.001,
    )
    text: Literal["unicode", "object"] = param(
        "How text is delivered: as NumPy unicode, as wide as the longest in its batch, or as compact arrays "
        "of str objects.",
        default="unicode",
    )
    local_copy_mb: int = param(
        "Keep up to this much of the files at URLs on this machine's disk, for later epochs and runs.",
        default=0,
        minimum=0,
    )
