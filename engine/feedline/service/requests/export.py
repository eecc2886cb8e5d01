"""The exported script."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from feedline.document.model.graph import Document
from feedline.export import export
from feedline.service.job import Job
from feedline.service.request import Request


@dataclass(frozen=True)
class Export(Request[str]):
    document: Document
    target: str
    path: Path
    """Where the script is meant to lie. Nothing is written."""
    output: str | None

    def answer(self, job: Job) -> str:
        return export(self.document, self.target, self.path, self.output)
