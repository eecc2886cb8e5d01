"""The columns that a transform's node works on when none are chosen."""

from __future__ import annotations

from feedline.data import Schema
from feedline.ops import Transform
from feedline.ops.compose import Container
from feedline.plan import Step
from feedline.roles import role_of
from feedline.roles.annotations import annotation_columns


def carries_annotations(transform: Transform) -> bool:
    """Whether it may move an image under its boxes and mask, as decoding does to turn it upright."""
    if isinstance(transform, Container):
        return any(map(carries_annotations, transform.parts))
    return transform.geometric or transform.accepts[:1] == ("encoded_image",)


def automatic_columns(transform: Transform, schema: Schema) -> tuple[str, ...]:
    """The first column whose role it accepts, and the annotations that move with it."""
    first = Step(transform).resolved(schema).columns
    if not first or not role_of(schema[first[0]]).is_image:
        return first
    if not carries_annotations(transform):
        return (*first, *schema.with_role("label")[:1]) if "label" in transform.accepts else first
    return (*first, *annotation_columns(schema))
