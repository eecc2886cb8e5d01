"""Transforms as NumPy functions of a row's values, which both targets can call."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from feedline.data import TensorSpec
from feedline.export.portable.library import bound, require, require_known
from feedline.export.script import Script
from feedline.export.syntax import Code, call, listed, literal
from feedline.ops import Transform
from feedline.ops.compose import Compose
from feedline.roles import role_of
from feedline.transforms.generic.files import ReadFile
from feedline.transforms.generic.slicing import Slice
from feedline.transforms.text.strings import NormalizeForm
from feedline.transforms.text.subwords import BertTokenizer, WordpieceTokenizer
from feedline.transforms.text.tokenizers import BasicTokenizer
from feedline.transforms.vision.decoding import Decode
from feedline.transforms.vision.resizing import RandomResizedCrop


def parts_in(op: Transform) -> list[Transform]:
    """The transforms that do its work in turn, or none if it is not to be taken apart."""
    given = op.arguments()
    if isinstance(op, Compose) and all(part.output_count(1) == 1 for part in op.parts):
        return [part.replace() for part in op.parts]
    if op.kind == "RandomCropDecodeResize":
        return [Decode(), RandomResizedCrop(**given)]
    if isinstance(op, BertTokenizer) and not op.with_offsets:
        kinds = (BasicTokenizer, WordpieceTokenizer)
        return [kind(**{p.name: given[p.name] for p in kind.params() if p.name in given}) for kind in kinds]
    return []


def basic_tokens(
    spec: TensorSpec, lower_case: bool, normalization_form: NormalizeForm, preserve_unused_token: bool
) -> Code:
    form = None if normalization_form is NormalizeForm.NONE else normalization_form.name
    keep_reserved = None if preserve_unused_token else False
    return bound("basic_tokens", lower_case=lower_case or None, form=form, keep_reserved=keep_reserved)


def decoders(op: Decode, specs: Sequence[TensorSpec]) -> list[Code | None]:
    """A function for each column, or None for one that passes through."""
    require_known(op, ["upright"])
    upright = None if op.upright else False
    return [
        bound("decode_mask" if role_of(after).is_mask else "decode_image", upright=upright)
        if (role_of(after).is_decoded_image or role_of(after).is_mask) and len(before.shape or ()) < 2
        else None
        for before, after in zip(specs, op.infer(specs), strict=True)
    ]


def own_function(script: Script, op: Transform) -> Code | None:
    """For the ops on each column alone whose parameters are not plain values."""
    if isinstance(op, ReadFile):
        return "read_file" if op.root is None else call("partial", "read_file", root=script.path(op.root))
    if isinstance(op, Slice):
        selections = (
            f"slice({each.start}, {each.stop}, {each.step})" if isinstance(each, slice) else literal(each)
            for each in op.selections
        )
        return call("partial", "sliced", selections=listed(selections))
    return None


def _one_hot(spec: TensorSpec, num_classes: int, smoothing_rate: float) -> Code:
    require(1 not in (spec.shape or ())[spec.batch_dims :], "it needs labels without an axis of size 1")
    return bound("one_hot", count=num_classes, smoothing=smoothing_rate or None)


def _concatenate(spec: TensorSpec, axis: int, prepend: Any, append: Any) -> Code:
    require(len(spec.shape or ()) < 2 or not (prepend or append), "it adds constants only to vectors")
    return bound("concatenate", axis=axis or None, prepend=prepend, append=append)


NUMPY: dict[str, Callable[..., Code]] = {"OneHot": _one_hot, "Concatenate": _concatenate}
