"""Image transforms as torchvision's. A rule takes the image's spec, then the parameters it can express."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from feedline.data import TensorSpec
from feedline.export.portable.library import by_rule, literals, require
from feedline.export.syntax import Code, call, listed, literal, mapping
from feedline.ops import Transform
from feedline.ops.compose import Container, infer_outputs, leaves
from feedline.transforms.vision.colors import ColorTransform, GaussianBlur
from feedline.transforms.vision.geometry import pair
from feedline.transforms.vision.images import Border, Inter

_MODES = {
    Inter.NEAREST: "NEAREST",
    Inter.LINEAR: "BILINEAR",
    Inter.CUBIC: "BICUBIC",
    Inter.PILLINEAR: "BILINEAR",
    Inter.PILCUBIC: "BICUBIC",
}
_FLOAT = "v2.ToDtype(torch.float32)"


def _resizing(interpolation: Inter) -> dict[str, Code]:
    require(interpolation in _MODES, f"it has no interpolation={interpolation.value!r}")
    mode = {} if interpolation is Inter.LINEAR else {"interpolation": _mode(interpolation)}
    return {**mode, "antialias": str(interpolation in (Inter.PILLINEAR, Inter.PILCUBIC))}


def _mode(interpolation: Inter) -> str:
    return f"v2.InterpolationMode.{_MODES[interpolation]}"


def _warping(resample: Inter) -> dict[str, Code]:
    require(
        resample in (Inter.NEAREST, Inter.LINEAR), f"it cannot warp with {resample.value!r} interpolation"
    )
    return {} if resample is Inter.NEAREST else {"interpolation": _mode(resample)}


def _fill(spec: TensorSpec, value: Any) -> dict[str, Code]:
    """A mask's fill is always 0."""
    return {"fill": mapping([("tv_tensors.Image", literal(value)), ('"others"', "0")])} if value else {}


def _border(spec: TensorSpec, value: Any, mode: Border) -> dict[str, Code]:
    return _fill(spec, value) if mode is Border.CONSTANT else literals(padding_mode=mode.value)


def _v2(name: str, *values: Any, **named: Code) -> list[Code]:
    return [call(f"v2.{name}", *map(literal, values), **named)]


def _pixels(function: str, **values: Any) -> list[Code]:
    return [call("on_pixels", function, **literals(**values))]


def _rotation(spec: TensorSpec, degrees: Any, resample: Inter, center: Any, fill_value: Any) -> list[Code]:
    # torchvision counts from the corner of the first pixel, and we from its middle.
    middle = literals(center=center and [each + 0.5 for each in center])
    return _v2("RandomRotation", degrees, **_warping(resample), **middle, **_fill(spec, fill_value))


def _rotate(spec: TensorSpec, degrees: float, resample: Inter, center: Any, fill_value: Any) -> list[Code]:
    return _rotation(spec, (degrees, degrees), resample, center, fill_value)


def _affine(
    spec: TensorSpec,
    degrees: float,
    translate: Any,
    scale: float,
    shear: Any,
    resample: Inter,
    fill_value: Any,
) -> list[Code]:
    shears = list(shear) if isinstance(shear, tuple) else [shear, 0.0]
    values = literals(angle=degrees, translate=translate, scale=scale, shear=shears, fill=fill_value or None)
    return [call("on_geometry", "affine", **values, **_warping(resample))]


def _random_affine(
    spec: TensorSpec, degrees: Any, translate: Any, scale: Any, shear: Any, resample: Inter, fill_value: Any
) -> list[Code]:
    left, right, up, down = (*(translate or ()), 0, 0, 0, 0)[:4]
    require(left == -right and up == -down, "it shifts only equally far either way")
    values = literals(translate=translate and (right, down), scale=scale, shear=shear)
    return _v2("RandomAffine", degrees, **values, **_warping(resample), **_fill(spec, fill_value))


def _solarize(spec: TensorSpec, threshold: Any) -> list[Code]:
    low, high = threshold if isinstance(threshold, tuple) else (threshold, 255)
    require(
        high in (low, 255) and spec.dtype == "uint8", "it inverts only uint8 values from a threshold upward"
    )
    return _pixels("F.solarize", threshold=low)


def _erasing(spec: TensorSpec, prob: float, scale: Any, ratio: Any, value: Any) -> list[Code]:
    require(value != "random" or spec.dtype != "uint8", "it paints noise only into float images")
    # Its ratio is the height over the width.
    return _v2(
        "RandomErasing", prob, **literals(scale=scale, ratio=(1 / ratio[1], 1 / ratio[0]), value=value)
    )


def _to_tensor(spec: TensorSpec, output_type: str) -> list[Code]:
    require(output_type.startswith("float"), f"it has no output_type={output_type!r}")
    if spec.dtype == "uint8":
        return [f"v2.ToDtype(torch.{output_type}, scale=True)"]
    return [*_pixels("rescale", factor=1 / 255), f"v2.ToDtype(torch.{output_type})"]


def _policy(name: str, spec: TensorSpec, interpolation: Inter, fill_value: Any, **values: Any) -> list[Code]:
    require(spec.dtype == "uint8", "it needs uint8 pixels")
    return _v2(name, **literals(**values), **_warping(interpolation), **_fill(spec, fill_value))


def _resize(spec: TensorSpec, size: Any, interpolation: Inter) -> list[Code]:
    if isinstance(size, int):
        return [call("on_geometry", "resize_shorter", **literals(size=size), **_resizing(interpolation))]
    return _v2("Resize", size, **_resizing(interpolation))


def _grayscale(spec: TensorSpec, num_output_channels: int) -> list[Code]:
    require(spec.layout in ("HWC", "CHW"), "it needs an image with a channel axis")
    return _v2("Grayscale", num_output_channels)


RULES: dict[str, Callable[..., list[Code]]] = {
    "Resize": _resize,
    "ResizedCrop": lambda spec, top, left, height, width, size, interpolation: [
        call("on_geometry", "F.crop", **literals(top=top, left=left, height=height, width=width)),
        *_v2("Resize", pair(size), **_resizing(interpolation)),
    ],
    "RandomResizedCrop": lambda spec, size, scale, ratio, interpolation: _v2(
        "RandomResizedCrop",
        size,
        **literals(scale=scale, ratio=None if ratio == (3 / 4, 4 / 3) else ratio),
        **_resizing(interpolation),
    ),
    "Crop": lambda spec, coordinates, size: [
        call(
            "on_geometry",
            "F.crop",
            **literals(top=coordinates[0], left=coordinates[1], height=pair(size)[0], width=pair(size)[1]),
        )
    ],
    "CenterCrop": lambda spec, size: [call("on_geometry", "center_crop", size=literal(pair(size)))],
    "RandomCrop": lambda spec, size, padding, pad_if_needed, fill_value, padding_mode: _v2(
        "RandomCrop",
        size,
        **literals(padding=padding, pad_if_needed=pad_if_needed or None),
        **_border(spec, fill_value, padding_mode),
    ),
    "Pad": lambda spec, padding, fill_value, padding_mode: _v2(
        "Pad", padding, **_border(spec, fill_value, padding_mode)
    ),
    "HorizontalFlip": lambda spec: ["on_geometry(F.horizontal_flip)"],
    "VerticalFlip": lambda spec: ["on_geometry(F.vertical_flip)"],
    "RandomHorizontalFlip": lambda spec, prob: _v2("RandomHorizontalFlip", prob),
    "RandomVerticalFlip": lambda spec, prob: _v2("RandomVerticalFlip", prob),
    "Rotate": _rotate,
    "RandomRotation": _rotation,
    "Affine": _affine,
    "RandomAffine": _random_affine,
    "Invert": lambda spec: _pixels("F.invert"),
    "Posterize": lambda spec, bits: _pixels("F.posterize", bits=bits),
    "Solarize": _solarize,
    "Equalize": lambda spec: _pixels("equalize"),
    "AutoContrast": lambda spec: _pixels("F.autocontrast"),
    "AdjustBrightness": lambda spec, brightness_factor: _pixels(
        "F.adjust_brightness", brightness_factor=brightness_factor
    ),
    "AdjustContrast": lambda spec, contrast_factor: _pixels(
        "F.adjust_contrast", contrast_factor=contrast_factor
    ),
    "AdjustSaturation": lambda spec, saturation_factor: _pixels(
        "F.adjust_saturation", saturation_factor=saturation_factor
    ),
    "AdjustHue": lambda spec, hue_factor: _pixels("F.adjust_hue", hue_factor=hue_factor),
    "AdjustGamma": lambda spec, gamma, gain: _pixels("F.adjust_gamma", gamma=gamma, gain=gain),
    "AdjustSharpness": lambda spec, sharpness_factor: _pixels(
        "F.adjust_sharpness", sharpness_factor=sharpness_factor
    ),
    "Grayscale": _grayscale,
    "RandomInvert": lambda spec, prob: _v2("RandomInvert", prob),
    "RandomEqualize": lambda spec, prob: [call("v2.RandomApply", "[on_pixels(equalize)]", literal(prob))],
    "RandomAutoContrast": lambda spec, prob: _v2("RandomAutocontrast", prob),
    "RandomAdjustSharpness": lambda spec, degree, prob: _v2("RandomAdjustSharpness", degree, prob),
    "RandomGrayscale": lambda spec, prob: _v2("RandomGrayscale", prob),
    "RandomColor": lambda spec, degrees: _v2("ColorJitter", saturation=literal(degrees)),
    "RandomColorAdjust": lambda spec, brightness, contrast, saturation, hue: _v2(
        "ColorJitter", **literals(brightness=brightness, contrast=contrast, saturation=saturation, hue=hue)
    ),
    "RandAugment": lambda spec, num_ops, magnitude, num_magnitude_bins, interpolation, fill_value: _policy(
        "RandAugment",
        spec,
        interpolation,
        fill_value,
        num_ops=num_ops,
        magnitude=magnitude,
        num_magnitude_bins=num_magnitude_bins,
    ),
    "TrivialAugmentWide": lambda spec, num_magnitude_bins, interpolation, fill_value: _policy(
        "TrivialAugmentWide", spec, interpolation, fill_value, num_magnitude_bins=num_magnitude_bins
    ),
    "Erase": lambda spec, top, left, height, width, value: [
        call(
            "on_pixels",
            "F.erase",
            **literals(i=top, j=left, h=height, w=width),
            v=f"torch.tensor({list(value) if isinstance(value, tuple) else [value]}).view(-1, 1, 1)",
        )
    ],
    "RandomErasing": _erasing,
    "Normalize": lambda spec, mean, std, is_hwc: [
        *[_FLOAT] * (spec.dtype != "float32"),
        *_v2("Normalize", list(mean), list(std)),
    ],
    "Rescale": lambda spec, rescale, shift: _pixels("rescale", factor=rescale, shift=shift or None),
    "ToTensor": _to_tensor,
    "HWC2CHW": lambda spec: [],
}


def is_vision(op: Transform) -> bool:
    return all(each.kind in RULES or isinstance(each, GaussianBlur) for each in leaves(op))


def steps(op: Transform, spec: TensorSpec, has_boxes: bool) -> list[Code]:
    """The v2 transforms that do its work on an image with this spec."""
    if isinstance(op, Container):
        return _container(op, spec, has_boxes)
    if isinstance(op, GaussianBlur):
        return _pixels("F.gaussian_blur", kernel_size=list(op.sizes), sigma=op.sigmas)
    if isinstance(op, ColorTransform):
        is_unit = spec.dtype is not None and spec.dtype.kind == "f" and spec.value_range == (0, 1)
        require(spec.dtype == "uint8" or is_unit, "it needs uint8 pixels, or floats from 0 to 1")
    drops = has_boxes and getattr(op, "loses_boxes", False)
    return [*by_rule(RULES[op.kind], op, spec), *["drop_empty_boxes"] * drops]


def _container(op: Container, spec: TensorSpec, has_boxes: bool) -> list[Code]:
    parts: list[Code] = []
    for part in op.parts:
        require(not part.transposes, "it changes the layout only outside a container")
        made = steps(part, spec, has_boxes)
        parts.append(made[0] if len(made) == 1 else call("v2.Compose", listed(made)))
        spec = spec if op.kind == "RandomChoice" else infer_outputs(part, [spec], 1)[0]
    if op.kind == "Compose":
        return parts
    require(op.kind in ("RandomApply", "RandomChoice", "RandomOrder"), "it has no such op")
    chance = literals(p=getattr(op, "prob", None))
    return [call(f"v2.{op.kind}", listed(parts), **chance)]
