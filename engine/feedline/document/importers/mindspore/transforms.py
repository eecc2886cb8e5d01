"""Tensor operations. Ours have MindSpore's names, so only the ways in which its JSON differs are listed."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from feedline.document.model.catalog import node_type
from feedline.document.model.graph import EVERY_PARAM
from feedline.errors import DocumentError
from feedline.limits import MAX_NESTING
from feedline.ops import Transform
from feedline.ops.params import UNSET, Param

LOST_FUNCTION = "MindSpore's JSON does not hold the Python function {}. Write it here."

_KINDS = {"HwcToChw": "HWC2CHW", "ToType": "TypeCast", "SentencepieceTokenizer": "SentencePieceTokenizer"}
_NAMES = {
    "Rotate": {"degree": "degrees"},
    "Mask": {"op": "operator"},
    "BertTokenizer": {"normalize_form": "normalization_form"},
    "Resize": {"py_size": "size"},
}
_INTERPOLATIONS = ("linear", "nearest", "cubic", "area", "pilcubic")
_PYTHON_INTERPOLATIONS = ("nearest", "antialias", "linear", "cubic", "area", "pilcubic")
_CODES: dict[str, Sequence[str | None]] = {
    "interpolation": _INTERPOLATIONS,
    "resample": _INTERPOLATIONS,
    "padding_mode": ("constant", "edge", "reflect", "symmetric"),
    "operator": ("==", "!=", "<", "<=", ">", ">="),
    "dtype": (
        None, "bool", "int8", "uint8", "int16", "uint16", "int32", "uint32", "int64", "uint64",
        "float16", "float32", "float64",
    ),
    "convert_mode": (
        "rgb2rgba", "rgba2rgb", "rgb2bgra", "rgba2bgr", "rgb2bgr", "rgba2bgra", "bgr2gray", "rgb2gray",
        "gray2rgb", "gray2rgba", "bgra2gray", "rgba2gray",
    ),
    "normalization_form": ("none", "nfc", "nfkc", "nfd", "nfkd"),
    "image_batch_format": ("NHWC", "NCHW"),
}  # fmt: skip
_ONE_OR_TWO = ("size", "kernel_size", "sigma", "offset")
_NEVER_WRITTEN = ("with_offsets", "stream", "upright", "keep_16_bit")
_BETWEEN_PILLOW_AND_NUMPY = ("ToPIL", "ToNumpy")
_SAME_IN_PYTHON = (
    "Compose", "Decode", "Grayscale", "HWC2CHW", "Invert", "Normalize", "RandomApply", "RandomChoice",
    "RandomErasing", "RandomGrayscale", "RandomHorizontalFlip", "RandomOrder", "RandomPerspective",
    "RandomVerticalFlip", "ToTensor", "TypeCast",
)  # fmt: skip


@dataclass
class Operation:
    """A transform's node, but for its columns."""

    kind: str
    params: dict[str, Any] = field(default_factory=dict)
    lost: dict[str, str] = field(default_factory=dict)


def convert_all(operations: Sequence[Mapping[str, Any]], depth: int = 0) -> list[Operation]:
    """Those that run one after another, with any Compose among them taken apart."""
    if depth > MAX_NESTING:
        raise DocumentError(f"its transforms are nested more than {MAX_NESTING} deep.")
    return [converted for each in operations for converted in _convert(each, depth)]


def composed(operations: Sequence[Operation]) -> Operation:
    return operations[0] if len(operations) == 1 else _container("Compose", {}, operations)


def _container(kind: str, params: Mapping[str, Any], parts: Sequence[Operation]) -> Operation:
    inner = [{"type": part.kind, "params": part.params} for part in parts]
    lost = " ".join(f"{part.kind}: {sentence}" for part in parts for sentence in part.lost.values())
    return Operation(kind, {**params, "transforms": inner}, {EVERY_PARAM: lost} if lost else {})


def _convert(operation: Mapping[str, Any], depth: int) -> list[Operation]:
    name, given = operation["tensor_op_name"], operation.get("tensor_op_params") or {}
    module = operation.get("python_module")
    if module is not None and not (module.startswith("mindspore.") and "tensor_op_params" in operation):
        return [Operation("Python", lost={"function": LOST_FUNCTION.format(name)})]
    if name == "Compose":
        return convert_all(given["transforms"], depth + 1)
    if name in _BETWEEN_PILLOW_AND_NUMPY:
        return []
    described = node_type(_KINDS.get(name, name))
    if described.op is None or not described.is_a(Transform) or name == "Python":
        sentence = f"Feedline has nothing that stands for MindSpore's {name}. Replace this node."
        return [Operation(f"mindspore.{name}", dict(given), {EVERY_PARAM: sentence})]
    kind = described.kind
    declared = {each.name: each for each in described.op.params() if each.name not in _NEVER_WRITTEN}
    if declared and not given:
        sentence = f"MindSpore's JSON holds none of its parameters. Fill in: {', '.join(declared)}."
        return [Operation(kind, lost={"vocab" if list(declared) == ["vocab"] else EVERY_PARAM: sentence})]
    renamed = {_NAMES.get(kind, {}).get(key, key): value for key, value in given.items()}
    renamed = {"fill_value": given} if kind == "Fill" else renamed
    params = {
        key: _value(key, renamed[key], module) for key in declared if key in renamed and key != "transforms"
    }
    params = {key: value for key, value in params.items() if value is not UNSET}
    params |= {"with_offsets": True} if given.get("with_offsets") else {}
    _spell_out(kind, params)
    params = {key: value for key, value in params.items() if not _is_default(declared.get(key), value)}
    result = Operation(kind, params)
    if "transforms" in declared:
        parts = [convert_all([each], depth + 1) for each in given["transforms"]]
        in_sequence = kind == "RandomApply"
        result = _container(
            kind, params, [p for ps in parts for p in ps] if in_sequence else [*map(composed, parts)]
        )
    if module is not None and given.get("implementation") and kind not in _SAME_IN_PYTHON:
        sentence = (
            "MindSpore ran it with Pillow, whose pixels differ from ours. Set any parameter to accept that."
        )
        result.lost[EVERY_PARAM] = sentence
    swapped = kind == "Decode" and given.get("rgb") is False
    return [result, *[Operation("ConvertColor", {"convert_mode": "rgb2bgr"})] * swapped]


def _value(name: str, value: Any, python_module: str | None) -> Any:
    if isinstance(value, dict) and name != "vocab":  # a constant tensor
        return value["data"] if value["shape"] else value["data"][0]
    if name in _CODES and type(value) is int:
        in_python = python_module is not None and _CODES[name] is _INTERPOLATIONS
        codes = _PYTHON_INTERPOLATIONS if in_python else _CODES[name]
        return codes[value] if 0 <= value < len(codes) else value
    if name == "vocab":
        tokens = sorted(value, key=value.get)
        ids = [value[token] for token in tokens]
        return {"tokens": tokens} if ids == list(range(len(ids))) else {"tokens": tokens, "ids": ids}
    if value == [] or value is None:
        return UNSET
    return _as_typed(
        value[0] if name in _ONE_OR_TWO and isinstance(value, list) and len(value) == 1 else value
    )


def _as_typed(value: Any) -> Any:
    """A float32 printed as a double, back as the short number that the user typed."""
    if isinstance(value, list):
        return [_as_typed(item) for item in value]
    if isinstance(value, float) and abs(value) < 1e38 and float(np.float32(value)) == value:
        return float(str(np.float32(value)))
    return value


def _spell_out(kind: str, params: dict[str, Any]) -> None:
    match kind, params:
        case "Decode", _:
            params["upright"] = False
        case "Crop", {"coordinates": [x, y]}:
            params["coordinates"] = [y, x]
        case "Rotate" | "RandomRotation", {"fill_value": [red, green, blue]}:
            params["fill_value"] = [blue, green, red]  # MindSpore swaps them here, and nowhere else
        case "Solarize", {"threshold": [low, high]} if low == high:
            params["threshold"] = low
        case "Erase", {"value": [value]}:
            params["value"] = value
        case "GaussianBlur", {"sigma": 0 | [0, 0]}:
            del params["sigma"]
        case "PadEnd", {"pad_shape": shape}:
            params["pad_shape"] = [None if size == -1 else size for size in shape]
    match params:
        case {"fill_value": [red, green, blue]} if red == green == blue:
            params["fill_value"] = red


def _is_default(param: Param | None, value: Any) -> bool:
    if param is None or param.required:
        return False
    default = getattr(param.default, "value", param.default)
    return bool(value == (list(default) if isinstance(default, tuple) else default))
