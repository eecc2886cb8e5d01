"""Tokenizers that split text by rules, with no vocabulary."""

from __future__ import annotations

import re
import unicodedata
from abc import abstractmethod
from collections.abc import Sequence
from functools import cache, cached_property
from itertools import accumulate, pairwise
from typing import Any, ClassVar, TypeAlias

import numpy as np

from feedline.data import TEXT, Array, Role, TensorSpec
from feedline.errors import PlanError
from feedline.ops import Draws, param
from feedline.transforms.text import _patterns
from feedline.transforms.text._base import TextTransform, check, ranked, strings_of, text_array
from feedline.transforms.text.strings import NormalizeForm, folded, normalized

Span: TypeAlias = tuple[str, int, int]
"""A token, with the byte positions of its start and its end."""

OFFSETS_HELP = "Also give each token's start and end, in UTF-8 bytes. That makes three output columns."
LOWER_HELP = "Fold case and strip accents."
WHITESPACE_HELP = "Keep runs of whitespace as tokens."
FORM_HELP = "The Unicode normal form, used unless lower_case is set."
UNUSED_HELP = "Keep [CLS], [SEP], [UNK], [PAD], [MASK] and [unused0] ... whole."

_WORD = re.compile(r"[\S\x1c-\x1f]+")  # Python counts these four separators as whitespace; Unicode does not
_RESERVED = re.compile(r"(\[(?:CLS|SEP|UNK|PAD|MASK|unused\d+)\])")
_ASCII_MARKS = r"!-/:-@\[-`{-~"
_IDEOGRAPHS = (
    "\u4e00-\u9fff\u3400-\u4dbf\U00020000-\U0002a6df\U0002a700-\U0002ceaf\uf900-\ufaff\U0002f800-\U0002fa1f"
)
_ASCII_CONTROLS = dict.fromkeys([*range(32), 127], " ")


class Tokenizer(TextTransform, internal=True):
    """Text with no tokens gives one empty token, as in MindSpore."""

    accepts: ClassVar[tuple[Role, ...]] = ("text",)
    ranks: ClassVar[tuple[int, ...]] = (0,)

    @abstractmethod
    def spans(self, text: str) -> list[Span]: ...

    def tokens(self, text: str) -> list[str]:
        """The tokens of `spans`. Override it where they come cheaper without positions."""
        return [token for token, _, _ in self.spans(text)]

    @property
    def _offsets(self) -> bool:
        return bool(self.__dict__["with_offsets"])  # each subclass declares it, as its last parameter

    def output_count(self, inputs: int) -> int:
        return inputs * (3 if self._offsets else 1)

    def infer(self, specs: Sequence[TensorSpec]) -> list[TensorSpec]:
        for spec in specs:
            check(spec, self.ranks)
        offsets = [TensorSpec(np.dtype(np.uint32), (-1,))] * 2 if self._offsets else []
        return [TensorSpec(TEXT, (-1,), "tokens"), *offsets] * len(specs)

    def apply(self, values: Sequence[Any], draw: Draws, specs: Sequence[TensorSpec]) -> list[Array]:
        outputs = []
        for value in values:
            texts = strings_of(ranked(value, self.ranks))
            if self._offsets:
                spans = [span for text in texts for span in self.spans(text)] or [("", 0, 0)]
                tokens, starts, ends = zip(*spans, strict=True)
                outputs += [text_array(tokens), np.array(starts, np.uint32), np.array(ends, np.uint32)]
            else:
                outputs.append(text_array([token for text in texts for token in self.tokens(text)] or [""]))
        return outputs


def _spans_at(text: str, places: Sequence[tuple[int, int]]) -> list[Span]:
    byte = range(len(text) + 1) if text.isascii() else [0, *accumulate(len(c.encode()) for c in text)]
    return [(text[start:end], byte[start], byte[end]) for start, end in places if start < end]


class WhitespaceTokenizer(Tokenizer):
    """Split text at whitespace."""

    with_offsets: bool = param(OFFSETS_HELP, default=False)

    def spans(self, text: str) -> list[Span]:
        return _spans_at(text, [match.span() for match in _WORD.finditer(text)])

    def tokens(self, text: str) -> list[str]:
        return _WORD.findall(text)


class UnicodeCharTokenizer(Tokenizer):
    """Split text into its characters."""

    with_offsets: bool = param(OFFSETS_HELP, default=False)

    def spans(self, text: str) -> list[Span]:
        return _spans_at(text, list(pairwise(range(len(text) + 1))))

    def tokens(self, text: str) -> list[str]:
        return list(text)


class RegexTokenizer(Tokenizer):
    """Split text wherever a regular expression matches."""

    delim_pattern: str = param("The regular expression of the delimiters.", initial=r"\W+")
    keep_delim_pattern: str = param("Delimiters that match this are kept as tokens.", default="")
    with_offsets: bool = param(OFFSETS_HELP, default=False)

    def validate(self) -> None:
        if not self.delim_pattern:
            raise PlanError("delim_pattern is empty. Give a regular expression such as \\s+.")
        _ = self._compiled

    @cached_property
    def _compiled(self) -> list[re.Pattern[str]]:
        return [
            _patterns.compiled(getattr(self, name), name) for name in ("delim_pattern", "keep_delim_pattern")
        ]

    def spans(self, text: str) -> list[Span]:
        delimiter, kept = self._compiled
        places, position = [], 0
        for match in delimiter.finditer(text):
            places.append((position, match.start()))
            if kept.fullmatch(match[0]):
                places.append(match.span())
            position = match.end()
        return _spans_at(text, [*places, (position, len(text))])


class BasicTokenizer(Tokenizer):
    """Split text as BERT does before WordPiece: at whitespace, punctuation and Chinese characters.

    Offsets count bytes of the text after it has been normalized.
    """

    lower_case: bool = param(LOWER_HELP, default=False)
    keep_whitespace: bool = param(WHITESPACE_HELP, default=False)
    normalization_form: NormalizeForm = param(FORM_HELP, default=NormalizeForm.NONE)
    preserve_unused_token: bool = param(UNUSED_HELP, default=True)
    with_offsets: bool = param(OFFSETS_HELP, default=False)

    def spans(self, text: str) -> list[Span]:
        text = self._cleaned(text)
        return _spans_at(text, [match.span() for match in self._pattern(text).finditer(text)])

    def tokens(self, text: str) -> list[str]:
        text = self._cleaned(text)
        return self._pattern(text).findall(text)

    def _pattern(self, text: str) -> re.Pattern[str]:
        return _basic_pattern(self.preserve_unused_token, self.keep_whitespace, text.isascii())

    def _cleaned(self, text: str) -> str:
        if self.lower_case:
            parts = _RESERVED.split(text) if self.preserve_unused_token else [text]
            parts[::2] = [_unaccented(folded(part)) for part in parts[::2]]
            text = "".join(parts)
        else:
            text = normalized(text, self.normalization_form)
        if text.isascii():
            return text.translate(_ASCII_CONTROLS)
        return "".join([" " if unicodedata.category(c) in ("Cc", "Cf") else c for c in text])


def _unaccented(text: str) -> str:
    if text.isascii():
        return text
    return "".join([c for c in unicodedata.normalize("NFD", text) if unicodedata.category(c) != "Mn"])


@cache
def _basic_pattern(reserved: bool, whitespace: bool, ascii_only: bool) -> re.Pattern[str]:
    alone = _ASCII_MARKS + ("" if ascii_only else _IDEOGRAPHS + _patterns.category_ranges("P"))
    choices = [_RESERVED.pattern[1:-1]] * reserved + [rf"[^\s{alone}]+", f"[{alone}]"] + [r"\s+"] * whitespace
    return re.compile("|".join(choices))
