"""A node's vocabulary: getting it, and saving it for whoever reads the ids later."""

from __future__ import annotations

from pathlib import Path

from feedline._wording import counted
from feedline.document.model.graph import OUT
from feedline.document.model.vocabularies import AnyVocab, write_vocabulary
from feedline_studio.preview.requests import Token
from feedline_studio.preview.snapshot import Snapshot


def vocabulary_at(node_id: str, may_scan: bool, snapshot: Snapshot, token: Token) -> AnyVocab:
    found: AnyVocab = snapshot.build(token, may_scan).product_at(node_id).ports[OUT]
    return found


def save_vocabulary(node_id: str, path: Path, snapshot: Snapshot, token: Token) -> str:
    """Returns what to tell the user."""
    write_vocabulary(vocabulary := vocabulary_at(node_id, True, snapshot, token), path)
    return f"Saved {counted(len(vocabulary), 'token')} to {path}"
