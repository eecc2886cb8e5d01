"""From the bytes of image files to pixels."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from feedline.data import Array, Column, TensorSpec
from feedline.data.budget import spend
from feedline.data.columns import cells
from feedline.errors import DataError, PlanError
from feedline.formats.images.decoding import Alpha, Stored, stored_image, stored_mask, whole_jpegs
from feedline.formats.images.loading import ordinary_jpeg_sizes
from feedline.ops import Call, Draws, Transform, param
from feedline.roles import role_of
from feedline.transforms.vision.fitting import fitted


class Decode(Transform):
    """Turn the bytes of an image file into RGB pixels, and those of a mask's file into class numbers.

    The format is taken from the bytes: JPEG, PNG, BMP, GIF, TIFF, WebP, PPM, JPEG 2000 or AVIF. Grey, palette
    and CMYK images become RGB. Boxes and labels pass through. A mask listed with its image is turned with it.
    """

    category = "Image files"
    accepts = ("encoded_image",)

    upright: bool = param("Turn the image as its EXIF orientation says.", default=True, kw_only=True)
    keep_16_bit: bool = param(
        "Give uint16 pixels from 0 to 65535. Off, 16-bit images are scaled to uint8.",
        default=False,
        kw_only=True,
    )
    alpha: Alpha = param(
        'What becomes of transparent parts. "drop" shows the colours stored beneath them, and so does '
        '"warn".',
        default="warn",
        kw_only=True,
    )
    page: int | None = param(
        "The page of a TIFF, or the frame of an animation, from 0. Empty takes the first, and warns of more.",
        default=None,
        minimum=0,
        kw_only=True,
    )
    mask_colors: Sequence[tuple[int, int, int]] = param(
        "For masks painted in colours: the red, green and blue of class 0, of class 1, and so on.",
        default=(),
        minimum=0,
        maximum=255,
        kw_only=True,
    )

    def infer(self, specs: Sequence[TensorSpec]) -> list[TensorSpec]:
        encoded = [_may_be_encoded(spec) for spec in specs]
        if any(spec.batch_dims for spec in specs):
            raise PlanError("it decodes one row at a time. Move it before the batch.")
        if not any(encoded):
            raise PlanError(_not_encoded(specs[0]))
        known = any(role_of(spec).is_image_file for spec in specs)
        inferred: list[TensorSpec] = []
        for spec, may_be in zip(specs, encoded, strict=True):
            is_unsure = spec.role is None and (spec.dtype is None or spec.shape is None)
            if may_be and is_unsure and (known or inferred):
                inferred.append(TensorSpec())
            else:
                inferred.append(self._decoded(spec) if may_be else spec)
        return inferred

    def _decoded(self, spec: TensorSpec) -> TensorSpec:
        dtype = np.dtype(np.uint16 if self.keep_16_bit else np.uint8)
        if role_of(spec).is_mask:
            return spec.replace(dtype=dtype, shape=(-1, -1), layout="HW")
        return TensorSpec(dtype, (-1, -1, 3), "image", "HWC", "RGB", (0.0, 256.0**dtype.itemsize - 1))

    def apply(self, values: Sequence[Any], draw: Draws, specs: Sequence[TensorSpec]) -> Sequence[Any]:
        files: dict[int, Stored] = {}
        needed = not any(role_of(spec).is_image_file for spec in specs)
        for position, (value, spec) in enumerate(zip(values, specs, strict=True)):
            if not _may_be_encoded(spec):
                continue
            if (data := file_bytes(value)) is None:
                if role_of(spec).is_image_file or (needed and position == 0):
                    raise DataError(_not_encoded(TensorSpec(value.dtype, getattr(value, "shape", None))))
            elif role_of(spec).is_mask:
                files[position] = stored_mask(data, self.keep_16_bit, self.page, self.mask_colors)
            else:
                files[position] = stored_image(data, self.keep_16_bit, self.alpha, self.page)
        return fitted(values, specs, files, self.upright)

    def run(self, columns: Sequence[Column], call: Call) -> list[Column]:
        is_plain = type(self) is Decode and not (self.keep_16_bit or self.page)
        if len(columns) > 1 or not (call.whole_chunks and is_plain and role_of(call.specs[0]).is_image_file):
            return super().run(columns, call)
        values = cells(columns[0])
        sizes = ordinary_jpeg_sizes(files := list(map(file_bytes, values)))
        spend(3 * int(sizes[:, 0] @ sizes[:, 1]))
        return [completed(whole_jpegs(files, sizes.tolist()), values, call, super().run)]


def completed(
    images: list[Any], files: list[Any], call: Call, run: Callable[[list[Column], Call], list[Column]]
) -> list[Any]:
    """The images that the compiled kernels made, and in place of each None what `run` makes of its file."""
    if rest := [n for n, image in enumerate(images) if image is None]:
        dice = None if call.dice is None else call.dice.rows(rest)
        (made,) = run([[files[n] for n in rest]], replace(call, dice=dice))
        for n, image in zip(rest, made, strict=True):
            images[n] = image
    return images


def file_bytes(value: Any) -> Array | None:
    """The content of a file as a contiguous uint8 vector, or None if the value is not one."""
    if not isinstance(value, np.ndarray):
        return None
    if value.dtype.kind == "S" and value.size == 1:
        return np.frombuffer(value.tobytes(), np.uint8)
    return np.ascontiguousarray(value) if value.dtype == np.uint8 and value.ndim == 1 else None


def _may_be_encoded(spec: TensorSpec) -> bool:
    if spec.role is not None and not ((role := role_of(spec)).is_image or role.is_mask):
        return False
    return (spec.dtype is None or spec.dtype == np.uint8 or spec.dtype.kind == "S") and len(
        spec.shape or ()
    ) < 2


def _not_encoded(spec: TensorSpec) -> str:
    if spec.is_text:
        return "it needs the bytes of a file, but the column holds text. For file names, add ReadFile first."
    if len(spec.shape or ()) >= 2 and not role_of(spec).is_list:
        return f"the column is decoded already: it holds {spec}. Remove this Decode."
    return f"it needs the bytes of an image file, but the column holds {spec}. Choose the image's column."
