"""Seeded damage. FEEDLINE_FUZZ sets how many mutations each test tries."""

import gzip
import os
import random
import re
import shutil
import subprocess
import sys

import numpy as np
import pytest
from google_crc32c import value as crc32c

import feedline as fl
from feedline.formats.records.spans import views
from feedline.formats.records.tfrecord import _masked
from feedline.sources.mindrecord import MindRecord
from feedline.sources.tfrecord import TFRecord
from feedline.sources.webdataset import WebDataset
from support.records import (
    DATA,
    example,
    floats,
    ints,
    npy,
    outcome,
    read_runs,
    strings,
    write_tar,
    write_tfrecord,
)

SEEDS = range(int(os.environ.get("FEEDLINE_FUZZ", "50")))
NUMBERS = [b"0", b"-1", b"-2", b"7", b"99999", b"4294967296", b"1e999", b"null", b"[]", b'"x"', b"9" * 30]


def mutated(data, rng):
    """Bytes are picked among those that are not padding."""
    data = bytearray(data)
    for _ in range(rng.choice([1, 1, 2, 5])):
        used = np.flatnonzero(np.frombuffer(bytes(data), np.uint8))
        if not len(used):
            break
        at = max(int(rng.choice(used)) - rng.choice([0, 0, 1, 7]), 0)
        match rng.randrange(7):
            case 0 | 1:
                data[at] ^= 1 << rng.randrange(8)
            case 2 | 3:
                data[at] = rng.choice([0, 1, 8, 10, 18, 26, 127, 128, 255])
            case 4:
                data[at : at + 8] = b"\xff" * 8
            case 5:
                data[at : at + rng.randrange(4)] = rng.randbytes(rng.randrange(4))
            case 6:
                del data[at:]
    return bytes(data)


def with_another_number(text, rng):
    number = rng.choice(list(re.finditer(rb"-?\d+", text)))
    return text[: number.start()] + rng.choice(NUMBERS) + text[number.end() :]


def written(path):
    rows = {
        "grid": [np.arange(i % 3 * 2.0).reshape(i % 3, 2)[:, : 1 + i % 2] for i in range(20)],
        "label": np.arange(20, dtype=np.uint8),
        "words": [np.array(["a", "é"][: i % 3], str) for i in range(20)],
        "boxes": [np.full((i % 2, 4), i * 100, np.int16) for i in range(20)],
    }
    fl.arrays(rows).repeat(2).batch(2, ragged=["grid", "words", "boxes"]).write(path)
    return path


def examples():
    for i in range(20):
        features = {"a": ints([i, -i, 300 * i]), "b": floats([i] * (i % 3)), "c": strings(b"x" * i)}
        yield example(features | {"d": ints([i, 200], packed=False), "e": floats([i], packed=False)})


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_a_damaged_tfrecord_file_never_gives_a_wrong_row(tmp_path, pack):
    path = write_tfrecord(tmp_path / "a.tfrecord", examples())
    right, data = outcome(TFRecord(path))[0], pack(path.read_bytes())
    for seed in SEEDS:
        path.write_bytes(mutated(data, random.Random(seed)))
        rows, errors = outcome(TFRecord(path), by_chunk=True)
        assert all(row in right or not any(row) for row in rows), seed
        # A file cut between two records is a shorter file.
        assert errors or rows == right[: len(rows)], seed


@pytest.mark.parametrize("ours", [False, True])
def test_both_parsers_agree_on_damaged_examples_with_good_checksums(tmp_path, ours):
    path = tmp_path / "a.tfrecord"
    good = (
        [record.tobytes() for run in read_runs(written(path)) for record in views(*run[:3])]
        if ours
        else list(examples())
    )
    for seed in SEEDS:
        rng, records = random.Random(seed), list(good)
        if ours and seed % 4 == 0:
            records[0] = re.sub(
                rb"-1|, \d", lambda m, r=rng: r.choice([m[0]] * 6 + [b" 0", b" 9"]), records[0]
            )
        else:
            row = rng.randrange(len(records))
            records[row] = mutated(records[row], rng)
        source = TFRecord(write_tfrecord(path, records))
        assert outcome(source, by_chunk=True) == outcome(source, by_chunk=False), seed


@pytest.mark.parametrize("name", ["arrays", "scalars", "ours"])
def test_a_damaged_mindrecord_file_gives_rows_that_fit_its_schema_or_an_error(tmp_path, name):
    """The format has no checksums, so a changed value cannot be noticed."""
    path = tmp_path / f"{name}.mindrecord"
    for ending in () if name == "ours" else ("", ".db"):
        shutil.copyfile(DATA / "mindrecord" / (path.name + ending), tmp_path / (path.name + ending))
    data = (written(path) if name == "ours" else path).read_bytes()
    header = data[8 : 8 + int.from_bytes(data[:8], "little")]
    for seed in SEEDS:
        rng = random.Random(seed)
        if seed % 3 == 0:
            text = with_another_number(header, rng)
            path.write_bytes(len(text).to_bytes(8, "little") + text + data[8 + len(text) :])
        else:
            kept = 0 if seed % 3 == 1 else 8 + len(header)
            path.write_bytes(data[:kept] + mutated(data[kept:], rng))
        source = MindRecord(path)
        for row in outcome(source)[0]:
            for cell, spec in zip(row, source.schema.values(), strict=True):
                if cell and not spec.ragged:
                    assert np.dtype(cell[0]).kind == spec.dtype.kind and len(cell[1]) == len(spec.shape), seed


@pytest.mark.parametrize("name", ["a.tar", "a.tar.gz"])
def test_a_damaged_archive_gives_all_its_samples_or_an_error(tmp_path, name):
    members = {f"{i}.{k}": v for i in range(3) for k, v in {"cls": b"1", "npy": npy(np.arange(3))}.items()}
    path = write_tar(tmp_path / name, members)
    data = path.read_bytes()
    for seed in SEEDS:
        path.write_bytes(mutated(data, random.Random(seed)))
        rows, errors = outcome(WebDataset(path))
        assert errors or len(rows) == 3, seed


CAPPED = """
import resource, sys
import feedline as fl
source = getattr(fl, sys.argv[1])
used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + 2**27, used + 2**27))
resource.setrlimit(resource.RLIMIT_CPU, (10, 10))
for path in sys.argv[2:]:
    try:
        source(path).schema
    except fl.DataError as error:
        print(error.reason)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="caps memory the way Linux does")
def test_a_huge_length_is_refused_under_a_cap_on_memory_and_time(tmp_path):
    def claiming(length):
        header = length.to_bytes(8, "little")
        return header + _masked(crc32c(header)).to_bytes(4, "little") + bytes(100)

    def reasons(kind, *contents):
        paths = [tmp_path / f"{kind}{number}" for number in range(len(contents))]
        for path, content in zip(paths, contents, strict=True):
            path.write_bytes(content)
        command = [sys.executable, "-c", CAPPED, kind, *paths]
        return subprocess.run(
            command, capture_output=True, text=True, check=True, timeout=100
        ).stdout.splitlines()

    past, within, packed = reasons(
        "tfrecord", claiming(2**62), claiming(2**30), gzip.compress(claiming(2**31))
    )
    assert "the limit is" in past and "cut off" in within and "the limit is" in packed
    assert "header is damaged" in reasons("mindrecord", (2**40).to_bytes(8, "little") + b"{}")[0]
