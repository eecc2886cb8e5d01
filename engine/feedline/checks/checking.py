"""Running the rules on a pipeline, or on every Output of a document."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from feedline.checks.checked_pipeline import CheckedPipeline, sources, step_of
from feedline.checks.finding import UNSAVED, Finding
from feedline.checks.live_document import with_ids
from feedline.checks.row_reader import RowReader, global_generators_kept
from feedline.checks.rules import GRAPH_RULES, SAMPLED_RULES, mendable
from feedline.document.building.builder import Builder
from feedline.document.building.built import Build, Product, choose_output
from feedline.document.files.loading import Provenance
from feedline.document.model.graph import IN, OUTPUT, Document, output_name
from feedline.errors import FeedlineError
from feedline.inspection.cancel import Cancel
from feedline.inspection.preview.cache import ResultCache
from feedline.passes.pipeline import Pipeline
from feedline.plan import Map, Node
from feedline.plan.options import Options

if TYPE_CHECKING:
    from feedline.runtime.scheduling.processes import ProcessPool


def check(pipeline: Pipeline, sample: bool = True, others: Sequence[Pipeline] = ()) -> list[Finding]:
    """Warnings first. It is compared with `others` and, if it was loaded, with its file's other Outputs."""
    document = Document()
    with global_generators_kept():
        for source in (node for each in (pipeline, *others) for node in sources(each.plan)):
            _ = source.reader  # so that the copies made here share it
        given = [CheckedPipeline(each, output) for output, each in with_ids([pipeline, *others]).items()]
        for each in given:
            each.name = "evaluation" if each.looks_held_out else "training"
        in_file: list[CheckedPipeline] = []
        if isinstance(loaded := pipeline.provenance, Provenance):
            document = loaded.document
            rest = [each.id for each in document.outputs if each.id != loaded.output]
            in_file = _outputs(Builder(loaded.trusted).build(document, only=rest))
            name = output_name(document.nodes[loaded.output])
            given[0] = CheckedPipeline(given[0].pipeline, loaded.output, name)
        for each in given:
            each.others = tuple(other for other in given + in_file if other is not each)
        found = [finding for each in given for finding in _mendable_errors(each, sample)]
        found = found or _findings(given, document, sample, Cancel(), ResultCache(), None)
    shown = (replace(each, origin="") if each.origin.startswith(UNSAVED) else each for each in found)
    return [each for each in shown if not each.silenced]


def _mendable_errors(checked: CheckedPipeline, sample: bool) -> Iterator[Finding]:
    """An error for which there is no fix is raised."""
    for node in checked.nodes:
        try:
            _ = node.schema, node.size
        except FeedlineError as error:
            reader = RowReader(checked.pipeline.options, Cancel(), ResultCache(), None) if sample else None
            columns = step_of(node).columns if isinstance(node, Map) else ()
            if not node.inputs or not (finding := mendable(error, node.input, columns, reader)):
                error.origin = "" if error.origin.startswith(UNSAVED) else error.origin
                raise
            yield finding
            return


def _mendable_problems(build: Build, reader: RowReader | None) -> Iterator[Finding]:
    for node, problem in build.problems.items():
        for wire in build.document.wires_into(node, IN)[:1]:
            if problem.kind == "parameter" and build.problem_at(wire.source) is None:
                rows = build.plan_at(wire.source, wire.source_port)
                columns = build.document.nodes[node].params.get("columns")
                columns = columns if isinstance(columns, list) else ()
                if finding := mendable(problem.error, rows, columns, reader):
                    yield finding


def check_document(
    document: Document, *, output: str | None = None, trust: bool = False, sample: bool = True
) -> list[Finding]:
    """The findings of one Output, by name, or of the whole document. Most errors of building give none."""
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
    wanted = set(document.nodes)
    if output is not None:
        chosen = choose_output(document, output).id
        wanted = {chosen, *document.upstream(chosen)}
        pipelines = {node: each for node, each in pipelines.items() if node in wanted}
    cancel, cache = cancel or Cancel(), cache or ResultCache()
    with global_generators_kept():
        reader = RowReader(Options(), cancel, cache, processes) if sample else None
        found = [each for each in _mendable_problems(build, reader) if each.origin in wanted]
        found += _findings(list(pipelines.values()), document, sample, cancel, cache, processes)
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
