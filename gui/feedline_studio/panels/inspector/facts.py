"""What the inspector asks the engine about one node, beyond its status."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from feedline.document.model.catalog import PortType, node_type
from feedline.document.model.vocabularies import first_tokens, usual_file_name
from feedline.errors import FeedlineError
from feedline.plan import Map, Source
from feedline.runtime import probing
from feedline_studio.files.relocation import missing_paths
from feedline_studio.panels.inspector.vocabulary import vocabulary_at
from feedline_studio.preview.requests import Token
from feedline_studio.preview.snapshot import Snapshot

_MOST_TOKENS = 40


@dataclass(frozen=True)
class Facts:
    size: int | None = None
    """It may be known where the status has none, as after a stratified split."""
    ignored: Sequence[str] = ()
    """The files that a source leaves out."""
    missing: Sequence[str] = ()
    """The paths of a faulty node that lead nowhere."""
    columns: Sequence[str] = ()
    """Those that a transform works on."""
    vocabulary: tuple[int, Sequence[str]] | None = None
    """Its size, and the tokens of its first ids."""
    vocabulary_file: str = ""
    """The name to suggest for saving it."""


def find_facts(node_id: str, may_scan: bool, snapshot: Snapshot, token: Token) -> Facts:
    node = snapshot.document.nodes.get(node_id)
    if node is None:
        return Facts()
    try:
        if any(port.type is PortType.VOCABULARY for port in node_type(node.type).outputs):
            vocabulary = vocabulary_at(node_id, may_scan, snapshot, token)
            shown = len(vocabulary), first_tokens(vocabulary, _MOST_TOKENS)
            return Facts(vocabulary=shown, vocabulary_file=usual_file_name(vocabulary))
        pipeline = snapshot.build(token, vocabularies=False).pipeline_at(node_id)
        size = probing.size(pipeline)
    except FeedlineError:
        return Facts(missing=missing_paths(node))
    own = pipeline.plan if pipeline.plan.origin == node_id else None
    return Facts(
        size,
        ignored=own.reader.ignored if isinstance(own, Source) else (),
        columns=own.steps[0].columns if isinstance(own, Map) else (),
    )
