"""The steps that handle many records at once give what a loop over them would."""

import random
from itertools import accumulate

import numpy as np
import pytest

from feedline import DataError
from feedline.formats.records import spans, tfrecord
from support.records import read_runs


def written(path, count=50):
    rng = random.Random(0)
    records = [rng.randbytes(rng.randrange(7)) for _ in range(count)]
    path.write_bytes(b"".join(map(tfrecord.framed, records)))
    return records


def test_an_intact_run_needs_no_checksum_for_each_record(tmp_path, monkeypatch):
    records = written(path := tmp_path / "a.tfrecord", 500)
    calls, crc32c = [], tfrecord.crc32c
    monkeypatch.setattr(tfrecord, "crc32c", lambda data: calls.append(data) or crc32c(data))
    (run,) = read_runs(path)
    assert [each.tobytes() for each in spans.views(run.data, run.starts, run.lengths)] == records
    assert not run.damaged.any()
    assert len(calls) < 5


def test_a_flip_in_any_byte_of_a_run_is_blamed_on_its_record(tmp_path):
    records = written(path := tmp_path / "a.tfrecord")
    whole, rng = path.read_bytes(), random.Random(1)
    for row, start in enumerate(accumulate((len(each) + 16 for each in records[:-1]), initial=0)):
        for at in range(start, start + len(records[row]) + 16):
            path.write_bytes(whole[:at] + bytes([whole[at] ^ 1 << rng.randrange(8)]) + whole[at + 1 :])
            if at < start + 12:
                with pytest.raises(DataError, match=f"offset {start}\\b"):
                    list(read_runs(path))
            else:
                (run,) = read_runs(path)
                assert np.flatnonzero(run.damaged).tolist() == [row]


@pytest.mark.parametrize("seed", range(30))
def test_spans_are_gathered_as_slices_would_give_them(seed):
    rng = np.random.default_rng(seed)
    data = rng.integers(0, 256, rng.choice([1, 40, 300, 20_000]), np.uint8)
    lengths = rng.integers(rng.integers(0, len(data)), len(data) + 1, 9) * (rng.random(9) < seed % 4 / 3)
    starts = rng.integers(0, len(data) - lengths + 1)
    slices = [data[start : start + length].tolist() for start, length in zip(starts, lengths, strict=True)]
    assert spans.joined(data, starts, lengths).tolist() == [byte for each in slices for byte in each]
    rows = spans.rows_at(data, starts, int(lengths.max()) + 5)
    assert [row[:length].tolist() for row, length in zip(rows, lengths, strict=True)] == slices
