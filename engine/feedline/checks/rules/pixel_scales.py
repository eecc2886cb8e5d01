"""Evaluation images that reach the model on another scale, or in another channel order, than training's."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from feedline.checks import fixes
from feedline.checks.checked_pipeline import (
    CheckedPipeline,
    image_columns,
    step_of,
    trunk,
)
from feedline.checks.finding import Finding, Fix, Mistake
from feedline.checks.partitions import finished_rows, members, output_pairs
from feedline.checks.row_reader import RowReader
from feedline.checks.rules import pixels
from feedline.data import Array, TensorSpec
from feedline.plan import DeviceQueue, Map, Node
from feedline.transforms.vision.units import Normalize

DIFFER = Mistake(
    "evaluation-pixels-differ",
    "The model is scored on values unlike those that it learned from, so the score is lower than is fair.",
)
_LEVELS = 0.75
"""Statistics that differ by less, on the 0-255 scale, are the same ones rounded."""


def unlike_training(checked: CheckedPipeline) -> Iterator[Finding]:
    """A document may serve several models, so an evaluation Output need match only one training Output."""
    outputs = sorted([checked, *checked.others], key=lambda each: each.name)
    trainings = [each for each in outputs if not each.looks_held_out]
    for evaluation in [checked] if checked.looks_held_out else [e for e in outputs if e.looks_held_out]:
        for column in image_columns(evaluation.plan.schema):
            peers = [each for each in trainings if column in image_columns(each.plan.schema)]
            spec = evaluation.plan.schema[column]
            differs = peers and all(_differ(each.plan.schema[column], spec) for each in peers)
            # Wrong units are the cause to mend first, and must not be copied to the other side.
            if differs and not any(any(pixels.by_schema(each)) for each in (peers[0], evaluation)):
                yield _finding(peers[0], evaluation, column)


def unlike_training_by_values(checked: CheckedPipeline, reader: RowReader) -> Iterator[Finding]:
    """After a function the scale is unknown, so only ranges that are far apart tell."""
    trainings = [each for each in (checked, *checked.others) if not each.looks_held_out]
    for evaluation in dict.fromkeys(pair[1] for pair in output_pairs(checked)):
        for column in _pictures(evaluation):
            peers = [each for each in trainings if column in _pictures(each)]
            specs = [each.plan.schema[column] for each in (evaluation, *peers)]
            if not peers or all(_scale(spec) is not None for spec in specs):
                continue
            ours, *theirs = (_span(each, column, reader) for each in (evaluation, *peers))
            if ours and theirs[0] and all(each and _are_far_apart(each, ours) for each in theirs):
                message = (
                    f"{column!r} runs from {theirs[0][0]:.3g} to {theirs[0][1]:.3g} in the Output "
                    f"{peers[0].name!r}, but from {ours[0]:.3g} to {ours[1]:.3g} in {evaluation.name!r}."
                )
                yield DIFFER.at(members(evaluation.plan), message)


def _pictures(checked: CheckedPipeline) -> list[str]:
    """The delivered columns that are images, or were before a function."""
    return [n for n in checked.plan.schema if any(n in image_columns(node.schema) for node in checked.nodes)]


def _span(checked: CheckedPipeline, column: str, reader: RowReader) -> tuple[float, float] | None:
    seen = pixels.measured(checked.plan, column, reader)
    return seen[:2] if seen and seen[0] < seen[1] else None


def _are_far_apart(a: tuple[float, float], b: tuple[float, float]) -> bool:
    """Of another magnitude, or centred on zero on one side only."""
    narrow, wide = sorted(high - low for low, high in (a, b))
    signed, unsigned = sorted((a, b))
    return wide > 16 * narrow or (signed[0] < -0.25 * signed[1] and unsigned[0] >= 0)


def _finding(training: CheckedPipeline, evaluation: CheckedPipeline, column: str) -> Finding:
    wanted, found = training.plan.schema[column], evaluation.plan.schema[column]
    own = _last_normalize(evaluation.plan, column)
    node, fix = own or _place_for_normalize(training, evaluation, column), None
    if _are_reversed(wanted, found):
        theirs, ours = str(wanted.channels), str(found.channels)
    else:
        theirs, ours = _described(wanted), _described(found)
        target, given = _scale(wanted), _scale((node.input if own else node).schema[column])
        if _last_normalize(training.plan, column) and target is not None and given is not None:
            mean, std = (target[0] - given[0]) / given[1], target[1] / given[1]
            params = {"mean": _rounded(mean), "std": _rounded(std)}
            adding = fixes.adding_on_the_way(node, evaluation.output, "Normalize", columns=[column], **params)
            edit = fixes.setting(node.origin, **params) if own else adding
            fix = Fix("Normalize evaluation as training is", edit)
    message = f"{column!r} is {theirs} in the Output {training.name!r}, but {ours} in {evaluation.name!r}."
    return DIFFER.at(node, message, fix)


def _scale(spec: TensorSpec) -> Array | None:
    """A row of means and one of stds, with which `value * std + mean` is the pixel from 0 to 255."""
    if spec.normalized is not None:
        return np.array(spec.normalized)
    low, high = spec.value_range or ((0, 255) if spec.dtype == np.uint8 else (0, 0))
    return np.array([[-low], [1]]) * 255 / (high - low) if low < high else None


def _are_reversed(a: TensorSpec, b: TensorSpec) -> bool:
    return {a.channels, b.channels} == {"RGB", "BGR"}


def _differ(a: TensorSpec, b: TensorSpec) -> bool:
    """False where either is unknown, as after a Python function."""
    first, second = _scale(a), _scale(b)
    if first is None or second is None or len({first.shape[1], second.shape[1]} - {1}) > 1:
        return _are_reversed(a, b)
    means_agree = np.allclose(first[0], second[0], rtol=0, atol=_LEVELS)
    return _are_reversed(a, b) or not (means_agree and np.allclose(first[1], second[1], rtol=0.02, atol=0))


def _described(spec: TensorSpec) -> str:
    scale = _scale(spec)
    assert scale is not None
    mean, std = scale
    if not mean.any() and (std == std[0]).all():
        return f"from 0 to {255 / std[0]:.5g}"
    return f"normalized by the mean {_rounded(mean)} and std {_rounded(std)}"


def _rounded(values: Array) -> list[float]:
    return [float(f"{value:.6g}") for value in values]


def _last_normalize(plan: Node, column: str) -> Map | None:
    """The Normalize that gives the column its final scale, if one does."""
    for node in (plan, *trunk(plan)):
        if column not in node.schema or node.schema[column].normalized != plan.schema[column].normalized:
            break
        if isinstance(node, Map) and isinstance(step_of(node).transform, Normalize):
            step = step_of(node)
            if step.columns[0] == step.written[0] == column:
                return node
    return None


def _place_for_normalize(training: CheckedPipeline, evaluation: CheckedPipeline, column: str) -> Node:
    """Ahead of the batch, unless the scale is not final there or training shares what follows."""
    plan = evaluation.plan.input if isinstance(evaluation.plan, DeviceQueue) else evaluation.plan
    rows, shared = finished_rows(plan), {node.origin for node in training.nodes}
    is_final = column in rows.schema and rows.schema[column].normalized == plan.schema[column].normalized
    return rows if is_final and not any(n.origin in shared for n in evaluation.downstream(rows)) else plan
