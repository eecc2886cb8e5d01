"""A plan with its settings: all that it takes to run, save or export a dataset."""

from __future__ import annotations

from copy import copy
from dataclasses import dataclass, field, replace
from typing import Any

from feedline.errors import FeedlineError, PlanError
from feedline.passes.base import Pass, PassResult
from feedline.passes.epoch_control import InjectEpochControl
from feedline.passes.order import default_passes
from feedline.passes.validation import Validation
from feedline.plan.control import DeviceQueue
from feedline.plan.node import Node, walk
from feedline.plan.options import Options
from feedline.plan.streams import settle_streams


@dataclass(frozen=True)
class Stage:
    """What one pass made of the plan."""

    applied: Pass
    before: Node
    result: PassResult


@dataclass(frozen=True)
class Pipeline:
    plan: Node
    options: Options = field(default_factory=Options)
    passes: tuple[Pass, ...] | None = None
    """The optional passes, in order. None stands for the default list."""
    provenance: object = field(default=None, compare=False, repr=False)
    """The document that it was loaded from, for the checker. Nothing that runs it looks here."""

    def over(self, plan: Node) -> Pipeline:
        return replace(self, plan=plan)

    def without_device(self) -> Pipeline:
        """For readers that want arrays. A device queue can only be the last op."""
        return self.over(self.plan.input) if isinstance(self.plan, DeviceQueue) else self

    def __getstate__(self) -> tuple[list[Node], dict[str, Any]]:
        """With the nodes listed from the sources up, pickle does not recurse along the plan."""
        return list(walk(self.plan)), self.__dict__

    def __setstate__(self, state: tuple[list[Node], dict[str, Any]]) -> None:
        self.__dict__.update(state[1])

    def stages(self, epochs: int = 1) -> list[Stage]:
        """Run the passes. Validation comes first and epoch control last, whatever the list holds."""
        chosen = default_passes() if self.passes is None else self.passes
        stages, plan = [], settle_streams(self.plan)
        for each in [Validation(), *chosen, InjectEpochControl(epochs)]:
            try:
                # Our own passes keep notes on themselves, and a pipeline may be compiled by two threads.
                result = (copy(each) if type(each).__module__.startswith("feedline.") else each).run(plan)
                if not isinstance(result, tuple) or not isinstance(result[0], Node):
                    raise PlanError("run() must return a PassResult that holds the plan.")
            except FeedlineError as error:
                raise error.at(each.kind) from error.__cause__
            except Exception as error:
                raise PlanError(
                    f"the pass failed with {type(error).__name__}: {error}", node=each.kind
                ) from error
            stages.append(Stage(each, plan, PassResult(*result)))
            plan = result[0]
        return stages

    def optimized(self, epochs: int = 1) -> Node:
        return self.stages(epochs)[-1].result.plan
