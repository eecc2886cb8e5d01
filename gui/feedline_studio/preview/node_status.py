"""The background jobs that find out each node's schema, size, error and thumbnails."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from feedline.data import Failure
from feedline.document.building.built import Build
from feedline.document.files.loading import code_of
from feedline.document.model.code import failing_line
from feedline.errors import FeedlineError
from feedline.inspection.views.rendering import Sample
from feedline.runtime import probing
from feedline_studio.preview.cells import Cell
from feedline_studio.preview.requests import Token
from feedline_studio.preview.snapshot import Snapshot, Target, gives_rows, sentence

THUMBNAILS = 4
_THUMBNAIL_SIDE = 96


@dataclass(frozen=True)
class Outline:
    """What building tells about a node, without reading a row."""

    key: str
    """It changes whenever the node's rows may. Empty for a node that gives none."""
    fields: dict[str, Any]
    """Of its NodeStatus."""


@dataclass(frozen=True)
class Thumbnails:
    """What a node's first rows tell."""

    target: Target
    fields: dict[str, Any]
    failures: tuple[Failure, ...] = ()
    error: FeedlineError | None = None


def outline(snapshot: Snapshot, token: Token, output: str | None, scans: bool) -> dict[str, Outline]:
    """A first answer is sent ahead, since the `scans` that build vocabularies may take long."""
    if any(map(code_of, snapshot.document.nodes.values())):
        snapshot.processes.warm()
    quick = snapshot.build(token, vocabularies=False)
    found = _outlines(quick, output, scans)
    if any(each.fields["busy"] for each in found.values()):
        token.report(found)
        found = _outlines(snapshot.build(token), output, scans)
    return found


def _outlines(build: Build, output: str | None, scans: bool) -> dict[str, Outline]:
    found, problems = {}, build.problems
    # Where a node leads to several Outputs the chosen one matters; that is cheaper said once than per node.
    settings = repr((output, [(options, passes) for options, passes in build.settings.values()]))
    for node in build.results:
        fields: dict[str, Any] = {
            "schema": None,
            "size": None,
            "error": "",
            "error_line": None,
            "blocked": False,
            "busy": False,
        }
        key, held_up = "", build.problem_at(node)
        if (own := problems.get(node)) is not None:
            fields |= {"error": own.message, "error_line": line_of(own.error)}
        elif held_up is not None:
            fields["busy" if held_up.kind == "deferred" and scans else "blocked"] = True
        elif gives_rows(build, node):
            plan = build.plan_at(node)
            fields |= {"schema": plan.schema, "size": plan.size}
            key = build.product_at(node).key + settings
        found[node] = Outline(key, fields)
    return found


def make_thumbnails(snapshot: Snapshot, token: Token, targets: Sequence[Target]) -> None:
    for target in targets:
        token.report(target.node)
        try:
            token.report(_thumbnails_of(snapshot, token, target))
        except FeedlineError as error:
            token.report(Thumbnails(target, {"thumbnails": (), "sample_text": ""}, error=error))


def _thumbnails_of(snapshot: Snapshot, token: Token, target: Target) -> Thumbnails:
    probe = snapshot.probe(target, token)
    cache_key = ("thumbnails", probe.key)
    if (kept := probe.cache.get(cache_key)) is None:
        entries = probe.entries(0, 1 if probe.is_batched else THUMBNAILS)
        members = [member for entry in entries for member in entry.members][:THUMBNAILS]
        cells = [Cell.of(probe.render(member), _THUMBNAIL_SIDE) for member in members]
        images = tuple(cell.images[0] for cell in cells if cell.images)
        text = "" if images else "\n".join(_summary(cell.sample) for cell in cells[:3]) or "no rows"
        fields: dict[str, Any] = {
            "thumbnails": images,
            "sample_text": text,
            "schema": probe.refined_schema(entries),
        }
        fields["size"] = probing.size(probe.pipeline)
        kept = fields, tuple(failure for entry in entries for failure in entry.failures)
        probe.cache.put(cache_key, kept, sum(cell.nbytes for cell in cells))
    return Thumbnails(target, *kept)


def _summary(sample: Sample) -> str:
    text = "bad row" if sample.failure else " · ".join(field.text[:80] for field in sample.fields[:6])
    return " ".join(text.split())[:120]


def line_of(error: FeedlineError) -> int | None:
    """The line at fault in a Python node's code."""
    named = re.fullmatch(r"line (\d+)", error.place)
    return int(named[1]) if named else failing_line(error)


def fault_fields(error: FeedlineError) -> dict[str, Any]:
    line = line_of(error)
    where = f" (line {line})" if line is not None and f"line {line}" not in sentence(error) else ""
    return {"error": sentence(error) + where, "error_line": line}
