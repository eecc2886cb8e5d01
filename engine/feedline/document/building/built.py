"""What a document builds into: for each node a plan, a vocabulary or passes, or else a problem."""

from __future__ import annotations

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from feedline.document.model.graph import DocNode, Document, output_name
from feedline.errors import DocumentError, FeedlineError, PlanError
from feedline.passes.pipeline import Pipeline
from feedline.plan import Node

ProblemKind = Literal["wiring", "parameter", "data", "unknown_type", "untrusted", "lost", "deferred"]


@dataclass(frozen=True)
class Problem:
    """Why a node cannot be built. `deferred` is no fault: a vocabulary that was not to be built yet."""

    node_id: str
    """The node at fault."""
    kind: ProblemKind
    error: FeedlineError

    @property
    def message(self) -> str:
        """A sentence saying what to do, after the file or line if there is one."""
        return ": ".join(filter(None, (self.error.place, self.error.reason)))


@dataclass(frozen=True)
class Product:
    """What leaves a node."""

    key: str
    """Equal for nodes that give the same, whatever their ids, titles and positions."""
    ports: Mapping[str, Any] = field(default_factory=dict)
    """A plan, a vocabulary or a tuple of passes for each output port."""
    pipeline: Pipeline | None = None
    """Of an Output."""
    reads: Node | None = None
    """The plan that a vocabulary was built from."""


def digest(*parts: object) -> str:
    return hashlib.blake2b(ascii(parts).encode(), digest_size=16).hexdigest()


@dataclass(frozen=True)
class Build:
    document: Document
    results: Mapping[str, Product | Problem]
    """A node that is held up by another has that one's problem."""
    settings: Mapping[str, tuple[Any, Any]]
    """The options and passes of each Output, and under "" those of a node that leads to none."""

    @property
    def problems(self) -> dict[str, Problem]:
        """By the node at fault."""
        found = (each for each in self.results.values() if isinstance(each, Problem))
        return {each.node_id: each for each in found if each.kind != "deferred"}

    def problem_at(self, node_id: str) -> Problem | None:
        """This node's problem, or the one upstream that holds it up."""
        result = self.results[node_id]
        return result if isinstance(result, Problem) else None

    def product_at(self, node_id: str) -> Product:
        """Raises the error of the node at fault, whose id is its `origin`."""
        result = self.results[node_id]
        if isinstance(result, Problem):
            raise result.error.with_traceback(None)
        return result

    def plan_at(self, node_id: str, port: str | None = None) -> Node:
        """The rows that leave a port (by default the first), enter an Output or make up a vocabulary."""
        product = self.product_at(node_id)
        if product.pipeline is not None:
            return product.pipeline.plan
        plan = product.reads or (product.ports.get(port) if port else next(iter(product.ports.values())))
        if not isinstance(plan, Node):
            raise PlanError("it gives no rows. Choose a node that gives a dataset.", origin=node_id)
        return plan

    def output_for(self, node_id: str, output: str | None = None) -> DocNode | None:
        """The Output whose settings a node previews with: the one of this id or name, or else the first."""
        downstream = self.document.outputs_of(node_id)
        chosen = [each for each in downstream if output in (each.id, output_name(each))]
        return next(iter(chosen or downstream), None)

    def pipeline_at(self, node_id: str, port: str | None = None, output: str | None = None) -> Pipeline:
        """`plan_at` with the seed, options and passes of `output_for`."""
        return Pipeline(self.plan_at(node_id, port), *self._settings(node_id, output))

    def _settings(self, node_id: str, output: str | None) -> tuple[Any, Any]:
        chosen = self.output_for(node_id, output)
        return self.settings.get(chosen.id if chosen else "", self.settings[""])


def choose_output(document: Document, name: str | None = None) -> DocNode:
    """The Output of this name or id, or the only one."""
    outputs = document.outputs
    names = ", ".join(repr(output_name(each)) for each in outputs)
    if not outputs:
        raise DocumentError("there is no Output node. Add one, and wire the last op into it.")
    if name is None and len(outputs) > 1:
        raise DocumentError(f"there are several Outputs. Choose one by its name: {names}.")
    found = [each for each in outputs if name in (None, output_name(each))]
    found = found or [each for each in outputs if each.id == name]
    if not found:
        raise DocumentError(f"there is no Output named {name!r}. Choose from: {names}.")
    if len(found) > 1:
        raise DocumentError(f"two Outputs are named {name!r}. Rename one of them.", origin=found[1].id)
    return found[0]
