"""What the inspector asks the engine about one node, beyond its status."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from feedline._wording import counted
from feedline.document.model.catalog import PortType, node_type
from feedline.document.model.graph import OUT
from feedline.document.model.vocabularies import AnyVocab, first_tokens, usual_file_name, write_vocabulary
from feedline.errors import FeedlineError
from feedline.plan import Map, Source
from feedline.runtime import probing
from feedline.service.job import Job
from feedline.service.request import Request
from feedline.service.requests.relocation import missing_paths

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


@dataclass(frozen=True)
class FindFacts(Request[Facts]):
    node: str
    may_scan: bool

    def answer(self, job: Job) -> Facts:
        return _facts(job, self.node, self.may_scan)


@dataclass(frozen=True)
class SaveVocabulary(Request[str]):
    """For whoever reads the ids later. The reply is what to tell the user."""

    node: str
    path: Path

    def answer(self, job: Job) -> str:
        write_vocabulary(vocabulary := _vocabulary(job, self.node, True), self.path)
        return f"Saved {counted(len(vocabulary), 'token')} to {self.path}"


def _vocabulary(job: Job, node_id: str, may_scan: bool) -> AnyVocab:
    found: AnyVocab = job.build(may_scan).product_at(node_id).ports[OUT]
    return found


def _facts(job: Job, node_id: str, may_scan: bool) -> Facts:
    node = job.document.nodes.get(node_id)
    if node is None:
        return Facts()
    try:
        if any(port.type is PortType.VOCABULARY for port in node_type(node.type).outputs):
            vocabulary = _vocabulary(job, node_id, may_scan)
            shown = len(vocabulary), first_tokens(vocabulary, _MOST_TOKENS)
            return Facts(vocabulary=shown, vocabulary_file=usual_file_name(vocabulary))
        pipeline = job.build(vocabularies=False).pipeline_at(node_id)
        size = probing.size(pipeline)
    except FeedlineError:
        return Facts(missing=missing_paths(node))
    own = pipeline.plan if pipeline.plan.origin == node_id else None
    return Facts(
        size,
        ignored=own.reader.ignored if isinstance(own, Source) else (),
        columns=own.steps[0].columns if isinstance(own, Map) else (),
    )
