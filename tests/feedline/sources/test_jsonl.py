import json
import random
from contextlib import suppress

import numpy as np
import pytest

import feedline as fl
from support.tables import plain, saved, scanned

OBJECTS = [
    {"text": "2024-01-01", "label": 1, "x": 2, "ids": [1, 2], "m": {"ok": True}, "o": [{"box": [1.5, 2]}]},
    {
        "text": "é",
        "label": 0,
        "x": 0.5,
        "ids": [],
        "m": {"ok": False},
        "o": [{"box": [3, 4]}, {"box": [5, 6]}],
    },
]
CLEAN = "".join(json.dumps(found) + "\n" for found in OBJECTS)
ROWS = [
    {"text": "2024-01-01", "label": 1, "x": 2.0, "ids": [1, 2], "m.ok": True, "o.box": [[1.5, 2]]},
    {"text": "é", "label": 0, "x": 0.5, "ids": [], "m.ok": False, "o.box": [[3, 4], [5, 6]]},
]


def read(folder, content, **options):
    return fl.jsonl(saved(folder, "t.jsonl", content), **options)


@pytest.mark.parametrize(
    "content", [CLEAN, CLEAN[:-1], "\ufeff" + CLEAN.replace("\n", "\r\n\r\n"), CLEAN.replace("\n", " \n")]
)
def test_objects_become_typed_columns(tmp_path, content):
    dataset = read(tmp_path, content)
    assert plain(dataset) == ROWS
    assert list(map(str, dataset.schema.values())) == [
        "str[] text", "int64[] label", "float64[]", "int64[-1]", "bool[]", "float64[-1, -1]",
    ]  # fmt: skip


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('{"a": 1,}', "not valid JSON"),
        ("null", "not a JSON object"),
        ('{"a": 1}{"a": 2}', "not valid JSON"),
        ('{"a": 1.5}', "'a' holds 1.5.*'float64'"),
        ('{"a": "1"}', "'a' holds '1'.*types="),
        ('{"a": true}', "'a' holds True"),
        ('{"a": [1]}', "not nested like"),
        ('{"a": 99999999999999999999}', "64 bits"),
        ('{"A": 1}', "'a' has no value.*fill="),
        ('{"a":' + "[" * 50_000 + "]" * 50_000 + "}", "too deep"),
    ],
    ids=lambda value: value[:20],
)
def test_a_late_bad_line_is_named_and_can_be_skipped(tmp_path, line, message):
    dataset = read(tmp_path, '{"a": 1}\n' * 1200 + "\n" + line + '\n{"a": 2}\n')
    with pytest.raises(fl.DataError, match=rf"line 1202: .*{message}"):
        list(dataset.batch(400))
    assert plain(dataset.skip(1200).with_options(on_error="skip")) == [{"a": 2}]


def test_declared_types_take_numbers_and_text_alike(tmp_path):
    content = '{"id": 7, "n": "3", "c": "b", "v": [1]}\n{"id": "007", "n": 4, "c": "a", "v": null}\n'
    dataset = read(tmp_path, content, types={"id": str, "n": "uint8", "c": "class"}, fill={"v": 0})
    assert plain(dataset) == [{"id": "7", "n": 3, "c": 1, "v": [1]}, {"id": "007", "n": 4, "c": 0, "v": []}]
    assert dataset.schema["n"].dtype == np.uint8
    with pytest.raises(fl.DataError, match="does not fit uint8"):
        list(read(tmp_path, '{"n": 300}\n', types={"n": "uint8"}))


def test_a_rare_key_is_a_column_only_if_it_is_named(tmp_path):
    content = '{"a": 1, "note": "x"}\n{"a": 2}\n{"a": 3}\n'
    assert list(read(tmp_path, content).schema) == ["a"]
    assert [row["note"] for row in plain(read(tmp_path, content, fill={"note": ""}))] == ["x", "", ""]


@pytest.mark.parametrize(
    ("content", "message"),
    [("", "no rows"), ('[\n{"a": 1},\n{"a": 2},\n]', "line 4.*not a valid JSON array")],
)
def test_a_file_without_objects_says_so(tmp_path, content, message):
    with pytest.raises(fl.DataError, match=message):
        list(read(tmp_path, content))


def test_damaged_files_give_the_same_cells_whichever_columns_are_read(tmp_path):
    rng, compared = random.Random(0), 0
    for _ in range(150):
        content = bytearray(CLEAN.encode() * 2)
        for _ in range(rng.randint(1, 3)):
            content[rng.randrange(len(content))] = rng.choice(b'"{}[],:\n 0.-d\\\xff')
        dataset = read(tmp_path, bytes(content))
        with suppress(fl.FeedlineError):
            whole = scanned(dataset, list(dataset.schema))
            name = rng.choice(list(whole))
            assert repr(scanned(dataset, [name])[name]) == repr(whole[name])
            compared += 1
    assert compared > 100
