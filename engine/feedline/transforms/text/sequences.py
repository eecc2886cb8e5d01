"""Transforms of lists of tokens."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, ClassVar

import numpy as np

from feedline.data import TEXT, Array, Schema, TensorSpec
from feedline.errors import PlanError
from feedline.notices import notify
from feedline.ops import Draws, param
from feedline.transforms.text._base import TextTransform, check, ranked, strings_of, text_array

_MAX_NGRAM = 1000
_KEEP_END = "Keep the last token, such as an end token, and cut those before it."


class _OnTokens(TextTransform, internal=True):
    accepts: ClassVar[tuple[str, ...]] = ("tokens",)


def _resized(spec: TensorSpec, length: Callable[[int], int]) -> TensorSpec:
    """With another last dimension, if that is known."""
    if not spec.shape or spec.shape[-1] < 0:
        return spec
    return spec.replace(shape=(*spec.shape[:-1], length(spec.shape[-1])))


class AddToken(_OnTokens):
    """Add a token at the start or the end of each list of tokens. It goes before Lookup."""

    token: str = param("The token.", initial="[CLS]")
    begin: bool = param("Add it at the start, rather than the end.", default=True)

    def infer(self, specs: Sequence[TensorSpec]) -> list[TensorSpec]:
        for spec in specs:
            check(spec, (1, 2))
        longer = [_resized(spec, lambda length: length + 1).replace(dtype=TEXT) for spec in specs]
        return longer if self.begin else [spec.with_details(last=self.token) for spec in longer]

    def apply(self, values: Sequence[Any], draw: Draws, specs: Sequence[TensorSpec]) -> list[Array]:
        outputs = []
        for value in values:
            *rows, length = shape = ranked(value, (1, 2)).shape
            result = np.empty((*rows, length + 1), object)
            result[...] = self.token
            result[..., int(self.begin) :][..., :length] = text_array(strings_of(value)).reshape(shape)
            outputs.append(result)
        return outputs


def _cut(value: Array, length: int, spec: TensorSpec, keep_end: bool) -> Array:
    kept = value[..., :length].copy()
    if 0 < length < value.shape[-1]:
        if keep_end:
            kept[..., -1] = value[..., -1]
        elif (last := spec.detail("last")) is not None:
            name = last if isinstance(last, str) or not spec.class_names else spec.class_names[last]
            notify("end", f"It cuts the end token {name!r} off long rows. Set keep_end=True to keep it.")
    return kept


def _after_cutting(spec: TensorSpec, length: int | None, keep_end: bool) -> TensorSpec:
    details = {name: value for name, value in spec.details if keep_end or name != "last"}
    if length is not None:
        details["cut_at"] = min(length, details.get("cut_at", length))
    return spec.replace(details=()).with_details(**details)


class Truncate(_OnTokens):
    """Cut each list of tokens or ids to a greatest length."""

    accepts = ("tokens", "token_labels")
    max_seq_len: int = param("How many to keep.", initial=128, minimum=1)
    keep_end: bool = param(_KEEP_END, default=False, kw_only=True)

    def default_columns(self, schema: Schema) -> list[str]:
        """Ids and their labels must keep one length."""
        labels = schema.with_role("token_labels")
        return [*schema.with_role("tokens")[:1], *labels] if labels else []

    def infer(self, specs: Sequence[TensorSpec]) -> list[TensorSpec]:
        for spec in specs:
            check(spec, (1, 2), text=False)
        shorter = (_resized(spec, lambda length: min(length, self.max_seq_len)) for spec in specs)
        return [_after_cutting(spec, self.max_seq_len, self.keep_end) for spec in shorter]

    def apply(self, values: Sequence[Any], draw: Draws, specs: Sequence[TensorSpec]) -> list[Array]:
        pairs = zip(values, specs, strict=True)
        return [_cut(ranked(value, (1, 2)), self.max_seq_len, spec, self.keep_end) for value, spec in pairs]


class TruncateSequencePair(_OnTokens):
    """Cut two lists of tokens, the longer first, until together they fit a length."""

    max_length: int = param("How many to keep of both together.", initial=128, minimum=0)
    keep_end: bool = param(_KEEP_END, default=False, kw_only=True)

    def _lengths(self, first: int, second: int) -> tuple[int, int]:
        first = min(first, max(self.max_length - second, (self.max_length + 1) // 2))
        return first, min(second, self.max_length - first)

    def infer(self, specs: Sequence[TensorSpec]) -> list[TensorSpec]:
        if len(specs) != 2:
            raise PlanError(f"it needs two columns, not {len(specs)}. Choose both lists of tokens.")
        for spec in specs:
            check(spec, (1,), text=False)
        known = [spec.shape[0] for spec in specs if spec.shape and spec.shape[0] >= 0]
        lengths = self._lengths(*known) if len(known) == 2 else (-1, -1)
        pairs = zip(specs, lengths, strict=True)
        return [_after_cutting(spec.replace(shape=(n,)), None, self.keep_end) for spec, n in pairs]

    def apply(self, values: Sequence[Any], draw: Draws, specs: Sequence[TensorSpec]) -> list[Array]:
        first, second = (ranked(value, (1,)) for value in values)
        a, b = self._lengths(len(first), len(second))
        return [_cut(first, a, specs[0], self.keep_end), _cut(second, b, specs[1], self.keep_end)]


class SlidingWindow(_OnTokens):
    """Give every run of `width` neighbours in a list, one run to a line. A shorter list gives no lines."""

    width: int = param("The length of a run.", initial=2, minimum=1, maximum=2**24)
    axis: int = param("The list's only axis: 0 or -1.", default=0, minimum=-1, maximum=0)

    def _count(self, length: int) -> int:
        return max(length - self.width + 1, 0)

    def infer(self, specs: Sequence[TensorSpec]) -> list[TensorSpec]:
        for spec in specs:
            check(spec, (1,), text=False)
        shapes = ((*(_resized(spec, self._count).shape or (-1,)), self.width) for spec in specs)
        return [_after_cutting(s.replace(shape=to), None, False) for s, to in zip(specs, shapes, strict=True)]

    def apply(self, values: Sequence[Any], draw: Draws, specs: Sequence[TensorSpec]) -> list[Array]:
        lists = [ranked(value, (1,)) for value in values]
        return [items[np.arange(self._count(len(items)))[:, None] + np.arange(self.width)] for items in lists]


class Ngram(_OnTokens):
    """Join every run of n neighbouring tokens into one. A list shorter than n gives one empty token."""

    n: int | Sequence[int] = param(
        "The length of a run, or several.", initial=2, minimum=1, maximum=_MAX_NGRAM
    )
    left_pad: tuple[str, int] = param(
        "A token to put in front, and how often (at most n - 1 count).", default=("", 0), minimum=0
    )
    right_pad: tuple[str, int] = param("The same for the end.", default=("", 0), minimum=0)
    separator: str = param("What goes between the tokens of a run.", default=" ")

    def validate(self) -> None:
        if not self.n:
            raise PlanError("n is empty. Give at least one length.")

    def _grams(self, tokens: list[str]) -> list[str]:
        grams = []
        for n in [self.n] if isinstance(self.n, int) else self.n:
            left, right = ([token] * min(count, n - 1) for token, count in (self.left_pad, self.right_pad))
            padded = left + tokens + right
            grams += [self.separator.join(padded[i : i + n]) for i in range(len(padded) - n + 1)] or [""]
        return grams

    def infer(self, specs: Sequence[TensorSpec]) -> list[TensorSpec]:
        for spec in specs:
            check(spec, (1,))
        shapes = (_resized(spec, lambda length: len(self._grams([""] * length))).shape for spec in specs)
        return [TensorSpec(TEXT, shape or (-1,), "tokens") for shape in shapes]

    def apply(self, values: Sequence[Any], draw: Draws, specs: Sequence[TensorSpec]) -> list[Array]:
        return [text_array(self._grams(strings_of(ranked(value, (1,))))) for value in values]
