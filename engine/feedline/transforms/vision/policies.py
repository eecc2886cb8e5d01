"""Augmentation policies made of transforms that the user chooses."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from feedline.data import Column, TensorSpec
from feedline.errors import PlanError
from feedline.ops import Dice, Draws, param
from feedline.transforms.generic.choosing import Choosing


class UniformAugment(Choosing):
    """Pick a few of these transforms for each row, and apply each of them half of the time."""

    category = "Image policies"

    num_ops: int = param("How many are picked.", default=2, initial=1, minimum=1)

    def validate(self) -> None:
        super().validate()
        if self.num_ops > len(self.transforms):
            raise PlanError(
                f"num_ops is {self.num_ops}, but there are only {len(self.transforms)} transforms."
            )

    def draw(self, dice: Dice, columns: Sequence[Column], specs: Sequence[TensorSpec]) -> Draws:
        picked = np.sort(np.argsort(dice.bits(len(self.parts)), axis=1)[:, : self.num_ops], axis=1)
        applied = dice.uniform(size=self.num_ops) < 0.5
        return {"picked": picked, "applied": applied, **super().draw(dice, columns, specs)}

    def route(self, draw: Draws) -> tuple[int, ...]:
        return tuple(draw["picked"][draw["applied"]].tolist())

    def routes(self) -> Iterable[Sequence[int]]:
        numbers = range(len(self.parts))
        return [(), *(numbers[first : first + n] for first in numbers for n in {1, self.num_ops})]


class RandomSelectSubpolicy(Choosing):
    """Choose one of several lists of transforms for each row, and apply each in it with its own chance.

    It also takes MindSpore's form: `RandomSelectSubpolicy([[(a, 0.5), (b, 1)], [(c, 0.2)]])` is
    `RandomSelectSubpolicy([a, b, c], [[0.5, 1], [0.2]])`.
    """

    category = "Image policies"

    chances: Sequence[Sequence[float]] = param(
        "A list for each subpolicy, with the chance of each of its transforms: [[0.5, 1], [0.2]] makes one "
        "of the first two transforms and one of the third. Empty makes each transform a subpolicy.",
        default=(),
        minimum=0,
        maximum=1,
    )

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        if "policy" in kwargs and not args:
            args = (kwargs.pop("policy"),)
        if (
            len(args) == 1
            and isinstance(args[0], list | tuple)
            and any(isinstance(each, list | tuple) for each in args[0])
        ):
            try:
                args = [op for each in args[0] for op, _ in each], [[p for _, p in each] for each in args[0]]
            except (TypeError, ValueError):
                reason = "each subpolicy must be a list of (transform, chance) pairs."
                raise PlanError(reason, node=self.kind) from None
        super().__init__(*args, **kwargs)

    def validate(self) -> None:
        super().validate()
        if not all(self.chances):
            raise PlanError("a subpolicy is empty. Give it a transform, or remove it.")
        if self.chances and (count := sum(map(len, self.chances))) != len(self.transforms):
            raise PlanError(f"there are {len(self.transforms)} transforms, but {count} chances.")

    def _subpolicies(self) -> list[range]:
        ends = accumulate(map(len, self.chances) if self.chances else [1] * len(self.parts), initial=0)
        return [range(start, stop) for start, stop in pairwise(ends)]

    def _chances(self) -> list[float]:
        return [chance for each in self.chances for chance in each] or [1.0] * len(self.parts)

    def draw(self, dice: Dice, columns: Sequence[Column], specs: Sequence[TensorSpec]) -> Draws:
        chosen = dice.integers(0, len(self._subpolicies()))
        applied = dice.uniform(size=len(self.parts)) < self._chances()
        return {"subpolicy": chosen, "applied": applied, **super().draw(dice, columns, specs)}

    def route(self, draw: Draws) -> tuple[int, ...]:
        return tuple(n for n in self._subpolicies()[draw["subpolicy"]] if draw["applied"][n])

    def routes(self) -> Iterable[Sequence[int]]:
        """Of each subpolicy: what is certain, that with each other transform, and all that can happen."""
        chances = self._chances()
        for numbers in self._subpolicies():
            yield [n for n in numbers if chances[n]]
            for extra in (None, *numbers):
                yield [n for n in numbers if chances[n] == 1 or (n == extra and chances[n])]
