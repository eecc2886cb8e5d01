"""What the rules that convert one step share."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

from feedline.ops import Transform
from feedline.transforms.foreign.parts import Part
from feedline.transforms.generic.choosing import RandomApply
from feedline.transforms.vision.units import HWC2CHW, Rescale, ToTensor

Rule: TypeAlias = Callable[..., Sequence[Transform | Part]]
"""It takes the chain and then the step's own arguments, and gives transforms or other steps in its place."""


class NoCounterpart(Exception):
    """Its message says which argument is at fault, if one is."""


def require(condition: object, reason: str) -> None:
    if not condition:
        raise NoCounterpart(reason)


@dataclass
class Chain:
    """What the original's image would be at this point of the recipe."""

    is_tensor: bool = False
    is_scaled: bool = False
    """From 0 to 1, or normalized."""
    owes_chw: bool = False
    """The original is CHW and ours not yet, since transforms are faster on HWC and fuse with ToTensor."""

    def to_tensor(self) -> None:
        self.owes_chw, self.is_tensor = self.owes_chw or not self.is_tensor, True

    def scale(self, dtype: Any = "float32") -> list[Transform]:
        require(dtype == "float32" or self.owes_chw, f"dtype={dtype}")
        made = [] if self.is_scaled else [ToTensor(dtype) if self.owes_chw else Rescale(1 / 255, 0.0)]
        self.owes_chw, self.is_scaled = self.owes_chw and not made, True
        return list(made)

    def settle(self) -> list[Transform]:
        owed, self.owes_chw = self.owes_chw, False
        return [HWC2CHW()] if owed else []


def sometimes(chance: float, *transforms: Transform) -> list[Transform]:
    if chance >= 1 or chance <= 0 or not transforms:
        return list(transforms) if chance > 0 else []
    return [RandomApply(transforms, chance)]


def one_or_pair(size: Any) -> Any:
    return size[0] if isinstance(size, list | tuple) and len(size) == 1 else size


def fill_of(chain: Chain, fill: Any) -> Any:
    """A mask's border is its own affair here: 0, or its ignore value."""
    if isinstance(fill, dict):
        fill = fill.get("Image", fill.get("others"))
    given = fill if isinstance(fill, list | tuple) else [fill or 0]
    require(not chain.is_scaled or not any(given), f"fill={fill!r} on scaled pixels")
    values = [round(each) for each in given]
    return values[0] if len(values) == 1 else tuple(values)
