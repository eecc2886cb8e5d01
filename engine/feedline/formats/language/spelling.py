"""The text that a vocabulary's tokens stand for."""

from __future__ import annotations

import re
from functools import cache
from typing import Literal, TypeAlias

Spelling: TypeAlias = Literal["bytes", "pieces", "words"]
"""GPT-2's letter for each byte; SentencePiece's ▁ for a space; or words, which ## continues."""

_BYTE = re.compile(r"<0x([0-9A-F]{2})>")


@cache
def _bytes_by_letter() -> dict[int, int]:
    """Bytes that print stand for themselves. The others take the letters from 256 on."""
    unprintable = [*range(33), *range(127, 161), 173]
    return {256 + number: byte for number, byte in enumerate(unprintable)}


def spelled(token: str, spelling: Spelling) -> bytes:
    """As UTF-8, of which one token may hold only a part of a character. Not for added tokens."""
    if spelling == "bytes":
        return token.translate(_bytes_by_letter()).encode("latin-1", "replace")
    if spelling == "words":
        return (token[2:] if token.startswith("##") else " " + token.removesuffix("</w>")).encode()
    if byte := _BYTE.fullmatch(token):
        return bytes.fromhex(byte[1])
    return token.replace("▁", " ").encode()
