"""What can be said of another library's transform without running it. In doubt, it may do anything."""

from __future__ import annotations

from typing import Any

import numpy as np

from feedline.data import TensorSpec
from feedline.errors import PlanError
from feedline.transforms.foreign.parts import ALBUMENTATIONS, MAKE_TENSORS, Part

_UNITS = (*MAKE_TENSORS, "ToDtype", "ConvertImageDtype", "Normalize", "ToFloat", "ToPureTensor", "ToPILImage")
_FIXED = (
    *_UNITS,
    *(
        "Compose",
        "Resize",
        "CenterCrop",
        "Pad",
        "FiveCrop",
        "TenCrop",
        "Grayscale",
        "RGB",
        "Identity",
        "Crop",
    ),
    *("ResizeKeepRatio", "CenterCropOrPad", "LongestMaxSize", "SmallestMaxSize", "PadIfNeeded", "ToNumpy"),
    *("SanitizeBoundingBoxes", "ClampBoundingBoxes", "ImageClassification"),
)
_ON_PIXELS = (
    *_UNITS,
    *(
        "ColorJitter",
        "Grayscale",
        "RandomGrayscale",
        "GaussianBlur",
        "GaussianNoise",
        "RandomErasing",
        "JPEG",
    ),
    *("RandomInvert", "RandomPosterize", "RandomSolarize", "RandomAutocontrast", "RandomEqualize", "RGB"),
    *("RandomAdjustSharpness", "RandomPhotometricDistort", "RandomChannelPermutation", "MixUp", "CutMix"),
)
_IMAGENET = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


def is_all_library(part: Part) -> bool:
    return all(each.library is not None and each.name != "Lambda" for each in part.walk())


def may_draw(part: Part) -> bool:
    return not all(map(_is_fixed, part.walk()))


def _is_fixed(part: Part) -> bool:
    if part.library is None or part.name not in _FIXED or (part.name == "Compose" and part.children is None):
        return False
    given = part.kwargs
    if part.library != ALBUMENTATIONS:
        return not given.get("random_scale_prob") and not given.get("random_aspect_prob")
    places = given.get("position"), given.get("pad_position")
    sizes = given.get("max_size", part.args[0] if part.name.endswith("MaxSize") and part.args else None)
    has_choice = "random" in places or isinstance(sizes, list | tuple)
    # `p` comes last, so it is not among the first few arguments.
    return given.get("p", 1) == 1 and not has_choice and len(part.args) <= (1 if part.children else 4)


def may_move(part: Part) -> bool:
    return any(each.library is None or each.name not in _ON_PIXELS for each in part.leaves())


def spec_after(part: Part, spec: TensorSpec, kind: str | None, has_objects: bool) -> TensorSpec:
    """A column keeps its meaning. An image also keeps its layout and units, where the steps show them."""
    if kind == "other" and not has_objects and not spec.batch_dims:
        return spec
    if kind != "image" or not is_all_library(part):
        return spec.meaning()
    from feedline.transforms.vision.images import layout_of

    state = spec.replace(shape=None, layout=layout_of(spec))
    if part.takes_tensors:
        state = state.replace(layout="CHW")
    try:
        for step in part.leaves():
            state = _after_step(step, state)
    except (PlanError, TypeError, LookupError):  # an argument that the text does not show
        return spec.meaning()
    layout = state.layout if state.layout != "HW" else None
    units = {"value_range": state.value_range, "normalized": state.normalized}
    return spec.meaning().replace(layout=layout, channels=state.channels, **units)


def _after_step(step: Part, spec: TensorSpec) -> TensorSpec:
    from feedline.transforms.vision.units import Normalize, Rescale

    def argument(position: int, name: str, default: Any = None) -> Any:
        return step.args[position] if position < len(step.args) else step.kwargs.get(name, default)

    def through(transform: Normalize | Rescale) -> TensorSpec:
        return transform.infer_image(spec)

    if step.name == "Normalize" and step.library == ALBUMENTATIONS:
        if argument(3, "normalization", "standard") != "standard":
            raise LookupError
        mean, std = argument(0, "mean", _IMAGENET[0]), argument(1, "std", _IMAGENET[1])
        white = argument(2, "max_pixel_value", 255.0)
        return through(Normalize(np.multiply(mean, white).tolist(), np.multiply(std, white).tolist()))
    if step.name == "Normalize":
        return through(Normalize(argument(0, "mean"), argument(1, "std")))
    if step.name in ("ToPILImage", "FromFloat"):
        layout = "HWC" if step.name == "ToPILImage" else spec.layout
        return spec.replace(dtype=np.uint8, layout=layout, value_range=None, normalized=None)
    if step.name in ("ToNumpy", "ImageClassification", "Patchify", "LinearTransformation"):
        raise LookupError
    if "Gray" in step.name or "Channel" in step.name or "RGB" in step.name:
        return spec.replace(channels=None)
    if step.name in MAKE_TENSORS:
        spec = spec.replace(layout="CHW")
    scales = step.name in ("ToTensor", "MaybeToTensor", "ToFloat")
    if step.name in ("ToDtype", "ConvertImageDtype"):
        wanted = argument(0, "dtype", "float32")
        wanted = wanted.get("Image") if isinstance(wanted, dict) else wanted
        is_scaled = step.name == "ConvertImageDtype" or argument(1, "scale", False)
        if not str(wanted).startswith(("float", "double", "half")):
            return spec if spec.dtype == np.uint8 and wanted == "uint8" else TensorSpec(layout=spec.layout)
        if not (scales := is_scaled) and spec.dtype == np.uint8:
            return spec.replace(dtype=np.float32, value_range=(0, 255))
    return through(Rescale(1 / 255, 0.0)) if scales and spec.dtype == np.uint8 else spec
