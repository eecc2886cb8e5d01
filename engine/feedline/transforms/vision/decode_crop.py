"""Decoding and cropping in one step, so that a JPEG is decoded no further than the crop needs."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from feedline.data import Array, Column, TensorSpec
from feedline.data.budget import spend
from feedline.data.columns import cells
from feedline.errors import DataError, PlanError
from feedline.formats.images import jpeg
from feedline.formats.images.decoding import has_regions, turned_upright
from feedline.formats.images.loading import ordinary_jpeg_headers, ordinary_jpeg_sizes, whole_jpeg_header
from feedline.native.images import place_regions
from feedline.ops import Call, Dice, Draws, RandomTransform, param
from feedline.ops.dice import FusedDice
from feedline.ops.transform import draws_by_row
from feedline.roles import role_of
from feedline.transforms.vision.decoding import Decode, completed, file_bytes
from feedline.transforms.vision.geometry import GeometricTransform, RandomPlacement, pair
from feedline.transforms.vision.images import Inter
from feedline.transforms.vision.moves import Cut, Move, Scale
from feedline.transforms.vision.native_moves import Plan, finished, job_for, method_for, moved_each
from feedline.transforms.vision.resizing import RandomResizedCrop

_ENCODED = [TensorSpec(role="encoded_image")]
_MOST_OPENED_BYTES = 2**24


class _Opened(NamedTuple):
    """An image whose upright size is known: a JPEG file with its header, or the pixels of any other."""

    height: int
    width: int
    content: Array
    header: jpeg.Header | None = None
    orientation: int = 1


class DecodeAndCrop(RandomTransform, internal=True):
    """Decode and the transforms after it, of which only a last crop and a flip after it may be random.

    Unless it is `scaled`, it gives the very bytes that they give one by one.
    """

    decode: Decode = param()
    geometry: Sequence[GeometricTransform] = param()
    scaled: bool = param(
        "Decode a JPEG at 1/2 to 1/8 of its size where it is shrunk that much.", default=False
    )

    @property
    def is_random(self) -> bool:
        return bool(self.fused_streams)

    @cached_property
    def fused_streams(self) -> list[int | None]:
        """The run gives it dice for each, as FusedDice."""
        return [transform.stream for transform in self.geometry if isinstance(transform, RandomTransform)]

    def infer(self, specs: Sequence[TensorSpec]) -> list[TensorSpec]:
        inferred = self.decode.infer(specs)
        for transform in self.geometry:
            inferred = transform.infer(inferred)
        return inferred

    def run(self, columns: Sequence[Column], call: Call) -> list[Column]:
        crop, values = self.geometry[0], cells(columns[0])
        if not call.whole_chunks or type(crop) is not RandomResizedCrop or self.scaled or self.decode.page:
            return self._run_opened([values], call)
        return [completed(self._resized_crops(crop, values, call), values, call, self._run_opened)]

    def _resized_crops(self, crop: RandomResizedCrop, values: list[Any], call: Call) -> list[Array | None]:
        """The usual way to train is planned in arrays: objects for each row would hold the GIL longer."""
        sizes, size = ordinary_jpeg_sizes(files := list(map(file_bytes, values))), pair(crop.size)
        if call.dice is None or not sizes.any():
            return [None] * len(values)
        draws = self._draw(call.dice.rows(...), sizes)
        regions = np.array([draws[name] for name in ("top", "left", "height", "width")]).T
        # OpenCV scales all sizes in one way, and Pillow does not.
        cuts = [size] if crop.interpolation is Inter.LINEAR else regions[:, 2:].tolist()
        if None in (methods := [method_for(crop.interpolation, cut, size) for cut in cuts]):
            return [None] * len(values)
        flips = draws.get("flip", len(self.geometry) > 1)  # a HorizontalFlip draws nothing
        return place_regions(files, sizes, regions, methods, size, flips, call.check_stop)

    def _run_opened(self, columns: Sequence[Column], call: Call) -> list[Column]:
        """Each file is opened once, for both the draw and the crop."""
        images: list[Any] = []
        for opened in self._opened(cells(columns[0]), call):
            rows = slice(len(images), len(images) + len(opened))
            dice = None if call.dice is None else call.dice.rows(rows)
            images += super().run([opened], replace(call, dice=dice))[0]
        return [images]

    def _opened(self, files: list[Any], call: Call) -> Iterator[list[Any]]:
        """A few at a time, since opening a file other than a JPEG decodes all of it."""
        few, held = [], 0
        contents = [None if self.decode.page else file_bytes(value) for value in files]
        for value, content, header in zip(files, contents, ordinary_jpeg_headers(contents), strict=True):
            try:
                if header is None or content is None:
                    call.check_stop()
                    image = self._open(value)
                else:
                    image = _Opened(header.height, header.width, content, header)
                few.append(image)
                held += image.content.nbytes
            except DataError:
                few.append(value)  # it fails again in its turn, and so only for its own row
            if held > _MOST_OPENED_BYTES:
                yield few
                few, held = [], 0
        if few:
            yield few

    def _open(self, value: Any) -> _Opened:
        if isinstance(value, _Opened):
            return value
        data = file_bytes(value)
        if data is None or self.decode.page or (header := whole_jpeg_header(data)) is None:
            (pixels,) = self.decode.apply([value], {}, _ENCODED)
            return _Opened(pixels.shape[0], pixels.shape[1], pixels)
        orientation = header.orientation if self.decode.upright else 1
        size = (header.width, header.height) if orientation >= 5 else (header.height, header.width)
        return _Opened(*size, data, header, orientation)

    def draw(self, dice: Dice, columns: Sequence[Column], specs: Sequence[TensorSpec]) -> Draws:
        return self._draw(dice, [self._open(value)[:2] for value in cells(columns[0])])

    def _draw(self, dice: Dice, sizes: Any) -> Draws:
        draws: Draws = {}
        parts = iter(dice.parts if isinstance(dice, FusedDice) else [dice])
        for position, transform in enumerate(self.geometry):
            if isinstance(transform, RandomPlacement):
                for earlier in self.geometry[:position]:
                    sizes = [earlier.size_after(*size) for size in sizes]
                draws |= transform.draw_within(next(parts), *np.asarray(sizes, np.int64).T)
            elif transform.is_random:
                draws |= transform.draw(next(parts), [], [])
        return draws

    def apply(self, values: Sequence[Any], draw: Draws, specs: Sequence[TensorSpec]) -> Sequence[Any]:
        return self._cropped([self._open(values[0])], [draw], lambda: None)

    def apply_chunk(self, columns: Sequence[Column], draws: Draws, call: Call) -> list[Column] | None:
        images = cells(columns[0])
        if not all(isinstance(image, _Opened) for image in images):
            return None
        return [self._cropped(images, draws_by_row(draws, len(images)), call.check_stop)]

    def _cropped(
        self, images: list[_Opened], draws: list[Draws], check_stop: Callable[[], None]
    ) -> list[Any]:
        """All planning comes first: a decode empties the caches, so Python between two of them is slow."""
        moves = list(map(self._moves, images, draws))
        spend(sum(3 * own[-1].height * own[-1].width for own in moves))
        plans = list(map(self._plan, images, moves))
        return finished(plans, lambda n: self._plain(images[n], moves[n]), check_stop)

    def _moves(self, image: _Opened, draw: Draws) -> list[Move]:
        moves: list[Move] = []
        size = image[:2]
        for transform in self.geometry:
            moves += transform.moves(*size, draw)
            size = moves[-1].height, moves[-1].width
        return moves

    def _plan(self, image: _Opened, moves: list[Move]) -> Plan | None:
        if image.header is None or image.orientation != 1 or not has_regions(image.header):
            return None
        shrink, moves = _shrunk(image, moves) if self.scaled else (1, moves)
        job, rest = job_for(image.content, (-(-image.height // shrink), -(-image.width // shrink)), moves)
        return job._replace(shrink=shrink), rest

    def _plain(self, image: _Opened, moves: list[Move]) -> Array:
        height, _, source, header, orientation = image
        if header is not None:
            shrink, adapted = _shrunk(image, moves) if self.scaled else (1, moves)
            rows = _rows_needed(adapted, -(-height // shrink)) if orientation == 1 else None
            borrowed = jpeg.decode(source, header, rows=rows, shrink=shrink, borrow=True)
            if borrowed is None:
                (source,) = self.decode.apply([source], {}, _ENCODED)
            else:
                source = borrowed if orientation == 1 else turned_upright(borrowed, orientation)
                moves = adapted
        (pixels,) = moved_each([source], [moves])
        return pixels if pixels.base is None and pixels is not source else pixels.copy()  # it may be borrowed


def _rows_needed(moves: Sequence[Move], source_height: int) -> int:
    rows = moves[-1].height
    for position in reversed(range(len(moves))):
        rows = moves[position].rows_needed(rows, moves[position - 1].height if position else source_height)
    return rows


def _shrunk(image: _Opened, moves: list[Move]) -> tuple[int, list[Move]]:
    """The most that decoding can shrink with no need to enlarge again, and the moves that then apply."""
    cut, rest = (moves[0], moves[1:]) if isinstance(moves[0], Cut) else (Cut(*image[:2], 0, 0), moves)
    if not rest or not isinstance(scale := rest[0], Scale):
        return 1, moves
    most = min(cut.height // scale.height, cut.width // scale.width, min(image[:2]) // 8)
    shrink = next((factor for factor in (8, 4, 2) if factor <= most), 1)
    if shrink == 1:
        return 1, moves
    top, left, bottom, right = (
        (edge + shrink // 2) // shrink
        for edge in (cut.top, cut.left, cut.top + cut.height, cut.left + cut.width)
    )
    cut = Cut(bottom - top, right - left, top, left)
    return shrink, [
        cut,
        Scale(scale.height, scale.width, cut.height, cut.width, scale.interpolation),
        *rest[1:],
    ]


class RandomCropDecodeResize(RandomResizedCrop):
    """Decode and RandomResizedCrop as one node. The optimizer makes the two nodes just as fast."""

    category = "Image files"
    accepts = ("encoded_image",)

    @cached_property
    def _crop(self) -> RandomResizedCrop:
        return RandomResizedCrop(**self.arguments())

    @cached_property
    def fused(self) -> DecodeAndCrop:
        return DecodeAndCrop(Decode(), [self._crop])

    def infer(self, specs: Sequence[TensorSpec]) -> list[TensorSpec]:
        if specs[0].role is not None and not role_of(specs[0]).is_image:
            raise PlanError("the image must be the first of its columns.")
        return self.fused.infer(specs)

    def run(self, columns: Sequence[Column], call: Call) -> list[Column]:
        return self.fused.run(columns, call) if len(columns) == 1 else super().run(columns, call)

    def draw(self, dice: Dice, columns: Sequence[Column], specs: Sequence[TensorSpec]) -> Draws:
        return self.fused.draw(dice, columns, specs)

    def apply(self, values: Sequence[Any], draw: Draws, specs: Sequence[TensorSpec]) -> Sequence[Any]:
        decode = self.fused.decode
        return self._crop.apply(decode.apply(values, {}, specs), draw, decode.infer(specs))
