"""Sample rates that do not agree."""

from __future__ import annotations

from collections.abc import Iterator

from feedline.checks import fixes
from feedline.checks.checked_pipeline import CheckedPipeline, pools, step_of
from feedline.checks.finding import Finding, Fix, Mistake, listed
from feedline.plan import Map
from feedline.transforms.audio._base import AudioTransform

WRONG_RATE = Mistake(
    "sample-rate-mismatch",
    "Every pitch and duration is then off by the ratio of the rates, so the features differ from those that "
    "the model gets when it is used.",
)


def rates(checked: CheckedPipeline) -> Iterator[Finding]:
    for node in checked.all(Map):
        step = step_of(node)
        if isinstance(transform := step.transform, AudioTransform):
            rate = node.input.schema[step.columns[0]].sample_rate
            if message := transform.rate_mismatch(rate):
                edit = fixes.setting(node.origin, **{transform.rate_parameter: rate})
                yield WRONG_RATE.at(node, message, Fix(f"Set {transform.rate_parameter} to {rate}", edit))
    for pool in filter(pools, checked.nodes):
        for name in (*pool.schema.with_role("audio"), *pool.schema.with_role("spectrogram")):
            if len(found := {each.schema[name].sample_rate or 0 for each in pool.inputs} - {0}) > 1:
                message = (
                    f"It joins sounds of {listed(sorted(found))} Hz. Give each Decode the same sample_rate."
                )
                yield WRONG_RATE.at(pool, message)
