"""Fuses Decode with the crop that follows it, and with a horizontal flip after that."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from feedline.data import Schema
from feedline.passes.base import NodePass
from feedline.plan.mapping import Map, Step
from feedline.plan.node import Node
from feedline.roles import role_of


class FuseDecodeCrop(NodePass):
    """Decode only the part of a JPEG that the crop after it needs."""

    def leave_map(self, node: Map) -> Node | None:
        steps, names = fuse_decoding(node, scaled=False)
        if not names:
            return None
        self.note(f"Fused {' and '.join(names)}, so that JPEG files are decoded only as far as needed.")
        return node.replace(steps=steps)


def fuse_decoding(node: Map, scaled: bool) -> tuple[list[Step], list[str]]:
    """The map's steps after fusion, and the name of each fused one."""
    steps: list[Step] = []
    names = []
    resolved = [step for step, _, _ in node.bound_steps]
    position = 0
    while position < len(resolved):
        used, step = 1, resolved[position]
        # Checked by name first: a pipeline without images must not pay for loading OpenCV.
        if step.transform.kind in ("Decode", "DecodeAndCrop", "RandomCropDecodeResize"):
            used, step = _fused(resolved[position:], node.bound_steps[position][1], scaled)
        if step is not resolved[position]:
            names.append(" + ".join(part.name for part in step.unfused()))
        steps.append(node.steps[position] if step is resolved[position] else step)
        position += used
    return steps, names


def _fused(steps: Sequence[Step], schema: Schema, scaled: bool) -> tuple[int, Step]:
    """How many of the first steps can be fused, and the step that takes their place."""
    from feedline.transforms.vision.cropping import CenterCrop, Crop, RandomCrop
    from feedline.transforms.vision.decode_crop import DecodeAndCrop, RandomCropDecodeResize
    from feedline.transforms.vision.decoding import Decode
    from feedline.transforms.vision.flipping import HorizontalFlip, RandomHorizontalFlip
    from feedline.transforms.vision.resizing import RandomResizedCrop, Resize, ResizedCrop

    first, decode = steps[0], steps[0].transform
    if len(first.columns) != 1 or role_of(schema[first.columns[0]]).is_mask:
        return 1, first
    crops, resizes = (CenterCrop, Crop, RandomCrop), (Resize, RandomResizedCrop, ResizedCrop)
    if isinstance(decode, DecodeAndCrop | RandomCropDecodeResize):
        fused = decode if isinstance(decode, DecodeAndCrop) else decode.fused
        if not scaled or fused.scaled or type(fused.geometry[0]) not in resizes:
            return 1, first
        return 1, Step(
            fused.replace(scaled=True), first.columns, first.outputs, first.origin, first.parts or (first,)
        )

    def follows(position: int, kinds: Sequence[type]) -> bool:
        """Exact types only: a subclass may do anything."""
        step = steps[position] if position < len(steps) else None
        return (
            step is not None
            and type(step.transform) in kinds
            and step.columns == step.written == first.written
        )

    if (
        type(decode) is not Decode
        or decode.keep_16_bit
        or not follows(1, resizes if scaled else resizes + crops)
    ):
        return 1, first
    count = 3 if follows(1, [Resize]) and follows(2, crops) else 2
    parts = tuple(steps[: count + follows(count, [HorizontalFlip, RandomHorizontalFlip])])
    geometry: list[Any] = [part.transform for part in parts[1:]]
    fused = DecodeAndCrop(decode, geometry, scaled)
    return len(parts), Step(fused, first.columns, first.outputs, first.origin, parts)
