"""Tokenizers that split text into the pieces of a vocabulary, and the lookup of ids."""

from __future__ import annotations

import reprlib
from collections.abc import Sequence
from enum import Enum
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from feedline._extras import require
from feedline.data import TEXT, Array, TensorSpec
from feedline.errors import DataError, PlanError
from feedline.formats.language.tokenizer import compiled
from feedline.ops import Draws, param
from feedline.roles import role_of
from feedline.transforms.text import tokenizers as rules
from feedline.transforms.text._base import TextTransform, check, one_string, text_array
from feedline.transforms.text.strings import NormalizeForm, TypedOutput
from feedline.transforms.text.tokenizers import BasicTokenizer, Span, Tokenizer
from feedline.transforms.text.vocab import SentencePieceVocab, Vocab, processor_of, tokens_by_id

_REMEMBERED_WORDS = 50_000


class SPieceTokenizerOutType(Enum):
    STRING = "string"
    INT = "int"


class _Wordpiece(Tokenizer, internal=True):
    vocab: Vocab = param("The pieces.")
    suffix_indicator: str = param("What marks a piece that continues a word.", default="##")
    max_bytes_per_token: int = param("Longer words are unknown.", default=100, minimum=0)
    unknown_token: str = param("What an unknown word becomes. Empty to keep the word.", default="[UNK]")

    def infer(self, specs: Sequence[TensorSpec]) -> list[TensorSpec]:
        require("tokenizers")
        return super().infer(specs)

    @cached_property
    def _model(self) -> tuple[Any, list[str]]:
        """The library's tokenizer and its pieces by id. The last id, one past them, means unknown."""
        library, pieces = require("tokenizers"), list(self.vocab.vocab())
        unknown = "\0unknown"
        model = library.models.WordPiece(
            {piece: number for number, piece in enumerate([*pieces, unknown])},
            unk_token=unknown,
            continuing_subword_prefix=self.suffix_indicator,
            max_input_chars_per_word=self.max_bytes_per_token + 1,
        )
        return compiled(library.Tokenizer(model)), pieces

    @cached_property
    def _remembered(self) -> dict[str, list[Span]]:
        return {}

    def _word_spans(self, word: str) -> list[Span]:
        if (spans := self._remembered.get(word)) is not None:
            return spans
        (model, pieces), size = self._model, len(word.encode())
        if size > self.max_bytes_per_token:
            return [(self.unknown_token or word, 0, size)]
        spans, end = [], 0
        for number in model.encode(word).ids:
            if number == len(pieces):
                spans = [(self.unknown_token or word, 0, size)]
                break
            piece = pieces[number]
            start, end = (
                end,
                end + len((piece.removeprefix(self.suffix_indicator) if end else piece).encode()),
            )
            spans.append((piece, start, end))
        if len(self._remembered) < _REMEMBERED_WORDS:
            self._remembered[word] = spans
        return spans


class WordpieceTokenizer(_Wordpiece):
    """Split each word into the longest pieces of a vocabulary. Offsets count from the word's start."""

    accepts = ("tokens",)
    ranks = (0, 1)
    with_offsets: bool = param(rules.OFFSETS_HELP, default=False)

    def spans(self, text: str) -> list[Span]:
        return self._word_spans(text)


class BertTokenizer(_Wordpiece):
    """Tokenize for BERT: BasicTokenizer, then WordpieceTokenizer."""

    lower_case: bool = param(rules.LOWER_HELP, default=False)
    keep_whitespace: bool = param(rules.WHITESPACE_HELP, default=False)
    normalization_form: NormalizeForm = param(rules.FORM_HELP, default=NormalizeForm.NONE)
    preserve_unused_token: bool = param(rules.UNUSED_HELP, default=True)
    with_offsets: bool = param(rules.OFFSETS_HELP, default=False)

    @cached_property
    def _basic(self) -> BasicTokenizer:
        return BasicTokenizer(
            self.lower_case, self.keep_whitespace, self.normalization_form, self.preserve_unused_token
        )

    def spans(self, text: str) -> list[Span]:
        return [
            (piece, at + start, at + end)
            for word, at, _ in self._basic.spans(text)
            for piece, start, end in self._word_spans(word)
        ]

    def tokens(self, text: str) -> list[str]:
        return [span[0] for word in self._basic.tokens(text) for span in self._word_spans(word)]


class SentencePieceTokenizer(TextTransform):
    """Split text into the pieces of a SentencePiece model, or into their ids."""

    accepts = ("text",)
    mode: SentencePieceVocab = param("The model. In Python, the path of a .model file will do.")
    out_type: SPieceTokenizerOutType = param("Give pieces or ids.", default=SPieceTokenizerOutType.STRING)

    def _assign(self, values: Any) -> None:
        if isinstance(values.get("mode"), str | Path):
            values = {**values, "mode": SentencePieceVocab.from_file(values["mode"])}
        super()._assign(values)

    def infer(self, specs: Sequence[TensorSpec]) -> list[TensorSpec]:
        for spec in specs:
            check(spec, (0,))
        names = tokens_by_id(self.mode)  # also shows a damaged model before any row is read
        if self.out_type is SPieceTokenizerOutType.STRING:
            return [TensorSpec(TEXT, (-1,), "tokens")] * len(specs)
        return [TensorSpec(np.dtype(np.int32), (-1,), "tokens", class_names=names)] * len(specs)

    def apply(self, values: Sequence[Any], draw: Draws, specs: Sequence[TensorSpec]) -> list[Array]:
        texts = list(map(one_string, values))
        if self.out_type is SPieceTokenizerOutType.STRING:
            return [text_array(processor_of(self.mode).encode_as_pieces(text)) for text in texts]
        return [np.array(processor_of(self.mode).encode_as_ids(text), np.int32) for text in texts]


class Lookup(TypedOutput):
    """Replace each token, or a text label, with its id in a vocabulary."""

    accepts = ("tokens", "label", "text")
    vocab: Vocab = param("The ids.")
    unknown_token: str | None = param(
        "The token whose id unknown tokens get. Without one they are errors.", default=None
    )
    data_type: str = param("The type of the ids.", default="int32", editor="dtype")

    def validate(self) -> None:
        if self.unknown_token is not None and self.unknown_token not in self.vocab:
            raise PlanError(
                f"the unknown_token {self.unknown_token!r} is not in the vocabulary. "
                "Add it to the vocabulary's special_tokens."
            )
        dtype = np.dtype(self.data_type)
        largest = 2 ** (np.finfo(dtype).nmant + 1) if dtype.kind == "f" else np.iinfo(dtype).max
        if max(self._ids.values(), default=0) > largest:
            raise PlanError(f"the vocabulary's ids do not fit {dtype}. Choose a wider data_type.")

    @cached_property
    def _ids(self) -> dict[str, int]:
        return self.vocab.vocab()

    def output_spec(self, spec: TensorSpec) -> TensorSpec:
        is_label = role_of(spec).is_label or (spec.shape is not None and len(spec.shape) == spec.batch_dims)
        role = "label" if is_label else "tokens"
        if (last := spec.detail("last")) in self._ids:
            spec = spec.with_details(last=self._ids[last], end=self._ids[last])
        return spec.replace(dtype=np.dtype(self.data_type), role=role, class_names=tokens_by_id(self.vocab))

    def convert(self, strings: list[str]) -> Array:
        ids = self._ids
        if self.unknown_token is not None:
            unknown = ids[self.unknown_token]
            return np.array([ids.get(token, unknown) for token in strings], self.data_type)
        try:
            return np.array([ids[token] for token in strings], self.data_type)
        except KeyError as missing:
            token = reprlib.repr(missing.args[0])
            raise DataError(f"the token {token} is not in the vocabulary. Set unknown_token.") from None
