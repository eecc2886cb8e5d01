import numpy as np
import pytest

import feedline as fl
from feedline.sources.webdataset import WebDataset
from support.records import PNG_START, flip, npy, write_tar
from support.rows import assert_same_rows, column


def labelled(first, count):
    return {f"{i:03}.cls": b"%d\n" % i for i in range(first, first + count)}


@pytest.mark.parametrize("name", ["a.tar", "a.tar.gz"])
def test_members_become_columns_by_their_extension(tmp_path, name):
    grid = np.asfortranarray(np.arange(6, dtype=np.float32).reshape(2, 3))
    members = {
        "PNG": PNG_START,
        "cls": b"3",
        "txt": "é".encode(),
        "json": b"{}",
        "x.npy": npy(grid),
        "pkl": b".",
    }
    files = {"./v1.0/._a.png": b"macOS", "README": b""} | {f"./v1.0/a.{k}": v for k, v in members.items()}
    ds = fl.webdataset(write_tar(tmp_path / name, files))
    row = {"__key__": "v1.0/a", "cls": 3, "json": "{}", "png": np.frombuffer(PNG_START, np.uint8), "txt": "é"}
    assert_same_rows(ds, [{name: np.array(value) for name, value in row.items()} | {"x.npy": grid}])
    assert [spec.role for spec in ds.schema.values()] == [None, "label", None, "encoded_image", "text", None]
    assert ds.ignored[0].endswith("a.pkl")


def test_braces_patterns_and_folders_name_the_shards(tmp_path):
    for shard in range(3):
        write_tar(tmp_path / f"s-{shard + 8:02}.tar", labelled(shard * 20, 20))
    for paths in ("s-{08..10}.tar", "s-{08,09,10}.tar", "*.tar", ""):
        assert column(fl.webdataset(tmp_path / paths), "cls") == list(range(60))
    assert WebDataset.recognize(tmp_path) == {"paths": tmp_path}
    (tmp_path / "unpacked").mkdir()
    assert WebDataset.recognize(tmp_path) is None
    with pytest.raises(fl.DataError, match=r"s-11\.tar"):
        list(fl.webdataset(tmp_path / "s-{08..11}.tar"))
    with pytest.raises(fl.PlanError, match="more than"):
        list(fl.webdataset(tmp_path / "{0..99999}{0..99999}.tar"))


def test_another_image_format_fills_the_image_column(tmp_path):
    path = write_tar(tmp_path / "a.tar", {"a.jpg": b"1", "b.png": b"2", "c.JPEG": b"3"})
    assert [row["jpg"].tobytes() for row in fl.webdataset(path)] == [b"1", b"2", b"3"]


def test_a_bad_sample_is_named_and_can_be_skipped(tmp_path):
    good, pickled = npy(np.zeros(2)), npy(np.array([{}]))
    files = {"a.cls": b"1", "a.npy": good, "b.cls": b"cat", "b.npy": good, "c.cls": b"3"}
    ds = fl.webdataset(write_tar(tmp_path / "a.tar", files | {"d.cls": b"4", "d.npy": pickled}))
    with pytest.raises(fl.DataError, match=r"a.tar, b.cls: the file must hold a whole number"):
        list(ds)
    skipping = ds.with_options(on_error="skip")
    assert column(skipping, "cls") == [1]
    assert "pickled objects are never read" in skipping.skipped[2].reason


@pytest.mark.parametrize("length", [5 * 1024, 5 * 1024 + 100, 5 * 1024 + 513, None])
def test_a_cut_off_or_damaged_archive_does_not_end_quietly(tmp_path, length):
    path = write_tar(tmp_path / "a.tar", labelled(0, 10))
    if length:
        path.write_bytes(path.read_bytes()[:length])
    else:
        flip(path, 5 * 1024 + 2)
    with pytest.raises(fl.DataError, match=r"a.tar, offset \d+: .*damaged or cut off"):
        list(fl.webdataset(path))
