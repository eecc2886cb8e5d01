"""Transforms of lists of tokens."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from feedline.data import TEXT, Array, TensorSpec
from feedline.errors import PlanError
from feedline.ops import Draws, param
from feedline.transforms.text._base import TextTransform, check, ranked, strings_of, text_array

_MAX_NGRAM = 1000


class _OnTokens(TextTransform, internal=True):
    accepts = ("tokens",)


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
        return [_resized(spec, lambda length: length + 1).replace(dtype=TEXT) for spec in specs]

    def apply(self, values: Sequence[Any], draw: Draws, specs: Sequence[TensorSpec]) -> list[Array]:
        outputs = []
        for value in values:
            *rows, length = shape = ranked(value, (1, 2)).shape
            result = np.empty((*rows, length + 1), object)
            result[...] = self.token
            result[..., int(self.begin) :][..., :length] = text_array(strings_of(value)).reshape(shape)
            outputs.append(result)
        return outputs


class Truncate(_OnTokens):
    """Cut each list of tokens or ids to a greatest length."""

    max_seq_len: int = param("How many to keep.", initial=128, minimum=1)

    def infer(self, specs: Sequence[TensorSpec]) -> list[TensorSpec]:
        for spec in specs:
            check(spec, (1, 2), text=False)
        return [_resized(spec, lambda length: min(length, self.max_seq_len)) for spec in specs]

    def apply(self, values: Sequence[Any], draw: Draws, specs: Sequence[TensorSpec]) -> list[Array]:
        return [ranked(value, (1, 2))[..., : self.max_seq_len].copy() for value in values]


class TruncateSequencePair(_OnTokens):
    """Cut two lists of tokens, the longer first, until together they fit a length."""

    max_length: int = param("How many to keep of both together.", initial=128, minimum=0)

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
        return [spec.replace(shape=(length,)) for spec, length in zip(specs, lengths, strict=True)]

    def apply(self, values: Sequence[Any], draw: Draws, specs: Sequence[TensorSpec]) -> list[Array]:
        first, second = (ranked(value, (1,)) for value in values)
        a, b = self._lengths(len(first), len(second))
        return [first[:a].copy(), second[:b].copy()]


class SlidingWindow(_OnTokens):
    """Give every run of `width` neighbours in a list, one run to a line. A shorter list gives no lines."""

    width: int = param("The length of a run.", initial=2, minimum=1, maximum=2**24)
    axis: int = param("The list's only axis: 0 or -1.", default=0, minimum=-1, maximum=0)

    def _count(self, length: int) -> int:
        return max(length - self.width + 1, 0)

    def infer(self, specs: Sequence[TensorSpec]) -> list[TensorSpec]:
        for spec in specs:
            check(spec, (1,), text=False)
        return [s.replace(shape=(*(_resized(s, self._count).shape or (-1,)), self.width)) for s in specs]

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
