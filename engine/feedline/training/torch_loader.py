"""A batched pipeline as a torch DataLoader that keeps its own epoch and position."""

from __future__ import annotations

import hashlib
import warnings
from collections.abc import Generator, Iterator, Mapping
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from feedline._extras import require
from feedline.errors import DataWarning, PlanError, StateError
from feedline.passes.pipeline import Pipeline
from feedline.plan import Node, Shard, walk
from feedline.plan.batching import Batching
from feedline.plan.node import rewrite
from feedline.plan.samplers import DistributedSampler
from feedline.runtime.resume.state import StateFormat
from feedline.runtime.skips import SkippedRow
from feedline.training import accelerated
from feedline.training.callers import Callers, find_callers
from feedline.training.even_steps import Tally, evened
from feedline.training.torch_dataset import TorchDataset, whole

torch = require("torch")

_SET_BY_THE_PIPELINE = ("batch_size", "shuffle", "sampler", "batch_sampler", "drop_last", "in_order")


def to_dataloader(
    pipeline: Pipeline, steps_per_epoch: int | None = None, shard: bool | None = None, **options: Any
) -> Loader:
    if fixed := [name for name in _SET_BY_THE_PIPELINE if name in options]:
        reason = (
            f"the pipeline decides {fixed[0]}. Write, for example, ds.shuffle().batch(32).to_dataloader()."
        )
        raise PlanError(reason, node="to_dataloader")
    if not any(isinstance(node, Batching) for node in walk(pipeline.plan)):
        raise PlanError(
            "the rows are not batched. Write ds.batch(n).to_dataloader(), or use to_torch() for single rows.",
            node="to_dataloader",
        )
    return Loader(Epochs(_Batches(pipeline, steps_per_epoch, shard), options), batch_size=None)


class _Batches(TorchDataset):
    _int64 = True

    @cached_property
    def _states(self) -> StateFormat:
        """Trainers save one rank's state and load it on all, so a shard's index is no part of it."""

        def on_first_rank(node: Node) -> Node:
            return node.replace(index=0) if isinstance(node, Shard) else node

        has_ranks = self._world()[0] > 1
        plan = rewrite(self._pipeline.plan, on_first_rank) if has_ranks else self._pipeline.plan
        return StateFormat(self._pipeline.over(plan))


@dataclass
class _Progress:
    epoch: int
    delivered: int
    ended: bool = False
    fetcher: Any = None
    fit_loop: Any = None

    def __post_init__(self) -> None:
        # The list itself, since the fetcher lets go of it when a run ends, and a checkpoint may follow.
        self._fetched_ahead = self.fetcher.batches if self.fetcher is not None else []

    def place(self) -> tuple[int, int]:
        """Where a resumed run goes on: at the first batch that the training step has not had."""
        held = len(self._fetched_ahead)
        if self.fit_loop is not None:  # Lightning repeats a step that Ctrl+C or an error has cut short
            steps = self.fit_loop.epoch_loop.batch_progress.current
            held = min(held + (steps.ready > steps.processed), self.delivered)
        return (self.epoch + 1, 0) if self.ended and not held else (self.epoch, self.delivered - held)


def _epoch_length(fit_loop: Any) -> float:
    """As Lightning sees it. Where the length is not known, it fetches before it applies its limit."""
    limit = fit_loop.trainer.limit_train_batches
    return float(min(fit_loop.max_batches, limit) if isinstance(limit, int) else fit_loop.max_batches)


class Epochs(torch.utils.data.IterableDataset):  # type: ignore[misc,name-defined]
    """Each loop is the next epoch.

    Trainers build loaders of their own around a loader's `dataset`, so this holds all of the state, and the
    DataLoader with the workers.
    """

    def __init__(self, batches: TorchDataset, options: Mapping[str, Any]) -> None:
        self.batches = batches
        self.accelerator: Any = None
        self._source: Any = batches
        if options:  # with a generator of its own, a loop leaves the model's random numbers alone
            options = {"generator": torch.Generator(), **options}
            self._source = torch.utils.data.DataLoader(batches, batch_size=None, **options)
        self._progress = _Progress(0, 0)
        self._pending = True
        """Whether the next loop starts at `_progress`, and not in the epoch after it."""
        self._chosen = False
        """Whether `set_epoch` was called for the next loop."""
        self._miscounting: Any = None
        """Lightning's loop, if it resumes what `max_steps` ended. Its epochs are then not the data's."""

    @property
    def epoch(self) -> int:
        return self._progress.place()[0]

    def set_epoch(self, epoch: int) -> None:
        epoch = whole(epoch, "epoch")
        if not self._pending or epoch != self._progress.epoch:
            self._progress = _Progress(epoch, 0)
        self._pending = self._chosen = True

    def state_dict(self) -> dict[str, Any]:
        if torch.utils.data.get_worker_info() is not None:
            return {}  # the iterators have the positions
        return self.batches._state_at(*self._progress.place())

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        if torch.utils.data.get_worker_info() is None:
            self._progress = _Progress(*self.batches._place_of(state))
            self._pending, self._chosen = True, False

    def __len__(self) -> int:
        return len(self.batches)

    def __iter__(self) -> Iterator[Any]:
        if torch.utils.data.get_worker_info() is None:
            return self._loop()
        return iter(self.batches)  # a copy in another loader's worker cannot move the original on

    def _loop(self) -> Generator[Any, None, None]:
        callers = find_callers()
        progress = _Progress(*self._start(callers), fetcher=callers.fetcher, fit_loop=callers.fit_loop)
        self._progress = progress
        self._pending = self._chosen = False
        for _ in range(callers.skips or 0):
            yield {}  # for skip_first_batches to drop, in place of batches that would have to be made
        batches = self._made(progress.epoch, progress.delivered, callers)
        if self.accelerator is not None:
            batches = accelerated.prepared(batches, self.accelerator, self.batches)
        with closing(batches):
            for batch in batches:
                progress.delivered += 1
                yield batch
        progress.ended = True

    def _made(self, epoch: int, start: int, callers: Callers) -> Generator[Any, None, None]:
        data = self.batches

        def batches_from(first: int) -> Generator[Any, None, None]:
            data._go_to(epoch, first)
            yield from self._source

        has_own_shard = any(isinstance(n, Shard | DistributedSampler) for n in walk(data._pipeline.plan))
        data._is_evened = data._may_be_uneven() and not has_own_shard and torch.distributed.is_initialized()
        if not data._is_evened:
            return batches_from(start)
        name = hashlib.sha256(repr(data._state_at(epoch, start)).encode()).hexdigest()[:16]
        tally = Tally(torch.distributed.distributed_c10d._get_default_store(), *data._world(), name)
        return evened(batches_from, start, tally, callers.evaluates or not torch.is_grad_enabled())

    def _start(self, callers: Callers) -> tuple[int, int]:
        before = self._progress
        epoch, delivered = (before.epoch, before.delivered) if self._pending else (before.epoch + 1, 0)
        loop, is_ahead = callers.fit_loop, (callers.epoch or 0) > epoch
        if loop is not None and self._pending and (epoch or delivered) and is_ahead and loop.max_steps != -1:
            self._miscounting = loop
        if loop is not None and loop is self._miscounting and not self._chosen:
            epoch, delivered = before.place()
            return (epoch + 1, 0) if delivered >= _epoch_length(loop) else (epoch, delivered)
        # Lightning loads no state from the end of an epoch, and a state from its last batch is behind it.
        if callers.epoch is not None and not self._chosen and (is_ahead or not self._pending):
            if self._pending and loop is not None:
                self._warn_of_unfinished(loop)
            epoch, delivered = callers.epoch, 0
            is_cycled = before.ended and before.epoch == epoch and before.fetcher is callers.fetcher
            if is_cycled and not callers.evaluates:
                self._warn_of_repeat(epoch)
        return epoch, delivered if callers.skips is None else callers.skips

    def _warn_of_unfinished(self, fit_loop: Any) -> None:
        """In a run by epochs, Lightning does not load a state from one that it has counted as over."""
        for state in fit_loop._combined_loader_states_to_load:
            with suppress(StateError):  # it is another loader's
                epoch, delivered = self.batches._place_of(state)
                if 0 < delivered < _epoch_length(fit_loop):
                    message = (
                        f"Lightning counts epoch {epoch} as over, so the rest of its batches are left out. "
                        "Resume with max_steps, or save with ModelCheckpoint(every_n_train_steps=n)."
                    )
                    warnings.warn(message, DataWarning, stacklevel=2)

    def _warn_of_repeat(self, epoch: int) -> None:
        if any(node.is_random for node in walk(self.batches._pipeline.plan)):
            message = f"the trainer repeats epoch {epoch} to match a longer loader. Set steps_per_epoch."
            warnings.warn(message, DataWarning, stacklevel=2)


class Loader(torch.utils.data.DataLoader, torch.utils.data.IterableDataset):  # type: ignore[misc,name-defined]
    """Batches as dicts of tensors, for this rank. Each loop over it is the next epoch."""

    dataset: Epochs
    use_stateful_dataloader = True
    """Makes Accelerate's `save_state` and `load_state` take this loader's state."""

    @property
    def epoch(self) -> int:
        """The epoch under way or, once its loop has ended, the next."""
        return self.dataset.epoch

    @property
    def skipped(self) -> list[SkippedRow]:
        """The bad rows that the latest loop in this process has skipped."""
        return self.dataset.batches.skipped

    def set_epoch(self, epoch: int) -> None:
        """Choose the next loop's epoch. A loaded position holds if it is in that epoch."""
        self.dataset.set_epoch(epoch)

    def state_dict(self) -> dict[str, Any]:
        """A few numbers, fit for JSON and the same on every rank."""
        return self.dataset.state_dict()

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Go on, in the next loop, after the last batch that the state had seen."""
        self.dataset.load_state_dict(state)

    def __iter__(self) -> Iterator[Any]:
        return iter(self.dataset)

    def __bool__(self) -> bool:
        return True

    @property
    def _is_accelerate_prepared(self) -> bool:
        """`prepare` asks this first. Told no, it would swap this loader for one that reads on rank 0 only."""
        if (accelerator := find_callers().accelerator) is not None:
            self.dataset.batches._ranks_per_share = accelerated.ranks_per_share(accelerator)
            self.dataset.accelerator = accelerator
        return True

    @_is_accelerate_prepared.setter
    def _is_accelerate_prepared(self, _: bool) -> None:
        pass
