"""What the rows of a pipeline hold, gathered chunk by chunk in bounded memory."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from itertools import islice
from typing import Any, Literal

import numpy as np

from feedline.data import Array, Chunk, Column, Schema, TensorList, TensorSpec
from feedline.errors import FeedlineError
from feedline.inspection.profiling.profile import rows_in
from feedline.inspection.statistics.counters import Distribution, Tally
from feedline.inspection.views import pictures

Kind = Literal["image", "mask", "boxes", "classes", "text", "tokens", "numbers"]

MOST_COLUMNS = 512
MOST_CHANNELS = 16
_MOST_CLASSES = 2**15
_MOST_VALUES = 256
_LONGEST_NAME = 200
_PAD_TOKENS = ("<pad>", "[PAD]")


class Statistics:
    """`pads` says with what a batching has padded which columns. Padding is counted apart from values."""

    def __init__(self, schema: Schema, pads: Mapping[str, Any] | None = None) -> None:
        pads = pads or {}
        self.schema = schema
        self.rows = 0
        """Each row of a batch counts."""
        self.bad_rows = 0
        self.bytes = 0
        lengths = {f"{name}_length" for name in pads}
        self.columns = {
            name: ColumnStatistics(spec, pads.get(name))
            for name, spec in islice(schema.items(), MOST_COLUMNS)
            if name not in lengths
        }

    def add(self, chunk: Chunk) -> None:
        if failed := chunk.failures():
            self.bad_rows += len(failed)
            chunk = chunk.take(np.delete(np.arange(len(chunk)), list(failed)))
        if not len(chunk):
            return
        for name, column in self.columns.items():
            column.add(chunk.columns[name], chunk.columns.get(f"{name}_length"))
        self.rows += rows_in(chunk, self.schema)
        self.bytes += chunk.nbytes


class ColumnStatistics:
    """What is gathered goes by the column's role, or without one by the look of its first value."""

    def __init__(self, spec: TensorSpec, pad: Any = None) -> None:
        self.spec = spec
        self.kind: Kind | None = None
        self.channels: list[Distribution] = []
        self.heights, self.widths = Distribution(), Distribution()
        self.values = Distribution()
        self.lengths = Distribution()
        """Of the first axis, or of a text in characters."""
        self.classes = Tally(_MOST_CLASSES if spec.role in ("label", "tokens") else _MOST_VALUES)
        self.is_encoded = False
        self.unreadable = 0
        self.padding = self.cells = 0
        """Of all values in padded rows, how many are padding."""
        self._is_measured = pad is not None
        if pad is None and spec.role == "tokens" and spec.shape and spec.shape[-1] != -1:
            names = spec.class_names or ()
            pad = next((names.index(token) for token in _PAD_TOKENS if token in names), None)
        self.pad = pad

    @property
    def nans(self) -> int:
        return sum(each.nans for each in (self.values, *self.channels))

    @property
    def infinities(self) -> int:
        return sum(each.infinities for each in (self.values, *self.channels))

    def add(self, column: Column, lengths: Column | None = None) -> None:
        blocks = list(_blocks(column, self.spec.batch_dims))
        if not blocks:
            return
        self.kind = self.kind or _kind_of(blocks[0][0, ...], self.spec)
        if self.pad is not None:
            blocks = list(self._unpadded(blocks, lengths if self._is_measured else None))
        if self.kind == "image":
            self._add_images(blocks)
        elif self.kind == "mask":
            self._add_masks(blocks)
        else:
            self._add_values(blocks)

    def _unpadded(self, blocks: list[Array], lengths: Column | None) -> Iterator[Array]:
        """Without a column of lengths, and on later axes, padding is the pad value at the end."""
        known = (
            None
            if lengths is None
            else (n for block in _blocks(lengths, self.spec.batch_dims) for n in block)
        )
        for block in blocks:
            for row in range(len(block)):
                whole = value = block[row, ...]
                length = None if known is None else next(known, None)
                for axis in self._padded_axes(value):
                    if axis == 0 and isinstance(length, np.integer):
                        end = int(length)
                    else:
                        others = tuple(each for each in range(value.ndim) if each != axis)
                        real = value == value if self.pad != self.pad else value != self.pad  # NaN may pad
                        end = int(np.flatnonzero(np.any(real, axis=others)).max(initial=-1)) + 1
                    value = value[(*[slice(None)] * axis, slice(end))]
                self.cells += whole.size
                self.padding += whole.size - value.size
                yield value[None]

    def _padded_axes(self, value: Array) -> list[int]:
        if self.kind == "image" and value.ndim == 3:
            return [1, 2] if pictures.is_channels_first(value, self.spec) else [0, 1]
        shape = (self.spec.shape or ())[self.spec.batch_dims :]
        return [axis for axis in range(value.ndim) if not axis or shape[axis : axis + 1] in ((), (-1,))]

    def _add_images(self, blocks: list[Array]) -> None:
        sizes = []
        for block in blocks:
            for images in self._decoded(block) if block.ndim == 2 else [block]:
                if not pictures.is_image(images[0, ...], self.spec.replace(role="image")):
                    self.unreadable += len(images)
                    continue
                if images.ndim == 3:
                    images = images[:, None]
                elif self.is_encoded or not pictures.is_channels_first(images[0], self.spec):
                    images = images.transpose(0, 3, 1, 2)
                count = min(images.shape[1], MOST_CHANNELS)
                self.channels += [Distribution() for _ in range(count - len(self.channels))]
                for channel in range(count):
                    self.channels[channel].add(images[:, channel])
                sizes += [images.shape[2:]] * len(images)
        self.heights.add(np.array([height for height, _ in sizes], np.int64))
        self.widths.add(np.array([width for _, width in sizes], np.int64))

    def _decoded(self, block: Array) -> Iterator[Array]:
        self.is_encoded = True
        for encoded in block:
            try:
                yield pictures.decoded_picture("", encoded).rgb[None]
            except FeedlineError:
                self.unreadable += 1

    def _add_masks(self, blocks: list[Array]) -> None:
        for block in blocks:
            for row in range(len(block)):
                if (mask := pictures.class_map(block[row, ...])) is None:
                    continue
                if block.dtype.kind == "f":
                    self.values.add(block[row])
                numbers, counts = np.unique(mask, return_counts=True)
                self.classes.add_counts(dict(zip(numbers.tolist(), counts.tolist(), strict=True)))

    def _add_values(self, blocks: list[Array]) -> None:
        self.lengths.add(np.array([n for b in blocks if b.ndim > 1 for n in [b.shape[1]] * len(b)], np.int64))
        texts = [str(text) for block in blocks if block.dtype.kind in "OU" for text in block.flat]
        if texts:
            self.classes.add(np.array([text[:_LONGEST_NAME] for text in texts], object))
            if self.kind == "text":
                self.lengths.add(np.array(list(map(len, texts)), np.int64))
        numeric = [block for block in blocks if block.dtype.kind in "buif"]
        if not numeric:
            return
        values = np.concatenate([block.reshape(-1) for block in numeric])
        self.values.add(values)
        if self.kind == "classes" and _is_one_hot(numeric[0][0, ...], self.spec):
            for block in numeric:
                shares = np.nan_to_num(block.reshape(len(block), -1).astype(np.float64)).sum(axis=0)
                self.classes.add_counts(dict(enumerate(shares.tolist())))
        elif self.kind in ("classes", "tokens"):
            self.classes.add(values[np.isfinite(values)])
        elif self.kind == "numbers" and values.dtype.kind != "f" and numeric[0].ndim == 1:
            self.classes.add(values)


def _blocks(column: Column, batch_dims: int) -> Iterator[Array]:
    """Arrays with one sample for each place on their first axis."""
    if isinstance(column, np.ndarray):
        leading = min(batch_dims + 1, column.ndim)
        if count := math.prod(column.shape[:leading]):
            yield column.reshape(count, *column.shape[leading:])
        return
    for value in column:
        if isinstance(value, TensorList):
            yield from _blocks(list(value), max(batch_dims - 1, 0))
        else:
            yield from _blocks(value[None], batch_dims)


def _kind_of(value: Array, spec: TensorSpec) -> Kind:
    if spec.role in ("mask", "boxes", "tokens"):
        return spec.role
    if spec.role == "label":
        is_measure = value.dtype.kind == "f" and not spec.class_names and not _is_one_hot(value, spec)
        return "numbers" if is_measure else "classes"
    if value.dtype.kind in "OU":
        return "tokens" if value.ndim else "text"
    if spec.role == "image" or pictures.is_encoded(value, spec) or pictures.is_image(value, spec):
        return "image"
    return "numbers"


def _is_one_hot(value: Array, spec: TensorSpec) -> bool:
    """Also smoothed or mixed. A list with a class for each box varies in length."""
    if value.ndim != 1 or value.size < 2 or (spec.shape and spec.shape[-1] == -1):
        return False
    if spec.class_names:
        return value.size == len(spec.class_names)
    return bool((value >= 0).all() and abs(float(value.sum()) - 1) < 1e-3)
