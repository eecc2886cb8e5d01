"""Damaged tables give rows or errors of our own, and agree with the standard library where it reads them."""

import csv
import io
import json
import os
import random
import tarfile

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import feedline as fl
from feedline.formats.records.tar import read_members
from feedline.formats.tables import json_array
from feedline.sources.csv import Csv
from feedline.sources.jsonl import JsonLines
from feedline.sources.parquet import Parquet
from support.records import outcome
from support.tables import saved

pytestmark = pytest.mark.filterwarnings("ignore::feedline.DataWarning")
SEEDS = range(int(os.environ.get("FEEDLINE_FUZZ", "50")))
PIECES = [*'{}[]",:\\\n\r\t 0-.eé\0', "null", "\\u", "\\ud800", "1e999", "9" * 25, "[[", '""', ""]


def changed(text, rng):
    for _ in range(rng.randrange(4)):
        at = rng.randrange(len(text))
        text = text[:at] + rng.choice(PIECES) + text[at + rng.randrange(3) :]
    return text


def value(rng, depth=0):
    match rng.randrange(4 if depth > 2 else 7):
        case 0:
            return rng.choice([None, True, 0.5, -1e30])
        case 1:
            return rng.choice([0, -7, 2**53 + 1, 2**64])
        case 2 | 3:
            return "".join(rng.choices('a1"\\\né],', k=rng.randrange(4)))
        case 4 | 5:
            return [value(rng, depth + 1) for _ in range(rng.randrange(3))]
    return {key: value(rng, depth + 1) for key in rng.sample(["a", "b", "a.b", ""], rng.randrange(3))}


def test_an_array_is_cut_into_the_items_that_json_finds(monkeypatch):
    for seed in SEEDS:
        rng = random.Random(seed)
        monkeypatch.setattr(json_array, "_FIRST_PART", rng.randrange(1, 20))
        monkeypatch.setattr(json_array, "_LARGEST_PART", rng.randrange(1, 40))
        text = changed(json.dumps([value(rng) for _ in range(8)], indent=rng.choice([None, 1])), rng)
        try:
            right = json.loads(text)
        except ValueError:
            right = None
        try:
            blocks = json_array.array_blocks(io.BytesIO(text.encode()), "a.json", "utf-8")
            found = [json.loads(item) for block in blocks for item in block.texts]
        except fl.DataError:
            found = None
        assert found == (right if isinstance(right, list) else None), seed


def test_objects_of_any_form_give_rows_or_errors(tmp_path):
    for seed in SEEDS:
        rng = random.Random(seed)
        forms = [value(rng) for _ in range(3)]
        rows = [{key: rng.choice(forms) for key in "xyz" if rng.random() < 0.7} for _ in range(6)]
        text = changed("".join(json.dumps(row) + "\n" for row in rows), rng)
        options = rng.choice([{}, {"types": {"x": "json"}}, {"fill": {"y": rng.choice([0, "", []])}}])
        assert any(outcome(JsonLines(saved(tmp_path, "a.jsonl", text), **options))), seed


def test_good_csv_rows_are_those_of_the_csv_module(tmp_path):
    for seed in SEEDS:
        rng, file = random.Random(seed), io.StringIO()
        rows = [["".join(rng.choices('a1,"\r\n é', k=rng.randrange(5))) for _ in "ab"] for _ in range(6)]
        csv.writer(file).writerows(rows)
        text = changed(file.getvalue(), rng)
        path = saved(tmp_path, "a.csv", text)
        outcome(Csv(path))  # it lets only Feedline's errors pass
        try:
            found = list(fl.csv(path, ",", ["a", "b"], infer_types=False, tidy=False))
        except fl.DataError:
            assert text != file.getvalue(), seed
        else:
            right = [row for row in csv.reader(io.StringIO(text, "")) if row]
            assert [[cell.item() for cell in row.values()] for row in found] == right, seed


def test_a_damaged_parquet_footer_gives_rows_or_errors(tmp_path):
    rows = {"n": [1, None], "v": [[[1], []], None], "s": [{"bytes": b"a", "path": "p"}] * 2, "t": ["a", "é"]}
    pq.write_table(pa.table(rows), path := tmp_path / "a.parquet", store_schema=False)
    data = path.read_bytes()
    for seed in SEEDS:
        rng = random.Random(seed)
        at = len(data) - 1 - rng.randrange(int.from_bytes(data[-8:-4], "little") + 8)
        path.write_bytes(data[:at] + bytes([data[at] ^ 1 << rng.randrange(8)]) + data[at + 1 :])
        found, errors = outcome(Parquet(path))
        assert errors or len(found) == 2, seed


def test_members_are_those_that_tarfile_wrote():
    for seed in SEEDS:
        rng, file = random.Random(seed), io.BytesIO()
        names = ["/".join(rng.choices(["a", "é", "b" * 40, "c d"], k=rng.randrange(1, 4))) for _ in range(5)]
        members = [(name, rng.randbytes(rng.choice([0, 1, 511, 512, 513]))) for name in names]
        with tarfile.open(fileobj=file, mode=rng.choice(["w", "w:gz"]), format=seed % 3) as archive:
            for name, data in members:
                info = tarfile.TarInfo(name)
                info.size, info.mtime = len(data), rng.choice([0, 1.5])
                archive.addfile(info, io.BytesIO(data))
        found = read_members(io.BufferedReader(io.BytesIO(file.getvalue())), "a.tar", lambda name: True)
        assert [member[:2] for member in found] == members, seed
