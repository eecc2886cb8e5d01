"""Nodes that give a vocabulary without reading a dataset. In Python, one calls the vocabulary's class."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence

from feedline.ops import Op, PathLike, param
from feedline.transforms.text.vocab import SentencePieceVocab, Vocab, Vocabulary, tokens_by_id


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
