"""The exported script."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from feedline.document.model.graph import Document
from feedline.document.model.hosts import hosts_of, with_agreed_hosts
from feedline.export import export
from feedline.service.job import Job
from feedline.service.request import FileRequest, Request

_MOST_CODE = 2**20


@dataclass(frozen=True)
class Export(Request[str]):
    document: Document
    target: str
    path: Path
    """Where the script is meant to lie. Nothing is written."""
    output: str | None
    trainer: str | None = None

    def answer(self, job: Job) -> str:
        hosts = {host for node in job.document.nodes.values() for host in hosts_of(node) if job.is_trusted}
        return export(
            with_agreed_hosts(self.document, hosts), self.target, self.path, self.output, self.trainer
        )


@dataclass(frozen=True)
class ReadCode(FileRequest[str]):
    """The start of a Python file that a node names. Empty if it cannot be read."""

    path: Path

    def perform(self) -> str:
        with suppress(OSError, ValueError):
            if self.path.is_file():
                with self.path.open(encoding="utf-8-sig", errors="replace") as file:
                    return file.read(_MOST_CODE)
        return ""
