"""Nodes with several inputs."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import fields
from functools import reduce
from typing import Literal

from feedline.data import Schema, TensorSpec
from feedline.data.spec import common_shape
from feedline.errors import PlanError
from feedline.ops import param
from feedline.plan.mapping import Project
from feedline.plan.node import ENDLESS, Node, PassesColumnsOn, RandomNode
from feedline.plan.row_maps import EndToEnd, Interleaved, RowMap, SideBySide


class Combining(PassesColumnsOn, internal=True):
    category = "Combine"
    input_count = None
    changes_count = True


class _RowsOfEach(Combining, internal=True):
    def pruned(self, inputs: Sequence[Node], wanted: set[str]) -> Node:
        kept = [name for name in self.schema if name in wanted]
        return self.over(
            *(each if list(each.schema) == kept else Project(kept).over(each) for each in inputs)
        )


class Zip(Combining, kind="zip"):
    """Join the columns of several datasets row by row, until the shortest ends."""

    @property
    def row_map(self) -> RowMap:
        return SideBySide(len(self.inputs))

    def infer_schema(self) -> Schema:
        return Schema(column for child in self.inputs for column in child.schema.items())

    def infer_size(self) -> int | None:
        sizes = [child.size for child in self.inputs]
        if None in sizes:
            return None
        return min((size for size in sizes if size is not None and size != ENDLESS), default=ENDLESS)


class Concat(_RowsOfEach, kind="concat"):
    """The rows of several datasets, one dataset after another."""

    @property
    def row_map(self) -> RowMap:
        return EndToEnd()

    def infer_schema(self) -> Schema:
        return _shared_schema(self.inputs)

    def infer_size(self) -> int | None:
        return _total_size(self.inputs)


class Mix(_RowsOfEach, RandomNode, kind="mix"):
    """Draw each row from one of several datasets, chosen at random by weight."""

    reorders = True
    weights: Sequence[float] = param("A weight per dataset. Empty for equal weights.", default=(), minimum=0)
    until: Literal["all", "first"] = param(
        "End when all datasets have ended, or as soon as the first has.", default="all"
    )

    def validate(self) -> None:
        if self.weights and not 0 < sum(self.weights) < math.inf:
            raise PlanError("weights must be finite, and at least one above 0.")

    @property
    def row_map(self) -> RowMap:
        return Interleaved(len(self.inputs))

    @property
    def shares(self) -> Sequence[float]:
        return self.weights or [1.0] * len(self.inputs)

    def infer_schema(self) -> Schema:
        if len(self.shares) != len(self.inputs):
            raise PlanError(f"there are {len(self.weights)} weights for {len(self.inputs)} datasets.")
        return _shared_schema(self.inputs)

    def infer_size(self) -> int | None:
        drawn = [child for child, share in zip(self.inputs, self.shares, strict=False) if share]
        if self.until == "first":
            return ENDLESS if all(child.size == ENDLESS for child in drawn) else None
        return _total_size(drawn)


def _total_size(inputs: Sequence[Node]) -> int | None:
    sizes = [child.size for child in inputs]
    if ENDLESS in sizes:
        return ENDLESS
    return None if None in sizes else sum(size or 0 for size in sizes)


def _shared_schema(inputs: Sequence[Node]) -> Schema:
    first = inputs[0].schema
    for child in inputs:
        if list(child.schema) != list(first):
            raise PlanError(
                f"the inputs have different columns, {list(first)} and {list(child.schema)}. "
                "Use project and rename to give them the same names in the same order."
            )
    return Schema((name, _shared_spec(name, [child.schema[name] for child in inputs])) for name in first)


def _shared_spec(name: str, specs: Sequence[TensorSpec]) -> TensorSpec:
    dtypes = {spec.dtype for spec in specs if spec.dtype is not None}
    ranks = {len(spec.shape) for spec in specs if spec.shape is not None}
    if len(dtypes) > 1 or len(ranks) > 1:
        found = " and ".join(dict.fromkeys(map(str, specs)))
        raise PlanError(f"{name!r} differs between the inputs: {found}. Give it one dtype and rank.")
    agreed = {
        field.name: getattr(specs[0], field.name)
        for field in fields(TensorSpec)
        if len({repr(getattr(spec, field.name)) for spec in specs}) == 1
    }
    agreed["details"] = tuple(each for each in specs[0].details if all(each in s.details for s in specs))
    return TensorSpec(**agreed).replace(shape=reduce(common_shape, (spec.shape for spec in specs)))
