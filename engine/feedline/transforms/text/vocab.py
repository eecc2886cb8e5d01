"""Vocabularies: immutable values that tokenizers and Lookup take as parameters."""

from __future__ import annotations

import base64
import hashlib
import io
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np

from feedline._extras import require
from feedline.data import Row, TensorList
from feedline.errors import DataError, DocumentError, FeedlineError, PlanError
from feedline.storage import Location

_MAX_ID = 2**31 - 1
EMPTY_LAST_LINE = "\n\r\n"
"""How a file of LF lines ends if its last token is the empty one. Other blank last lines are no tokens."""


class Vocabulary(ABC):
    """A parameter annotated with a subclass is a vocabulary port in the editor."""

    @abstractmethod
    def _to_json(self) -> dict[str, Any]: ...

    @property
    @abstractmethod
    def _tokens_by_id(self) -> tuple[str, ...] | None: ...


class Vocab(Vocabulary):
    """Tokens and their ids. Unless `ids` are given, the tokens are numbered from 0."""

    def __init__(self, tokens: Iterable[str], ids: Iterable[int] | None = None) -> None:
        words = _words(tokens)
        numbers = list(range(len(words)) if ids is None else ids)
        if len(numbers) != len(words) or not all(_is_id(number) for number in numbers):
            raise PlanError(f"each token needs an id, a whole number from 0 to {_MAX_ID}.", node="Vocab")
        for what, values in (("token", words), ("id", numbers)):
            if len(set(values)) < len(values):
                twice = Counter(values).most_common(1)[0][0]
                raise PlanError(f"the {what} {twice!r} comes twice. List each one once.", node="Vocab")
        self._tokens = dict(sorted(zip(map(int, numbers), words, strict=True)))
        self._ids = {token: number for number, token in self._tokens.items()}

    @classmethod
    def from_list(
        cls, word_list: Iterable[str], special_tokens: Sequence[str] | None = None, special_first: bool = True
    ) -> Self:
        """Number the words in order, with the special tokens before or after them."""
        words, special = _words(word_list), _words(special_tokens or ())
        return cls(special + words if special_first else words + special)

    @classmethod
    def from_dict(cls, word_dict: Mapping[str, int]) -> Self:
        return cls(word_dict.keys(), word_dict.values())

    @classmethod
    def from_file(
        cls,
        file_path: str | Path,
        delimiter: str = "",
        vocab_size: int | None = None,
        special_tokens: Sequence[str] | None = None,
        special_first: bool = True,
    ) -> Self:
        """A token on each line of a UTF-8 file, up to the `delimiter` if there is one."""
        try:
            content = _read(file_path).decode("utf-8-sig")
        except UnicodeDecodeError:
            raise DataError("it is not UTF-8 text. Save it as UTF-8.", place=str(file_path)) from None
        ends_empty = content.endswith(EMPTY_LAST_LINE) and content.count("\r\n") == 1
        content = content.removesuffix("\r\n") if ends_empty else content.rstrip("\r\n")
        if not content:
            raise DataError("it holds no tokens. Put one on each line.", place=str(file_path))
        lines = content.split("\n" if "\n" in content else "\r")  # beside LF, a lone CR is part of a token
        lines = [line.removesuffix("\r") for line in lines[: None if vocab_size == -1 else vocab_size]]
        words = [line.partition(delimiter)[0] for line in lines] if delimiter else lines
        return cls.from_list(words, special_tokens, special_first)

    def tokens_to_ids(self, tokens: str | Iterable[str]) -> int | list[int]:
        """The id of one token, or a list of them. An unknown token gives -1."""
        if isinstance(tokens, str):
            return self._ids.get(tokens, -1)
        return [self._ids.get(token, -1) for token in tokens]

    def ids_to_tokens(self, ids: int | Iterable[int]) -> str | list[str]:
        """The token of one id, or a list of them. An unknown id gives the empty string."""
        if isinstance(ids, Iterable):
            return [self._tokens.get(int(number), "") for number in ids]
        return self._tokens.get(int(ids), "")

    def vocab(self) -> dict[str, int]:
        """A new dict from token to id, in the order of the ids."""
        return dict(self._ids)

    @cached_property
    def _tokens_by_id(self) -> tuple[str, ...] | None:
        size = max(self._tokens, default=-1) + 1
        if size > 2 * len(self) + 1024:
            return None  # a few huge ids must not cost gigabytes
        return tuple(self._tokens.get(number, "") for number in range(size))

    def _to_json(self) -> dict[str, Any]:
        if max(self._tokens, default=-1) + 1 == len(self):
            return {"tokens": list(self._ids)}
        return {"tokens": list(self._ids), "ids": list(self._tokens)}

    def __len__(self) -> int:
        return len(self._ids)

    def __contains__(self, token: object) -> bool:
        return token in self._ids

    def __eq__(self, other: object) -> bool:
        return self._ids == other._ids if isinstance(other, Vocab) else NotImplemented

    def __hash__(self) -> int:
        return hash((Vocab, len(self)))

    def __reduce__(self) -> tuple[Any, ...]:
        return Vocab, (list(self._ids), list(self._tokens))

    def __repr__(self) -> str:
        return f"Vocab({len(self)} tokens)"


class SentencePieceVocab(Vocabulary):
    """A trained SentencePiece model, held as the bytes of its .model file."""

    def __init__(self, model: bytes) -> None:
        if not isinstance(model, bytes) or not model:
            raise PlanError("it needs the bytes of a .model file.", node="SentencePieceVocab")
        self._model = model

    @property
    def model(self) -> bytes:
        return self._model

    @classmethod
    def from_file(
        cls,
        file_path: str | Path | Sequence[str | Path],
        vocab_size: int | None = None,
        character_coverage: float = 0.9995,
        model_type: str = "unigram",
        params: Mapping[str, Any] | None = None,
    ) -> SentencePieceVocab:
        """Load a .model file or, given a `vocab_size`, train on the lines of UTF-8 text files.

        `params` are further options of SentencePiece's trainer.
        """
        paths = [file_path] if isinstance(file_path, str | Path) else list(file_path)
        if vocab_size is not None:
            lines = (line for path in paths for line in _read(path).splitlines())
            return _train(lines, vocab_size, character_coverage, model_type, params or {})
        if len(paths) != 1:
            raise PlanError("give one .model file, or a vocab_size to train.", node="SentencePieceVocab")
        return cls(_read(paths[0]))

    def save_model(self, path: str | Path, filename: str | None = None) -> None:
        """Write the .model file to `path`, or to `filename` in that folder."""
        target = Path(path, filename or "")
        try:
            target.write_bytes(self._model)
        except OSError as error:
            raise DataError(f"{error.strerror}. Check the path.", place=str(target)) from None

    @cached_property
    def _processor(self) -> Any:
        library = require("sentencepiece")
        try:
            return library.SentencePieceProcessor(model_proto=self._model)
        except (RuntimeError, OSError, ValueError):
            reason = "the vocabulary is not a SentencePiece model. Load a .model file, or train one."
            raise PlanError(reason) from None

    @cached_property
    def _tokens_by_id(self) -> tuple[str, ...]:
        return tuple(self._processor.id_to_piece(list(range(len(self)))))

    def _to_json(self) -> dict[str, Any]:
        return {"sentencepiece": base64.b64encode(self._model).decode("ascii")}

    def __len__(self) -> int:
        return int(self._processor.get_piece_size())

    def __eq__(self, other: object) -> bool:
        return self._model == other._model if isinstance(other, SentencePieceVocab) else NotImplemented

    def __hash__(self) -> int:
        return hash(self._model)

    def __reduce__(self) -> tuple[Any, ...]:
        return SentencePieceVocab, (self._model,)

    def __repr__(self) -> str:
        return f"SentencePieceVocab({hashlib.sha256(self._model).hexdigest()[:8]})"


def vocabulary_to_json(vocabulary: Vocabulary) -> dict[str, Any]:
    return vocabulary._to_json()


def vocabulary_from_json(data: Any, kind: type[Vocabulary] = Vocabulary) -> Vocabulary:
    """The vocabulary that `vocabulary_to_json` described, which must be of this kind."""
    try:
        found: Vocabulary
        if "sentencepiece" in data:
            found = SentencePieceVocab(base64.b64decode(data["sentencepiece"], validate=True))
        else:
            found = Vocab(data["tokens"], data.get("ids"))
    except (FeedlineError, AttributeError, KeyError, TypeError, ValueError) as error:
        raise DocumentError(f"its vocabulary is damaged ({error}). Build or load it again.") from None
    if not isinstance(found, kind):
        raise DocumentError(f"it needs a {kind.__name__}, not a {type(found).__name__}.")
    return found


def tokens_by_id(vocabulary: Vocabulary) -> tuple[str, ...] | None:
    """For a column's spec. None where the ids are too far apart to list."""
    return vocabulary._tokens_by_id


def processor_of(vocabulary: SentencePieceVocab) -> Any:
    """The library's SentencePieceProcessor."""
    return vocabulary._processor


def count_vocab(
    rows: Iterable[Row],
    freq_range: tuple[int | None, int | None] | None = None,
    top_k: int | None = None,
    special_tokens: Sequence[str] = (),
    special_first: bool = True,
) -> Vocab:
    """The tokens of all columns, the most frequent first and ties in text order."""
    counts = Counter(_texts(rows))
    for token in special_tokens:
        counts.pop(token, None)
    low, high = freq_range or (None, None)
    kept = [token for token, n in counts.items() if (low or 0) <= n and (high is None or n <= high)]
    kept.sort(key=lambda token: (-counts[token], token))
    return Vocab.from_list(kept[:top_k], special_tokens, special_first)


def train_sentencepiece(
    rows: Iterable[Row], vocab_size: int, character_coverage: float = 0.9995, model_type: str = "unigram"
) -> SentencePieceVocab:
    """A model of at most `vocab_size` pieces. The same rows always give the same model."""
    return _train(_texts(rows), vocab_size, character_coverage, model_type, {})


def _train(
    sentences: Iterable[str | bytes], size: int, coverage: float, model_type: str, params: Mapping[str, Any]
) -> SentencePieceVocab:
    library = require("sentencepiece")
    # The trainer holds them all anyway, and would hide an error raised while it iterates.
    lines = [line for line in sentences if line.strip()]
    if not lines:
        raise DataError("there is no text to train on. Check the input and the chosen columns.")
    model = io.BytesIO()
    options = {
        "vocab_size": size,
        "character_coverage": coverage,
        "model_type": getattr(model_type, "value", model_type),
        "hard_vocab_limit": False,
        "max_sentence_length": 2**20,  # longer ones are left out without a word
        "num_threads": 1,  # sums over threads would round differently
        "minloglevel": 2,
        **{name.removeprefix("--"): value for name, value in params.items()},
    }
    try:
        library.SentencePieceTrainer.train(sentence_iterator=iter(lines), model_writer=model, **options)
    except (RuntimeError, OSError, ValueError) as error:
        detail = str(error).rpartition("] ")[2] or str(error)
        raise PlanError(f"SentencePiece could not train. Try another vocab_size. It says: {detail}") from None
    return SentencePieceVocab(model.getvalue())


def _texts(rows: Iterable[Row]) -> Iterator[str]:
    for row in rows:
        for name, value in row.items():
            for array in value if isinstance(value, TensorList) else [np.asarray(value)]:
                if array.size and array.dtype.kind not in "OU":
                    raise DataError(f"the column {name!r} holds {array.dtype}. Choose a text column.")
                yield from array.ravel().tolist()


def _words(tokens: Iterable[str]) -> list[str]:
    if isinstance(tokens, set | frozenset):
        raise PlanError("a set's order, and so the ids, would change from run to run. Sort it.", node="Vocab")
    words = list(tokens) if isinstance(tokens, Iterable) and not isinstance(tokens, str) else None
    if words is None or not all(isinstance(word, str) for word in words):
        raise PlanError("the tokens must be a list of strings.", node="Vocab")
    return list(map(str, words))


def _is_id(number: object) -> bool:
    return isinstance(number, int | np.integer) and 0 <= int(number) <= _MAX_ID


def _read(path: str | Path) -> bytes:
    file = Location(path)
    try:
        return file.read_bytes()
    except OSError as error:
        raise DataError(f"{error.strerror}. Check the path.", place=str(file)) from None
