"""Nodes that work on one row at a time."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, TypeVar

from feedline.data import Role, Schema, TensorSpec
from feedline.errors import FeedlineError, PlanError
from feedline.ops import Transform, param
from feedline.ops.compose import infer_outputs
from feedline.ops.function import PROCESSES_HELP, PURE_HELP, UserCode, takes_rng
from feedline.plan.node import ENDLESS, Node, PassesColumnsOn, RandomNode, inferred
from feedline.plan.row_maps import Kept, OneToMany, RowMap
from feedline.plan.source import INDEX_COLUMN, RECORD_COLUMNS, Indices, Parse, Read, Records, Source
from feedline.roles.base import role_names, role_of

T = TypeVar("T")


@dataclass(frozen=True)
class Step:
    """One transform on some columns."""

    transform: Transform
    columns: tuple[str, ...] = ()
    """Empty for the first column whose role the transform accepts, or else the first of all."""
    outputs: tuple[str, ...] = ()
    """Empty to write back to `columns`."""
    origin: str = ""
    parts: tuple[Step, ...] = ()
    """The steps that a pass fused into this one. Errors and timings land on them."""

    @property
    def name(self) -> str:
        source = getattr(self.transform, "source", None)
        return source.kind if isinstance(source, Node) else self.transform.kind

    @property
    def written(self) -> tuple[str, ...]:
        return self.outputs or self.transform.output_names or self.columns

    def unfused(self) -> list[Step]:
        """The steps as the user gave them."""
        return [step for part in self.parts for step in part.unfused()] or [self]

    def resolved(self, schema: Schema) -> Step:
        """With its columns spelled out."""
        if self.columns:
            return self
        fitting = [name for role in self.transform.accepts for name in schema.with_role(role)]
        return replace(self, columns=tuple(self.transform.default_columns(schema) or [*fitting, *schema][:1]))

    def infer(self, schema: Schema) -> Schema:
        try:
            specs = schema.require(self.columns)
            if len(set(self.columns)) < len(self.columns):
                raise PlanError("a column is listed twice.")
            count = self.transform.output_count(len(specs))
            if count is not None and count != len(self.written):
                raise PlanError(
                    f"it gives {count} columns here, but the output names are {list(self.written)}. "
                    f"Set output_columns to {count} names."
                )
            made = infer_outputs(self.transform, specs, len(self.written))
            if count is None and self.transform.output_names:  # a dict's columns go by name, not by place
                kept = dict(zip(self.columns, self.transform.infer(specs), strict=True))
                made = [kept.get(name, TensorSpec(batch_dims=specs[0].batch_dims)) for name in self.written]
            return Schema(placed(schema, self.columns, self.written, made))
        except FeedlineError as error:
            raise error.at(self.name, self.origin) from error.__cause__

    def __repr__(self) -> str:
        arrow = f" -> {', '.join(self.outputs)}" if self.outputs not in ((), self.columns) else ""
        hidden = all(name.startswith("#") for name in self.columns)
        return repr(self.transform) + ("" if hidden else f" on {', '.join(self.columns)}{arrow}")


def placed(
    row: Mapping[str, T], inputs: Sequence[str], outputs: Sequence[str], made: Sequence[T]
) -> list[tuple[str, T]]:
    """As many outputs as inputs take the inputs' places. Any other number goes first, before the rest."""
    new = list(zip(outputs, made, strict=True))
    if len(inputs) != len(outputs):
        return new + [(name, value) for name, value in row.items() if name not in inputs]
    swaps = dict(zip(inputs, new, strict=True))
    return [swaps.get(name) or (name, value) for name, value in row.items()]


class Map(Node, kind="map", internal=True):
    """Apply transforms, in order, to each row."""

    row_wise = True
    steps: Sequence[Step] = param()
    whole_chunks: bool = param(default=False, hidden=True, kw_only=True)
    """Transforms that can may work on many rows in one call."""
    into_batch: int = param(default=0, hidden=True, kw_only=True)
    """The size of the batch into whose memory the last step writes, or 0."""

    @classmethod
    def reading(cls, source: Source) -> Map:
        """A source with random access, as its indices and the step that reads them."""
        read = Step(Read(source), (INDEX_COLUMN,), tuple(source.schema), source.origin)
        return cls([read], inputs=(Indices(source, origin=source.origin),))

    @classmethod
    def parsing(cls, source: Source) -> Map:
        """A source with a RecordReader, as its records and the step that parses them."""
        parse = Step(Parse(source), RECORD_COLUMNS, tuple(source.schema), source.origin)
        return cls([parse], inputs=(Records(source, origin=source.origin),))

    @property
    def is_random(self) -> bool:
        return any(step.transform.is_random for step in self.steps)

    @property
    def is_pure(self) -> bool:
        return all(step.transform.is_pure for step in self.steps)

    def as_pure(self) -> Map:
        """With its functions declared pure, so that they are called only for the rows that are wanted."""
        steps = [
            replace(step, transform=step.transform.replace(pure=True))
            if isinstance(step.transform, UserCode)
            else step
            for step in self.steps
        ]
        return self if self.is_pure else self.replace(steps=steps)

    @inferred
    def bound_steps(self) -> list[tuple[Step, Schema, Schema]]:
        """Each step, resolved, with the schemas before and after it."""
        bound, schema = [], self.input.schema
        steps = self.steps
        if steps and not any(step.columns for step in steps):  # a chain stays on one column
            columns = (
                next((step for step in steps if step.transform.accepts), steps[0]).resolved(schema).columns
            )
            steps = [replace(step, columns=columns) for step in steps]
        for step in steps:
            step = step.resolved(schema)
            bound.append((step, schema, schema := step.infer(schema)))
        return bound

    def infer_schema(self) -> Schema:
        return self.bound_steps[-1][2] if self.steps else self.input.schema

    @property
    def does_nothing(self) -> bool:
        return not self.steps

    def needed_columns(self, wanted: set[str]) -> set[str]:
        return self._live_steps(wanted)[1]

    def pruned(self, inputs: Sequence[Node], wanted: set[str]) -> Node:
        steps = self._live_steps(wanted)[0]
        if len(steps) == len(self.steps):
            return self.over(*inputs)
        return self.replace(steps=steps, into_batch=0).over(*inputs) if steps else inputs[0]

    def _live_steps(self, wanted: set[str]) -> tuple[list[Step], set[str]]:
        """The steps to keep, and the columns needed before them."""
        live: list[Step] = []
        for given, (step, _, _) in zip(self.steps[::-1], self.bound_steps[::-1], strict=True):
            # Without a step that renames, its old columns would stay and might clash with later names.
            if wanted & set(step.written) or not step.transform.is_pure or step.written != step.columns:
                live.append(given)
                wanted = wanted - set(step.written) | set(step.columns)
        return live[::-1], wanted

    def __repr__(self) -> str:
        return f"map({'; '.join(map(repr, self.steps))})"


class FunctionNode(RandomNode, internal=True):
    category = "Python"
    changes_count = True

    function: Callable[..., Any] = param("The function. It gets the columns' values for one row.")
    columns: Sequence[str] = param("The columns it gets. Empty for all.", default=(), editor="column")
    pure: bool = param(PURE_HELP, default=False, kw_only=True)
    processes: bool = param(PROCESSES_HELP, default=False, kw_only=True)

    @cached_property
    def is_random(self) -> bool:
        return takes_rng(self.function)

    @property
    def is_pure(self) -> bool:
        return self.pure

    @property
    def reads(self) -> tuple[str, ...]:
        return tuple(self.columns or self.input.schema)

    def infer_size(self) -> int | None:
        return self.input.size if self.input.size in (0, ENDLESS) else None


class Filter(FunctionNode, kind="filter"):
    """Keep the rows for which your function returns True."""

    @property
    def row_map(self) -> RowMap:
        return Kept()

    def needed_columns(self, wanted: set[str]) -> set[str]:
        return wanted | set(self.reads)

    def infer_schema(self) -> Schema:
        self.input.schema.require(self.columns)
        return self.input.schema


class FlatMap(FunctionNode, kind="flat_map"):
    """Turn each row into any number of rows.

    The function returns or yields an item per new row: a value, a tuple of values or a dict of them.
    Columns that it does not get are repeated.
    """

    output_columns: Sequence[str] = param(
        "Names for each item's values. Empty to keep the names.", default=()
    )

    @property
    def row_map(self) -> RowMap:
        return OneToMany()

    @property
    def written(self) -> tuple[str, ...]:
        return tuple(self.output_columns) or self.reads

    def infer_schema(self) -> Schema:
        self.input.schema.require(self.columns)
        return Schema(placed(self.input.schema, self.reads, self.written, [TensorSpec()] * len(self.written)))


class Project(PassesColumnsOn, kind="project"):
    """Keep only these columns, in this order."""

    category = "Columns"
    row_wise = True
    columns: Sequence[str] = param("The columns to keep.", initial=(), editor="column")

    def validate(self) -> None:
        if not self.columns:
            raise PlanError("choose at least one column to keep.")

    @property
    def does_nothing(self) -> bool:
        return list(self.schema) == list(self.input.schema)

    def pruned(self, inputs: Sequence[Node], wanted: set[str]) -> Node:
        kept = [name for name in self.columns if name in wanted]
        return (self if len(kept) == len(self.columns) else self.replace(columns=kept)).over(*inputs)

    def infer_schema(self) -> Schema:
        return Schema(zip(self.columns, self.input.schema.require(self.columns), strict=True))


def _for_columns_left(node: Node, setting: str, child: Node) -> Node:
    """Over a pruned input, and with a setting by column name that names only the columns left."""
    given = getattr(node, setting)
    left = {name: value for name, value in given.items() if name in child.schema}
    return (node if len(left) == len(given) else node.replace(**{setting: left})).over(child)


class Rename(Node, kind="rename"):
    """Give columns new names, all at once."""

    category = "Columns"
    row_wise = True
    names: Mapping[str, str] = param("The new name for each old one.", initial={}, editor="column")

    @property
    def does_nothing(self) -> bool:
        return list(self.schema) == list(self.input.schema)

    def needed_columns(self, wanted: set[str]) -> set[str]:
        return {name for name in self.input.schema if self.names.get(name, name) in wanted}

    def pruned(self, inputs: Sequence[Node], wanted: set[str]) -> Node:
        return _for_columns_left(self, "names", inputs[0])

    def infer_schema(self) -> Schema:
        self.input.schema.require(self.names)
        return Schema((self.names.get(name, name), spec) for name, spec in self.input.schema.items())


class WithRoles(PassesColumnsOn, kind="with_roles"):
    """Say what columns hold, so that previews, checks and geometry treat them rightly."""

    category = "Columns"
    row_wise = True
    roles: Mapping[str, Role | None] = param("The role of each column.", initial={}, editor="role")

    def validate(self) -> None:
        for role in self.roles.values():
            if role_of(TensorSpec(role=role)).name != role:
                raise PlanError(f"there is no role {role!r}. The roles are: {', '.join(role_names())}.")

    def pruned(self, inputs: Sequence[Node], wanted: set[str]) -> Node:
        return _for_columns_left(self, "roles", inputs[0])

    def infer_schema(self) -> Schema:
        schema = self.input.schema
        schema.require(self.roles)
        return Schema(
            {**schema, **{name: schema[name].replace(role=role) for name, role in self.roles.items()}}
        )
