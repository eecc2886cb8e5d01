"""The `mindspore` target: plain `mindspore.dataset` code."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from feedline.document.model.graph import DocNode, Document
from feedline.export.mindspore.datasets import MindSporeWriter


def generate(document: Document, outputs: Sequence[DocNode], script_path: Path) -> str:
    return MindSporeWriter(document, outputs, script_path).write()
