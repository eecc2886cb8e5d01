"""What the sources of annotated images share: their columns, and annotations that fit the real image."""

from __future__ import annotations

import re
from abc import abstractmethod
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Literal

import numpy as np

from feedline.data import Array, Failure, Schema, TensorSpec
from feedline.data.skeleton import Skeleton
from feedline.errors import DataError, PlanError
from feedline.formats.annotations.coco_masks import region
from feedline.formats.annotations.objects import Picture, Thing
from feedline.formats.images.decoding import without_orientation
from feedline.formats.images.loading import stored_size
from feedline.limits import MAX_IMAGE_PIXELS, MAX_RECORD_BYTES
from feedline.notices import notify
from feedline.ops import param
from feedline.plan.source import Columns, IndexedReader, Source
from feedline.sources._listing import places
from feedline.sources._paths import PATH_SPEC, PATHS_HELP, path_column
from feedline.sources._splits import chosen_split, in_order
from feedline.storage import Location

CLASS_NAMES_HELP = "The classes in the order of their labels. Empty takes them from the set."
SPLIT_HELP = "Such as train, val or test, or all. Empty reads train, and warns if there are others."
MASKS_HELP = 'Add the column "mask", in which a pixel is 0 or its object\'s label plus 1.'
INSTANCES_HELP = 'Add the column "instances": a mask of 0 and 1 for each object.'
KEYPOINTS_HELP = 'Add the column "keypoints": x, y and visibility of each object\'s points.'


class AnnotatedSource(Source, internal=True):
    paths: bool = param(PATHS_HELP, default=False, kw_only=True)
    annotated_on: Literal["auto", "upright", "stored"] = param(
        "Where EXIF turns an image: whether the annotator saw it upright, or as it is stored. "
        '"auto" goes by the size that the annotations give.',
        default="auto",
        kw_only=True,
    )


class SizedSource(AnnotatedSource, internal=True):
    """Its annotations are in pixels, and say what size they were made at."""

    rescale: bool | None = param(
        "Where an image is not of the size that its annotations give: whether to scale them to it. "
        "By default they are scaled if the proportions agree, with a warning.",
        default=None,
        kw_only=True,
    )


def splits_to_read(wanted: str | None, splits: Collection[str]) -> tuple[list[str], list[str]]:
    """Their names, and a notice if others are passed over unasked. A set with no splits has one named ""."""
    ordered = in_order(splits)
    if wanted is None:
        first, *others = ordered
        notice = (
            f"Only the split {first!r} is read, and not {', '.join(map(repr, others))}. Set split to choose."
        )
        return [first], [notice] if others else []
    if ordered == [""] and wanted not in ("train", "all"):
        raise PlanError(
            f"this set has no splits, so there is no {wanted!r}. Leave split out, and use split()."
        )
    chosen = wanted if wanted in splits else chosen_split(wanted, splits)
    return ordered if chosen is None else [chosen], []


def lines_of(file: Location) -> list[str]:
    """Those of a list of classes or images that are not empty."""
    try:
        text = file.read_bytes().decode("utf-8-sig")
    except UnicodeError:
        text = "\0"
    if "\0" in text:
        raise DataError("it is not UTF-8 text. Save it as that.", place=str(file))
    return [line for line in map(str.strip, re.split(r"[\r\n]+", text)) if line]


@dataclass(slots=True)
class Fitted:
    """An image's file and annotations, and how the latter lie on it."""

    picture: Picture
    content: Array | Failure
    size: tuple[int, int] | None = None
    """The height and width that the annotations are given at, if known."""
    scale: tuple[float, float] = (1, 1)
    """From the annotations' x and y to those."""


class AnnotatedReader(IndexedReader):
    """Write `pictures` and `annotation_place`, and set `schema` with `describe`."""

    in_fractions: ClassVar[bool] = False
    fills_by_centres: ClassVar[bool] = False
    """Of the column "mask"; see `region`."""
    advice: ClassVar[str] = "Restore or remove it."

    def __init__(self, source: AnnotatedSource, folder: Location, names: Sequence[str]) -> None:
        self.folder, self.names, self.count = folder, names, len(names)
        self._paths, self._annotated_on = source.paths, source.annotated_on
        self._rescale = source.rescale if isinstance(source, SizedSource) else None

    @abstractmethod
    def pictures(self, indices: Sequence[int]) -> list[Picture]: ...

    @abstractmethod
    def annotation_place(self, picture: Picture) -> str:
        """The file that annotates it."""

    def describe(
        self,
        class_names: tuple[str, ...] | None,
        *,
        masks: bool = False,
        instances: bool = False,
        points: int = 0,
        skeleton: Skeleton | None = None,
    ) -> Schema:
        image = TensorSpec(np.dtype(np.uint8), (-1,), "encoded_image")
        specs = {
            "image": image.with_details(annotated_upright=True),
            "boxes": TensorSpec(np.dtype(np.float32), (-1, 4), "boxes"),
            "labels": TensorSpec(np.dtype(np.int32), (-1,), "label", class_names=class_names),
        }
        if masks:
            dtype = np.dtype(np.uint8 if class_names is not None and len(class_names) < 256 else np.int32)
            names = None if class_names is None else ("background", *class_names)
            specs["mask"] = TensorSpec(dtype, (-1, -1), "mask", "HW", class_names=names)
        if points:
            specs["keypoints"] = TensorSpec(
                np.dtype(np.float32), (-1, points, 3), "keypoints", skeleton=skeleton
            )
        if instances:
            specs["instances"] = TensorSpec(np.dtype(np.uint8), (-1, -1, -1), "instances")
        return Schema(specs | ({"path": PATH_SPEC} if self._paths else {}))

    def read(self, indices: Array, columns: Sequence[str]) -> Columns:
        rows = indices.tolist()
        names = [self.names[row] for row in rows]
        found: Columns = {"path": path_column(names)}
        if wanted := [name for name in columns if name != "path"]:
            pictures = self.pictures(rows)
            if wanted == ["labels"]:  # so a scan of the labels opens no image
                fitted = [Fitted(picture, Failure("")) for picture in pictures]
            else:
                fitted = list(map(self._fitted, pictures, self.folder.read_files(names, self.advice)))
            found |= {name: [self._cell(row, name) for row in fitted] for name in wanted}
        return {name: found[name] for name in columns}

    def _fitted(self, picture: Picture, content: Array | Failure) -> Fitted:
        stated = _stated_size(picture)
        try:
            if isinstance(content, Failure):
                return Fitted(picture, content, stated)
            height, width, orientation = stored_size(content)
            if orientation != 1 and self._is_on_stored_pixels(picture, (height, width), orientation):
                # No Decode can then turn the image from under its annotations.
                content = without_orientation(content)
            elif orientation >= 5:
                height, width = width, height
        except DataError:  # Decode says what is wrong with it
            return Fitted(picture, content, stated)
        if self.in_fractions:
            return Fitted(picture, content, (height, width), (width, height))
        if (
            stated is None
            or stated == (height, width)
            or not self._is_rescaled(picture, stated, (height, width))
        ):
            return Fitted(picture, content, (height, width) if stated is None else stated)
        return Fitted(picture, content, (height, width), (width / stated[1], height / stated[0]))

    def _is_on_stored_pixels(self, picture: Picture, stored: tuple[int, int], orientation: int) -> bool:
        if self._annotated_on != "auto" or self.in_fractions:  # YOLO's trainers turn images upright
            return self._annotated_on == "stored"
        stated = _stated_size(picture)
        if stated and orientation >= 5 and _are_alike(stated, stored) != _are_alike(stated, stored[::-1]):
            return _are_alike(stated, stored)
        if picture.things or "mask" in self.schema:
            notify(
                "exif",
                f"EXIF turns {picture.file_name}, and its size does not tell whether it was annotated so. "
                "That is assumed. Look at its annotations, and set annotated_on to 'upright' or 'stored'.",
            )
        return False

    def _is_rescaled(self, picture: Picture, stated: tuple[int, int], real: tuple[int, int]) -> bool:
        if self._rescale is not None:
            return self._rescale
        # Boxes that reach well past the stated size were not made at it.
        fits = all(
            t.box[2] <= 1.1 * stated[1] + 1 and t.box[3] <= 1.1 * stated[0] + 1 for t in picture.things
        )
        scaled = fits and _are_alike(stated, real)
        notify(
            f"size-{scaled}",
            f"{picture.file_name} has width {real[1]} and height {real[0]}, but is annotated at "
            f"{stated[1]} and {stated[0]}. Its annotations are "
            f"{'scaled to fit' if scaled else 'left as they are'}. Look at them, and set rescale.",
        )
        return scaled

    def _cell(self, row: Fitted, name: str) -> Array | Failure:
        picture = row.picture
        if name == "image":
            return row.content
        if picture.fault:
            return self.failure(picture, picture.fault)
        if name == "labels":
            return np.array([thing.category for thing in picture.things], np.int32)
        if row.size is None and (self.in_fractions or name in ("mask", "instances")):
            reason = "its annotations need its height and width, and it cannot be read. Replace or remove it."
            return row.content if isinstance(row.content, Failure) else Failure(reason)
        if name == "boxes":
            boxes = np.array([thing.box for thing in picture.things], np.float64).reshape(-1, 4)
            return (boxes * (row.scale * 2)).astype(np.float32)
        if name == "keypoints":
            return self._keypoints(row)
        height, width = row.size or (0, 0)
        layers = len(picture.things) if name == "instances" else 1
        if height * width > MAX_IMAGE_PIXELS or layers * height * width > MAX_RECORD_BYTES:
            limits = f"{MAX_IMAGE_PIXELS:,} pixels, or {MAX_RECORD_BYTES:,} for all of its objects"
            return self.failure(picture, f"its mask would pass the limit of {limits}.")
        return self.pixels(row, name, height, width)

    def _keypoints(self, row: Fitted) -> Array:
        """Points that an object lacks are all 0."""
        things = row.picture.things
        points = np.zeros((len(things), *(self.schema["keypoints"].shape or ())[1:]), np.float32)
        for own, thing in zip(points, things, strict=True):
            if thing.keypoints:
                own[: len(thing.keypoints) // 3] = np.reshape(thing.keypoints, (-1, 3)) * (*row.scale, 1)
        return points

    def pixels(self, row: Fitted, name: str, height: int, width: int) -> Array | Failure:
        """The cell of "mask" or "instances"."""
        things, is_mask = row.picture.things, name == "mask"
        pixels = np.zeros(
            (height, width) if is_mask else (len(things), height, width), self.schema[name].dtype
        )
        for number, thing in enumerate(things):
            if not (outline := self.outline(row.picture, thing)):
                advice = "Turn masks off." if is_mask else "Turn instances off."
                return self.failure(row.picture, f"an object has no segmentation. {advice}")
            try:
                covered = region(outline, height, width, row.scale, is_mask and self.fills_by_centres)
            except (KeyError, TypeError, ValueError, OverflowError) as error:
                return self.failure(
                    row.picture, f"a segmentation is malformed ({error}). Correct or remove it."
                )
            if is_mask:
                pixels[covered] = thing.category + 1
            else:
                pixels[number] = covered
        return pixels

    def outline(self, picture: Picture, thing: Thing) -> Any:
        return thing.segmentation

    def failure(self, picture: Picture, reason: str) -> Failure:
        line = f", line {picture.line}" if picture.line else ""
        return Failure(reason, self.annotation_place(picture) + line)

    def locate(self, index: int) -> str:
        return places(self.folder, [self.names[index]])[0]


def _stated_size(picture: Picture) -> tuple[int, int] | None:
    try:
        height, width = int(float(picture.height)), int(float(picture.width))
    except (TypeError, ValueError, OverflowError):
        return None
    return (height, width) if height > 0 and width > 0 else None


def _are_alike(a: tuple[int, int], b: tuple[int, int]) -> bool:
    """Whether the two sizes have the same proportions, but for rounding to whole pixels."""
    return abs(a[0] * b[1] - a[1] * b[0]) <= max(*a, *b)
