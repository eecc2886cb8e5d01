"""What users of other loaders type gives the right rows, or a message that says what to type."""

import os
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import feedline as fl
from feedline import text
from feedline import transforms as t
from feedline import vision as v
from support.pictures import encoded, picture
from support.rows import assert_same_rows, column

NUMBERS = fl.arrays({"x": np.arange(3), "y": np.arange(3.0)})
LINES = fl.arrays({"line": ["a b", "", "c"]})
MASKED = np.ma.masked_equal([1.0, -9999.0], -9999)


@pytest.mark.parametrize(
    "chain",
    [[v.Decode(), t.TypeCast("float32")], [v.Decode(), np.float32], [np.copy, v.Decode(), np.float32]],
)
def test_a_chain_without_columns_stays_on_one_column(tmp_path, chain):
    (tmp_path / "1.jpg").write_bytes(encoded(picture(8, 9)))
    ds = fl.zip(fl.arrays({"id": [7]}), fl.image_folder(tmp_path))
    assert_same_rows(ds.map(chain), ds.map(chain, "image"))


def test_an_empty_list_is_batched_with_the_dtype_and_rank_of_its_neighbours():
    words = LINES.map(lambda line: str(line).split())
    assert column(words.padded_batch(3), "line") == [[["a", "b"], ["", ""], ["c", ""]]]
    boxes = NUMBERS.map(lambda x: [[1, 2, 3, 4]] * int(x), "x").batch(3, ragged="x")
    assert [(each.dtype, each.shape) for each in next(iter(boxes))["x"]] == [
        (np.int64, (count, 4)) for count in range(3)
    ]
    assert fl.arrays({"ids": [[], [1, 2]]}).schema["ids"].dtype == np.int64


def test_the_schema_after_a_function_has_dtypes_and_ranks_but_claims_no_size():
    boxes = NUMBERS.map(lambda x: [[1, 2, 3, 4]] * int(x), "x")  # the first row is an empty list
    assert boxes.schema["x"] == fl.TensorSpec(np.int64, (-1, -1))
    assert LINES.skip(1).map(lambda line: str(line).split()).schema["line"].is_text
    assert NUMBERS.map(lambda x: 6 // int(x), "x").schema["x"] == fl.TensorSpec(np.int64, ())
    assert fl.generator(lambda: ([1.5] * k for k in range(3))).padded_batch(1).schema["data"].shape == (
        -1,
        -1,
    )


@pytest.mark.parametrize("optimize", [True, False])
def test_an_empty_list_has_one_dtype_whichever_rows_share_its_chunk(optimize):
    ds = fl.arrays({"x": np.arange(300)}).map(lambda x: [1] * int(x % 2), pure=True)
    ds = ds.with_passes(optimize=optimize)
    assert [row["x"].dtype for row in ds] == [np.float64, np.int64] * 150
    assert {row["x"].dtype for row in ds.map(t.TypeCast("int64"))} == {np.dtype(np.int64)}


def test_a_pad_value_must_fit_only_the_columns_that_need_padding():
    ds = fl.arrays({"ids": [[1], [2, 3]], "pixels": np.zeros((2, 2), np.uint8)})
    assert column(ds.padded_batch(2, pad_value=-100), "ids") == [[[1, -100], [2, 3]]]
    with pytest.raises(fl.DataError, match=r"'ids': int64 cannot hold the pad value 0\.5"):
        list(ds.padded_batch(2, pad_value=0.5))


def test_a_tensor_list_takes_python_lists_and_slices():
    values = fl.TensorList([[1, 2], [], [3]], "float32")
    assert values[1:] == fl.TensorList([np.float32([]), np.float32([3])])
    assert fl.TensorList([[], [1]]).dtype == np.int64


def test_numbers_may_come_as_arrays():
    assert len(NUMBERS.batch(np.array(2))) == 2
    crops = [fl.Execute(v.RandomCrop(3), seed)(picture(9, 9)) for seed in (3, np.int64(3))]
    assert np.array_equal(*crops)


def test_paths_become_text():
    assert column(fl.arrays({"file": [Path("a.jpg"), "b.jpg"]}), "file") == ["a.jpg", "b.jpg"]


def test_the_checker_finds_boxes_cropped_without_their_labels():
    boxes, labels = [np.ones((n, 4), np.float32) for n in (1, 2)], [[0], [1, 0]]
    ds = fl.arrays({"image": np.zeros((2, 9, 9, 3), np.uint8), "boxes": boxes, "labels": labels})
    ds = ds.with_roles(boxes="boxes", labels="label")
    (finding,) = ds.map(v.RandomCrop(4), ["image", "boxes"]).check(sample=False)
    assert finding.message == "RandomCrop may drop boxes, and not their entries in 'labels'."
    assert finding.fix.title == "Apply it to labels too"
    assert not ds.map(v.RandomCrop(4), ["image", "boxes", "labels"]).check(sample=False)
    assert not ds.map(v.RandomHorizontalFlip(), ["image", "boxes"]).check(sample=False)


def test_datasets_concatenate_with_plus_and_from_a_generator():
    for ds in (NUMBERS + NUMBERS, fl.concat(NUMBERS for _ in range(2))):
        assert_same_rows(ds, fl.concat(NUMBERS, NUMBERS))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: list(NUMBERS.map(lambda row: row["x"])), "not the row as a dict"),
        (lambda: list(NUMBERS.filter(lambda row: True)), "one array per column, here 2"),
        (lambda: list(NUMBERS.flat_map(lambda x: None, "x")), "a list of items or yield them"),
        (lambda: list(LINES.flat_map(str)), "a list of items or yield them"),
        (lambda: list(LINES.map(lambda line: line.lower())), r"call str\(\) on it"),
        (lambda: list(LINES.filter(lambda line: len(line) > 0)), r"call str\(\) on it"),
        (
            lambda: NUMBERS.map(abs, input_columns="x"),
            "map: there is no parameter 'input_columns'. Write col",
        ),
        (lambda: NUMBERS.project({"x", "y"}), "order of a set"),
        (lambda: NUMBERS.shuffle(seed=1), r"with_options\(seed="),
        (lambda: NUMBERS.batch(2, drop_last=True), "drop_remainder"),
        (lambda: fl.image_folder("photos", shuffle=True), r"image_folder: .* add \.shuffle\(\)"),
        (lambda: fl.Execute([v.Decode]), "Decode is a class"),
        (lambda: fl.Execute(v.Decode(), seed="1"), "seed must be a whole number"),
        (lambda: fl.TensorList([[[1], [2, 3]]]), "must be one array"),
        (lambda: fl.TensorList([], "nope"), "is no dtype"),
        (lambda: NUMBERS.with_passes([[]]), "names of passes"),
        (lambda: NUMBERS.write(None), "the path of a file"),
        (lambda: NUMBERS.save(None), "the path of a file"),
        (lambda: fl.load(None), "the path of a file"),
        (lambda: list(fl.arrays({"a": [1, None]})), "column 'a': .* not NoneType"),
        (lambda: list(fl.arrays({"a": ["x", float("nan")]})), "mixes text with numbers"),
        (lambda: list(NUMBERS.map(lambda x: 2**70)), "too large"),
        (lambda: list(fl.arrays({"a": MASKED})), r"column 'a': .*\.filled"),
        (lambda: list(fl.arrays({"a": [MASKED, MASKED]})), r"column 'a': .*\.filled"),
        (lambda: list(fl.arrays({"a": np.ma.array(["x", "y"], mask=[0, 1])})), r"\.filled"),
        (lambda: list(fl.generator(MASKED)), r"\.filled"),
        (lambda: list(NUMBERS.map(lambda x: MASKED)), r"\.filled"),
        (lambda: list(fl.arrays({"a": [2**63 + 1, 1]})), "column 'a': .* rounded"),
        (lambda: list(fl.arrays({"a": [[2**53 + 1, 0.5]]})), "column 'a': .* rounded"),
        (lambda: list(NUMBERS.map(lambda x: [2**63 + 1, 1])), "rounded"),
        (lambda: NUMBERS.__getitems__([0, 1]), r"to_torch\(\)"),
        (lambda: fl.generator({"a": [1]}), r"use arrays\(\)"),
        (lambda: list(fl.generator([{1: 2}])), "Use text for column names"),
        (lambda: list(fl.coco(Path(__file__).parent, "a.json")), "annotation file first"),
        (lambda: list(NUMBERS.batch(2, ragged="x").split([0.5, 0.5], "x")[0]), "names no class"),
    ],
)
def test_a_wrong_call_is_explained(call, message):
    with pytest.raises(fl.FeedlineError, match=message):
        call()


@pytest.mark.parametrize(
    "values", [np.ma.masked_equal([1, 2], 3), np.uint64([2**63 + 1, 1]), [2**63 - 1, 1], [1e300, np.inf, 1]]
)
def test_values_that_lose_nothing_are_delivered(values):
    assert column(fl.arrays({"a": values}), "a") == np.asarray(values).tolist()


def test_a_long_pipeline_can_be_pickled():
    ds = NUMBERS
    for _ in range(400):
        ds = ds.map(t.TypeCast("int32"), "x")
    assert_same_rows(pickle.loads(pickle.dumps(ds)), ds)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="there is no fork")
def test_a_loop_goes_on_in_both_processes_after_a_fork():
    script = """
import os, signal, numpy as np, feedline as fl
rows = iter(fl.arrays({"x": np.arange(3000)}).map(lambda x: x).with_passes(optimize=False))
next(rows)
if child := os.fork():
    os.wait()
signal.alarm(30)
print([int(row["x"]) for row in rows] == list(range(1, 3000)))
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert done.stdout.split() == ["True", "True"]


def test_regex_replace_can_be_copied_like_any_op():
    assert text.RegexReplace("a", "b").replace(replace="c")("a") == "c"


@pytest.mark.parametrize(
    ("longer", "shorter", "size", "expected"), [(147, 140, 60, 62), (422, 171, 171, 421)]
)
def test_resize_finds_the_longer_side_as_mindspore_does(longer, shorter, size, expected):
    assert v.Resize(size)(picture(longer, shorter)).shape[:2] == (expected, size)
    assert v.Resize(size)(picture(shorter, longer)).shape[:2] == (size, expected)


def test_parquet_gives_back_the_roles_that_were_written(tmp_path):
    ds = fl.arrays({"label": np.zeros((2, 3), np.int64), "labels": [0, 1]})
    ds.write(tmp_path / "rows.parquet")
    assert fl.parquet(tmp_path / "rows.parquet").schema == ds.schema


@pytest.mark.parametrize("name", ["out.tfrecord", "out.parquet", "out.mindrecord"])
def test_writing_removes_the_shards_of_another_count(tmp_path, name):
    for shards in (1, 3, 2, 1):
        for folder in (tmp_path / "reused", tmp_path / str(shards)):
            NUMBERS.write(folder / f"other-{name}")
            NUMBERS.write(folder / name, shards=shards)
        assert {file.name for file in (tmp_path / "reused").iterdir()} == {
            file.name for file in folder.iterdir()
        }


def test_writing_keeps_the_shards_that_it_read_from(tmp_path):
    NUMBERS.write(tmp_path / "out.parquet")
    fl.parquet(tmp_path / "out.parquet").write(tmp_path / "out.parquet", shards=2)
    assert len(list(tmp_path.iterdir())) == 3
