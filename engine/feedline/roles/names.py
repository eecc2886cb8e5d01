"""What the name of a column without a role suggests. This leads to a warning, and never changes a value."""

from __future__ import annotations

import re

from feedline.data import TensorSpec
from feedline.roles.base import role_of

# Patterns stay text until they are needed: compiling them would slow down the import.
_CLASSES = r"(?i)(^|[\W_])(labels?|tags|classes|targets)($|[\W_])"
_NO_COUNT = r"(?i)(?!(n|num|has)_)(.*[\W_])?"
_POINTS = (
    _NO_COUNT + r"((key_?)?points|keypoint|landmarks?|k?pts|kpt|kps?|joints|polygons?|corners|vertices)"
    r"(_?2d|_xy)?"
)
_BOXES = _NO_COUNT + r"(b|bounding)?box(es)?"


def may_be_points(name: str, spec: TensorSpec) -> bool:
    return _is_list_of_numbers(spec) and re.fullmatch(_POINTS, name) is not None


def may_be_boxes(name: str, spec: TensorSpec) -> bool:
    return _is_list_of_numbers(spec) and re.fullmatch(_BOXES, name) is not None


def _is_list_of_numbers(spec: TensorSpec) -> bool:
    """One number is a score, and no place."""
    return not (spec.role or spec.is_text) and (spec.shape is None or len(spec.shape) > spec.batch_dims)


def holds_classes(name: str, spec: TensorSpec) -> bool:
    """Whether 0 is likely to be a class in it, so that it cannot serve as padding."""
    role = role_of(spec)
    return role.is_label or role.is_mask or (not spec.role and re.search(_CLASSES, name) is not None)


def class_padding_warning(name: str, spec: TensorSpec, setting: str) -> str:
    """`setting` is the parameter that would pad it with -100."""
    advice = f"Set {setting}, which PyTorch's losses ignore"
    if role_of(spec).is_mask:
        advice = "Give it an ignore value with DescribeMask, or set pad_value"
    return f"{name!r} is padded with 0, which is also a class. {advice}."
