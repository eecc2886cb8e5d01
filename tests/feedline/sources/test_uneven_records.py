"""Records and samples that differ from the first: nothing vanishes without a word."""

import gzip
import io
import tarfile
import wave

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import feedline as fl
from feedline import audio
from feedline.data.budget import BYTES_LEFT, OverBudget
from support.records import floats, ints, strings, write_tar, write_tfrecord
from support.tables import plain, saved

pytestmark = pytest.mark.filterwarnings("error::feedline.DataWarning")


def test_an_absent_feature_of_varying_length_is_empty(tmp_path):
    records = [{"id": ints([1]), "x": floats([0.5]), "s": strings(b"a")}, {"id": ints([2])}]
    path = write_tfrecord(tmp_path / "a.tfrecord", records)
    ds = fl.tfrecord(path, features={"id": "int64[]", "x": "float32[-1]", "s": "str[-1]"})
    assert plain(ds) == [{"id": 1, "x": [0.5], "s": ["a"]}, {"id": 2, "x": [], "s": []}]
    ds = fl.tfrecord(path, features={"x": "float32[]", "s": "str"}, fill={"x": -1, "s": "none"})
    assert plain(ds)[1] == {"x": -1, "s": "none"}


@pytest.mark.parametrize("optimize", [True, False])
@pytest.mark.parametrize("row", [1, 2500])
def test_a_feature_that_the_first_record_lacks(tmp_path, row, optimize):
    records = [{"id": ints([n])} | ({"x": floats([0.5])} if n == row else {}) for n in range(3000)]
    ds = fl.tfrecord(path := write_tfrecord(tmp_path / "a.tfrecord", records))
    with pytest.warns(fl.DataWarning, match="feature 'x'") as caught:
        list(ds.shuffle(100).batch(100).with_passes(optimize=optimize))
    assert (len(caught), ds.ignored) == (1, [f"{path}, feature x"])
    assert plain(fl.tfrecord(path, columns=["x"]))[row - 1 : row + 1] == [{"x": []}, {"x": [0.5]}]


def test_a_member_that_the_first_sample_lacks(tmp_path):
    path = write_tar(tmp_path / "a.tar", {"0.cls": b"1", "1.cls": b"2", "1.txt": b"a"})
    ds = fl.webdataset(path)
    with pytest.warns(fl.DataWarning, match="member 'txt'") as caught:
        list(ds)
    assert (len(caught), ds.ignored) == (1, [f"{path}, member txt"])
    assert [row["txt"] for row in plain(fl.webdataset(path, fill={"txt": ""}))] == ["", "a"]


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_joined_archives_give_all_their_samples(tmp_path, pack):
    parts = [write_tar(tmp_path / "part.tar", {f"{n}.cls": b"%d" % n}).read_bytes() for n in range(3)]
    path = saved(tmp_path, "a.tar", b"".join(map(pack, parts)))
    assert [row["cls"] for row in plain(fl.webdataset(path))] == [0, 1, 2]
    with pytest.warns(fl.DataWarning, match="follows the end of the archive"):
        list(fl.webdataset(saved(tmp_path, "b.tar", pack(parts[0] + b"more"))))


def test_the_conventions_of_the_webdataset_library(tmp_path):
    members = {
        "__meta__/info.json": b"{}",
        "._0.txt": b"resource fork",
        "a.b/0.index": b"7",
        "a.b/0.id": b"0042",
        "a.b/0.TXT.gz": gzip.compress(b"text"),
        "a.b/0.flac": b"fLaC",
    }
    ds = fl.webdataset(write_tar(tmp_path / "a.tar", members))
    assert plain(ds) == [
        {"__key__": "a.b/0", "flac": list(b"fLaC"), "id": list(b"0042"), "index": 7, "txt.gz": "text"}
    ]
    assert ds.schema["flac"].role == "encoded_audio"


def test_a_link_is_named(tmp_path):
    with tarfile.open(tmp_path / "a.tar", "w") as archive:
        archive.addfile(tarfile.TarInfo("0.txt"), io.BytesIO())
        link = tarfile.TarInfo("1.txt")
        link.type, link.linkname = tarfile.LNKTYPE, "0.txt"
        archive.addfile(link)
    with pytest.warns(fl.DataWarning, match=r"link '1\.txt'.*--hard-dereference"):
        list(fl.webdataset(tmp_path / "a.tar"))


def test_mindrecord_2_holds_its_integers_unpacked(tmp_path):
    stored = np.array([[1, -2, 2**30], [4, 5, 6]], np.int32)
    # Version 2.0 lays out integers as every version lays out floats.
    fl.arrays({"x": stored.view(np.float32)}).write(path := tmp_path / "a.mindrecord")
    data = path.read_bytes().replace(b'"3.0"', b'"2.0"').replace(b'"float32"', b'"int32"  ')
    path.write_bytes(data.replace(b'\\"float32\\"', b'\\"int32\\"  '))
    assert plain(fl.mindrecord(path)) == [{"x": row} for row in stored.tolist()]


@pytest.mark.parametrize("kind", ["parquet", "tfrecord", "mindrecord", "webdataset"])
def test_a_sound_is_told_from_its_bytes_and_knows_its_rate(tmp_path, kind):
    with wave.open(file := io.BytesIO(), "wb") as sound:
        sound.setparams((1, 2, 8000, 0, "NONE", ""))
        sound.writeframes(np.int16([0, 2**14, -(2**15)]).tobytes())
    data, path = file.getvalue(), tmp_path / f"a.{kind}"
    if kind == "parquet":
        pq.write_table(pa.table({"wav": [data]}), path)
    elif kind == "tfrecord":
        write_tfrecord(path, [{"wav": strings(data)}])
    elif kind == "mindrecord":
        fl.arrays({"wav": np.frombuffer(data, np.uint8)[None]}).with_roles({"wav": "encoded_audio"}).write(
            path
        )
    else:
        write_tar(path, {"0.wav": data})
    ds = getattr(fl, kind)(path)
    assert ds.schema["wav"].role == "encoded_audio"
    assert kind == "mindrecord" or ds.schema["wav"].sample_rate == 8000
    assert plain(ds.map(audio.Decode(), "wav"))[0]["wav"] == [[0, 0.5, -1]]


def test_mindrecord_counts_rows_against_the_budget_before_it_reads_them(tmp_path):
    fl.arrays({"x": np.ones((8, 1000), np.float32)}).write(tmp_path / "a.mindrecord")
    reader = fl.mindrecord(tmp_path / "a.mindrecord").plan.reader
    token = BYTES_LEFT.set([13_000])
    try:
        assert len(reader.read(np.array([5, 4, 5]), ["x"])["x"]) == 3
        with pytest.raises(OverBudget):
            reader.read(np.array([0]), ["x"])
    finally:
        BYTES_LEFT.reset(token)
