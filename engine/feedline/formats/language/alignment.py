"""Which tokens stand for which characters. From version 1 on, `tokenizers` gives no offsets."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from feedline.data import Array
from feedline.errors import DataError
from feedline.formats.language.tokenizer import TokenizerFile

_SPACES = b" \t\n\r\x0b\x0c"


def covering(tokenizer: TokenizerFile, text: str, ids: Array, spans: Sequence[tuple[int, int]]) -> Array:
    """For each token of a text, whether any part of it lies in one of the spans, which are in order."""
    pieces = list(map(tokenizer.pieces.__getitem__, ids.tolist()))
    whole = b"".join(pieces)
    borders = [0, *(border for span in spans for border in span), len(text)]
    parts = [text[start:stop] for start, stop in pairwise(borders)]
    spelled = [part.encode() for part in parts]
    if b"".join(spelled) == whole:
        places = np.cumsum([len(part) for part in spelled[:-1]], dtype=np.int64)
    else:
        places = _places_after_normalizing(tokenizer, parts, whole)
    stops = np.cumsum(np.fromiter(map(len, pieces), np.int64, len(pieces)))
    covered = np.zeros(len(ids), bool)
    for start, stop in places.reshape(-1, 2).tolist():
        if stop > start:
            covered[stops.searchsorted(start, "right") : stops.searchsorted(stop) + 1] = True
    return covered


def _places_after_normalizing(tokenizer: TokenizerFile, parts: list[str], whole: bytes) -> Array:
    """Each part is spelled as the tokenizer spells it alone. Only the spaces at its ends may then differ."""
    spelled = [b"".join(tokenizer.pieces[n] for n in ids.tolist()) for ids in tokenizer.encode(parts, False)]
    solid = [part.translate(None, _SPACES) for part in spelled]
    if b"".join(solid) != whole.translate(None, _SPACES):
        raise DataError(
            "the assistant's words cannot be found with certainty: the tokenizer makes other tokens of them "
            "alone than within the conversation. Use a template that sets them apart with special tokens."
        )
    # Where each byte that is no space lies, between one before the first and one after the last.
    found = np.flatnonzero(~np.isin(np.frombuffer(whole, np.uint8), list(_SPACES)))
    anchors = np.concatenate([[-1], found, [len(whole)]])
    places, count, spaces = [], 0, 0
    for part, bare in zip(spelled[:-1], solid, strict=False):
        count += len(bare)
        spaces = len(part) - len(part.rstrip(_SPACES)) + (0 if bare else spaces)
        places.append(min(anchors[count] + 1 + spaces, anchors[count + 1]))
    return np.array(places, np.int64)
