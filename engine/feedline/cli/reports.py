"""What `check`, `explain` and `profile` print."""

from __future__ import annotations

from dataclasses import asdict

from feedline._wording import counted
from feedline.cli.terminal import Exit, located, progress, say, say_json
from feedline.document.building.builder import Builder
from feedline.document.building.built import choose_output
from feedline.document.model.graph import Document
from feedline.passes import explain as explaining
from feedline.passes.pipeline import Pipeline

_FINDING_FIELDS = ("rule", "severity", "node", "origin", "message", "why", "details")


def check(
    document: Document, output: str | None, trust: bool, sample: bool, strict: bool, as_json: bool
) -> Exit | None:
    """Nodes that cannot be built are errors. All else is still checked."""
    from feedline.checks import check_build

    wanted = set(document.nodes)
    if output is not None or not document.outputs:
        chosen = choose_output(document, output).id
        wanted = {chosen, *document.upstream(chosen)}
    with progress("Checking", None):
        build = Builder(trust).build(document)
        findings = check_build(build, output=output, sample=sample)
    problems = [each for node, each in build.problems.items() if node in wanted]
    warnings = sum(each.severity == "warning" for each in findings)
    if as_json:
        listed = [
            {**{name: getattr(each, name) for name in _FINDING_FIELDS}, "fix": each.fix and each.fix.title}
            for each in findings
        ]
        say_json({"errors": [located(each.error) for each in problems], "findings": listed})
    elif problems or findings:
        for text in [*(f"error: {each.node_id}: {each.message}" for each in problems), *findings]:
            say(text, "")
        advice = counted(len(findings) - warnings, "piece of advice", "pieces of advice")
        say(f"{counted(len(problems), 'error')}, {counted(warnings, 'warning')}, {advice}.")
    else:
        say("No mistakes found.")
    if problems:
        return Exit.DATA if all(each.kind == "data" for each in problems) else Exit.PIPELINE
    return Exit.FINDINGS if warnings or (strict and findings) else None


def explain(pipeline: Pipeline, epochs: int, as_json: bool) -> None:
    if not as_json:
        say(explaining.explain(pipeline, epochs))
        return
    stages = pipeline.stages(epochs)
    say_json(
        {
            "plan": list(map(str, explaining.lines(pipeline.plan))),
            "passes": [
                {"name": each.applied.kind, "modified": each.result.modified, "note": each.result.note}
                for each in stages
            ],
            "runs_as": list(map(str, explaining.lines(stages[-1].result.plan))),
            "columns": {name: str(spec) for name, spec in pipeline.plan.schema.items()},
        }
    )


def profile(pipeline: Pipeline, seconds: float, epochs: int, as_json: bool) -> None:
    from feedline.inspection.profiling import profile as profiling

    with progress("Profiling", None):
        found = profiling.profile(pipeline, seconds, epochs)
    if not as_json:
        say(found.text())
        return
    say_json(
        {
            **{name: getattr(found, name) for name in ("rows", "seconds", "rows_per_second", "workers")},
            "nodes": [asdict(node) for node in found.nodes],
            "bottleneck": found.bottleneck and asdict(found.bottleneck),
            "verdict": found.verdict,
            "advice": [each.text for each in found.advice],
        }
    )
