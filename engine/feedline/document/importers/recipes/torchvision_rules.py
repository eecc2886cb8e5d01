"""torchvision's transforms, first and second version, and timm's. Each rule has its original's signature."""

from __future__ import annotations

import math
from typing import Any

from feedline import vision as v
from feedline.document.importers.recipes.chain import Chain, Rule, fill_of, one_or_pair, require, sometimes
from feedline.ops import Transform
from feedline.transforms.foreign.names import CONSTANTS
from feedline.transforms.foreign.parts import TIMM, V1, Part
from feedline.transforms.generic.choosing import RandomChoice
from feedline.vision import Inter

_PILLOW_NUMBERS = {0: "nearest", 1: "lanczos", 2: "bilinear", 3: "bicubic"}
_SCALE, _RATIO = (0.08, 1.0), (3 / 4, 4 / 3)


def _resizing(chain: Chain, interpolation: Any, antialias: bool | None = True) -> Inter:
    """Pillow always smooths what it shrinks, and picks the nearest pixel by its centre."""
    name = _PILLOW_NUMBERS.get(interpolation, interpolation)
    smooths = antialias or not chain.is_tensor
    modes = {
        "bilinear": Inter.PILLINEAR if smooths else Inter.LINEAR,
        "bicubic": Inter.PILCUBIC if smooths else Inter.CUBIC,
        "nearest": Inter.NEAREST if chain.is_tensor else Inter.PILNEAREST,
        "nearest_exact": Inter.PILNEAREST,
        **dict.fromkeys(("lanczos", "antialias"), Inter.ANTIALIAS),
    }
    require(name in modes, f"interpolation={interpolation!r}")
    return modes[name]


def _warping(interpolation: Any) -> Inter:
    name = _PILLOW_NUMBERS.get(interpolation, interpolation)
    modes = {"nearest": Inter.NEAREST, "bilinear": Inter.LINEAR, "bicubic": Inter.CUBIC}
    require(name in modes, f"interpolation={interpolation!r}")
    return modes[name]


def _resize(
    chain: Chain, size: Any, interpolation: Any = "bilinear", max_size: Any = None, antialias: Any = True
) -> list[Transform]:
    size, mode = one_or_pair(size), _resizing(chain, interpolation, antialias)
    if size is None:
        return [v.Resize(max_size, mode, rounding="torchvision", max_size=max_size)]
    if isinstance(size, int):
        return [v.Resize(size, mode, rounding="torchvision", max_size=max_size)]
    return [v.Resize(size, mode)]


def _random_resized_crop(
    chain: Chain,
    size: Any,
    scale: Any = _SCALE,
    ratio: Any = _RATIO,
    interpolation: Any = "bilinear",
    antialias: Any = True,
) -> list[Transform]:
    names = ["bilinear", "bicubic"] if interpolation == "random" else [interpolation]  # timm's
    crops = [
        v.RandomResizedCrop(one_or_pair(size), scale, ratio, _resizing(chain, n, antialias)) for n in names
    ]
    return [crops[0] if len(crops) == 1 else RandomChoice(crops)]


def _random_crop(
    chain: Chain,
    size: Any,
    padding: Any = None,
    pad_if_needed: bool = False,
    fill: Any = 0,
    padding_mode: Any = "constant",
) -> list[Transform]:
    padding = one_or_pair(padding) or None
    return [v.RandomCrop(one_or_pair(size), padding, pad_if_needed, fill_of(chain, fill), padding_mode)]


def _rotation(
    chain: Chain,
    degrees: Any,
    interpolation: Any = "nearest",
    expand: bool = False,
    center: Any = None,
    fill: Any = 0,
    resample: Any = None,
) -> list[Transform]:
    middle = center and (center[0] - 0.5, center[1] - 0.5)  # it counts from the first pixel's corner
    return [
        v.RandomRotation(degrees, _warping(resample or interpolation), expand, middle, fill_of(chain, fill))
    ]


def _affine(
    chain: Chain,
    degrees: Any,
    translate: Any = None,
    scale: Any = None,
    shear: Any = None,
    interpolation: Any = "nearest",
    fill: Any = 0,
) -> list[Transform]:
    shifts = translate and (-translate[0], translate[0], -translate[1], translate[1])
    return [v.RandomAffine(degrees, shifts, scale, shear, _warping(interpolation), fill_of(chain, fill))]


def _perspective(
    chain: Chain, distortion_scale: float = 0.5, p: float = 0.5, interpolation: Any = "bilinear"
) -> list[Transform]:
    return [v.RandomPerspective(distortion_scale, p, _warping(interpolation))]


def _jitter(
    chain: Chain, brightness: Any = None, contrast: Any = None, saturation: Any = None, hue: Any = None
) -> list[Transform]:
    given = {"brightness": brightness, "contrast": contrast, "saturation": saturation, "hue": hue}
    ranges = {name: value for name, value in given.items() if value}
    return [v.RandomColorAdjust(**ranges)] if ranges else []


def _blur(chain: Chain, kernel_size: Any, sigma: Any = (0.1, 2.0)) -> list[Transform]:
    least, most = (sigma[0], sigma[-1]) if isinstance(sigma, list | tuple) else (sigma, sigma)
    size = one_or_pair(kernel_size)
    return [v.GaussianBlur(size, least) if least == most else v.RandomGaussianBlur(size, (least, most))]


def _solarize(chain: Chain, threshold: float, p: float = 0.5) -> list[Transform]:
    require(not chain.is_scaled, "on scaled pixels")
    return sometimes(p, v.Solarize((threshold, 255.0)))


def _erasing(
    chain: Chain,
    p: float = 0.5,
    scale: Any = (0.02, 0.33),
    ratio: Any = (0.3, 3.3),
    value: Any = 0.0,
    inplace: bool = False,
) -> list[Transform]:
    # Its ratio is the height over the width. The second version keeps "random" as None.
    return [
        v.RandomErasing(
            p, scale, (1 / ratio[1], 1 / ratio[0]), "random" if value is None else one_or_pair(value)
        )
    ]


def _to_tensor(chain: Chain) -> list[Transform]:
    chain.to_tensor()
    return chain.scale()


def _to_image(chain: Chain) -> list[Transform]:
    chain.to_tensor()
    return []


def _to_dtype(chain: Chain, dtype: Any = "float32", scale: bool = False) -> list[Transform]:
    dtype = dtype.get("Image") if isinstance(dtype, dict) else dtype
    if dtype == "uint8" and not chain.is_scaled:
        return []
    require(dtype in ("float16", "float32", "float64"), f"dtype={dtype}")
    return chain.scale(dtype) if scale and not chain.is_scaled else [v.ToType(dtype)]


def _to_pillow(chain: Chain, mode: Any = None) -> list[Transform]:
    require(not chain.is_scaled, "after the pixels were scaled")
    require(mode in (None, "RGB", "L"), f"mode={mode!r}")
    chain.is_tensor = chain.owes_chw = False
    return []


def _sanitize(
    chain: Chain, min_size: float = 1.0, min_area: float = 1.0, labels_getter: Any = None
) -> list[Transform]:
    """Feedline's crops drop the boxes that they lose, so this is for the thresholds."""
    return [v.FilterBoxes(min_size, min_area)]


def _policy(chain: Chain, interpolation: Any, fill: Any) -> dict[str, Any]:
    require(not chain.is_scaled, "on scaled pixels")
    return {"interpolation": _warping(interpolation), "fill_value": fill_of(chain, fill)}


def _rand_augment(
    chain: Chain,
    num_ops: int = 2,
    magnitude: int = 9,
    num_magnitude_bins: int = 31,
    interpolation: Any = "nearest",
    fill: Any = None,
) -> list[Transform]:
    return [v.RandAugment(num_ops, magnitude, num_magnitude_bins, **_policy(chain, interpolation, fill))]


def _timm_erasing(
    chain: Chain,
    probability: float = 0.5,
    min_area: float = 0.02,
    max_area: float = 1 / 3,
    min_aspect: float = 0.3,
    max_aspect: float | None = None,
    mode: str = "const",
    min_count: int = 1,
    max_count: int | None = None,
    device: Any = None,
) -> list[Transform]:
    require(mode in ("const", "pixel"), f"mode={mode!r}")
    require(min_count == (max_count or 1) == 1, "with several rectangles")
    ratio = min_aspect, max_aspect or 1 / min_aspect
    return _erasing(chain, probability, (min_area, max_area), ratio, "random" if mode == "pixel" else 0.0)


def _create_transform(
    chain: Chain,
    input_size: Any = 224,
    is_training: bool = False,
    *,
    scale: Any = None,
    ratio: Any = None,
    hflip: float = 0.5,
    vflip: float = 0.0,
    color_jitter: Any = 0.4,
    auto_augment: str | None = None,
    interpolation: str = "bilinear",
    mean: Any = CONSTANTS["IMAGENET_DEFAULT_MEAN"],
    std: Any = CONSTANTS["IMAGENET_DEFAULT_STD"],
    re_prob: float = 0.0,
    re_mode: str = "const",
    re_count: int = 1,
    crop_pct: float | None = None,
    color_jitter_prob: float | None = None,
    normalize: bool = True,
) -> list[Part]:
    """timm's factory, as source text names it."""
    require(not (is_training and auto_augment), f"auto_augment={auto_augment!r}")
    require(color_jitter_prob is None, f"color_jitter_prob={color_jitter_prob}")
    require(normalize, f"normalize={normalize}")
    size = tuple(input_size[-2:]) if isinstance(input_size, list | tuple) else (input_size,) * 2
    ending = [Part(V1, "ToTensor"), Part(V1, "Normalize", (mean, std))]
    if not is_training:
        require(size[0] == size[1], "with a size that is not square")
        shorter = math.floor(size[0] / (crop_pct or CONSTANTS["DEFAULT_CROP_PCT"]))
        return [Part(V1, "Resize", (shorter, interpolation)), Part(V1, "CenterCrop", (size,)), *ending]
    jitter = tuple(color_jitter) if isinstance(color_jitter, list | tuple) else (color_jitter,) * 3
    erasing = Part(TIMM, "RandomErasing", (re_prob,), {"mode": re_mode, "max_count": re_count})
    return [
        Part(V1, "RandomResizedCrop", (size, scale or _SCALE, ratio or _RATIO, interpolation)),
        *[Part(V1, "RandomHorizontalFlip", (hflip,))] * (hflip > 0),
        *[Part(V1, "RandomVerticalFlip", (vflip,))] * (vflip > 0),
        Part(V1, "ColorJitter", jitter),
        *ending,
        *[erasing] * (re_prob > 0),
    ]


def _preset(
    chain: Chain,
    crop_size: int,
    resize_size: int = 256,
    mean: Any = CONSTANTS["IMAGENET_DEFAULT_MEAN"],
    std: Any = CONSTANTS["IMAGENET_DEFAULT_STD"],
    interpolation: Any = "bilinear",
    antialias: Any = True,
) -> list[Part]:
    """What `weights.transforms()` gives."""
    steps = {"Resize": (resize_size, interpolation), "CenterCrop": (crop_size,), "ToTensor": ()}
    return [Part(V1, name, args) for name, args in {**steps, "Normalize": (mean, std)}.items()]


RULES: dict[str, Rule] = {
    "Resize": _resize,
    "Scale": _resize,
    "CenterCrop": lambda chain, size: [v.CenterCrop(one_or_pair(size), rounding="torchvision")],
    "FiveCrop": lambda chain, size: [v.FiveCrop(one_or_pair(size), stacked=True)],
    "TenCrop": lambda chain, size, vertical_flip=False: [
        v.TenCrop(one_or_pair(size), vertical_flip, stacked=True)
    ],
    "RandomCrop": _random_crop,
    "RandomResizedCrop": _random_resized_crop,
    "RandomSizedCrop": _random_resized_crop,
    "Pad": lambda chain, padding, fill=0, padding_mode="constant": [
        v.Pad(one_or_pair(padding), fill_of(chain, fill), padding_mode)
    ],
    "RandomHorizontalFlip": lambda chain, p=0.5: [v.RandomHorizontalFlip(p)],
    "RandomVerticalFlip": lambda chain, p=0.5: [v.RandomVerticalFlip(p)],
    "RandomRotation": _rotation,
    "RandomAffine": _affine,
    "RandomPerspective": _perspective,
    "ColorJitter": _jitter,
    "Grayscale": lambda chain, num_output_channels=1: [v.Grayscale(num_output_channels)],
    "RandomGrayscale": lambda chain, p=0.1: [v.RandomGrayscale(p)],
    "GaussianBlur": _blur,
    "RandomInvert": lambda chain, p=0.5: [v.RandomInvert(p)],
    "RandomPosterize": lambda chain, bits, p=0.5: sometimes(p, v.Posterize(bits)),
    "RandomSolarize": _solarize,
    "RandomAdjustSharpness": lambda chain, sharpness_factor, p=0.5: [
        v.RandomAdjustSharpness(sharpness_factor, p)
    ],
    "RandomAutocontrast": lambda chain, p=0.5: [v.RandomAutoContrast(prob=p)],
    "AutoAugment": lambda chain, policy="imagenet", interpolation="nearest", fill=None: [
        v.AutoAugment(policy, **_policy(chain, interpolation, fill))
    ],
    "RandAugment": _rand_augment,
    "TrivialAugmentWide": lambda chain, num_magnitude_bins=31, interpolation="nearest", fill=None: [
        v.TrivialAugmentWide(num_magnitude_bins, **_policy(chain, interpolation, fill))
    ],
    "RandomErasing": _erasing,
    "Normalize": lambda chain, mean, std, inplace=False: [v.Normalize(mean, std)],
    "ToTensor": _to_tensor,
    "PILToTensor": _to_image,
    "ToImage": _to_image,
    "ToDtype": _to_dtype,
    "ConvertImageDtype": lambda chain, dtype="float32": _to_dtype(chain, dtype, scale=True),
    "ToPILImage": _to_pillow,
    "ToPureTensor": lambda chain: [],
    "Identity": lambda chain: [],
    "SanitizeBoundingBoxes": _sanitize,
    "ImageClassification": _preset,
}
TIMM_RULES: dict[str, Rule] = {
    "create_transform": _create_transform,
    "RandomResizedCropAndInterpolation": _random_resized_crop,
    "RandomErasing": _timm_erasing,
    "MaybeToTensor": _to_tensor,
    "MaybePILToTensor": _to_image,
}
