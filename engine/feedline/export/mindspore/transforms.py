"""Transforms as MindSpore's, whose names ours share. The tables list the parameters known to agree."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from enum import Enum
from typing import Any

from feedline.data import TensorSpec
from feedline.export.portable.library import by_rule, require, require_known
from feedline.export.portable.values import NUMPY, basic_tokens, decoders, own_function
from feedline.export.portable.writer import Writer
from feedline.export.syntax import Code, call, listed, literal
from feedline.ops import Transform
from feedline.ops.compose import Container, infer_outputs
from feedline.ops.function import Python
from feedline.roles import role_of
from feedline.transforms.text.tokenizers import BasicTokenizer
from feedline.transforms.text.vocab import Vocab
from feedline.transforms.vision.colors import GaussianBlur
from feedline.transforms.vision.decoding import Decode
from feedline.transforms.vision.geometry import pair
from feedline.transforms.vision.images import Inter, layout_of, parts_of
from feedline.transforms.vision.resizing import RandomResizedCrop

_TURNING = "degrees resample expand center fill_value"
_AFFINE = "degrees translate scale shear resample fill_value"
_BERT = "lower_case keep_whitespace normalization_form preserve_unused_token with_offsets"
_WORDPIECE = "vocab suffix_indicator max_bytes_per_token unknown_token with_offsets"
_COLORS = {
    "Invert": "",
    "Posterize": "bits",
    "Solarize": "threshold",
    "Equalize": "",
    "AutoContrast": "cutoff ignore",
    "AdjustBrightness": "brightness_factor",
    "AdjustContrast": "contrast_factor",
    "AdjustSaturation": "saturation_factor",
    "AdjustHue": "hue_factor",
    "AdjustGamma": "gamma gain",
    "AdjustSharpness": "sharpness_factor",
    "RandomInvert": "prob",
    "RandomEqualize": "prob",
    "RandomAutoContrast": "cutoff ignore prob",
    "RandomAdjustSharpness": "degree prob",
    "RandomColor": "degrees",
    "RandomSharpness": "degrees",
    "RandomPosterize": "bits",
    "RandomSolarize": "threshold",
    "RandomColorAdjust": "brightness contrast saturation hue",
    "TrivialAugmentWide": "num_magnitude_bins interpolation fill_value",
    "ConvertColor": "convert_mode",
}
_ANY_LAYOUT = {
    "Normalize": "mean std is_hwc",
    "CutOut": "length num_patches is_hwc",
    "Rescale": "rescale shift",
    "ToType": "data_type",
}
_PARAMETERS = {
    "vision": {
        **_COLORS,
        **_ANY_LAYOUT,
        "Rotate": _TURNING,
        "RandomRotation": _TURNING,
        "Affine": _AFFINE,
        "RandomAffine": _AFFINE,
        "Perspective": "start_points end_points interpolation",
        "GaussianBlur": "kernel_size sigma",
        "Crop": "coordinates size",
        "CenterCrop": "size",
        "RandomCrop": "size padding pad_if_needed fill_value padding_mode",
        "Pad": "padding fill_value padding_mode",
        "PadToSize": "size offset fill_value padding_mode",
        "Resize": "size interpolation",
        "ResizedCrop": "top left height width size interpolation",
        "RandomResizedCrop": "size scale ratio interpolation max_attempts",
        "Erase": "top left height width value",
        "HorizontalFlip": "",
        "VerticalFlip": "",
        "RandomHorizontalFlip": "prob",
        "RandomVerticalFlip": "prob",
        "HWC2CHW": "",
        "ToTensor": "output_type",
    },
    "transforms": {
        "TypeCast": "data_type",
        "Fill": "fill_value",
        "Mask": "operator constant dtype",
        "PadEnd": "pad_shape pad_value",
        "Duplicate": "",
        "Compose": "transforms",
        "RandomApply": "transforms prob",
        "RandomChoice": "transforms",
        "RandomOrder": "transforms",
    },
    "text": {
        "AddToken": "token begin",
        "Truncate": "max_seq_len",
        "TruncateSequencePair": "max_length",
        "Ngram": "n left_pad right_pad separator",
        "CaseFold": "",
        "NormalizeUTF8": "normalize_form",
        "RegexReplace": "pattern replace replace_all",
        "ToNumber": "data_type",
        "WhitespaceTokenizer": "with_offsets",
        "UnicodeCharTokenizer": "with_offsets",
        "RegexTokenizer": "delim_pattern keep_delim_pattern with_offsets",
        "BasicTokenizer": _BERT,
        "WordpieceTokenizer": _WORDPIECE,
        "Lookup": "vocab unknown_token data_type",
    },
}
_JOINT = ("RandomCrop", "RandomHorizontalFlip", "RandomVerticalFlip")
"""They take several columns with one draw, and interpolate nothing."""
_ON_ALL_COLUMNS = ("Python", "Concatenate", "TruncateSequencePair")
_LISTS = ("mean", "std", "pad_shape", "n")


def operations(writer: Writer, op: Transform, specs: Sequence[TensorSpec]) -> list[tuple[list[int], Code]]:
    """The calls that do its work, each with the positions of the columns that it takes."""
    every = list(range(len(specs)))
    if isinstance(op, Decode):
        return [([k], code) for k, code in enumerate(decoders(op, specs)) if code]
    if len(specs) == 1 or op.kind in _ON_ALL_COLUMNS:
        return [(every, _operation(writer, op, specs[0]))]
    require(not isinstance(op, Container), "it applies a container to only one column")
    if op.kind not in _PARAMETERS["vision"]:
        require(op.output_count(len(specs)) == len(specs), "it gives several outputs for only one column")
        return [([k], _operation(writer, op, spec)) for k, spec in enumerate(specs)]
    parts = parts_of(specs)
    require(None not in parts, "it needs a role for each of these columns")
    require(not (op.geometric and "boxes" in parts), "it cannot move boxes, and drop their labels, as we do")
    moved = [k for k in every if parts[k] == "image" or (parts[k] == "mask" and op.geometric)]
    if len(moved) == 1 or not op.is_random:
        return [([k], _operation(writer, op, specs[k])) for k in moved]
    only_masks_follow = all(parts[k] == "mask" for k in moved[1:])
    if isinstance(op, RandomResizedCrop) and only_masks_follow:
        drawing = {"scale": op.scale, "ratio": op.ratio, "max_attempts": op.max_attempts}
        values = {**_values(op, specs[moved[0]]), "size": pair(op.size), **drawing}
        return [(moved, call("partial", "resized_crop_with_masks", **_written(writer, "vision", values)))]
    if op.kind == "RandomRotation" and only_masks_follow:
        values = _values(op, specs[moved[0]])
        degrees = values["degrees"]
        values["degrees"] = degrees if isinstance(degrees, tuple) else (-degrees, degrees)
        return [(moved, call("partial", "rotate_with_masks", **_written(writer, "vision", values)))]
    is_joint = op.kind in _JOINT and not op.arguments().get("fill_value")
    require(is_joint, "it cannot apply one draw of this op to an image and its mask")
    return [(moved, _operation(writer, op, specs[moved[0]]))]


def _operation(writer: Writer, op: Transform, spec: TensorSpec) -> Code:
    if isinstance(op, Python):
        return writer.python(op)
    if isinstance(op, Decode):
        return decoders(op, [spec])[0] or "np.asarray"
    if isinstance(op, BasicTokenizer) and op.lower_case and op.preserve_unused_token:
        return by_rule(basic_tokens, op, spec)  # MindSpore's garbles the text around a reserved token
    if op.kind == "HWC2CHW" and spec.batch_dims and layout_of(spec) == "HWC":
        return "channels_first"
    if op.kind in NUMPY:
        return by_rule(NUMPY[op.kind], op, spec)
    if function := own_function(writer.script, op):
        return function
    module = next((name for name, kinds in _PARAMETERS.items() if op.kind in kinds), "")
    require(module and type(op).__module__.startswith("feedline."), "it has no such op")
    require_known(op, _PARAMETERS[module][op.kind].split())
    values = _values(op, spec)
    if isinstance(op, Container):
        parts = []
        for part in op.parts:
            parts.append(_operation(writer, part, spec))
            spec = spec if op.kind == "RandomChoice" else infer_outputs(part, [spec], 1)[0]
        del values["transforms"]
        return call(f"transforms.{op.kind}", listed(parts), **_written(writer, module, values))
    named = _written(writer, module, values)
    first = [named.pop(each.name) for each in op.params()[:1] if each.required]
    return call(f"{module}.{op.kind}", *first, **named)


def _values(op: Transform, spec: TensorSpec) -> dict[str, Any]:
    """The arguments with which MindSpore's op does to this column what ours does."""
    values = {name: v for name, v in op.arguments().items() if name not in ("stream", "inplace")}
    if op.kind == "Mask" and spec.dtype is not None and spec.dtype.kind in "iub":
        require(values["constant"] % 1 == 0, "it rounds a constant that it compares with integers")
    if op.kind == "PadEnd":
        values["pad_shape"] = [None if size == -1 else size for size in values["pad_shape"]]
    if op.kind not in _PARAMETERS["vision"]:
        return values
    layout = layout_of(spec)
    if op.kind in _ANY_LAYOUT:
        if op.kind in ("Normalize", "CutOut") and spec.layout:
            values.pop("is_hwc", None)
            values |= {"is_hwc": False} if layout == "CHW" else {}
        require(op.kind != "CutOut" or not spec.batch_dims, "it needs single images. Put it before the batch")
        return values
    require(layout != "CHW", "it needs channels last. Put it before HWC2CHW or ToTensor")
    require(not spec.batch_dims, "it needs single images. Put it before the batch")
    require(op.kind not in _COLORS or spec.dtype == "uint8", "it needs uint8 pixels")
    for name in {"interpolation", "resample"} & {each.name for each in op.params()}:
        if role_of(spec).is_mask:
            values[name] = Inter.NEAREST
        allowed = [Inter.NEAREST, Inter.LINEAR, Inter.CUBIC, Inter.AREA]
        allowed += [Inter.PILCUBIC] if "Resize" in op.kind else []
        require(values.get(name, Inter.LINEAR) in allowed, f"it has no {name}={getattr(op, name).value!r}")
    if role_of(spec).is_mask:
        values.pop("fill_value", None)
    if op.kind in ("Rotate", "RandomRotation") and isinstance(values.get("fill_value"), tuple):
        values["fill_value"] = values["fill_value"][::-1]  # its rotations swap red and blue
    if op.kind == "Perspective":
        for name in ("start_points", "end_points"):
            require(all(x % 1 == y % 1 == 0 for x, y in values[name]), "it needs points at whole pixels")
            values[name] = [[int(x), int(y)] for x, y in values[name]]
    if isinstance(op, GaussianBlur):
        values["sigma"] = tuple(op.sigmas)
    return values


def _written(writer: Writer, module: str, values: Mapping[str, Any]) -> dict[str, Code]:
    return {name: _value(writer, module, name, value) for name, value in values.items()}


def _value(writer: Writer, module: str, name: str, value: Any) -> Code:
    if isinstance(value, Vocab):
        return writer.vocabulary(value)
    if isinstance(value, Enum):
        return f"{module}.{type(value).__name__}.{value.name}"
    if name in ("data_type", "dtype", "output_type"):
        return dtype_name(value)
    if name in _LISTS and isinstance(value, tuple):
        return literal(list(value))
    return literal(value)


def dtype_name(name: str) -> str:
    return "mindspore." + {"str": "string", "bool": "bool_"}.get(name, name)
