"""Which columns of a row travel with its image."""

from __future__ import annotations

from feedline.data import Schema, TensorSpec
from feedline.roles.base import role_of


def annotation_columns(schema: Schema) -> list[str]:
    """The first boxes, the labels of the objects, and all else that lies on the image."""
    roles = {name: role_of(spec) for name, spec in schema.items()}
    leading = [name for name, role in roles.items() if role.drops_objects][:1]
    rest = [name for name, role in roles.items() if role.annotates and not role.drops_objects]
    counted = leading or [name for name in rest if roles[name].is_per_object(schema[name])]
    labels = [
        name
        for name, role in roles.items()
        if role.is_label and counted and _is_as_long(schema[name], schema[counted[0]])
    ]
    return [*leading, *labels, *rest]


def object_columns(schema: Schema) -> list[str]:
    """Those, any further boxes, and the lists without a role that may have an entry per box."""
    boxes = [name for name, spec in schema.items() if role_of(spec).drops_objects]
    unnamed = [name for name, spec in schema.items() if boxes and spec.role is None]
    along = [name for name in unnamed if _is_as_long(schema[name], schema[boxes[0]])]
    return [*annotation_columns(schema), *boxes[1:], *along]


def _is_as_long(spec: TensorSpec, objects: TensorSpec) -> bool:
    """An image's own label is one value, or a one-hot vector of fixed length."""
    if spec.shape is None or objects.shape is None:
        return spec.shape is None or -1 in spec.shape[spec.batch_dims :]
    return spec.shape[: spec.batch_dims + 1] == objects.shape[: objects.batch_dims + 1]
