"""A class for each pixel. It moves as an image does, but by the nearest pixel."""

from __future__ import annotations

from typing import Any

from feedline.data import TensorSpec
from feedline.roles.base import Role


class Mask(Role, name="mask"):
    is_mask = True
    annotates = True

    def pad_value(self, spec: TensorSpec) -> Any:
        return spec.ignore_value if spec.pad_value is None else spec.pad_value
