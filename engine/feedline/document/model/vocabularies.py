"""Nodes that give a vocabulary without reading a dataset, and the files that they read it from."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import TypeAlias

from feedline.errors import DataError
from feedline.ops import Op, PathLike, param
from feedline.storage.atomic import write_atomically
from feedline.transforms.text.vocab import (
    EMPTY_LAST_LINE,
    SentencePieceVocab,
    Vocab,
    Vocabulary,
    tokens_by_id,
)

AnyVocab: TypeAlias = Vocab | SentencePieceVocab


class VocabularySource(Op, ABC, internal=True):
    category = "Vocabulary"

    @abstractmethod
    def load(self) -> Vocabulary: ...


class VocabList(VocabularySource, kind="vocab", internal=True):
    """A vocabulary written out token by token."""

    tokens: Sequence[str] = param("The tokens.", initial=("<pad>", "<unk>"))
    ids: Sequence[int] | None = param("The id of each token. Empty numbers them from 0.", default=None)

    def load(self) -> Vocab:
        return Vocab(self.tokens, self.ids)


class VocabFile(VocabularySource, kind="vocab_file", internal=True):
    """A vocabulary from a text file with a token on each line."""

    file_path: PathLike = param("The UTF-8 file.", editor="file")
    delimiter: str = param("What ends the token, where a line holds more.", default="")
    vocab_size: int | None = param("How many lines to read. Empty for all.", default=None, minimum=1)
    special_tokens: Sequence[str] = param("Tokens to add, such as <pad> and <unk>.", default=())
    special_first: bool = param("Number the special tokens first, rather than last.", default=True)

    def load(self) -> Vocab:
        return Vocab.from_file(**self.arguments())


class SentencePieceFile(VocabularySource, kind="sentencepiece_file", internal=True):
    """A trained SentencePiece model from its .model file."""

    file_path: PathLike = param("The .model file.", editor="file")

    def load(self) -> SentencePieceVocab:
        return SentencePieceVocab.from_file(self.file_path)


VOCABULARY_SOURCES = (VocabList, VocabFile, SentencePieceFile)


def first_tokens(vocabulary: Vocabulary, count: int) -> tuple[str, ...]:
    return (tokens_by_id(vocabulary) or ())[:count]


def usual_file_name(vocabulary: AnyVocab) -> str:
    return "vocab.txt" if isinstance(vocabulary, Vocab) else "vocab.model"


def write_vocabulary(vocabulary: AnyVocab, path: Path) -> None:
    """As the file that its `from_file` reads."""
    data = _lines(vocabulary) if isinstance(vocabulary, Vocab) else vocabulary.model
    try:
        write_atomically(path, data)
    except OSError as error:
        raise DataError(f"it cannot be written: {error.strerror}.", place=str(path)) from None


def _lines(vocabulary: Vocab) -> bytes:
    ids = vocabulary.vocab()
    if list(ids.values()) != list(range(len(ids))):
        raise DataError("The ids have gaps, so the lines of a file cannot give them. Number them from 0.")
    if (odd := next((each for each in ids if "\n" in each or each.endswith("\r")), None)) is not None:
        raise DataError(f"The token {odd[:40]!r} cannot be a line of a file. Leave it out of the vocabulary.")
    text = "".join(f"{each}\n" for each in ids)
    return (text[:-2] + EMPTY_LAST_LINE if text.endswith("\n\n") else text).encode()
