"""Tables whose rows or shards differ: nothing vanishes, and no value changes."""

import csv
import io
import json
import math
import random

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from PIL import Image

import feedline as fl
from feedline import vision as v
from support.tables import plain, saved

pytestmark = pytest.mark.filterwarnings("error::feedline.DataWarning")
CHATS = [
    [{"role": "user", "content": "é?"}, {"role": "assistant", "content": "007"}],
    [{"role": "assistant", "tool_calls": [{"name": "add", "arguments": {"a": 2**60, "b": [1.5]}}]}],
    [],
]


def lines(folder, rows):
    return saved(folder, "a.jsonl", "".join(json.dumps(row) + "\n" for row in rows))


def shards(folder, *tables):
    for number, table in enumerate(tables):
        pq.write_table(pa.table(table), folder / f"{number}.parquet")
    return folder


def values(ds, name="x"):
    return [row[name] for row in plain(ds)]


@pytest.mark.parametrize("tidy", [True, False])
def test_quoted_cells_keep_their_line_ends(tmp_path, tidy):
    cells, text = ["a\r\nb", "a\rb", "a\n\nb", " a\n", '"\r\n"'], io.StringIO()
    csv.writer(text).writerows([["x", "y"], *([cell, "z"] for cell in cells)])
    assert values(fl.csv(saved(tmp_path, "a.csv", text.getvalue()), tidy=tidy)) == cells


@pytest.mark.parametrize(
    "cells",
    [
        ["113803", "373450", "A/5 21171", "330877"],
        ["250.1", "038.10"],
        ["1.5", "1234567890123456789"],
        ["1", "123456789012345678901234567890"],
        ["12", "007"],
        ["12345", "2310009E13"],
        ["1.0", "12345678901234567891.0"],
    ],
)
def test_a_column_that_numbers_would_change_is_text(tmp_path, cells):
    assert values(fl.csv(saved(tmp_path, "a.csv", "\n".join(["x", *cells])))) == cells


@pytest.mark.parametrize(("usual", "late"), [("1", "007"), ("1.5", "038.10"), ("1.5", "1234567890123456789")])
def test_a_late_code_is_never_rounded(tmp_path, usual, late):
    with pytest.raises(fl.DataError, match=f"line 1502.*{late}.*types="):
        list(fl.csv(saved(tmp_path, "a.csv", "\n".join(["x", *[usual] * 1500, late]))))


def test_a_lone_word_among_numbers_is_pointed_out(tmp_path):
    path = saved(tmp_path, "a.csv", "\n".join(["x", *map(str, range(50)), "unknown"]))
    with pytest.warns(fl.DataWarning, match="'x' is text only because.*'unknown'"):
        list(fl.csv(path))
    assert values(fl.csv(path, missing=["unknown"], fill={"x": -1}))[-2:] == [49, -1]


def test_codes_that_become_one_number_are_pointed_out(tmp_path):
    with pytest.warns(fl.DataWarning, match=r"1\.1 and 1\.10 become one number"):
        list(fl.csv(saved(tmp_path, "a.csv", "x\n1.1\n1.9\n1.10\n")))
    assert values(fl.csv(saved(tmp_path, "b.csv", "x\n1\n1.0\n1.50\n1e5\n"))) == [1, 1, 1.5, 1e5]


def test_stray_quotes_are_named(tmp_path):
    path = saved(tmp_path, "a.tsv", 'x\ttext\n1\t"Never\n2\tgood\n3\t12"\n4\tfine\n')
    with pytest.warns(fl.DataWarning, match="line 2.*quote=''"):
        list(fl.csv(path))
    assert values(fl.csv(path, quote=""), "text") == ['"Never', "good", '12"', "fine"]


@pytest.mark.parametrize("row", [3, 2500])
@pytest.mark.parametrize(("extra", "name"), [({"r": 0.5}, "r"), ({"m": {"a": 1, "r": 0.5}}, "m.r")])
def test_a_rare_or_late_key_is_named_once_a_run_and_can_be_read(tmp_path, row, extra, name):
    path = lines(tmp_path, [{"x": n, "m": {"a": 1}} | (extra if n == row else {}) for n in range(3000)])
    ds = fl.jsonl(path)
    for _ in range(2):
        with pytest.warns(fl.DataWarning, match=f"key '{name}'") as caught:
            assert len(list(ds.batch(500).repeat(2))) == 12
        assert (len(caught), ds.ignored) == (1, [f"{path}, key {name}"])
    assert values(fl.jsonl(path, fill={name: -1}), name)[row - 1 : row + 1] == [-1, 0.5]
    assert len(list(fl.jsonl(path, columns=["x"]))) == 3000


def test_long_ids_among_floats_keep_their_digits(tmp_path):
    assert values(fl.jsonl(lines(tmp_path, [{"x": 1.5}, {"x": 2**60 + 1}]))) == ["1.5", str(2**60 + 1)]
    assert values(
        fl.jsonl(
            lines(
                tmp_path,
                [{"x": 1}, {"x": 2**70}],
            ),
            types={"x": "str"},
        )
    ) == ["1", str(2**70)]


@pytest.mark.parametrize("indent", [None, 2])
def test_a_json_array_gives_the_rows_of_its_lines(tmp_path, indent):
    rows = [{"x": n, "text": '],\n{"é' * (n % 9), "v": [n] * (n % 3 + 1)} for n in range(2000)]
    text = json.dumps(rows, indent=indent, ensure_ascii=False)
    assert plain(fl.jsonl(saved(tmp_path, "a.json", "\ufeff" + text))) == rows
    with pytest.raises(fl.DataError, match="cut off"):
        list(fl.jsonl(saved(tmp_path, "a.json", text[:-1])))


@pytest.mark.parametrize("kind", ["jsonl", "parquet", "csv"])
def test_declared_json_is_kept_whole(tmp_path, kind):
    lines(tmp_path, [{"x": chat} for chat in CHATS])
    pq.write_table(pa.table({"x": CHATS}), tmp_path / "a.parquet")
    with (tmp_path / "a.csv").open("w", newline="") as file:
        csv.writer(file).writerows([["x"], *([json.dumps(chat)] for chat in CHATS)])
    ds = getattr(fl, kind)(tmp_path / f"a.{kind}", types={"x": "json"})
    assert list(map(json.loads, values(ds))) == CHATS


def test_declared_json_may_change_its_form(tmp_path):
    found = [{"a": 1}] * 1200 + [[1, "b"], "text", 5, {"a": {"b": None}}, None]
    ds = fl.jsonl(lines(tmp_path, [{"n": 1, "x": each} for each in found]), types={"x": "json"})
    assert list(map(json.loads, values(ds))) == found


@pytest.mark.parametrize("kind", ["jsonl", "parquet"])
@pytest.mark.parametrize("first", [[[1], [2, 3]], [[1], [2]]])
def test_ragged_lists(tmp_path, kind, first):
    found = [first, [], [[], [4, 5, 6]], [[7, 8], [9, 10]]]
    lines(tmp_path, [{"x": each} for each in found])
    pq.write_table(pa.table({"x": found}), tmp_path / "a.parquet", row_group_size=1)
    ds = getattr(fl, kind)(tmp_path / f"a.{kind}")
    assert values(ds) == found
    padded = [[[-1, -1, -1], [-1, -1, -1]], [[-1, -1, -1], [4, 5, 6]], [[7, 8, -1], [9, 10, -1]]]
    assert values(ds.padded_batch(4, pad_value=-1))[0][1:] == padded
    assert values(ds.bucket_by_length("x", [9], 4, pad_value=-1))[0][1:] == padded
    with pytest.raises(fl.FeedlineError, match="padded_batch"):
        list(ds.batch(4))


@pytest.mark.parametrize(
    ("first", "second", "both"),
    [
        (pa.array([1], pa.int8()), [2**40], [1, 2**40]),
        ([1], [2.5], [1.0, 2.5]),
        ([None], ["a"], ["", "a"]),
        (["a"], [None], ["a", ""]),
        (pa.array(["a"]).dictionary_encode(), pa.array(["b"], pa.large_string()), ["a", "b"]),
        ([[]], [[1.5]], [[], [1.5]]),
        (pa.array([[1, 2]], pa.list_(pa.int32(), 2)), [[3]], [[1, 2], [3]]),
    ],
)
def test_shards_whose_types_differ(tmp_path, first, second, both):
    assert repr(values(fl.parquet(shards(tmp_path, {"x": first}, {"x": second})))) == repr(both)


def test_joining_shards_rounds_no_id(tmp_path):
    with pytest.raises(fl.DataError, match="types="):
        list(fl.parquet(shards(tmp_path, {"x": [2**60 + 1]}, {"x": [0.5]})))


def test_shards_of_text_and_numbers_need_a_type(tmp_path):
    shards(tmp_path, {"x": [1]}, {"x": ["b"]})
    with pytest.raises(fl.DataError, match=r"1\.parquet.*types="):
        list(fl.parquet(tmp_path))
    assert values(fl.parquet(tmp_path, types={"x": "str"})) == ["1", "b"]


def test_a_column_that_some_shards_lack(tmp_path):
    shards(tmp_path, {"n": [1]}, {"x": [5], "n": [2]})
    assert plain(fl.parquet(tmp_path, fill={"x": -1})) == [{"n": 1, "x": -1}, {"n": 2, "x": 5}]
    with pytest.warns(fl.DataWarning, match="lacks 'x'"), pytest.raises(fl.DataError, match="fill"):
        list(fl.parquet(tmp_path))


@pytest.mark.parametrize(
    ("stored", "fill", "filled"),
    [
        (pa.array([True, None]), False, False),
        (pa.array([1, None], pa.uint8()), 255, 255),
        (pa.array([1, None]), 2.0, 2),
        (pa.array([1.5, None], pa.float32()), -math.inf, -math.inf),
        (pa.array(["a", None]), "none", "none"),
        (pa.array([[1], None]), [], []),
        (pa.array([[1], None]), [7, 8], [7, 8]),
        (pa.array([["a"], None]), ["b"], ["b"]),
        (pa.array([b"ab", None]), b"c", [99]),
        (pa.array([b"ab", None], pa.binary(2)), b"", []),
        (pa.array([0, None], pa.date32()), "1970-01-02", "1970-01-02"),
    ],
)
def test_any_fill_that_suits_the_column(tmp_path, stored, fill, filled):
    assert values(fl.parquet(shards(tmp_path, {"x": stored}), fill={"x": fill}))[1] == filled


@pytest.mark.parametrize("seed", range(6))
def test_a_null_never_holds_another_rows_bytes(tmp_path, seed):
    rng = random.Random(seed)
    found = [rng.choice([None, rng.randbytes(4)]) for _ in range(100)]
    stored = pa.array(found, [pa.binary(4), pa.binary(), pa.large_binary()][seed % 3])
    pq.write_table(pa.table({"x": stored}), tmp_path / "a.parquet", use_dictionary=seed < 3)
    assert list(map(bytes, values(fl.parquet(tmp_path, fill={"x": b""})))) == [each or b"" for each in found]


def hub_folder(folder, features, **columns):
    (folder / "data").mkdir()
    table = pa.table(columns, metadata={"huggingface": json.dumps({"info": {"features": features}})})
    for split, rows in (("train", table[1:]), ("test", table[:1])):
        pq.write_table(rows, folder / "data" / f"{split}-00000-of-00001.parquet")
    return folder


def test_a_hub_folder_is_read_as_it_comes(tmp_path):
    pixels = np.arange(36, dtype=np.uint8).reshape(3, 4, 3)
    Image.fromarray(pixels).save(file := io.BytesIO(), "PNG")
    features = {
        "picture": {"_type": "Image"},
        "clip": {"_type": "Audio"},
        "kind": {"_type": "ClassLabel", "names": ["cat", "dog"]},
    }
    picture, clip = ([{"bytes": data, "path": None}] * 2 for data in (file.getvalue(), b"RIFF"))
    hub_folder(tmp_path, features, picture=picture, clip=clip, kind=[0, 1])
    ds = fl.parquet(tmp_path, split="train")
    assert [spec.role for spec in ds.schema.values()] == ["encoded_image", "encoded_audio", "label"]
    (row,) = plain(ds.map(v.Decode(), "picture"))
    assert (row["picture"], ds.class_names[row["kind"]]) == (pixels.tolist(), "dog")


def test_hub_files_that_are_only_named(tmp_path):
    stored = pa.array([{"path": "a.wav"}] * 2, pa.struct({"bytes": pa.binary(), "path": pa.string()}))
    hub_folder(tmp_path, {"x": {"_type": "Audio"}}, x=stored)
    with pytest.raises(fl.DataError, match=r"only names its files.*'x\.path'"):
        list(fl.parquet(tmp_path, split="train"))
    ds = fl.parquet(tmp_path, split="train", types={"x.path": "str"})
    assert plain(ds.project("x.path")) == [{"x.path": "a.wav"}]
