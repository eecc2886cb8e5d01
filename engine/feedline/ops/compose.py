"""Transforms that hold other transforms."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from feedline.data import Column, TensorSpec
from feedline.errors import FeedlineError, PlanError
from feedline.limits import MAX_NESTING
from feedline.ops.dice import Dice
from feedline.ops.function import as_transform
from feedline.ops.params import param
from feedline.ops.transform import Draws, RandomTransform, Transform


class _FromParts:
    """A trait that a container takes from the transforms inside it. The class itself has that of none."""

    def __init__(self, combine: Callable[[Iterable[Transform]], Any]) -> None:
        self._combine = combine

    def __get__(self, container: Container | None, owner: type) -> Any:
        return self._combine(() if container is None else leaves(container))


def leaves(transform: Transform) -> Iterator[Transform]:
    if isinstance(transform, Container):
        for part in transform.parts:
            yield from leaves(part)
    else:
        yield transform


class Container(RandomTransform, internal=True):
    """It has one random stream, from which each of its parts gets dice of its own."""

    geometric = _FromParts(lambda parts: any(part.geometric for part in parts))
    accepts = _FromParts(lambda parts: next((p.accepts for p in parts if p.accepts), ()))

    transforms: Sequence[Transform | Callable[..., Any]] = param("The transforms inside.", initial=())

    def validate(self) -> None:
        if not self.transforms:
            raise PlanError("transforms is empty. Add at least one.")
        if self.nesting > MAX_NESTING:
            raise PlanError(f"transforms are nested more than {MAX_NESTING} deep.")

    @cached_property
    def parts(self) -> list[Transform]:
        return [as_transform(part) for part in self.transforms]

    @cached_property
    def nesting(self) -> int:
        return 1 + max((part.nesting for part in self.parts if isinstance(part, Container)), default=0)

    @property
    def is_pure(self) -> bool:
        return all(part.is_pure for part in self.parts)

    def draw(self, dice: Dice, columns: Sequence[Column], specs: Sequence[TensorSpec]) -> Draws:
        return {"key": dice.bits()}

    def review(self, names: Sequence[str], values: Sequence[Any], specs: Sequence[TensorSpec]) -> None:
        for part in self.parts:
            part.review(names, values, specs)
            if not part.accepts or part.infer(specs) != list(specs):
                return  # the next part may get other values

    def apply_parts(
        self, numbers: Sequence[int], values: Sequence[Any], draw: Draws, specs: Sequence[TensorSpec]
    ) -> Sequence[Any]:
        """Run the parts with these numbers on one row, in order."""
        for number in numbers:
            part, drawn = self.parts[number], {}
            try:
                if part.is_random:
                    dice = Dice(np.array([draw["key"]], np.uint64)).fork(number)
                    drawn = {k: v[0] for k, v in part.draw(dice, [[v] for v in values], specs).items()}
                values = part.apply(values, drawn, specs)
                specs = infer_outputs(part, specs, len(values))
            except FeedlineError as error:
                raise error.at(part.kind) from error.__cause__
        return values


class Compose(Container):
    """Apply several transforms in order, each to all that the one before it gave."""

    category = "Combine transforms"

    @property
    def is_random(self) -> bool:
        return any(part.is_random for part in self.parts)

    def output_count(self, inputs: int) -> int | None:
        count: int | None = inputs
        for part in self.parts:
            count = None if count is None else part.output_count(count)
        return count

    def infer(self, specs: Sequence[TensorSpec]) -> list[TensorSpec]:
        for position, part in enumerate(self.parts):
            if part.output_count(len(specs)) is None and position < len(self.parts) - 1:
                return [TensorSpec()] * len(specs)  # the number of values is unknown from here on
            specs = infer_outputs(part, specs, part.output_count(len(specs)) or len(specs))
        return list(specs)

    def apply(self, values: Sequence[Any], draw: Draws, specs: Sequence[TensorSpec]) -> Sequence[Any]:
        return self.apply_parts(range(len(self.parts)), values, draw, specs)


def infer_outputs(transform: Transform, specs: Sequence[TensorSpec], count: int) -> list[TensorSpec]:
    """The specs of `count` outputs, also from a function that cannot say how many it gives."""
    inferred = transform.infer(specs)
    return inferred if len(inferred) == count else [TensorSpec(batch_dims=specs[0].batch_dims)] * count
