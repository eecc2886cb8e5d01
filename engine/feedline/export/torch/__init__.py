"""The `torch` target: plain torchvision v2 and DataLoader code."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from feedline.document.model.graph import DocNode, Document
from feedline.export.torch.datasets import TorchWriter


def generate(document: Document, outputs: Sequence[DocNode], script_path: Path) -> str:
    return TorchWriter(document, outputs, script_path).write()
