"""Transforms for any kind of column."""

from feedline.ops.compose import Compose
from feedline.ops.function import Python
from feedline.transforms.foreign.transform import Foreign
from feedline.transforms.generic.choosing import RandomApply, RandomChoice, RandomOrder
from feedline.transforms.generic.files import ReadFile
from feedline.transforms.generic.shapes import Concatenate, Duplicate, PadEnd, Unique
from feedline.transforms.generic.slicing import Slice
from feedline.transforms.generic.values import Fill, Mask, OneHot, Relational, TypeCast

__all__ = [
    "Compose",
    "Concatenate",
    "Duplicate",
    "Fill",
    "Foreign",
    "Mask",
    "OneHot",
    "PadEnd",
    "Python",
    "RandomApply",
    "RandomChoice",
    "RandomOrder",
    "ReadFile",
    "Relational",
    "Slice",
    "TypeCast",
    "Unique",
]
