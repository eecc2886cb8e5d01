"""Measures kept in the user's cache folder, by the version of the file that each row came from."""

from __future__ import annotations

import hashlib
import zipfile
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from feedline.data import Array
from feedline.inspection.audit.sources import AuditedSource
from feedline.plan import Map, walk
from feedline.plan.excluding import has_file_per_row
from feedline.storage import Location
from feedline.storage.atomic import atomic_path
from feedline.storage.folders import cache_folder

_FORMAT = 1
"""Raise it when a measure changes."""
_UNKNOWN = 0


@dataclass
class Measured:
    """A source's rows, by their numbers."""

    records: Array
    done: Array
    errors: dict[int, str]
    """Why each unreadable row is so."""


class Store:
    """A cache that is missing, damaged or cannot be written only costs time."""

    def __init__(self, audited: AuditedSource, check: Callable[[], object]) -> None:
        source, reader = audited.source, audited.source.reader
        self._keys: Array | None = None
        self._whole = _UNKNOWN
        # Whether there is a column of paths changes no measure.
        where = ascii(
            {k: v for k, v in source.arguments().items() if k != "paths" or not isinstance(v, bool)}
        )
        if any(isinstance(node, Map) for node in walk(audited.plan)):
            pass  # the rows depend on more than the source's files
        elif has_file_per_row(source) and audited.is_image and reader.count is not None:
            places = ((check(), reader.locate(row))[1] for row in range(reader.count))
            self._keys = np.array([_versioned(Location(place)) for place in places], np.uint64)
        elif (files := [_versioned(Location(file)) for file in reader.files()]) and _UNKNOWN not in files:
            self._whole = _key(files)
        name = _key(_FORMAT, source.kind, where, audited.columns)
        self._file = cache_folder("audit") / f"{name:016x}.npz"

    def load(self, into: Measured) -> Measured:
        """With what is known of the rows. A stream gets its length from it."""
        with suppress(OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile):
            if self._keys is None and self._whole == _UNKNOWN:
                return into
            with np.load(self._file) as kept:
                keys, records = kept["keys"], kept["records"]
                errors = dict(zip(kept["bad"].tolist(), kept["errors"].tolist(), strict=True))
            if records.dtype != into.records.dtype or not len(keys):
                return into
            if self._keys is None:
                is_same = keys.tolist() == [self._whole]
                return Measured(records, np.ones(len(records), bool), errors) if is_same else into
            order = np.argsort(keys)
            at = order[np.searchsorted(keys[order], self._keys).clip(max=len(keys) - 1)]
            done = (keys[at] == self._keys) & (self._keys != _UNKNOWN)
            bad = np.flatnonzero(done & np.isin(at, list(errors))).tolist()
            return Measured(records[at], done, {row: errors[int(at[row])] for row in bad})
        return into

    def save(self, measured: Measured, lasting: Array, is_complete: bool) -> None:
        """Keep the `lasting` rows: a failure to reach a file may pass, unlike a failure to decode it."""
        if self._keys is not None:
            keys = np.where(lasting, self._keys, np.uint64(_UNKNOWN))
        elif self._whole != _UNKNOWN and is_complete:
            keys = np.array([self._whole], np.uint64)
        else:
            return
        bad, errors = np.array(list(measured.errors), np.int64), np.array(list(measured.errors.values()), str)
        with suppress(OSError):
            self._file.parent.mkdir(parents=True, exist_ok=True)
            with atomic_path(self._file) as temporary, temporary.open("wb") as file:
                np.savez(file, keys=keys, records=measured.records, bad=bad, errors=errors)


def _key(*parts: object) -> int:
    return int.from_bytes(hashlib.sha256(ascii(parts).encode()).digest()[:8], "little")


def _versioned(file: Location) -> int:
    version = file.version()
    return _UNKNOWN if version == "missing" else _key(str(file), version)
