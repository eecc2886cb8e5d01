"""Which trainer is reading a dataset, and what it does to the rows.

Trainers wrap a dataset without telling it, so the call stack is the only place where that shows. A forked
DataLoader worker has its parent's stack. Classes are known by name, so that no trainer is imported.
"""

from __future__ import annotations

import sys
from dataclasses import dataclass, field, replace
from types import FrameType
from typing import Any

_LIBRARIES = ("torch.utils.data.", "torchdata.", "accelerate.", "transformers.trainer")
_LIGHTNING = ("lightning.pytorch.loops.", "pytorch_lightning.loops.")


@dataclass(frozen=True)
class Callers:
    divides: bool = False
    """Accelerate, alone or under transformers' Trainer, divides what it reads among several ranks."""
    shares: int | None = None
    """Into how many parts Lightning would divide the rows. Ranks that hold parts of one model have one."""
    batches: bool = False
    """A DataLoader stacks what it reads."""
    skips: int | None = None
    """How many items `skip_first_batches` will drop from an undivided loader."""
    epoch: int | None = None
    """The trainer's epoch, where it has no way to call `set_epoch`."""
    evaluates: bool = False
    """It is a trainer's validation, test or prediction loop, which may come often in an epoch."""
    keeps_states: bool = False
    """torchdata's StatefulDataLoader, which asks each worker's iterator for its position."""
    wants_int64: bool = False
    """transformers' Trainer, which hands the columns to the model as they are."""
    fetcher: Any = field(default=None, compare=False)
    """Lightning's, which holds a batch ahead of the loop where the length is not known."""
    fit_loop: Any = field(default=None, compare=False)
    """Lightning's, which knows whether a training step is under way."""
    accelerator: Any = field(default=None, compare=False)

    def portable(self) -> Callers:
        """Fit to be sent to a spawned worker."""
        return replace(self, fetcher=None, fit_loop=None, accelerator=None)


def find_callers(known: Callers | None = None) -> Callers:
    """What the stack shows, added to what is `known`."""
    found: dict[str, Any] = {}
    frame: FrameType | None = sys._getframe(1)
    while frame is not None:
        if frame.f_globals.get("__name__", "").startswith(_LIBRARIES + _LIGHTNING):
            found = {**_shown_by(frame.f_locals), **found}
        frame = frame.f_back
    if "skips" in found and "trainer_epoch" in found:  # the skipping loader has no set_epoch to call
        found["epoch"] = found["trainer_epoch"]
    found.pop("trainer_epoch", None)
    return replace(known or Callers(), **found)


def _shown_by(variables: dict[str, Any]) -> dict[str, Any]:
    owner = variables.get("self")
    kinds = {kind.__name__ for kind in type(owner).__mro__}
    owned = getattr(owner, "__dict__", {})
    if "_IterableDatasetFetcher" in kinds and owned.get("auto_collation"):
        # Batches of one, with a function of the user's, are a known way to unwrap them again.
        is_stock = str(getattr(owned["collate_fn"], "__module__", "")).startswith(("torch.", "transformers."))
        return {"batches": is_stock or len(variables.get("possibly_batched_index", ())) > 1}
    if kinds & {"StatefulDataLoader", "_StatefulBaseDataLoaderIter"} or "worker_state" in variables:
        return {"keeps_states": True}
    if "IterableDatasetShard" in kinds:
        return {"divides": owned["num_processes"] > 1}
    if kinds & {"DataLoaderDispatcher", "DataLoaderShard"}:
        return {"divides": sys.modules["accelerate"].PartialState().num_processes > 1}
    if "SkipDataLoader" in kinds and "skip_batches" in owned:
        return {"skips": owned["skip_batches"]}
    if "Accelerator" in kinds:
        return {"accelerator": owner}
    if "Trainer" in kinds and "state" in owned:
        evaluating = {"evaluates": True} if "metric_key_prefix" in variables else {}
        return {"wants_int64": True, "trainer_epoch": int(owned["state"].epoch or 0), **evaluating}
    if "_PrefetchDataFetcher" in kinds:
        return {"fetcher": owner}
    if kinds & {"_FitLoop", "_EvaluationLoop", "_PredictionLoop"}:
        # What Lightning gives to samplers. Its `current_epoch` is one behind while it resumes.
        epoch = owned["trainer"].fit_loop.epoch_progress.current.processed
        shares = (owned["trainer"].distributed_sampler_kwargs or {}).get("num_replicas")
        fits = "_FitLoop" in kinds
        return {"epoch": epoch, "shares": shares, "evaluates": not fits, "fit_loop": owner if fits else None}
    return {}
