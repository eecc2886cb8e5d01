"""Telling a compression from a file's first bytes, as record files are often named without it."""

from __future__ import annotations

_SIGNATURES = {b"\x1f\x8b": "gzip", b"BZh": "bz2", b"\xfd7zXZ\0": "xz", b"\x28\xb5\x2f\xfd": "zstd"}


def compression_of(head: bytes) -> str | None:
    if head[1:4] == b"\x2a\x4d\x18" and head[0] >> 4 == 5:  # a skippable frame, which pzstd writes first
        return "zstd"
    return next((name for signature, name in _SIGNATURES.items() if head.startswith(signature)), None)
