"""Nodes that read a dataset once and give a vocabulary."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, Literal

from feedline.data import Row, Schema
from feedline.errors import FeedlineError, PlanError
from feedline.ops import param
from feedline.plan.mapping import Project
from feedline.plan.node import ENDLESS, Node, PassesColumnsOn

if TYPE_CHECKING:
    from feedline.transforms.text.vocab import SentencePieceVocab, Vocab


class VocabularyBuilder(PassesColumnsOn, internal=True):
    category = "Vocabulary"
    columns: Sequence[str] = param(
        "The text columns to read. Empty for all of them.", default=(), editor="column"
    )

    def build(self, rows: Iterable[Row]) -> Any:
        """The vocabulary, from rows that hold just the chosen columns."""
        raise FeedlineError("a vocabulary builder must define build().")

    def as_run(self) -> Node:
        return Project(list(self.schema)).over(self.input)

    def infer_schema(self) -> Schema:
        schema = self.input.schema
        names = self.columns or [name for name, spec in schema.items() if spec.is_text or spec.dtype is None]
        specs = schema.require(names)
        if not names or any(spec.dtype is not None and not spec.is_text for spec in specs):
            raise PlanError(f"it needs text, but the columns are {schema}. Choose a text column.")
        if self.input.size == ENDLESS:
            raise PlanError("its input never ends. Build the vocabulary before the endless repeat.")
        return Schema(zip(names, specs, strict=True))


class BuildVocab(VocabularyBuilder, kind="build_vocab"):
    """Count the tokens and number them, the most frequent first."""

    freq_range: tuple[int | None, int | None] | None = param(
        "Keep the tokens seen at least and at most this often.", default=None, minimum=0
    )
    top_k: int | None = param("Keep only so many tokens.", default=None, minimum=1)
    special_tokens: Sequence[str] = param("Tokens to add, such as <pad> and <unk>.", default=())
    special_first: bool = param("Number the special tokens first, rather than last.", default=True)

    def build(self, rows: Iterable[Row]) -> Vocab:
        from feedline.transforms.text.vocab import count_vocab

        return count_vocab(rows, self.freq_range, self.top_k, self.special_tokens, self.special_first)


class BuildSentencePieceVocab(VocabularyBuilder, kind="build_sentencepiece_vocab"):
    """Train a SentencePiece model on the text."""

    vocab_size: int = param("How many pieces to learn at most.", default=8000, minimum=1)
    character_coverage: float = param(
        "The share of characters to cover.", default=0.9995, minimum=0.98, maximum=1
    )
    model_type: Literal["unigram", "bpe", "char", "word"] = param("The algorithm.", default="unigram")

    def build(self, rows: Iterable[Row]) -> SentencePieceVocab:
        from feedline.transforms.text.vocab import train_sentencepiece

        return train_sentencepiece(rows, self.vocab_size, self.character_coverage, self.model_type)
