"""Imported pipelines give the rows that MindSpore gave."""

import json
from pathlib import Path

import numpy as np
import pytest

import feedline as fl
from support.peers import run_peer
from support.rows import frozen

HERE = Path(__file__).parent
CORPUS = HERE / "corpus"
CASES = json.loads((CORPUS / "index.json").read_text(encoding="utf-8"))


def recorded(path, epochs):
    """A list of rows for each epoch."""
    rows = [{} for _ in range(epochs)]
    with np.load(path) as arrays:
        for key in arrays.files:
            epoch, row, column = key.split("/", 2)
            rows[int(epoch)].setdefault(int(row), {})[column] = arrays[key]
    return [[epoch[number] for number in sorted(epoch)] for epoch in rows]


def narrowed(row):
    """The width of text is no part of the answer."""
    return {
        name: np.array(v.tolist(), v.dtype.kind) if v.dtype.kind in "US" else v for name, v in row.items()
    }


def assert_rows_match(actual, expected, compare, atol=0, strays=0):
    assert len(actual) == len(expected)
    actual, expected = list(map(narrowed, actual)), list(map(narrowed, expected))
    if compare == "multiset":
        assert sorted(map(frozen, actual)) == sorted(map(frozen, expected))
        return
    for ours, theirs in zip(actual, expected, strict=True):
        assert list(ours) == list(theirs)
        for position, (name, value) in enumerate(theirs.items()):
            assert (ours[name].dtype.kind, ours[name].shape) == (value.dtype.kind, value.shape), name
            assert value.dtype.kind in "US" or ours[name].dtype == value.dtype, name
            if compare == "close" and position == 0 and value.dtype.kind not in "US":
                near = np.abs(ours[name].astype(float) - value.astype(float)) <= atol
                assert np.mean(~near) <= strays
            elif compare != "shapes":
                np.testing.assert_array_equal(ours[name], value)


def epochs_of(path, count, optimize=True):
    return [list(epoch) for epoch in fl.load(path).with_passes(optimize=optimize).epochs(count)]


@pytest.mark.parametrize("optimize", [True, False], ids=["passes", "plain"])
@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_a_case_gives_the_recorded_rows(case, optimize):
    path = CORPUS / "cases" / f"{case['name']}.json"
    if case.get("error"):
        with pytest.raises(fl.FeedlineError):
            epochs_of(path, 1, optimize)
        return
    expected = recorded(CORPUS / "expected" / f"{case['name']}.npz", case["epochs"])
    for ours, theirs in zip(epochs_of(path, case["epochs"], optimize), expected, strict=True):
        theirs = [{name: row[name] for name in case["columns"]} for row in theirs]
        assert_rows_match(ours, theirs, case["compare"], case.get("atol", 0))


@pytest.mark.peers
def test_pipelines_beyond_the_corpus_match_real_mindspore(tmp_path):
    script = (HERE / "record_more.py").read_text(encoding="utf-8")
    assert run_peer("mindspore", script, CORPUS / "data", tmp_path) == ""
    assert differences(tmp_path) == {}


def differences(folder):
    found = {}
    for path in sorted(folder.glob("*.json")):
        try:
            if path.stem.startswith("lost"):
                with pytest.raises(fl.DocumentError, match="MindSpore"):
                    fl.load(path)
                continue
            (ours,), (theirs,) = epochs_of(path, 1), recorded(path.with_suffix(".npz"), 1)
            is_photo = "images_same" in path.read_text(encoding="utf-8")
            compare = "shapes" if path.stem.startswith("random") else "close" if is_photo else "exact"
            assert_rows_match(ours, theirs, compare, atol=2, strays=0.005)  # warps round ties differently
        except (AssertionError, fl.FeedlineError) as error:
            found[path.stem] = str(error)
    return found
