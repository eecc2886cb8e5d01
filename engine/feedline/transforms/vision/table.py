"""A chain of pointwise transforms on 8-bit pixels, done as one look-up per value."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import cv2
import numpy as np

from feedline.data import Array, Column, TensorSpec
from feedline.native.images import look_up_planes
from feedline.ops import Call, Draws, Transform, param
from feedline.transforms.vision.images import layout_of, parts_of

_BLOCK_PIXELS = 2**20
"""Images are split into planes so many pixels at a time: few calls, yet little memory."""
_MOST_JOINED_PIXELS = 2**14
"""Copying a larger image costs more than a call of its own."""
_BIT_PATTERNS = {1: np.uint8, 2: np.uint16, 4: np.int32, 8: np.float64}
"""OpenCV lacks some dtypes, such as int64, but a look-up only copies bits."""


@dataclass(frozen=True)
class _Table:
    entries: Array
    """The result for each channel and value, as (channels, 256)."""
    channels_first: bool
    """Whether the result has a plane per channel."""
    adds_axis: bool

    def shape_after(self, shape: tuple[int, ...]) -> tuple[int, ...]:
        if self.adds_axis:
            return (*shape[:-2], 1, *shape[-2:])
        return (*shape[:-3], shape[-1], *shape[-3:-1]) if self.channels_first else shape

    @property
    def _splits(self) -> bool:
        return self.channels_first and len(self.entries) > 1

    def look_up(self, images: Array, out: Array) -> None:
        """Any number of images, into contiguous memory of the shape that `shape_after` gives."""
        bits, channels = _BIT_PATTERNS[out.itemsize], len(self.entries)
        if self._splits and look_up_planes(images.reshape(-1, *images.shape[-3:]), self.entries, out):
            return
        if not self._splits:
            interleaved = np.ascontiguousarray(self.entries.view(bits).T)[np.newaxis]
            cv2.LUT(images.reshape(1, -1, channels), interleaved, dst=out.view(bits).reshape(1, -1, channels))
            return
        source, target = images.reshape(-1, *images.shape[-3:]), out.reshape(-1, *out.shape[-3:])
        step = max(_BLOCK_PIXELS * channels // source[0].size, 1)
        for start in range(0, len(source), step):
            self._look_up_planes([source[start : start + step]], target[start : start + step])

    def look_up_each(self, images: list[Array], out: Array) -> None:
        """Joining small images costs less than the GIL's changing hands at each call for each of them."""
        if self._splits and images[0].ndim == 3 and look_up_planes(images, self.entries, out):
            return
        pixels = images[0].size // len(self.entries)
        step = max(_BLOCK_PIXELS // pixels, 1)
        for start in range(0, len(images), step):
            few, target = images[start : start + step], out[start : start + step]
            if len(few) == 1:
                self.look_up(few[0], target)
            elif self._splits and pixels > _MOST_JOINED_PIXELS:
                self._look_up_planes(few, target)
            else:
                joined = cv2.vconcat([image.reshape(1, -1) for image in few])
                self.look_up(joined.reshape(-1, *few[0].shape), target)

    def _look_up_planes(self, parts: list[Array], out: Array) -> None:
        """The parts have one shape. Each image becomes a row, so one call fills a plane of them all."""
        bits, channels = _BIT_PATTERNS[out.itemsize], len(self.entries)
        pixels = out.shape[-2] * out.shape[-1]
        planes = np.empty((channels, len(parts), parts[0].size // (pixels * channels), pixels), np.uint8)
        for number, part in enumerate(parts):
            cv2.split(part.reshape(-1, pixels, channels), list(planes[:, number]))
        entries, target = self.entries.view(bits), out.view(bits).reshape(-1, channels, pixels)
        for channel, plane in enumerate(planes.reshape(channels, -1, pixels)):
            cv2.LUT(plane, entries[channel], dst=target[:, channel])


@dataclass
class _Chain:
    """The transforms, for one set of input specs."""

    links: list[tuple[Transform, Sequence[TensorSpec]]]
    """Each with the specs of its input."""
    position: int
    """Of the image among the columns."""
    tables: dict[tuple[int, ...], _Table | None] = field(default_factory=dict)

    def table_for(self, image: Any) -> _Table | None:
        """None for a value that is not 8-bit HW or HWC pixels, or that the transforms refuse."""
        spec = self.links[0][1][self.position]
        if not isinstance(image, np.ndarray) or image.dtype != np.uint8 or not image.size:
            return None
        if image.ndim - spec.batch_dims not in (2, 3) or layout_of(spec, image) == "CHW":
            return None
        channel_axis = image.shape[spec.batch_dims + 2 :]
        if channel_axis not in self.tables:
            self.tables[channel_axis] = self._tabulate(spec, channel_axis)
        return self.tables[channel_axis]

    def _tabulate(self, spec: TensorSpec, channel_axis: tuple[int, ...]) -> _Table | None:
        """Run the transforms themselves on an image one pixel high that holds every value."""
        channels = max(channel_axis, default=1)
        shape = (*[1] * spec.batch_dims, 1, 256, *channel_axis)
        result = np.arange(256, dtype=np.uint8).repeat(channels).reshape(shape)
        if channels > 4 or layout_of(spec, result) == "CHW":
            return None
        try:
            for transform, specs in self.links:
                (result,) = transform.apply([result], {}, [specs[self.position]])
        except Exception:
            return None  # the real image may lack the value at fault, and else gets the error itself
        is_moved = any(transform.transposes for transform, _ in self.links)
        entries = result.reshape(channels, -1) if is_moved else result.reshape(-1, channels).T
        table = _Table(
            np.ascontiguousarray(entries), is_moved and bool(channel_axis), result.ndim > len(shape)
        )
        fits = result.dtype.kind in "biuf" and result.itemsize in _BIT_PATTERNS
        return table if fits and result.shape == table.shape_after(shape) else None


class LookupTable(Transform, kind="Table", internal=True):
    """Gives the bytes of its transforms, and runs them as they are on input that no table fits."""

    fills_out = True

    transforms: Sequence[Transform] = param("Each is pointwise or transposes, and none is random.")

    def infer(self, specs: Sequence[TensorSpec]) -> list[TensorSpec]:
        for transform in self.transforms:
            specs = transform.infer(specs)
        return list(specs)

    def apply(self, values: Sequence[Any], draw: Draws, specs: Sequence[TensorSpec]) -> Sequence[Any]:
        chain = self._chain_for(specs)
        image = values[chain.position]
        if (table := chain.table_for(image)) is None:
            for transform, before in chain.links:
                values = transform.apply(values, {}, before)
            return values
        result = np.empty(table.shape_after(image.shape), table.entries.dtype)
        table.look_up(image, result)
        return [*values[: chain.position], result, *values[chain.position + 1 :]]

    def apply_chunk(self, columns: Sequence[Column], draws: Draws, call: Call) -> list[Column] | None:
        chain = self._chain_for(call.specs)
        images = columns[chain.position]
        first = images[0]
        if (table := chain.table_for(first)) is None:
            return _chunk_without_table(chain, columns)
        if isinstance(images, list) and not all(
            isinstance(i, np.ndarray) and i.shape == first.shape and i.dtype == np.uint8 for i in images
        ):
            return None
        shape, dtype = (len(images), *table.shape_after(first.shape)), table.entries.dtype
        out = call.out if chain.position == 0 else None
        if out is None or out.shape != shape or out.dtype != dtype or not out.flags.c_contiguous:
            out = np.empty(shape, dtype)
        if isinstance(images, list):
            table.look_up_each(images, out)
        else:
            table.look_up(images, out)
        return [*columns[: chain.position], out, *columns[chain.position + 1 :]]

    def review(self, names: Sequence[str], values: Sequence[Any], specs: Sequence[TensorSpec]) -> None:
        for transform, before in self._chain_for(specs).links:
            if transform.transposes:  # the first that does still gets values of these shapes
                transform.review(names, values, before)
                return

    @cached_property
    def _chains(self) -> dict[tuple[TensorSpec, ...], _Chain]:
        return {}

    def _chain_for(self, specs: Sequence[TensorSpec]) -> _Chain:
        key = tuple(specs)
        if (chain := self._chains.get(key)) is None:
            chain = _Chain([], parts_of(specs).index("image"))
            for transform in self.transforms:
                chain.links.append((transform, specs))
                specs = transform.infer(specs)
            self._chains[key] = chain
        return chain

    def __repr__(self) -> str:
        return f"{self.kind}({', '.join(transform.kind for transform in self.transforms)})"


def _chunk_without_table(chain: _Chain, columns: Sequence[Column]) -> list[Column] | None:
    for transform, specs in chain.links:
        if (done := transform.apply_chunk(columns, {}, Call(specs, whole_chunks=True))) is None:
            return None
        columns = done
    return list(columns)
