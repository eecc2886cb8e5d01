"""From the list of operations that `Dataset.map` is given to the steps of a Map."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from feedline.errors import PlanError
from feedline.ops import Transform
from feedline.ops.compose import Compose
from feedline.ops.function import as_transform
from feedline.plan.mapping import Step


def steps_for(
    operations: Any, columns: tuple[str, ...], outputs: tuple[str, ...], settings: Mapping[str, Any]
) -> list[Step]:
    """A step per transform, up to the first that may change the number of columns. The rest are composed."""
    if not all(isinstance(name, str) for name in columns + outputs):
        raise PlanError("columns and output_columns take a name or a list of names.", node="map")
    transforms = list(
        _flattened(operations if isinstance(operations, list | tuple) else [operations], settings)
    )
    if not transforms:
        raise PlanError("give it at least one transform or function.", node="map")
    count = len(columns) or 1
    keeps_count = len(outputs) in (0, count)
    steps = []
    while len(transforms) > 1 and transforms[0].output_count(count) in (
        count,
        None if keeps_count else count,
    ):
        steps.append(Step(transforms.pop(0), columns))
    last = transforms[0] if len(transforms) == 1 else Compose(transforms)
    return [*steps, Step(last, columns, () if outputs == columns else outputs)]


def _flattened(operations: Sequence[Any], settings: Mapping[str, Any]) -> Iterator[Transform]:
    for operation in operations:
        if isinstance(operation, Compose) and operation.stream is None:
            yield from _flattened(operation.transforms, settings)
        elif callable(operation):
            try:
                yield as_transform(operation, **settings)
            except PlanError as error:
                raise error.at("map") from None
        else:
            raise PlanError(f"it takes transforms and functions, not {operation!r}.", node="map")
