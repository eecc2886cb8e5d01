"""A node's vocabulary: getting it, and saving it for whoever reads the ids later."""

from __future__ import annotations

from pathlib import Path

from feedline._wording import counted
from feedline.document.model import OUT
from feedline.errors import DataError
from feedline.formats.atomic import write_atomically
from feedline.transforms.text.vocab import SentencePieceVocab, Vocab
from feedline_studio.preview.requests import Token
from feedline_studio.preview.snapshot import Snapshot


def vocabulary_at(
    node_id: str, may_scan: bool, snapshot: Snapshot, token: Token
) -> Vocab | SentencePieceVocab:
    found: Vocab | SentencePieceVocab = snapshot.build(token, may_scan).product_at(node_id).ports[OUT]
    return found


def usual_file_name(vocabulary: Vocab | SentencePieceVocab) -> str:
    return "vocab.txt" if isinstance(vocabulary, Vocab) else "vocab.model"


def save_vocabulary(node_id: str, path: Path, snapshot: Snapshot, token: Token) -> str:
    """As the file that the vocabulary's `from_file` reads. Returns what to tell the user."""
    vocabulary = vocabulary_at(node_id, True, snapshot, token)
    data = _lines(vocabulary) if isinstance(vocabulary, Vocab) else vocabulary.model
    try:
        write_atomically(path, data)
    except OSError as error:
        raise DataError(f"it cannot be written: {error.strerror}.", place=str(path)) from None
    return f"Saved {counted(len(vocabulary), 'token')} to {path}"


def _lines(vocabulary: Vocab) -> bytes:
    ids = vocabulary.vocab()
    if list(ids.values()) != list(range(len(ids))):
        raise DataError("The ids have gaps, so the lines of a file cannot give them. Number them from 0.")
    if (odd := next((each for each in ids if not each or "\n" in each or "\r" in each), None)) is not None:
        raise DataError(f"The token {odd[:40]!r} cannot be a line of a file. Leave it out of the vocabulary.")
    return "".join(f"{each}\n" for each in ids).encode()
