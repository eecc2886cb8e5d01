"""Albumentations' transforms, with the defaults of its version 2. Each rule has its original's signature."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from feedline import vision as v
from feedline.document.importers.recipes.chain import Chain, Rule, fill_of, require, sometimes
from feedline.ops import Transform
from feedline.transforms.foreign.names import CONSTANTS
from feedline.transforms.generic.choosing import RandomChoice
from feedline.vision import Inter

_MODES = {0: Inter.NEAREST, 1: Inter.LINEAR, 2: Inter.CUBIC, 3: Inter.AREA}


def _mode(interpolation: int) -> Inter:
    require(interpolation in _MODES, f"interpolation={interpolation}")
    return _MODES[interpolation]


def _around(limit: Any, middle: float = 0) -> tuple[float, float]:
    low, high = limit if isinstance(limit, list | tuple) else (-abs(limit), abs(limit))
    return middle + low, middle + high


def _fill(chain: Chain, border_mode: int, fill: Any) -> Any:
    require(border_mode == 0, f"border_mode={border_mode}")
    return fill_of(chain, fill)


def _by_one_side(make: Callable[[int, Inter], Transform]) -> Rule:
    def rule(chain: Chain, max_size: Any = 1024, *, interpolation: int = 1, p: float = 1) -> list[Transform]:
        sizes = max_size if isinstance(max_size, list | tuple) else [max_size]
        made = [make(size, _mode(interpolation)) for size in sizes]
        return sometimes(p, made[0] if len(made) == 1 else RandomChoice(made))

    return rule


def _random_resized_crop(
    chain: Chain,
    *sides: Any,
    size: Any = None,
    height: int | None = None,
    width: int | None = None,
    scale: Any = (0.08, 1.0),
    ratio: Any = (3 / 4, 4 / 3),
    interpolation: int = 1,
    p: float = 1.0,
) -> list[Transform]:
    """Version 1 took the height and the width apart."""
    size = size or (sides[0] if len(sides) == 1 else sides or (height, width))
    return sometimes(p, v.RandomResizedCrop(size, scale, ratio, _mode(interpolation)))


def _normalize(
    chain: Chain,
    mean: Any = CONSTANTS["IMAGENET_DEFAULT_MEAN"],
    std: Any = CONSTANTS["IMAGENET_DEFAULT_STD"],
    max_pixel_value: float = 255.0,
    *,
    p: float = 1.0,
) -> list[Transform]:
    require(p == 1, f"p={p}")
    chain.is_scaled = True
    mean, std = (
        np.round(np.atleast_1d(each) * max_pixel_value, 9) for each in np.broadcast_arrays(mean, std)
    )
    return [v.Normalize(mean.tolist(), std.tolist())]


def _to_float(chain: Chain, max_value: float | None = None, *, p: float = 1.0) -> list[Transform]:
    chain.is_scaled = True
    return sometimes(p, v.Rescale(1 / (max_value or 255), 0.0))


def _to_tensor(chain: Chain, *, p: float = 1.0) -> list[Transform]:
    chain.to_tensor()
    return []


def _turn(degrees: int) -> Transform:
    return v.Rotate(degrees, expand=True)


def _shift_scale_rotate(
    chain: Chain,
    shift_limit: Any = 0.0625,
    scale_limit: Any = 0.1,
    rotate_limit: Any = 45,
    interpolation: int = 1,
    border_mode: int = 0,
    shift_limit_x: Any = None,
    shift_limit_y: Any = None,
    *,
    fill: Any = 0,
    p: float = 0.5,
) -> list[Transform]:
    low, high = _around(rotate_limit)  # anticlockwise
    x, y = (_around(shift_limit if each is None else each) for each in (shift_limit_x, shift_limit_y))
    scale, border = _around(scale_limit, 1), _fill(chain, border_mode, fill)
    return sometimes(p, v.RandomAffine((-high, -low), (*x, *y), scale, None, _mode(interpolation), border))


def _jitter(
    chain: Chain,
    brightness: Any = (0.8, 1.2),
    contrast: Any = (0.8, 1.2),
    saturation: Any = (0.8, 1.2),
    hue: Any = (-0.5, 0.5),
    p: float = 0.5,
) -> list[Transform]:
    return sometimes(p, v.RandomColorAdjust(brightness, contrast, saturation, hue))


RULES: dict[str, Rule] = {
    "Resize": lambda chain, height, width, interpolation=1, *, p=1: sometimes(
        p, v.Resize((height, width), _mode(interpolation))
    ),
    "SmallestMaxSize": _by_one_side(partial(v.Resize, rounding="albumentations")),
    "LongestMaxSize": _by_one_side(v.ResizeToFit),
    "CenterCrop": lambda chain, height, width, *, p=1: sometimes(p, v.CenterCrop((height, width))),
    "RandomCrop": lambda chain, height, width, *, p=1: sometimes(p, v.RandomCrop((height, width))),
    "Crop": lambda chain, x_min=0, y_min=0, x_max=1024, y_max=1024, *, p=1: sometimes(
        p, v.Crop((y_min, x_min), (y_max - y_min, x_max - x_min))
    ),
    "RandomResizedCrop": _random_resized_crop,
    "HorizontalFlip": lambda chain, p=0.5: [v.RandomHorizontalFlip(p)],
    "VerticalFlip": lambda chain, p=0.5: [v.RandomVerticalFlip(p)],
    "Transpose": lambda chain, p=0.5: sometimes(p, _turn(90), v.VerticalFlip()),
    "RandomRotate90": lambda chain, p=1.0: sometimes(
        p * 3 / 4, RandomChoice([_turn(90), _turn(180), _turn(270)])
    ),
    "Rotate": lambda chain, limit=90, interpolation=1, border_mode=0, *, fill=0, p=0.5: sometimes(
        p, v.RandomRotation(_around(limit), _mode(interpolation), fill_value=_fill(chain, border_mode, fill))
    ),
    "ShiftScaleRotate": _shift_scale_rotate,
    "ColorJitter": _jitter,
    "ToGray": lambda chain, num_output_channels=3, *, p=0.5: sometimes(p, v.Grayscale(num_output_channels)),
    "InvertImg": lambda chain, p=0.5: [v.RandomInvert(p)],
    "Normalize": _normalize,
    "ToFloat": _to_float,
    "ToTensorV2": _to_tensor,
    "NoOp": lambda chain, p=0.5: [],
}
