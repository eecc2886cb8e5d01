"""Any row as something to show: pictures, text with its tokens, and short texts for the rest."""

from __future__ import annotations

import zlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np

from feedline.data import Array, Failure, Schema, TensorList, TensorSpec
from feedline.errors import FeedlineError
from feedline.inspection.views import pictures
from feedline.inspection.views.pictures import Box, Picture

MAX_TEXT = 2000
MAX_TOKENS = 512
_MAX_NUMBERS = 12
_MAX_BOXES = 300
_PAD_TOKENS = ("<pad>", "[PAD]")

Look = Literal["pictures", "text", "table"]


@dataclass(frozen=True)
class Token:
    text: str
    number: int | None = None
    """Its id, where the column holds ids and their vocabulary is known."""


@dataclass(frozen=True)
class Field:
    """A column that is not drawn as a picture."""

    column: str
    text: str
    kind: Literal["label", "text", "tokens", "value"] = "value"
    tokens: tuple[Token, ...] = ()
    """The first MAX_TOKENS, without the padding."""
    length: int = 0
    padding: int = 0


@dataclass(frozen=True)
class Sample:
    """One row, or one member of a batch."""

    pictures: tuple[Picture, ...] = ()
    fields: tuple[Field, ...] = ()
    failure: Failure | None = None
    shapes: Mapping[str, str] = field(default_factory=dict)
    """The dtype and shape of each column."""

    @property
    def look(self) -> Look:
        if self.pictures:
            return "pictures"
        has_tokens = any(each.kind == "tokens" for each in self.fields)
        is_prose = len(self.fields) <= 2 and any(each.kind == "text" for each in self.fields)
        return "text" if has_tokens or is_prose else "table"

    @property
    def caption(self) -> str:
        """Its class, or else what its other columns hold."""
        if self.failure is not None:
            return self.failure.reason
        labels = [each for each in self.fields if each.kind == "label"]
        return " · ".join(each.text for each in labels or self.fields[:3])

    def thumbnail(self, side: int) -> Sample:
        return replace(self, pictures=tuple(picture.thumbnail(side) for picture in self.pictures))


def shape_text(value: Any) -> str:
    if isinstance(value, Failure):
        return "failed"
    dtype = "?" if value.dtype is None else "str" if value.dtype.kind in "OU" else value.dtype.name
    if isinstance(value, TensorList):
        return f"TensorList of {len(value)} × {dtype}[{', '.join(map(str, value.element_shape or ()))}]"
    return f"{dtype}[{', '.join(map(str, value.shape))}]"


def file_name(place: str) -> str:
    return place.replace("\\", "/").rpartition("/")[2]


def members(row: Mapping[str, Any], schema: Schema) -> Iterator[dict[str, Any]]:
    """The rows that a batch holds, or the row itself. A column that does not divide goes whole to each."""
    return _members(dict(row), {name: schema.get(name, TensorSpec()).batch_dims for name in row})


def _members(row: dict[str, Any], depths: dict[str, int]) -> Iterator[dict[str, Any]]:
    lengths = {
        name: len(value)
        for name, value in row.items()
        if depths[name] > 0 and (isinstance(value, TensorList) or getattr(value, "ndim", 0) > 0)
    }
    if not lengths or any(isinstance(value, Failure) for value in row.values()):
        yield row
        return
    count = next(iter(lengths.values()))
    divided = [name for name, length in lengths.items() if length == count]
    inner = {name: depths[name] - 1 if name in divided else 0 for name in row}
    for item in range(count):
        parts = {n: row[n][item] if isinstance(row[n], TensorList) else row[n][item, ...] for n in divided}
        yield from _members({**row, **parts}, inner)


def render(row: Mapping[str, Any], schema: Schema, pad_values: Mapping[str, Any] | None = None) -> Sample:
    """One row that is not a batch. `pad_values` says with what a batching has padded which columns."""
    shapes = {name: shape_text(value) for name, value in row.items()}
    failure = next((value for value in row.values() if isinstance(value, Failure)), None)
    specs = {name: schema.get(name, TensorSpec()) for name in row}
    rest = {name: value for name, value in row.items() if not isinstance(value, Failure)}
    shown: list[Picture] = []
    for name, value in list(rest.items()):
        if not isinstance(value, np.ndarray):
            continue
        if pictures.is_image(value, specs[name]):
            shown.append(pictures.image_picture(name, rest.pop(name), specs[name]))
        elif pictures.is_encoded(value, specs[name]):
            try:
                shown.append(pictures.decoded_picture(name, rest.pop(name)))
            except FeedlineError as error:
                failure = failure or Failure(error.reason)
    _add_masks(shown, rest, specs)
    fields = _add_boxes(shown, rest, specs)
    fields += [_field(name, value, specs[name], row, pad_values or {}) for name, value in rest.items()]
    return Sample(tuple(shown), tuple(fields), failure, shapes)


def _with_role(role: str, row: Mapping[str, Any], specs: Mapping[str, TensorSpec]) -> list[str]:
    return [name for name, value in row.items() if specs[name].role == role and isinstance(value, np.ndarray)]


def _add_masks(shown: list[Picture], rest: dict[str, Any], specs: Mapping[str, TensorSpec]) -> None:
    """A mask of another size than the image stands beside it, where the mismatch can be seen."""
    for name in _with_role("mask", rest, specs):
        if (mask := pictures.class_map(rest[name])) is None:
            continue
        del rest[name]
        if shown and shown[0].mask is None and shown[0].rgb.shape[:2] == mask.shape:
            shown[0] = shown[0].with_mask(mask, specs[name].class_names or ())
        else:
            shown.append(pictures.mask_picture(name, mask))


def _add_boxes(shown: list[Picture], rest: dict[str, Any], specs: Mapping[str, TensorSpec]) -> list[Field]:
    """Boxes are left, top, right and bottom. Their labels are the first label column as long."""
    for name in _with_role("boxes", rest, specs) if shown else ():
        boxes = rest[name]
        if boxes.ndim != 2 or boxes.shape[1] < 4 or boxes.dtype.kind not in "uif":
            continue
        del rest[name]
        numbers, names = [0] * len(boxes), [""] * len(boxes)
        for label in _with_role("label", rest, specs):
            if rest[label].ndim and len(rest[label]) == rest[label].size == len(boxes):
                values = rest.pop(label).ravel().tolist()
                names = [class_name(value, specs[label]) for value in values]
                numbers = [
                    v if isinstance(v, int) else zlib.crc32(str(v).encode(errors="replace")) for v in values
                ]
                break
        # Four equal numbers are no box but a batch's padding.
        corners = boxes[:, :4].astype(np.float64)
        real = np.flatnonzero(
            np.isfinite(corners).all(axis=1) & (corners != corners[:, :1]).any(axis=1)
        ).tolist()
        drawn = tuple(Box.between(corners[k].tolist(), names[k], numbers[k]) for k in real[:_MAX_BOXES])
        shown[0] = replace(shown[0], boxes=drawn)
        classes = ", ".join(dict.fromkeys(names[k] for k in real if names[k]))
        count = f"{len(real)} box{'es' * (len(real) != 1)}"
        return [Field(name, f"{count}: {classes}"[:MAX_TEXT] if classes else count, "label")]
    return []


def class_name(number: Any, spec: TensorSpec) -> str:
    names = spec.class_names or ()
    if isinstance(number, int | float) and 0 <= number < len(names) and number == int(number):
        return names[int(number)]
    return _scalar_text(number)


def _field(name: str, value: Any, spec: TensorSpec, row: Mapping[str, Any], pads: Mapping[str, Any]) -> Field:
    if isinstance(value, TensorList):
        return Field(name, shape_text(value))
    is_text = value.dtype.kind in "OU"
    if spec.role == "label":
        return Field(name, _label_text(value, spec), "label")
    if value.ndim == 0:
        return Field(name, _scalar_text(value.item()), "text" if is_text else "value")
    if value.ndim == 1 and (is_text or spec.role == "tokens" or (name in pads and value.dtype.kind in "ui")):
        return _tokens(name, value, spec, row.get(f"{name}_length"), pads)
    return Field(name, values_text(value))


def _tokens(name: str, value: Array, spec: TensorSpec, measured: Any, pads: Mapping[str, Any]) -> Field:
    vocabulary = spec.class_names or ()
    if isinstance(measured, np.ndarray) and measured.ndim == 0 and measured.dtype.kind in "ui":
        length = min(max(int(measured), 0), len(value))
    else:
        length = len(value)
        while length and (
            (name in pads and value[length - 1] == pads[name])
            or class_name(value[length - 1, ...].item(), spec) in _PAD_TOKENS
        ):
            length -= 1
    tokens = tuple(
        Token(class_name(item, spec), item if vocabulary and isinstance(item, int) else None)
        for item in value[: min(length, MAX_TOKENS)].tolist()
    )
    text = " ".join(token.text for token in tokens)[:MAX_TEXT]
    return Field(name, text, "tokens", tokens, length, len(value) - length)


def _label_text(value: Array, spec: TensorSpec) -> str:
    """A class, a list of classes, or shares of classes as one-hot encoding, smoothing and mixing give."""
    items = value.ravel()
    if items.size > 1 and _holds_shares(items, spec):
        order = np.argsort(-items.astype(np.float64), kind="stable")[:4].tolist()
        floor = float(items.min())
        chosen = [k for k in order if items[k] > floor] if floor < items.max() or not floor else order
        if all(items[k] == 1 for k in chosen):
            return (" + ".join(class_name(k, spec) for k in chosen) or "none") + " (one-hot)"
        return " + ".join(f"{items[k]:.2f} {class_name(k, spec)}" for k in chosen)
    more = [f"… ({items.size})"] * (items.size > _MAX_NUMBERS)
    return ", ".join([*(class_name(item, spec) for item in items[:_MAX_NUMBERS].tolist()), *more])


def _holds_shares(items: Array, spec: TensorSpec) -> bool:
    if items.dtype.kind not in "buif" or not ((items >= 0) & (items <= 1)).all():
        return False
    if spec.shape and spec.shape[-1] == -1:  # a list of classes, one for each box
        return False
    return items.size == len(spec.class_names or ()) or abs(float(items.sum()) - 1) < 1e-3


def values_text(value: Any) -> str:
    """The first few numbers of an array, with its shape if there are more."""
    array = np.asarray(value)
    if array.ndim == 0:
        return _scalar_text(array.item())
    listed = ", ".join(map(_scalar_text, array.flat[:_MAX_NUMBERS].tolist()))
    if array.ndim == 1 and array.size <= _MAX_NUMBERS:
        return f"[{listed}]"
    return f"[{listed}{', …' * (array.size > _MAX_NUMBERS)}] {shape_text(array)}"


def _scalar_text(item: Any) -> str:
    text = f"{item:.6g}" if isinstance(item, float) else str(item)
    return text if len(text) <= MAX_TEXT else text[:MAX_TEXT] + "…"
