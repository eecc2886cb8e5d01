"""Where a plan's boxes are still as their source gave them."""

from __future__ import annotations

from itertools import takewhile

from feedline.data import Schema
from feedline.ops.compose import leaves
from feedline.plan import Map, Node, Project, Step, walk
from feedline.plan.regrouping import Regrouping
from feedline.roles import role_of


def boxes_before_augmentation(plan: Node) -> Node | None:
    """A plan of that one column. None if nothing moves or drops them, or if several branches do."""
    first = [node for node in walk(plan) if _augments(node) and not any(map(_augments, walk(node.input)))]
    if len(first) != 1 or not _boxes(plan):
        return None
    node, steps = first[0].input, list[Step]()
    if isinstance(moving := first[0], Map):  # what its earlier steps do, such as ConvertBoxes, still counts
        steps = [step for step, *_ in takewhile(lambda each: not _moves(*each[:2]), moving.bound_steps)]
    while isinstance(node, Map):
        steps = [step for step, *_ in node.bound_steps] + steps
        node = node.input
    while steps and steps[-1].transform.kind == "Decode":  # which is slow, and resizes no box
        steps.pop()
    node = Map(steps).over(node) if steps else node
    return Project(_boxes(node)).over(node) if _boxes(node) else None


def _boxes(node: Node) -> list[str]:
    return [name for name, spec in node.schema.items() if role_of(spec).drops_objects][:1]


def _moves(step: Step, schema: Schema) -> bool:
    parts = leaves(step.transform)
    has_boxes = any(role_of(schema[name]).drops_objects for name in step.columns)
    return has_boxes and any(part.geometric or getattr(part, "loses_boxes", False) for part in parts)


def _augments(node: Node) -> bool:
    if isinstance(node, Map):
        return any(_moves(step, schema) for step, schema, _ in node.bound_steps)
    return isinstance(node, Regrouping) and bool(_boxes(node))
