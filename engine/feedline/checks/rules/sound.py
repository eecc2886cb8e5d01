"""Sample rates that do not agree."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from feedline.checks import fixes
from feedline.checks.checked_pipeline import CheckedPipeline, pools, step_of, trunk
from feedline.checks.finding import Finding, Fix, Mistake, listed
from feedline.checks.row_reader import RowReader, only
from feedline.data import Chunk
from feedline.data.columns import cells
from feedline.formats.audio.decoding import encoded_spec
from feedline.plan import Map, Node
from feedline.transforms.audio._base import AudioTransform
from feedline.transforms.audio.decoding import Decode

WRONG_RATE = Mistake(
    "sample-rate-mismatch",
    "Every pitch and duration is then off by the ratio of the rates, so the features differ from those that "
    "the model gets when it is used.",
)


def rates(checked: CheckedPipeline) -> Iterator[Finding]:
    for node in checked.all(Map):
        if isinstance(step_of(node).transform, AudioTransform):
            yield from _mismatch(node, node.input.schema[step_of(node).columns[0]].sample_rate)
    for pool in filter(pools, checked.nodes):
        for name in (*pool.schema.with_role("audio"), *pool.schema.with_role("spectrogram")):
            if len(found := {each.schema[name].sample_rate or 0 for each in pool.inputs} - {0}) > 1:
                message = (
                    f"It joins sounds of {listed(sorted(found))} Hz. Give each Decode the same sample_rate."
                )
                yield WRONG_RATE.at(pool, message)


def rates_of_files(checked: CheckedPipeline, reader: RowReader) -> Iterator[Finding]:
    """Where no source tells the rate, as after ReadFile."""
    for node in checked.all(Map):
        name = step_of(node).columns[0]
        if not getattr(step_of(node).transform, "rate_parameter", "") or node.input.schema[name].sample_rate:
            continue
        steps = (each for each in trunk(node) if isinstance(each, Map) and name in step_of(each).written)
        first = next(
            (each for each in steps if not isinstance(step_of(each).transform, AudioTransform)), None
        )
        if first is not None and isinstance(step_of(first).transform, Decode):
            files = only(first.input, step_of(first).columns[0])
            yield from _mismatch(node, reader.remembered("rate", files, partial(_first_rate, files, reader)))


def _first_rate(files: Node, reader: RowReader) -> int | None:
    found: list[int | None] = []

    def take(chunk: Chunk) -> None:
        (column,) = chunk.columns.values()
        found.extend(encoded_spec(each).sample_rate for each in cells(column) if hasattr(each, "dtype"))

    reader.scan(files, take, 4)
    return next(filter(None, found), None)


def _mismatch(node: Map, rate: int | None) -> Iterator[Finding]:
    transform = step_of(node).transform
    if isinstance(transform, AudioTransform) and (message := transform.rate_mismatch(rate)):
        edit = fixes.setting(node.origin, **{transform.rate_parameter: rate})
        yield WRONG_RATE.at(node, message, Fix(f"Set {transform.rate_parameter} to {rate}", edit))
