"""Record files for tests, built without the engine's own encoders."""

import io
import struct
import tarfile
from pathlib import Path

import numpy as np

from feedline import FeedlineError
from feedline.data import Failure
from feedline.data.columns import cells, to_public
from feedline.formats.records import tfrecord
from feedline.formats.records.tfrecord import framed
from support.rows import frozen

DATA = Path(__file__).parents[1] / "conformance" / "corpus" / "data"
PNG_START = b"\x89PNG\r\n\x1a\n"


def varint(value):
    value %= 2**64
    return bytes([value]) if value < 128 else bytes([value % 128 + 128]) + varint(value // 128)


def field(number, message):
    return varint(number * 8 + 2) + varint(len(message)) + message


def ints(values, packed=True):
    if packed:
        return field(3, field(1, b"".join(map(varint, values))) if values else b"")
    return field(3, b"".join(b"\x08" + varint(value) for value in values))


def floats(values, packed=True):
    parts = [struct.pack("<f", value) for value in values]
    if packed:
        return field(2, field(1, b"".join(parts)) if values else b"")
    return field(2, b"".join(b"\x0d" + part for part in parts))


def strings(*values):
    return field(1, b"".join(field(1, value) for value in values))


def example(features):
    """`features` is a dict, or a list of pairs in which a name may recur."""
    pairs = features.items() if isinstance(features, dict) else features
    return field(1, b"".join(field(1, field(1, name.encode()) + field(2, value)) for name, value in pairs))


def write_tfrecord(path, records):
    path.write_bytes(b"".join(framed(r if isinstance(r, bytes) else example(r)) for r in records))
    return path


def read_runs(path):
    with path.open("rb") as file:
        yield from tfrecord.read_runs(file, str(path))


def write_tar(path, members):
    with tarfile.open(path, "w:gz" if path.suffix == ".gz" else "w") as archive:
        for name, data in members.items():
            info = tarfile.TarInfo(name)
            info.size = len(data)
            archive.addfile(info, io.BytesIO(data))
    return path


def npy(array):
    file = io.BytesIO()
    np.save(file, array)
    return file.getvalue()


def flip(path, offset):
    data = bytearray(path.read_bytes())
    data[offset] ^= 0x10
    path.write_bytes(data)


def outcome(source, by_chunk=False):
    """All that a source's reader gives: its rows, with None for failed cells, and its errors."""
    rows, errors = [], []
    try:
        reader = source.reader
        names = list(reader.schema)
        indexed = hasattr(reader, "read")
        for run in [reader.read(np.arange(reader.count), names)] if indexed else reader.scan(names, by_chunk):
            columns = run() if callable(run) else run
            for row in zip(*(cells(columns[name]) for name in names), strict=True):
                errors += [(cell.place, cell.reason) for cell in row if isinstance(cell, Failure)]
                rows.append([None if isinstance(cell, Failure) else frozen(to_public(cell)) for cell in row])
    except FeedlineError as error:
        errors.append((error.place, error.reason))
    return rows, errors
