"""Conversations that a table gives as one column for each key. That is an error, but one with a plain fix."""

from __future__ import annotations

from collections.abc import Sequence

from feedline.checks import fixes
from feedline.checks.checked_pipeline import sources
from feedline.checks.finding import Finding, Fix, listed
from feedline.checks.row_reader import RowReader
from feedline.errors import FeedlineError
from feedline.plan import Node
from feedline.sources._table import TableSource
from feedline.transforms.text.chat import ChatTemplate, split_conversations

_WHY = "A chat template needs each message with all of its keys, so the pipeline does not run."


def split_up(
    error: FeedlineError, rows: Node, columns: Sequence[str], reader: RowReader | None
) -> Finding | None:
    if error.node != ChatTemplate.kind or not (names := split_conversations(rows.schema)):
        return None
    steps = [
        fixes.setting(source.origin, types={**source.types, **dict.fromkeys(own, "json")})
        for source in sources(rows)
        if isinstance(source, TableSource) and (own := split_conversations(source.schema))
    ]
    if columns:
        steps.append(fixes.setting(error.origin, columns=names))
    fix = Fix("Keep the conversations whole", fixes.in_turn(steps)) if steps else None
    message = f"The source splits {listed(map(repr, names))} into a column for each key."
    return Finding("conversation-split-up", "warning", error.node, error.origin, message, _WHY, fix=fix)
