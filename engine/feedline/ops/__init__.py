"""How an op is declared. Palette, forms, validation, files, scripts and reference all derive from this."""

from feedline.ops.dice import Dice
from feedline.ops.op import Op
from feedline.ops.params import PathLike, param
from feedline.ops.transform import Call, Draws, RandomTransform, Transform

__all__ = ["Call", "Dice", "Draws", "Op", "PathLike", "RandomTransform", "Transform", "param"]
