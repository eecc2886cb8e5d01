"""Ranks that cannot know their number of steps ahead, as after `pack` or a filter, end at the same one."""

from __future__ import annotations

import math
import time
import warnings
from collections.abc import Callable, Generator
from contextlib import closing
from typing import Any

from feedline.errors import DataError, DataWarning

_PATIENCE = 60.0
"""Seconds that a rank waits for the others without a word."""


class Tally:
    """What the ranks tell each other about the epoch that `name` stands for, in torch.distributed's store.

    It is no collective: only a rank that has run out waits, so one rank alone may look at a few batches.
    A second loop over the epoch finds the same facts.
    """

    def __init__(self, store: Any, ranks: int, rank: int, name: str) -> None:
        self._store, self._ranks, self._rank, self._key = store, ranks, rank, f"feedline/{name}/"
        self.report("begun")

    def report(self, event: str) -> None:
        if self._count(f"{event}/{self._rank}", 1) == 1:
            self._count(event, 1)

    def reach(self, step: int) -> None:
        """Steps count from 1. The store keeps the highest."""
        self._store.compare_set(self._key + "steps", str(step - 1 or ""), str(step))

    def is_reached(self, step: int) -> bool:
        """Wait until another rank has this step, or all have ended without it."""
        deadline, pause = time.monotonic() + _PATIENCE, 0.001
        while True:
            have_ended = self._count("ended") == self._ranks  # read first: then the steps are final
            if self._store.check([key := self._key + "steps"]) and int(self._store.get(key)) >= step:
                return True
            if have_ended:
                return False
            if time.monotonic() > deadline:
                deadline = math.inf
                _warn(
                    "this rank has run out of batches, and the others do not say whether they have. Loop "
                    "over the same pipeline and epoch on all ranks, or write to_dataloader(shard=False)."
                )
                if self._count("begun") < self._ranks:
                    return False
            time.sleep(pause := min(2 * pause, 0.05))

    def _count(self, what: str, more: int = 0) -> int:
        return int(self._store.add(self._key + what, more))


def evened(
    batches_from: Callable[[int], Generator[Any, None, None]], start: int, tally: Tally, evaluates: bool
) -> Generator[Any, None, None]:
    """A rank that runs out goes through its batches again until the last rank has run out."""
    steps = 0
    with closing(batches_from(start)) as batches:
        for steps, batch in enumerate(batches, 1):
            tally.reach(steps)
            yield batch
    tally.report("ended")
    if not tally.is_reached(steps + 1):
        return
    if evaluates:
        _warn(
            "this rank has fewer batches than another, so it repeats its first, which are counted twice. "
            "For exact metrics, write to_dataloader(shard=False)."
        )
    # A resume may begin past this rank's end, and must go on with the batch that an unbroken run has there.
    passed = 0 if steps else start
    while True:
        is_empty = True
        with closing(batches_from(0)) as batches:
            for batch in batches:
                is_empty = False
                if passed:
                    passed -= 1
                    continue
                yield batch
                if not tally.is_reached((steps := steps + 1) + 1):
                    return
        if is_empty:
            reason = "this rank's rows fill no batch, but another's do. Use fewer ranks or smaller batches."
            raise DataError(reason, node="to_dataloader")


def _warn(message: str) -> None:
    warnings.warn(message, DataWarning, stacklevel=3)
