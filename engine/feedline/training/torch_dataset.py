"""A pipeline as a torch IterableDataset."""

from __future__ import annotations

import warnings
from collections.abc import Generator, Mapping
from dataclasses import replace
from functools import cached_property
from numbers import Integral
from typing import Any

import cloudpickle

from feedline._extras import require
from feedline.data.spec import is_batched
from feedline.errors import DataError, DataWarning, PlanError, StateError, UnknownLengthError
from feedline.passes.pipeline import Pipeline
from feedline.plan import ENDLESS, DeviceQueue, Repeat, Shard, Take, walk
from feedline.roles import role_of
from feedline.runtime import probing
from feedline.runtime.operators.device import as_tensor
from feedline.runtime.partition.ranks import divisible, for_rank, for_worker
from feedline.runtime.resume.state import StateFormat
from feedline.runtime.scheduling.pool import usable_cpus
from feedline.runtime.skips import SkipLog, SkippedRow
from feedline.runtime.tree import ExecutionTree, Position
from feedline.training.callers import Callers, find_callers

torch = require("torch")

# The slots of the memory that a dataset shares with its copies in DataLoader workers. They are written
# through NumPy, since torch refuses to change a tensor that was made in inference mode.
_EPOCH, _START, _STEPS, _FINISHED, _LOOPS, _CHOSEN = range(6)
_IN_WORKERS = -1
_LOOKS = 2
"""How many unfinished loops over one epoch pass for a look at its first batches."""


def to_torch(
    pipeline: Pipeline, steps_per_epoch: int | None = None, shard: bool | None = None
) -> TorchDataset:
    return TorchDataset(pipeline, steps_per_epoch, shard)


class TorchDataset(torch.utils.data.IterableDataset):  # type: ignore[misc,name-defined]
    """Dicts of tensors. Batch in the pipeline, and give the DataLoader `batch_size=None`.

    Every loop gives the epoch that `set_epoch` chose, in the same order for any number of workers.
    """

    _int64 = False
    _is_evened = False
    """Whether a loader around it makes the ranks' steps equal."""

    def __init__(self, pipeline: Pipeline, steps_per_epoch: int | None, shard: bool | None = None) -> None:
        if steps_per_epoch is not None:
            steps_per_epoch = whole(steps_per_epoch, "steps_per_epoch", minimum=1)
        if not isinstance(shard, bool | None):
            raise PlanError(f"shard must be True, False or None, not {shard!r}.", node="to_torch")
        self._pipeline = pipeline
        self._steps_per_epoch = steps_per_epoch
        self._shard = shard
        self._shared = torch.zeros(6, dtype=torch.int64, device="cpu").share_memory_()
        self._inherited_ranks = 1, 0
        self._inherited_callers = Callers()
        self._ranks_per_share = 1
        """How many neighbouring ranks hold parts of one model, and so need the same rows."""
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
        epoch = whole(epoch, "epoch")
        self._go_to(epoch, int(self._shared[_START]) if epoch == self.epoch else 0)

    def state_dict(self, steps: int | None = None) -> dict[str, Any]:
        """A few numbers, fit for JSON and the same on every rank.

        DataLoader workers run ahead of the loop, so with them give `steps`: how many items this loop has had.
        """
        if steps is None and self._callers().keeps_states:
            return {}  # the iterators have the positions
        if steps is None and (steps := int(self._shared[_STEPS])) == _IN_WORKERS:
            raise StateError(
                "DataLoader workers run ahead of the loop. Call state_dict(steps=n), "
                "where n is how many batches this loop has had."
            )
        return self._state_at(self.epoch, int(self._shared[_START]) + whole(steps, "steps"))

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Go on, in the next loop, after the last item that the state had seen."""
        if state or not self._callers().keeps_states:
            self._go_to(*self._place_of(state))

    def __len__(self) -> int:
        """The steps of a whole epoch on this rank. Where bad rows are skipped it is an upper bound."""
        size = self._steps_per_epoch or probing.size(self._share())
        if size is None or size == ENDLESS:
            raise UnknownLengthError("the length is endless or not known. Set steps_per_epoch.")
        return size

    def __bool__(self) -> bool:
        return True

    def __iter__(self) -> _Loop:
        return _Loop(self)

    def __getstate__(self) -> dict[str, Any]:
        """A spawned worker has no process group and no trainer, and plain pickle takes no lambda."""
        kept = {name: v for name, v in self.__dict__.items() if name not in ("_skip_log", "_states")}
        inherited = {"_inherited_ranks": self._world(), "_inherited_callers": self._callers().portable()}
        return {**kept, **inherited, "_pipeline": cloudpickle.dumps(self._pipeline)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state, _pipeline=cloudpickle.loads(state["_pipeline"]), _skip_log=SkipLog())
        self._shared.share_memory_()

    def _state_at(self, epoch: int, delivered: int) -> dict[str, Any]:
        return self._states.write(0, epoch, Position(delivered), self._ranks()[0])

    def _place_of(self, state: Mapping[str, Any]) -> tuple[int, int]:
        """A state's epoch, and how many items of it this rank has had."""
        _, epoch, position = self._states.read(state, self._ranks()[0])
        return epoch, position.delivered

    def _next_place(self) -> tuple[int, int]:
        """Lightning never calls a dataset's `set_epoch`, so its own epoch counts until the user calls it."""
        followed = None if self._shared[_CHOSEN] else self._callers().epoch
        return (self.epoch, int(self._shared[_START])) if followed is None else (followed, 0)

    def _items(self, epoch: int, start: int, given: int = 0) -> Generator[dict[str, Any], None, None]:
        """This worker's part of the epoch from item `start`, of which it has already given so many."""
        info, callers = torch.utils.data.get_worker_info(), self._callers()
        workers, worker = (1, 0) if info is None else (info.num_workers, info.id)
        pipeline, steps = self._share(), self._steps_per_epoch
        size = self._exact_size()
        if worker == 0:
            self._warn_of_mistakes(epoch, callers)
        if steps is not None:
            is_enough = size is not None and (size == ENDLESS or size >= steps)
            pipeline = pipeline.over((Take(steps) if is_enough else Repeat()).over(pipeline.plan))
        first = start + given * workers
        part = for_worker(pipeline, first, workers, worker) if first or workers > 1 else None
        if part is None:
            if worker:  # the first makes every item, with all threads, and the others would only repeat it
                return
            part, workers = pipeline, 1
            first = replayed = start + given
        else:
            replayed = 0
            threads = part.options.workers or max(usable_cpus() // workers, 1)
            part = replace(part, options=part.options.replace(workers=threads))
        is_moved = isinstance(self._pipeline.plan, DeviceQueue) and info is None
        if is_moved:
            part = part.over(self._pipeline.plan.over(part.plan))
        self._skip_log = SkipLog()
        left = None if steps is None else len(range(first + worker, steps, workers))
        schema = self._pipeline.plan.schema if self._int64 or callers.wants_int64 else {}
        roles = {name: role_of(spec) for name, spec in schema.items()}
        indices = [name for name, role in roles.items() if role.is_label or role.is_mask or role.is_tokens]
        with ExecutionTree(part, 1, epoch, position=Position(replayed), skip_log=self._skip_log) as tree:
            rows = (tree.row_of(chunk, row) for chunk in tree.chunks() for row in range(len(chunk)))
            while left != 0 and (row := next(rows, None)) is not None:
                left = None if left is None else left - 1
                row = row if is_moved else {name: as_tensor(value) for name, value in row.items()}
                yield {**row, **{name: _as_int64(row[name]) for name in indices}}
        if left:
            raise DataError("this rank has no rows to make steps_per_epoch steps from.", node="to_torch")

    def _count_loop(self, epoch: int, start: int) -> None:
        """Note that a loop has its first item, and warn if it repeats an earlier one."""
        shared = self._shared.numpy()
        if epoch != shared[_EPOCH]:
            shared[:_CHOSEN] = epoch, start, 0, False, 0
        # A trainer that knows the length stops at the last item, and one with a limit before it.
        repeats = shared[_FINISHED] or shared[_LOOPS] >= _LOOKS
        shared[_LOOPS] += 1
        if repeats and not self._callers().evaluates and any(n.is_random for n in walk(self._pipeline.plan)):
            _warn(
                f"this loop repeats epoch {epoch} exactly. Call set_epoch before each loop, "
                "or use to_dataloader(), which goes on to the next epoch by itself."
            )

    def _exact_size(self) -> int | None:
        size = probing.size(self._share())
        return size if size == ENDLESS or self._pipeline.options.on_error == "raise" else None

    def _may_be_uneven(self) -> bool:
        return self._steps_per_epoch is None and self._ranks()[0] > 1 and self._exact_size() is None

    def _warn_of_mistakes(self, epoch: int, callers: Callers) -> None:
        if not self._is_evened and self._may_be_uneven():
            _warn(
                "ranks may get different numbers of steps, and then hang. Set steps_per_epoch, or use "
                "to_dataloader() on a pipeline that has no shard of its own."
            )
        is_trained_on = callers.wants_int64 and not callers.evaluates
        if is_trained_on and epoch and self._steps_per_epoch is None and probing.size(self._share()) is None:
            _warn(
                "past the first epoch, the Trainer resumes data of unknown length at the wrong place. "
                "End the pipeline with repeat()."
            )
        if callers.batches and is_batched(self._pipeline.plan.schema):
            _warn(
                "the pipeline's batches are batched again, which adds a dimension. Give the DataLoader "
                "batch_size=None, or give a trainer that batches by itself the rows without the batch step."
            )
        shards = [node.count for node in walk(self._pipeline.plan) if isinstance(node, Shard)]
        if callers.divides and self._world()[0] in shards:
            _warn(
                "the rows are sharded twice, by the pipeline and by the trainer, so most are never seen. "
                "Remove the pipeline's shard and write to_torch(shard=False), or use to_dataloader()."
            )

    def _go_to(self, epoch: int, start: int) -> None:
        self._shared.numpy()[:] = epoch, start, 0, False, 0, True

    def _callers(self) -> Callers:
        return find_callers(self._inherited_callers)

    def _world(self) -> tuple[int, int]:
        if torch.distributed.is_available() and torch.distributed.is_initialized():
            return torch.distributed.get_world_size(), torch.distributed.get_rank()
        return self._inherited_ranks

    def _ranks(self) -> tuple[int, int]:
        """Among how many Feedline divides the rows, and which of them this is."""
        callers = self._callers()
        if self._shard and callers.divides:
            raise PlanError(
                "the rows would be sharded twice, by shard=True and by the trainer, and most never seen. "
                "Write to_torch(shard=False), or use to_dataloader().",
                node="to_torch",
            )
        if self._shard is False or callers.divides:
            return 1, 0
        ranks, rank = self._world()
        if callers.shares:  # kept, since a state may be asked for outside Lightning's loops
            self._ranks_per_share = max(ranks // callers.shares, 1)
        return ranks // self._ranks_per_share, rank // self._ranks_per_share

    def _share(self) -> Pipeline:
        return for_rank(divisible(self._pipeline), *self._ranks())

    @cached_property
    def _states(self) -> StateFormat:
        return StateFormat(self._pipeline)


class _Loop:
    """One worker's pass over a dataset. StatefulDataLoader saves and loads its position.

    It starts at its first item, since trainers make an iterator before they choose its epoch.
    """

    def __init__(self, data: TorchDataset) -> None:
        self._data = data
        self._place: tuple[int, int] | None = None
        self._given = 0
        self._items: Generator[dict[str, Any], None, None] | None = None
        self._length: int | None = None

    def state_dict(self) -> dict[str, Any]:
        return {**self._data._state_at(*(self._place or self._data._next_place())), "given": self._given}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        self._place, self._given = self._data._place_of(state), whole(state["given"], "given")

    def close(self) -> None:
        if self._items is not None:
            self._items.close()

    def __iter__(self) -> _Loop:
        return self

    def __next__(self) -> dict[str, Any]:
        data, info = self._data, torch.utils.data.get_worker_info()
        shared, is_first = data._shared.numpy(), self._items is None
        epoch, start = self._place = self._place or data._next_place()
        if self._items is None:
            self._items = data._items(epoch, start, self._given)
            shared[_STEPS] = 0 if info is None else _IN_WORKERS
            self._length = data._steps_per_epoch or probing.size(data._share())
        item = next(self._items, None)
        self._given += item is not None
        if info is None or info.id == 0:
            if is_first and item is not None:
                data._count_loop(epoch, start)
            if epoch == shared[_EPOCH]:
                shared[_STEPS] = self._given if info is None else _IN_WORKERS
                reached = start + self._given * (1 if info is None else info.num_workers)
                shared[_FINISHED] |= item is None or 1 < (self._length or 0) <= reached
        if item is None:
            raise StopIteration
        return item


def _as_int64(value: Any) -> Any:
    if isinstance(value, list):
        return [_as_int64(item) for item in value]
    return value.long() if torch.is_tensor(value) and not value.is_floating_point() else value


def _warn(message: str) -> None:
    warnings.warn(message, DataWarning, stacklevel=5)


def whole(value: object, name: str, minimum: int = 0) -> int:
    if not isinstance(value, Integral) or not minimum <= int(value) < 2**62:
        raise PlanError(f"{name} must be a whole number, {minimum} or more, not {value!r}.", node="to_torch")
    return int(value)
