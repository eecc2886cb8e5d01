"""The columns that a transform's node works on when none are chosen."""

from __future__ import annotations

from feedline.data import Schema
from feedline.ops import Transform
from feedline.ops.compose import Container
from feedline.plan import Step


def carries_annotations(transform: Transform) -> bool:
    """Whether it may move an image under its boxes and mask, as decoding does to turn it upright."""
    if isinstance(transform, Container):
        return any(map(carries_annotations, transform.parts))
    return transform.geometric or transform.accepts[:1] == ("encoded_image",)


def automatic_columns(transform: Transform, schema: Schema) -> tuple[str, ...]:
    """The first column whose role it accepts, and the boxes, box labels and mask that move with it."""
    first = Step(transform).resolved(schema).columns
    if not first or schema[first[0]].role not in ("image", "encoded_image"):
        return first
    if not carries_annotations(transform):
        return (*first, *schema.with_role("label")[:1]) if "label" in transform.accepts else first
    boxes = schema.with_role("boxes")[:1]
    per_box = [name for name in schema.with_role("label") if boxes and _is_per_box(schema, name)]
    return (*first, *boxes, *per_box, *schema.with_role("mask"))


def _is_per_box(schema: Schema, name: str) -> bool:
    """An image's own label is one value, or a one-hot vector of fixed length."""
    spec, boxes = schema[name], schema[schema.with_role("boxes")[0]]
    if spec.shape is None or boxes.shape is None:
        return spec.shape is None or -1 in spec.shape[spec.batch_dims :]
    return spec.shape[: spec.batch_dims + 1] == boxes.shape[:-1]
