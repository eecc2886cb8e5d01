"""A pipeline as a torch IterableDataset."""

from __future__ import annotations

import warnings
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cached_property
from numbers import Integral
from typing import Any

import cloudpickle

from feedline._extras import require
from feedline.errors import DataError, PlanError, StateError, UnknownLengthError
from feedline.passes.pipeline import Pipeline
from feedline.plan import ENDLESS, DeviceQueue, Repeat, Take, walk
from feedline.runtime import probing
from feedline.runtime.operators.device import as_tensor
from feedline.runtime.partition.ranks import divisible, for_rank, for_worker
from feedline.runtime.resume.state import StateFormat
from feedline.runtime.scheduling.pool import usable_cpus
from feedline.runtime.skips import SkipLog, SkippedRow
from feedline.runtime.tree import ExecutionTree, Position

torch = require("torch")

# The slots of the memory that a dataset shares with its copies in DataLoader workers. They are written
# through NumPy, since torch refuses to change a tensor that was made in inference mode.
_EPOCH, _START, _STEPS, _FINISHED = range(4)
_IN_WORKERS = -1


def to_torch(pipeline: Pipeline, steps_per_epoch: int | None = None) -> TorchDataset:
    if steps_per_epoch is not None:
        steps_per_epoch = _whole(steps_per_epoch, "steps_per_epoch", minimum=1)
    return TorchDataset(pipeline, steps_per_epoch)


class TorchDataset(torch.utils.data.IterableDataset):  # type: ignore[misc,name-defined]
    """Dicts of tensors. Batch in the pipeline, and give the DataLoader `batch_size=None`.

    Every loop gives the epoch that `set_epoch` chose, in the same order for any number of workers.
    """

    def __init__(self, pipeline: Pipeline, steps_per_epoch: int | None) -> None:
        self._pipeline = pipeline
        self._steps_per_epoch = steps_per_epoch
        self._shared = torch.zeros(4, dtype=torch.int64, device="cpu").share_memory_()
        self._inherited_ranks = 1, 0
        self._skip_log = SkipLog()

    @property
    def epoch(self) -> int:
        return int(self._shared[_EPOCH])

    @property
    def skipped(self) -> list[SkippedRow]:
        """The bad rows that the latest loop in this process has skipped."""
        return self._skip_log.rows()

    def set_epoch(self, epoch: int) -> None:
        """Choose the epoch of the loops to come. A loaded position holds until the epoch changes."""
        epoch = _whole(epoch, "epoch")
        self._go_to(epoch, int(self._shared[_START]) if epoch == self.epoch else 0)

    def state_dict(self, steps: int | None = None) -> dict[str, Any]:
        """A few numbers, fit for JSON and the same on every rank.

        DataLoader workers run ahead of the loop, so with them give `steps`: how many items this loop has had.
        """
        if steps is None and (steps := int(self._shared[_STEPS])) == _IN_WORKERS:
            raise StateError(
                "DataLoader workers run ahead of the loop. Call state_dict(steps=n), "
                "where n is how many batches this loop has had."
            )
        position = Position(int(self._shared[_START]) + _whole(steps, "steps"))
        return {**self._states.write(0, self.epoch, position), "ranks": self._ranks()[0]}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Go on, in the next loop, after the last item that the state had seen."""
        _, epoch, position = self._states.read(state)
        if position.delivered and state.get("ranks", 1) != self._ranks()[0]:
            raise StateError(
                f"the state is from a run on {state.get('ranks', 1)} ranks, which were given other rows. "
                f"Use as many, or start its epoch again with set_epoch({epoch})."
            )
        self._go_to(epoch, position.delivered)

    def __len__(self) -> int:
        """The steps of a whole epoch on this rank. Where bad rows are skipped it is an upper bound."""
        size = self._steps_per_epoch or probing.size(self._share())
        if size is None or size == ENDLESS:
            raise UnknownLengthError("the length is endless or not known. Give to_torch a steps_per_epoch.")
        return size

    def __bool__(self) -> bool:
        return True

    def __iter__(self) -> Iterator[dict[str, Any]]:
        info = torch.utils.data.get_worker_info()
        workers, worker = (1, 0) if info is None else (info.num_workers, info.id)
        pipeline, start = self._share(), int(self._shared[_START])
        size = probing.size(pipeline) if pipeline.options.on_error == "raise" else None
        if worker == 0:
            self._warn_of_mistakes(size)
        steps = self._steps_per_epoch
        if steps is not None:
            is_enough = size is not None and (size == ENDLESS or size >= steps)
            pipeline = pipeline.over((Take(steps) if is_enough else Repeat()).over(pipeline.plan))
        part = for_worker(pipeline, start, workers, worker) if start or workers > 1 else None
        if part is None:
            if worker:  # the first makes every item, with all threads, and the others would only repeat it
                return iter(())
            part, replayed, workers = pipeline, start, 1
        else:
            replayed = 0
            threads = part.options.workers or max(usable_cpus() // workers, 1)
            part = replace(part, options=part.options.replace(workers=threads))
        if isinstance(self._pipeline.plan, DeviceQueue) and info is None:
            part = part.over(self._pipeline.plan.over(part.plan))
        self._shared.numpy()[_STEPS] = 0 if info is None else _IN_WORKERS
        self._skip_log = SkipLog()
        wanted = None if steps is None else len(range(start + worker, steps, workers))
        return self._items(part, self.epoch, replayed, wanted, counts=info is None)

    def __getstate__(self) -> dict[str, Any]:
        """A spawned worker has no process group, and plain pickle takes no lambda."""
        copied = {"_pipeline": cloudpickle.dumps(self._pipeline), "_inherited_ranks": self._ranks()}
        return {**copied, "_steps_per_epoch": self._steps_per_epoch, "_shared": self._shared}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state, _pipeline=cloudpickle.loads(state["_pipeline"]), _skip_log=SkipLog())
        self._shared.share_memory_()

    def _items(
        self, pipeline: Pipeline, epoch: int, replayed: int, wanted: int | None, counts: bool
    ) -> Iterator[dict[str, Any]]:
        shared, given, is_moved = self._shared.numpy(), 0, isinstance(pipeline.plan, DeviceQueue)
        with ExecutionTree(pipeline, 1, epoch, position=Position(replayed), skip_log=self._skip_log) as tree:
            rows = (tree.row_of(chunk, row) for chunk in tree.chunks() for row in range(len(chunk)))
            while given != wanted and (row := next(rows, None)) is not None:
                given += 1
                if counts:
                    shared[_STEPS] = given
                yield row if is_moved else {name: as_tensor(value) for name, value in row.items()}
        if wanted is not None and given < wanted:
            raise DataError("this rank has no rows to make steps_per_epoch steps from.", node="to_torch")
        info = torch.utils.data.get_worker_info()
        if epoch == shared[_EPOCH] and (info is None or info.id == 0):
            shared[_FINISHED] = True

    def _warn_of_mistakes(self, size: int | None) -> None:
        if self._shared[_FINISHED] and any(node.is_random for node in walk(self._pipeline.plan)):
            message = f"this loop repeats epoch {self.epoch} exactly. Call set_epoch before each loop."
            warnings.warn(message, stacklevel=3)
        if size is None and self._steps_per_epoch is None and self._ranks()[0] > 1:
            message = "ranks may get different numbers of steps, and then hang. Set steps_per_epoch."
            warnings.warn(message, stacklevel=3)

    def _go_to(self, epoch: int, start: int) -> None:
        self._shared.numpy()[:] = epoch, start, 0, False

    def _ranks(self) -> tuple[int, int]:
        if torch.distributed.is_available() and torch.distributed.is_initialized():
            return torch.distributed.get_world_size(), torch.distributed.get_rank()
        return self._inherited_ranks

    def _share(self) -> Pipeline:
        return for_rank(divisible(self._pipeline), *self._ranks())

    @cached_property
    def _states(self) -> StateFormat:
        return StateFormat(self._pipeline)


def _whole(value: object, name: str, minimum: int = 0) -> int:
    if not isinstance(value, Integral) or not minimum <= int(value) < 2**62:
        raise PlanError(f"{name} must be a whole number, {minimum} or more, not {value!r}.", node="to_torch")
    return int(value)
