"""Transforms that leave it to chance which of their parts run, or in what order."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import fields
from functools import reduce
from itertools import permutations
from typing import Any

import numpy as np

from feedline.data import Column, Failure, TensorSpec
from feedline.data.columns import cells, stacked, take
from feedline.data.spec import common_shape
from feedline.errors import FeedlineError, PlanError
from feedline.ops import Call, Dice, Draws, param
from feedline.ops.compose import Container, infer_outputs, leaves


class Choosing(Container, internal=True):
    category = "Combine transforms"

    def route(self, draw: Draws) -> tuple[int, ...]:
        """The numbers of the parts that a row with this draw goes through."""
        return ()

    def routes(self) -> Iterable[Sequence[int]]:
        """Enough routes to show how the results can differ."""
        return [()]

    def infer(self, specs: Sequence[TensorSpec]) -> list[TensorSpec]:
        outcomes = [self._infer_route(route, specs) for route in self.routes()]
        return [reduce(_common_spec, column) for column in zip(*outcomes, strict=True)]

    def apply(self, values: Sequence[Any], draw: Draws, specs: Sequence[TensorSpec]) -> Sequence[Any]:
        return self.apply_parts(self.route(draw), values, draw, specs)

    def apply_chunk(self, columns: Sequence[Column], draws: Draws, call: Call) -> list[Column] | None:
        """Rows that take the same route go through it together."""
        if any(part.output_count(1) is None for part in leaves(self)):
            return None  # a user's function gains nothing, and must not be called twice for a row
        groups = defaultdict(list)
        for row in range(len(columns[0])):
            groups[self.route({name: drawn[row] for name, drawn in draws.items()})].append(row)
        results: list[list[Any]] = [[None] * len(columns[0]) for _ in columns]
        for route, members in groups.items():
            rows, specs = np.array(members), call.specs
            group = [take(column, rows) for column in columns]
            for number in route:
                part = self.parts[number]
                dice = Dice(draws["key"][rows]).fork(number) if part.is_random else None
                group = part.run(group, Call(specs, dice, whole_chunks=True, check_stop=call.check_stop))
                if isinstance(group[0], list) and any(isinstance(cell, Failure) for cell in group[0]):
                    return None
                specs = infer_outputs(part, specs, len(group))
            for result, column in zip(results, group, strict=True):
                for row, value in zip(members, cells(column), strict=True):
                    result[row] = value
        return [r if isinstance(c, list) else stacked(r) for r, c in zip(results, columns, strict=True)]

    def _infer_route(self, route: Sequence[int], specs: Sequence[TensorSpec]) -> Sequence[TensorSpec]:
        count = len(specs)
        for part in (self.parts[number] for number in route):
            try:
                specs = infer_outputs(part, specs, part.output_count(len(specs)) or len(specs))
            except FeedlineError as error:
                raise error.at(part.kind) from error.__cause__
        if len(specs) != count:
            raise PlanError(
                f"its transforms turn {count} columns into {len(specs)}, but must keep their number. "
                "Move the one that changes it outside."
            )
        return specs


def _common_spec(a: TensorSpec, b: TensorSpec) -> TensorSpec:
    """All that holds for both."""
    # NumPy reads None as float64 when it compares dtypes.
    unknown = {
        field.name: None
        for field in fields(a)
        if (other := getattr(b, field.name)) is None or getattr(a, field.name) != other
    }
    return a.replace(**{**unknown, "shape": common_shape(a.shape, b.shape)})


class RandomApply(Choosing):
    """Apply all of these transforms, in order, to some of the rows."""

    prob: float = param("The chance that a row gets them.", default=0.5, minimum=0, maximum=1)

    def draw(self, dice: Dice, columns: Sequence[Column], specs: Sequence[TensorSpec]) -> Draws:
        return {"applied": dice.chance(self.prob), **super().draw(dice, columns, specs)}

    def route(self, draw: Draws) -> tuple[int, ...]:
        return tuple(range(len(self.parts))) if draw["applied"] else ()

    def routes(self) -> Iterable[Sequence[int]]:
        return {self.route({"applied": self.prob > 0}), self.route({"applied": self.prob == 1})}


class RandomChoice(Choosing):
    """Apply one of these transforms, chosen anew for each row."""

    def draw(self, dice: Dice, columns: Sequence[Column], specs: Sequence[TensorSpec]) -> Draws:
        return {"choice": dice.integers(0, len(self.parts)), **super().draw(dice, columns, specs)}

    def route(self, draw: Draws) -> tuple[int, ...]:
        return (int(draw["choice"]),)

    def routes(self) -> Iterable[Sequence[int]]:
        return [(number,) for number in range(len(self.parts))]


class RandomOrder(Choosing):
    """Apply all of these transforms, in an order shuffled for each row."""

    def draw(self, dice: Dice, columns: Sequence[Column], specs: Sequence[TensorSpec]) -> Draws:
        order = np.argsort(dice.bits(len(self.parts)), axis=1)
        return {"order": order, **super().draw(dice, columns, specs)}

    def route(self, draw: Draws) -> tuple[int, ...]:
        return tuple(draw["order"].tolist())

    def routes(self) -> Iterable[Sequence[int]]:
        """Every order of a few parts. Of more, each comes first and last, in both directions."""
        numbers = list(range(len(self.parts)))
        if len(numbers) <= 4:
            return permutations(numbers)
        return [(numbers[first:] + numbers[:first])[::way] for first in numbers for way in (1, -1)]
