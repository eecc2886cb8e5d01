"""A weighted sampler that never reaches the last rows."""

from __future__ import annotations

from collections.abc import Iterator

from feedline._wording import counted
from feedline.checks.checked_pipeline import CheckedPipeline, label_column
from feedline.checks.finding import Finding, Mistake
from feedline.checks.row_reader import RowReader, only
from feedline.plan.samplers import WeightedRandomSampler

TOO_FEW = Mistake(
    "fewer-weights-than-rows",
    "A weight belongs to a row, not to a class. Rows past the end of the list are never drawn.",
)


def too_few(checked: CheckedPipeline) -> Iterator[Finding]:
    for node in checked.all(WeightedRandomSampler):
        if (rows := node.input.size) is not None and rows > len(node.weights):
            yield _finding(node, f"{rows:,} rows")


def too_few_for_a_stream(checked: CheckedPipeline, reader: RowReader) -> Iterator[Finding]:
    for node in checked.all(WeightedRandomSampler):
        if node.input.size is None and _has_more_rows(node, reader):
            yield _finding(node, "more rows than that")


def _has_more_rows(node: WeightedRandomSampler, reader: RowReader) -> bool:
    schema, weights = node.input.schema, len(node.weights)
    plan = only(node.input, label_column(schema) or next(iter(schema)))

    def measure() -> bool:
        lengths: list[int] = []
        reader.scan(plan, lambda chunk: lengths.append(len(chunk)), weights + 1)
        return sum(lengths) > weights

    return reader.remembered(("more rows than", weights), plan, measure)


def _finding(node: WeightedRandomSampler, rows: str) -> Finding:
    message = f"It has {counted(len(node.weights), 'weight')} for {rows}. Give each row one, or 0 to omit it."
    return TOO_FEW.at(node, message)
