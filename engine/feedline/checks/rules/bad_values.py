"""Files that cannot be read, and numbers that are not finite."""

from __future__ import annotations

from collections.abc import Callable, Iterator

import numpy as np

from feedline.checks import fixes
from feedline.checks.checked_pipeline import CheckedPipeline, leaves, step_of
from feedline.checks.finding import Finding, Fix, Mistake, listed
from feedline.checks.partitions import finished_rows
from feedline.checks.row_reader import RowReader, only
from feedline.data import Chunk, Column, TensorList
from feedline.data.spec import is_batched
from feedline.errors import DataError
from feedline.plan import Map, Node, Source

UNREADABLE = Mistake("unreadable-rows", "Training stops with an error when it gets there, perhaps hours in.")
SKIPPED = Mistake(
    "skipped-rows", "The model never sees them, and an epoch is shorter than it seems.", "advice"
)
NOT_FINITE = Mistake("nan-or-infinite", "One such value makes the loss NaN, and then every weight.")
READERS = ("Decode", "ReadFile")
_SHOWN = 5
_KEEP_FINITE = (
    "import numpy as np\n\n\ndef is_finite(*values):\n"
    "    return all(np.isfinite(each).all() for each in values)\n"
)


def unreadable(checked: CheckedPipeline, reader: RowReader) -> Iterator[Finding]:
    """It looks no further than the last node that reads, so that edits after it need no new look."""
    readers = [node for node in checked.nodes if _reads_files(node)]
    for node in readers:
        if any(_reads_files(each) for each in checked.downstream(node)):
            continue
        for (name, origin), rows in _failures(node, reader).items():
            at = next((each for each in readers if origin and each.origin == origin), None)
            at = at or next((each for each in readers if name in ("", each.kind, *kinds_in(each))), None)
            if at is None:
                continue
            count = "A sampled row" if len(rows) == 1 else f"{len(rows):,} sampled rows"
            if checked.pipeline.options.on_error == "skip" and name:
                yield SKIPPED.at(at, f"{count} cannot be read, and will be skipped.", details=rows[:_SHOWN])
            else:
                fix = Fix(
                    "Skip bad rows, with on_error='skip'", fixes.setting(checked.output, on_error="skip")
                )
                yield UNREADABLE.at(at, f"{count} cannot be read.", fix if name else None, rows[:_SHOWN])


def kinds_in(node: Node) -> list[str]:
    return [each.kind for each in leaves(step_of(node).transform)] if isinstance(node, Map) else []


def _reads_files(node: Node) -> bool:
    return isinstance(node, Source) or any(kind in READERS for kind in kinds_in(node))


def _failures(node: Node, reader: RowReader) -> dict[tuple[str, str], list[str]]:
    """A line for each bad row, by the name and id of the node at fault. One with no name ends the run."""

    def measure() -> dict[tuple[str, str], list[str]]:
        found: dict[tuple[str, str], set[str]] = {}

        def take(chunk: Chunk, place: Callable[[int], str]) -> None:
            for row, bad in chunk.failures().items():
                found.setdefault((bad.node, bad.origin), set()).add(
                    f"{bad.place or place(row)}: {bad.reason}"
                )

        if isinstance(error := reader.sample(node, take), DataError):
            found["", error.origin] = {": ".join(filter(None, (error.place, error.reason)))}
        return {key: sorted(rows) for key, rows in found.items()}

    return reader.remembered("failures", node, measure)


def not_finite(checked: CheckedPipeline, reader: RowReader) -> Iterator[Finding]:
    """Only what reaches the Output counts. It is blamed on the first node that has it."""
    batched_maps = any(is_batched(node.schema) for node in checked.all(Map))
    node = checked.plan if batched_maps else finished_rows(checked.plan)
    if not (found := _not_finite(node, reader)):
        return
    last, reaching = node, found
    while earlier := next(((n, seen) for n in node.inputs if (seen := _not_finite(n, reader))), None):
        node, found = earlier
    columns = list(found)
    rows = sorted({place for places in found.values() for place in places})
    message = (
        f"{listed(map(repr, columns))} {'holds' if len(columns) == 1 else 'hold'} NaN or infinite values."
    )
    fix = None
    if not is_batched(last.schema):
        params = {"function": _KEEP_FINITE, "columns": list(reaching), "pure": True}
        fix = Fix("Filter out those rows", fixes.adding_on_the_way(last, checked.output, "filter", **params))
    yield NOT_FINITE.at(node, message, fix, rows[:_SHOWN])


def _not_finite(node: Node, reader: RowReader) -> dict[str, list[str]]:
    """The first few places with such values, for each column that has any."""
    columns = [name for name, spec in node.schema.items() if spec.dtype is None or spec.dtype.kind in "fc"]
    columns = [name for name in columns if node.schema[name].value_range is None]
    if not columns:
        return {}
    plan = only(node, *columns)

    def measure() -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}

        def take(chunk: Chunk, place: Callable[[int], str]) -> None:
            for name in columns:
                for row in _rows_not_finite(chunk.columns[name])[: _SHOWN - len(found.get(name, ()))]:
                    found.setdefault(name, []).append(place(row))

        reader.sample(plan, take, nbytes=2**27)
        return found

    return reader.remembered("not finite", plan, measure)


def _rows_not_finite(column: Column) -> list[int]:
    if isinstance(column, list):
        return [row for row, value in enumerate(column) if _holds_any(value)]
    if column.dtype.kind not in "fc":
        return []
    return list(np.flatnonzero(~np.isfinite(column).all(axis=tuple(range(1, column.ndim)))).tolist())


def _holds_any(value: object) -> bool:
    if isinstance(value, TensorList):
        return any(map(_holds_any, value))
    return isinstance(value, np.ndarray) and value.dtype.kind in "fc" and not np.isfinite(value).all()
