"""Applying a fix to datasets."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from typing import TYPE_CHECKING

from feedline.checks.finding import Fix
from feedline.checks.live_document import LiveDocument
from feedline.errors import DataWarning, DocumentError
from feedline.passes.pipeline import Pipeline
from feedline.plan import Split, walk

if TYPE_CHECKING:
    from feedline.dataset import Dataset


def fixed_datasets(fix: Fix, datasets: Sequence[Dataset]) -> tuple[Dataset, ...]:
    if not all(isinstance(getattr(each, "_pipeline", None), Pipeline) for each in datasets):
        raise DocumentError("a fix takes the datasets or the document that was checked.")
    before = [each._pipeline for each in datasets]
    live = LiveDocument(before)
    try:
        after = live.pipelines(fix.edit(live.document))
    except LookupError:
        reason = "the nodes that this fix is for are not here. Give it every dataset that was checked."
        raise DocumentError(reason) from None
    if len(datasets) == 1 and _splits(before[0]) != _splits(after[0]):
        warnings.warn(
            "This fix moves rows between the parts of a split. Give it all parts, as in "
            "train, val = fix(train, val), or they will share rows.",
            DataWarning,
            stacklevel=3,
        )
    return tuple(type(each)(new, each._chosen) for each, new in zip(datasets, after, strict=True))


def _splits(pipeline: Pipeline) -> list[object]:
    return [node.arguments() for node in walk(pipeline.plan) if isinstance(node, Split)]
