"""Eager execution: transforms applied at once to arrays, with the kernels that pipelines use."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from itertools import count
from numbers import Integral
from typing import Any

import numpy as np

from feedline.data import Failure
from feedline.data.columns import cell, spec_of, to_public, to_value
from feedline.errors import DataError, FeedlineError, PlanError
from feedline.ops.compose import Compose, infer_outputs
from feedline.ops.dice import Dice, key_of
from feedline.ops.transform import Call, Transform


class Execute:
    """`Execute([Resize(64), HWC2CHW()])(image)` runs a chain on one row's values.

    Random transforms draw anew at each call. With a `seed`, the sequence of calls repeats.
    """

    def __init__(
        self,
        transforms: Transform | Callable[..., Any] | Sequence[Transform | Callable[..., Any]],
        seed: int | None = None,
    ) -> None:
        try:
            given: Sequence[Any] = [transforms] if callable(transforms) else transforms
            # Wrapping a lone transform would add a level to its nesting.
            alone = isinstance(given, list) and len(given) == 1 and isinstance(given[0], Transform)
            self._transforms: list[Transform] = list(given) if alone else Compose(given).parts
        except PlanError as error:
            raise PlanError(error.reason, node="Execute") from None
        if not isinstance(seed, Integral | None):
            raise PlanError(f"seed must be a whole number or None, not {seed!r}.", node="Execute")
        self._seed = int.from_bytes(os.urandom(8)) if seed is None else int(seed)
        self._calls = count()

    def __call__(self, *inputs: Any) -> Any:
        """The result, or a tuple if there are several."""
        name, row = self._transforms[0].kind, np.array([next(self._calls)], np.int64)
        try:
            if not inputs:
                raise DataError("it needs at least one input.")
            values = [to_value(value) for value in inputs]
            specs = [spec_of(value) for value in values]
            for number, transform in enumerate(self._transforms):
                name = transform.kind
                transform.infer(specs)
                dice = Dice.for_rows(key_of(self._seed, number), row) if transform.is_random else None
                values = [cell(c, 0) for c in transform.run([[v] for v in values], Call(specs, dice))]
                if isinstance(values[0], Failure):
                    raise values[0].error()
                specs = infer_outputs(transform, specs, len(values))
        except FeedlineError as error:
            raise error.at(name) from error.__cause__
        results = tuple(to_public(value).copy() for value in values)
        return results[0] if len(results) == 1 else results
