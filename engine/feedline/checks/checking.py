"""Running the rules on a pipeline, or on every Output of a document."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from feedline.checks.checked_pipeline import CheckedPipeline
from feedline.checks.finding import Finding
from feedline.checks.row_reader import RowReader, global_generators_kept
from feedline.checks.rules import GRAPH_RULES, SAMPLED_RULES
from feedline.document.building.builder import Builder
from feedline.document.building.built import Build, Product, choose_output
from feedline.document.files.loading import Provenance
from feedline.document.model.graph import OUTPUT, Document, output_name
from feedline.inspection.cancel import Cancel
from feedline.inspection.preview.cache import ResultCache
from feedline.passes.pipeline import Pipeline
from feedline.plan import Node

if TYPE_CHECKING:
    from feedline.runtime.scheduling.processes import ProcessPool


def check(pipeline: Pipeline, sample: bool = True) -> list[Finding]:
    """Warnings first. A pipeline that was loaded is checked beside its file's other Outputs."""
    checked, document = CheckedPipeline(pipeline), Document()
    with global_generators_kept():
        _ = pipeline.plan.schema, pipeline.plan.size
        if isinstance(loaded := pipeline.provenance, Provenance):
            document = loaded.document
            others = [each.id for each in document.outputs if each.id != loaded.output]
            build = Builder(loaded.trusted).build(document, only=others)
            name = output_name(document.nodes[loaded.output])
            checked = CheckedPipeline(pipeline, loaded.output, name, tuple(_outputs(build)))
        found = _findings([checked], document, sample, Cancel(), ResultCache(), None)
    return [each for each in found if not each.silenced]


def check_document(
    document: Document, *, output: str | None = None, trust: bool = False, sample: bool = True
) -> list[Finding]:
    """The findings of one Output, by name, or of the whole document. Nodes that fail to build give none."""
    with global_generators_kept():
        return check_build(Builder(trust).build(document), output=output, sample=sample)


def check_build(
    build: Build,
    *,
    output: str | None = None,
    sample: bool = True,
    silenced: bool = False,
    cancel: Cancel | None = None,
    cache: ResultCache | None = None,
    processes: ProcessPool | None = None,
) -> list[Finding]:
    """`check_document` for a document that is built already. `silenced` also gives those, marked as such."""
    document, outputs = build.document, _outputs(build)
    for each in outputs:
        each.others = tuple(other for other in outputs if other is not each)
    pipelines = {each.output: each for each in outputs} | dict(_loose_ends(build))
    if output is not None:
        chosen = choose_output(document, output).id
        wanted = {chosen, *document.upstream(chosen)}
        pipelines = {node: each for node, each in pipelines.items() if node in wanted}
    with global_generators_kept():
        found = _findings(
            list(pipelines.values()), document, sample, cancel or Cancel(), cache or ResultCache(), processes
        )
    return [each for each in found if silenced or not each.silenced]


def _outputs(build: Build) -> list[CheckedPipeline]:
    return [
        CheckedPipeline(made.pipeline, each.id, output_name(each))
        for each in build.document.outputs
        if isinstance(made := build.results.get(each.id), Product) and made.pipeline
    ]


def _loose_ends(build: Build) -> Iterator[tuple[str, CheckedPipeline]]:
    """Where rows get no further, because the drawing is unfinished or the next node has a problem."""
    document = build.document
    built = {node: made for node, made in build.results.items() if isinstance(made, Product)}
    for node, made in built.items():
        wires = document.wires_out_of(node)
        gives_rows = document.nodes[node].type != OUTPUT and any(
            isinstance(value, Node) for value in made.ports.values()
        )
        if gives_rows and not any(wire.target in built for wire in wires):
            output = build.output_for(node)
            pipeline = build.pipeline_at(node, wires[0].source_port if wires else None)
            yield node, CheckedPipeline(pipeline, output.id if output else "")


def _findings(
    pipelines: Sequence[CheckedPipeline],
    document: Document,
    sample: bool,
    cancel: Cancel,
    cache: ResultCache,
    processes: ProcessPool | None,
) -> list[Finding]:
    found: list[Finding] = []
    for rule in GRAPH_RULES:
        for checked in pipelines:
            cancel.check()
            found += rule(checked)
    for sampled_rule in SAMPLED_RULES if sample else ():
        for checked in pipelines:
            found += sampled_rule(checked, RowReader(checked.pipeline.options, cancel, cache, processes))
    # Outputs that share a node find its mistake once each.
    distinct = sorted(dict.fromkeys(found), key=lambda each: each.severity != "warning")
    quiet = {(node.id, rule) for node in document.nodes.values() for rule in node.silenced}
    return [replace(each, silenced=(each.origin, each.rule) in quiet) for each in distinct]
