"""Plans and what passes did to them, as text."""

from __future__ import annotations

from dataclasses import dataclass

from feedline.passes.pipeline import Pipeline
from feedline.plan import Map, Node, Source, Step
from feedline.plan.source import Unread
from feedline.plan.streams import drop_default_streams


@dataclass(frozen=True)
class Line:
    """One node or step of a plan."""

    depth: int
    text: str
    origins: tuple[str, ...]
    """The document nodes that it stands for."""
    is_step: bool = False

    def __str__(self) -> str:
        return "  " * self.depth + ("| " if self.is_step else "") + self.text


def lines(plan: Node) -> list[Line]:
    """The output first, with each node's inputs indented below it."""
    result, stack = [], [(plan, 0)]
    while stack:
        node, depth = stack.pop()
        result.append(Line(depth, _title(node), (node.origin,) if node.origin else ()))
        for step in node.steps if isinstance(node, Map) else ():
            origins = tuple(part.origin for part in step.unfused() if part.origin)
            result.append(Line(depth, _step_title(step), origins, is_step=True))
        stack += [(child, depth + 1) for child in reversed(node.inputs)]
    return result


def explain(pipeline: Pipeline, epochs: int = -1) -> str:
    stages = pipeline.stages(epochs)
    text = [
        "Plan:",
        *(f"  {line}" for line in lines(drop_default_streams(stages[0].result.plan))),
        "",
        "Passes:",
    ]
    for stage in stages:
        outcome = (stage.result.note or "Changed the plan.") if stage.result.modified else "No change."
        text.append(f"  {stage.applied.kind}{' (approximate)' * stage.applied.approximate}: {outcome}")
    text += ["", "Runs as:", *(f"  {line}" for line in lines(stages[-1].result.plan))]
    return "\n".join(
        [*text, "", "Columns:", *(f"  {name}: {spec}" for name, spec in pipeline.plan.schema.items())]
    )


def _title(node: Node) -> str:
    if isinstance(node, Map):
        hints = {"whole chunks": node.whole_chunks, "into the batch": node.into_batch}
        return "map" + "".join(f" [{hint}]" for hint, is_set in hints.items() if is_set)
    if isinstance(node, Unread):
        return f"{node.kind} of {node.source!r}"
    if isinstance(node, Source):
        only = "" if node.only is None else f" [only {', '.join(node.only)}]"
        return f"{node!r}{only}{' [parsed by chunk]' * node.by_chunk}"
    return repr(node)


def _step_title(step: Step) -> str:
    if not step.parts:
        return repr(step)
    return f"{step.name}({' + '.join(part.name for part in step.unfused())}) on {', '.join(step.columns)}"
