"""Telling apart the tokenizers that users' functions hold."""

from __future__ import annotations

import hashlib
import json
from typing import Any

from feedline.transforms.text.vocab import Vocabulary, vocabulary_to_json

_PROBE = "The Café's 12345 naïve tokens\n\n\tdon't  MATCH, 東京 🙂!"


def tokenizer_digest(value: Any) -> str | None:
    """Of a tokenizer of `tokenizers`, transformers, SentencePiece or tiktoken, or a Vocab. Else None.

    It takes the vocabulary and the ids of one text. A tokenizer's saved form would not do: it changes with
    the library's version, and with the padding and truncation of transformers' last call.
    """
    libraries = {kind.__module__.partition(".")[0] for kind in type(value).__mro__}
    if isinstance(value, Vocabulary):
        content: Any = vocabulary_to_json(value)
    elif "sentencepiece" in libraries and hasattr(value, "serialized_model_proto"):
        content = value.serialized_model_proto().hex()
    elif "tiktoken" in libraries and hasattr(value, "token_byte_values"):
        content = [value.name, value.n_vocab, value.encode_ordinary(_PROBE)]
    elif "transformers" in libraries and hasattr(value, "get_vocab"):
        content = value.get_vocab()
    elif "tokenizers" in libraries and hasattr(value, "get_vocab"):
        content = [value.get_vocab(), _probed(value)]
    else:
        return None
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()


def _probed(tokenizer: Any) -> list[int] | None:
    try:
        return list(tokenizer.encode(_PROBE).ids)
    except Exception:  # a bare one, for a word that it lacks if it has no unknown token
        return None
