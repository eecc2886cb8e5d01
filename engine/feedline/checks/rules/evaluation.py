"""What makes an evaluation Output give different or fewer rows than its data holds."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial

from feedline.checks import fixes
from feedline.checks.checked_pipeline import CheckedPipeline, leaves, step_of, varies
from feedline.checks.finding import Edit, Finding, Fix, Mistake, name_of
from feedline.document.model.graph import Document
from feedline.document.model.values import to_json
from feedline.ops.function import Python
from feedline.plan import ENDLESS, Map, Node
from feedline.plan.batching import Batching
from feedline.plan.mapping import FunctionNode

RANDOM = Mistake(
    "random-in-evaluation",
    "The score then depends on the draws and is measured on distorted inputs, so runs cannot be compared.",
)
DROPPED = Mistake(
    "drop-remainder-in-evaluation",
    "The last rows are never scored, so the score changes with the batch size.",
)


def random_transforms(checked: CheckedPipeline) -> Iterator[Finding]:
    for node in checked.nodes if checked.is_evaluation else ():
        if isinstance(node, Map | FunctionNode) and varies(node):
            message = f"{name_of(node)} is random, and feeds an Output that is marked for evaluation."
            yield RANDOM.at(node, message, _steady(checked, node) if isinstance(node, Map) else None)


def _steady(checked: CheckedPipeline, node: Map) -> Fix | None:
    """A crop gives way to one of the same size. Another transform can go if it keeps names and shapes."""
    step = step_of(node)
    transform, name = step.transform, step.name
    if name in ("RandomCrop", "RandomResizedCrop"):
        size = transform.arguments()["size"]
        kind = "CenterCrop" if name == "RandomCrop" else "Resize"
        size = to_json((size, size) if isinstance(size, int) else size)
        edit = _for_output(checked, node, partial(fixes.replacing, kind=kind, size=size))
        return Fix(f"Use {kind} for evaluation", edit)
    shapes = [[(n, spec.shape) for n, spec in each.schema.items()] for each in (node.input, node)]
    resizes = node.schema[step.written[0]].is_fixed and shapes[0] != shapes[1]
    if step.written != step.columns or resizes or any(isinstance(n, Python) for n in leaves(transform)):
        return None
    return Fix(f"Leave {name} out of evaluation", _for_output(checked, node, fixes.removing))


def dropped_rows(checked: CheckedPipeline) -> Iterator[Finding]:
    for batch in checked.all(Batching) if checked.is_evaluation else ():
        if not getattr(batch, "drop_remainder", False) or (rows := batch.input.size) == ENDLESS:
            continue
        size = getattr(batch, "batch_size", None)
        lost = None if rows is None or size is None else rows % size
        message = "drop_remainder leaves out the last rows of an Output that is marked for evaluation."
        if lost:
            message = f"drop_remainder leaves out {lost:,} of the {rows:,} evaluation rows."
        elif lost == 0:
            message = "drop_remainder will leave out evaluation rows once they no longer fill the batches."
        edit = _for_output(checked, batch, partial(fixes.setting, drop_remainder=False))
        yield DROPPED.at(batch, message, Fix("Keep the last batch", edit), advice=lost == 0)


def _for_output(checked: CheckedPipeline, node: Node, change: Callable[[str], Edit]) -> Edit:
    """Change a node for evaluation only. If it also feeds training, evaluation gets a branch of its own."""
    origin, output = node.origin, checked.output

    def edit(document: Document) -> Document:
        if all(each.params.get("purpose") == "eval" for each in document.outputs_of(origin)):
            return change(origin)(document)
        document, ids = fixes.unshared(document, origin, output)
        return change(ids[origin])(document)

    return edit
