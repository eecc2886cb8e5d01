"""Leaving rows out by name."""

import pickle
import runpy

import numpy as np
import pytest

import feedline as fl
from feedline import vision as v
from feedline.document.files.loading import read_document
from feedline.export import export
from feedline.inspection.preview.sampling import Probe
from support.checking import folder

GONE = ["a/1.png", "b/3.png"]


@pytest.fixture
def root(tmp_path):
    folder(tmp_path / "data", {"a": 10, "b": 10})
    return tmp_path / "data"


def paths(ds):
    return [str(row["path"]) for row in ds]


def pixels(ds):
    return [row["image"].tobytes() for row in ds]


@pytest.mark.parametrize("optimize", [True, False])
def test_the_other_rows_keep_their_order_and_their_draws(root, optimize):
    whole = fl.image_folder(root, paths=True).shuffle().map([v.Decode(), v.RandomCrop(4)])
    less = whole.exclude(GONE).with_passes(optimize=optimize)
    assert len(less) == 18
    assert pixels(less) == [row["image"].tobytes() for row in whole if str(row["path"]) not in GONE]


def test_an_excluded_file_is_never_read_and_needs_no_path_column(root, monkeypatch):
    ds = fl.image_folder(root).map(v.Decode()).exclude(GONE).batch(6)
    reader = ds.plan.input.input.input.reader
    read, seen = reader.read, []
    monkeypatch.setattr(
        reader, "read", lambda rows, columns: seen.extend(rows.tolist()) or read(rows, columns)
    )
    assert [list(batch) for batch in ds] == [["image", "label"]] * 3
    assert sorted(seen) == [k for k in range(20) if k not in (1, 13)]


def test_the_other_rows_keep_their_side_of_a_split(root):
    ds = fl.image_folder(root, paths=True)
    for before, after in zip(
        *(each.split([0.5, 0.5], by="path") for each in (ds, ds.exclude(GONE))), strict=True
    ):
        kept = [path for path in paths(before) if path not in GONE]
        assert (paths(after), len(after), paths(before.exclude(GONE))) == (kept, len(kept), kept)


def test_a_path_may_be_written_in_other_ways(root, monkeypatch):
    monkeypatch.chdir(root.parent)
    ds = fl.image_folder(root, paths=True)
    for name in (root / "a" / "1.png", "./a/1.png", "data/a/1.png", "row 1"):
        assert set(paths(ds)) - set(paths(ds.exclude(name))) == {"a/1.png"}


def test_a_path_that_names_no_row_is_said(root):
    with pytest.warns(fl.DataWarning, match="no row has the path 'a/none.png'"):
        assert len(list(fl.image_folder(root).exclude(["a/none.png", *GONE]))) == 18


def test_sizes_hold_over_several_sources_and_lists(root):
    a, b = fl.image_folder(root / "a"), fl.image_folder(root / "b")
    for ds, rows in (
        ((a + b).exclude("1.png"), 18),
        ((a + b).exclude(root / "b" / "1.png"), 19),
        ((a.exclude(["1.png", "2.png"]) + b).exclude("1.png"), 17),
        ((a + a).exclude("1.png"), 18),
        (fl.zip(a, b.rename("image", "other")).exclude(root / "b" / "1.png"), 9),
    ):
        assert len(list(ds)) == rows
        assert ds.plan.size in (rows, None)


def test_rows_of_a_stream_go_by_their_path_column_or_their_number(tmp_path):
    (tmp_path / "a.csv").write_text("path,x\np,0\nq,1\nr,2\nq,3\n")
    assert [int(row["x"]) for row in fl.csv(tmp_path / "a.csv").exclude(["q", "row 0"])] == [2]


def test_it_must_come_before_a_batch():
    with pytest.raises(fl.PlanError, match="next to the source"):
        list(fl.arrays({"x": np.arange(4)}).batch(2).exclude("row 1"))


def test_it_previews_saves_exports_pickles_and_resumes(root, tmp_path):
    ds = fl.image_folder(root).exclude(GONE).shuffle().map(v.Decode())
    wanted = pixels(next(ds.epochs(1)))
    ds.save(tmp_path / "a.feedline")
    (tmp_path / "a.py").write_text(
        export(read_document(tmp_path / "a.feedline"), "python", tmp_path / "a.py")
    )
    script = runpy.run_path(str(tmp_path / "a.py"))["build"]()
    for same in (fl.load(tmp_path / "a.feedline"), script, pickle.loads(pickle.dumps(ds))):
        assert pixels(same) == wanted
    assert pixels(entry.row() for entry in Probe(ds._pipeline).entries(0, 99)) == wanted
    run = ds.epochs(1)
    first = next(iter(next(run)))
    assert pixels([first, *next(ds.epochs(1, resume=run.state_dict()))]) == wanted
