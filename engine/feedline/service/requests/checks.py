"""The checker's findings and their fixes. The rules load on first use, after the window's first paint."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from feedline.document.model.graph import Document
from feedline.errors import DocumentError
from feedline.service.job import Job
from feedline.service.request import Request

if TYPE_CHECKING:
    from feedline.checks import Finding


@dataclass(frozen=True)
class Found:
    """A Finding, whose fix stays with the engine."""

    rule: str
    severity: str
    node: str
    origin: str
    message: str
    why: str
    details: tuple[str, ...]
    fix: str = field(default="", compare=False)
    """Its title, if there is one."""
    silenced: bool = False

    @classmethod
    def of(cls, each: Finding) -> Found:
        fix = each.fix.title if each.fix else ""
        return cls(
            each.rule, each.severity, each.node, each.origin, each.message, each.why, each.details, fix
        )


@dataclass(frozen=True)
class Check(Request[list[Found]]):
    sample: bool
    """Read rows too."""

    def answer(self, job: Job) -> list[Found]:
        if not job.document.nodes:
            return []
        from feedline.checks import check_build

        build = job.build(vocabularies=self.sample)
        findings = check_build(
            build, sample=self.sample, silenced=True, cancel=job, cache=job.cache, processes=job.processes
        )
        job.kept.update({Found.of(each): each.fix for each in findings})
        return list(map(Found.of, findings))


@dataclass(frozen=True)
class ApplyFix(Request[Document]):
    """Ask it about the snapshot that was checked. `document` is the one to edit, which may be newer."""

    found: Found
    document: Document

    def answer(self, job: Job) -> Document:
        found = replace(self.found, silenced=False)
        for sample in (False, True):
            if found not in job.kept:
                Check(sample).answer(job)
        if (fix := job.kept.get(found)) is None:
            raise DocumentError("the checker no longer finds this.")
        fixed: Document = fix(self.document)
        return fixed
