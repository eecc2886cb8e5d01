"""Any row as something to show: pictures, text with its tokens, and short texts for the rest."""

from __future__ import annotations

import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby
from typing import Any, ClassVar, Literal

import numpy as np

from feedline._wording import counted
from feedline.data import Array, Failure, Schema, TensorList, TensorSpec
from feedline.inspection.views import pictures
from feedline.inspection.views.overlay import Key, Shape, class_colour
from feedline.inspection.views.pictures import Picture
from feedline.roles import role_of
from feedline.roles.base import declare, entry_for, import_package

MAX_TEXT = 2000
_MAX_TOKENS = 512
_AROUND_GAP = 16
MAX_NUMBERS = 12
MAX_OBJECTS = 300

Look = Literal["pictures", "text", "table"]


@dataclass(frozen=True)
class Token:
    text: str
    number: int | None = None
    """Its id, where the column holds ids and their vocabulary is known."""
    special: bool = False
    learnt: bool = True
    ends_document: bool = False
    stands_for: int = 0
    """How many tokens are left out in its place."""


@dataclass(frozen=True)
class Field:
    """A column that is not drawn as a picture."""

    column: str
    text: str
    kind: Literal["label", "text", "tokens", "value"] = "value"
    tokens: tuple[Token, ...] = ()
    """Without the padding. A long row has only its first ones."""
    length: int = 0
    padding: int = 0
    joins: bool = False
    """The tokens' texts hold the spaces between them."""
    learnt: int | None = None
    """How many tokens are learnt, if the row has labels for them."""
    learnt_padding: int = 0

    def abridged(self) -> Field:
        """At most _MAX_TOKENS, without the middle of long stretches that are not learnt."""
        kept: list[Token] = []
        for is_learnt, stretch in groupby(self.tokens, lambda token: token.learnt or token.ends_document):
            tokens = list(stretch)
            if not is_learnt and (left_out := len(tokens) - 2 * _AROUND_GAP) > _AROUND_GAP:
                gap = Token(f" … {left_out:,} more … ", learnt=False, stands_for=left_out)
                tokens[_AROUND_GAP:-_AROUND_GAP] = [gap]
            if len(kept := kept + tokens) >= _MAX_TOKENS:
                break
        return replace(self, tokens=tuple(kept[:_MAX_TOKENS]))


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
        fields = tuple(each.abridged() if each.tokens else each for each in self.fields)
        return replace(self, pictures=tuple(each.thumbnail(side) for each in self.pictures), fields=fields)


def legend_of(samples: Iterable[Sample]) -> list[Key]:
    keys = {key for sample in samples for picture in sample.pictures for key in picture.legend}
    by_name = sorted(keys, key=lambda key: (len(key.name) * key.name.isdigit(), key.name, key.colour))
    return sorted(by_name, key=lambda key: (key.hatched, not key.is_class))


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


class Scene:
    """One row while it is being shown. Views read `row`, and add to `pictures` and `fields`."""

    def __init__(self, row: Mapping[str, Any], schema: Schema, pads: Mapping[str, Any]) -> None:
        self.row: dict[str, Array] = {name: v for name, v in row.items() if isinstance(v, np.ndarray)}
        self.specs = {name: schema.get(name, TensorSpec()) for name in row}
        self.pads = pads
        """With what a batching has padded which columns."""
        self.pictures: list[Picture] = []
        self.fields: list[Field] = []
        self.failure = next((value for value in row.values() if isinstance(value, Failure)), None)
        self.shown: set[str] = set()
        """A view adds the name of any other column that it has shown."""
        self._has_listed_objects = False

    def draw(self, shapes: Iterable[Shape]) -> None:
        """Over the row's first picture, if it has one."""
        if self.pictures:
            self.pictures[0] = replace(self.pictures[0], shapes=(*self.pictures[0].shapes, *shapes))

    def add_keys(self, keys: Iterable[Key]) -> None:
        """To the legend of the row's first picture."""
        if self.pictures:
            named = dict.fromkeys([*self.pictures[0].legend, *(key for key in keys if key.name)])
            self.pictures[0] = replace(self.pictures[0], legend=tuple(named))

    def lay_over(self, column: str, numbers: Array, keys: dict[int, Key]) -> bool:
        """Tint the first picture where `numbers` has a key.

        If that is of another size or tinted already, they stand beside it, where a mismatch can be seen.
        """
        self.add_keys(keys.values())
        first = self.pictures[0] if self.pictures else None
        if first is not None and first.mask is None and first.rgb.shape[:2] == numbers.shape:
            self.pictures[0] = replace(first, mask=numbers, mask_keys=keys)
            return True
        self.pictures.append(pictures.mask_picture(column, numbers, keys))
        return False

    def object_keys(self, count: int) -> list[Key]:
        """The class name and colour of each of so many objects, from the first label column as long."""
        for name, labels in self.row.items():
            spec = self.specs[name]
            if role_of(spec).is_label and labels.ndim and len(labels) == labels.size == count:
                self.shown.add(name)
                return [
                    Key(class_name(each, spec), class_colour(_number(each)))
                    for each in labels.ravel().tolist()
                ]
        return [Key("", class_colour(0))] * count

    def list_objects(self, column: str, noun: str, keys: Sequence[Key]) -> None:
        """Put their classes in the legend and, for the first column of objects, in the caption."""
        self.add_keys(keys[:MAX_OBJECTS])
        classes = ", ".join(dict.fromkeys(key.name for key in keys if key.name))
        text = counted(len(keys), noun) + f": {classes}" * bool(classes)
        self.fields.append(Field(column, text[:MAX_TEXT], "value" if self._has_listed_objects else "label"))
        self._has_listed_objects = True


def _number(label: Any) -> int:
    is_whole = isinstance(label, int) or (isinstance(label, float) and label.is_integer())
    return int(label) if is_whole else zlib.crc32(str(label).encode(errors="replace"))


class View:
    """`class PointsView(View, role="points")` shows the columns of that role, and of derived ones."""

    order: ClassVar[int] = 5
    """Lower comes first: 0 makes pictures, and 1 to 4 draw over them. Labels and text have 6."""

    def __init_subclass__(cls, role: str | None = None) -> None:
        if role is not None:
            declare(_VIEWS, role, cls())

    def show(self, name: str, scene: Scene) -> bool | None:
        """Add the column to the scene. Return False to have it listed as plain values."""
        return False


_VIEWS: dict[str, View] = {}


class _Values(View):
    order = 6


def _view_of(name: str, scene: Scene) -> View:
    import_package("feedline.inspection.views.roles")
    value, spec = scene.row[name], scene.specs[name]
    if spec.role is None and (pictures.is_image(value, spec) or pictures.is_encoded(value, spec)):
        return _VIEWS["image"]
    is_padded = spec.role is None and name in scene.pads and value.dtype.kind in "ui"
    is_sequence = value.ndim == 1 and (value.dtype.kind in "OU" or is_padded)
    return entry_for(spec, _VIEWS) or (_VIEWS["tokens"] if is_sequence else _Values())


def render(row: Mapping[str, Any], schema: Schema, pad_values: Mapping[str, Any] | None = None) -> Sample:
    """One row that is not a batch. `pad_values` says with what a batching has padded which columns."""
    scene = Scene(row, schema, pad_values or {})
    views = {name: _view_of(name, scene) if name in scene.row else _Values() for name in row}
    for name in sorted(row, key=lambda name: views[name].order):
        if name in scene.shown or isinstance(row[name], Failure):
            continue
        if views[name].show(name, scene) is False:
            scene.fields.append(_plain_field(name, row[name]))
    shapes = {name: shape_text(value) for name, value in row.items()}
    return Sample(tuple(scene.pictures), tuple(scene.fields), scene.failure, shapes)


def class_name(number: Any, spec: TensorSpec) -> str:
    names = spec.class_names or ()
    if isinstance(number, int | float) and 0 <= number < len(names) and number == int(number):
        return names[int(number)]
    return _scalar_text(number)


def _plain_field(name: str, value: Any) -> Field:
    if isinstance(value, TensorList):
        listed = ", ".join(map(values_text, value[:MAX_NUMBERS]))
        return Field(
            name, f"[{listed}]" if len(value) <= MAX_NUMBERS else f"[{listed}, …] {shape_text(value)}"
        )
    return Field(name, values_text(value), "text" if not value.ndim and value.dtype.kind in "OU" else "value")


def values_text(value: Any) -> str:
    """The first few numbers of an array, with its shape if there are more."""
    array = np.asarray(value)
    if array.ndim == 0:
        return _scalar_text(array.item())
    listed = ", ".join(map(_scalar_text, array.flat[:MAX_NUMBERS].tolist()))
    if array.ndim == 1 and array.size <= MAX_NUMBERS:
        return f"[{listed}]"
    return f"[{listed}{', …' * (array.size > MAX_NUMBERS)}] {shape_text(array)}"


def _scalar_text(item: Any) -> str:
    text = f"{item:.6g}" if isinstance(item, float) else str(item)
    return text if len(text) <= MAX_TEXT else text[:MAX_TEXT] + "…"
