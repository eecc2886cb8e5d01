import shutil

import numpy as np
import pytest

import feedline as fl
from feedline.formats.records.mindrecord import pack_integers, unpack_integers
from feedline.sources.mindrecord import MindRecord
from support.records import DATA
from support.rows import assert_same_rows, column


@pytest.fixture
def folder(tmp_path):
    for path in (DATA / "mindrecord").glob("sharded*"):
        shutil.copyfile(path, tmp_path / path.name)
    return tmp_path


@pytest.mark.parametrize(
    ("name", "case"),
    [("scalars", "scalars"), ("arrays", "arrays"), ("one_array", "one_array"), ("paged", "many_pages")],
)
def test_rows_are_those_that_mindspore_reads(name, case):
    ds = fl.mindrecord(DATA / "mindrecord" / f"{name}.mindrecord", bytes_as="S")
    with np.load(DATA.parent / "expected" / f"sources_mindrecord_{case}.npz") as expected:
        assert_same_rows(ds, [{n: expected[f"0/{row}/{n}"] for n in ds.schema} for row in range(len(ds))])
        assert len(expected.files) == len(ds) * len(ds.schema)


def test_one_path_means_all_shards_and_a_list_only_those_listed(folder):
    everything = column(fl.mindrecord(folder / "sharded.mindrecord1"), "file")
    assert len(everything) == 9
    for path in (folder, folder / "sharded*", folder / "sharded.mindrecord"):
        assert column(fl.mindrecord(path), "file") == everything
    listed = fl.mindrecord([folder / "sharded.mindrecord2", folder / "sharded.mindrecord0"])
    assert column(listed, "file") == everything[6:] + everything[:3]


def test_rows_can_be_fetched_in_any_order(folder):
    ds = fl.mindrecord(folder)
    rows, order = list(ds), [8, 0, 4, 4, 1]
    assert_same_rows(ds.sample(fl.SubsetSampler(order)), [rows[i] for i in order])


def test_roles_are_told_where_they_are_evident(folder):
    roles = {name: spec.role for name, spec in fl.mindrecord(folder).schema.items()}
    assert roles == {"file": "text", "image": "encoded_image", "label": "label"}


@pytest.mark.parametrize("name", ["sharded.mindrecord2.db", "sharded.mindrecord2"])
def test_a_missing_index_or_shard_is_named(folder, name):
    (folder / name).unlink()
    with pytest.raises(fl.DataError, match=f"{name} is missing"):
        len(fl.mindrecord(folder / "sharded.mindrecord0"))


def test_a_hash_at_the_end_is_ignored(folder):
    rows = list(fl.mindrecord(folder))
    with (folder / "sharded.mindrecord0").open("ab") as file:
        file.write(b"f" * 64 + (64).to_bytes(4, "big") + b"HASH")
    assert_same_rows(fl.mindrecord(folder), rows)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda data: data[:-1], r"offset 49244: the file is cut off"),
        (lambda data: b"\0\0\0\4abcd\0\0\0\0AES-GCMENCRYPT", "is encrypted"),
        (lambda data: b"", "not a MindRecord file"),
        (lambda data: data.replace(b'"3.0"', b'"4.0"'), "version '4.0'"),
    ],
)
def test_a_file_that_cannot_be_read_says_why(folder, change, message):
    path = folder / "sharded.mindrecord0"
    path.write_bytes(change(path.read_bytes()))
    with pytest.raises(fl.DataError, match=message):
        len(fl.mindrecord(path))


def test_datasets_with_other_fields_are_not_mixed():
    with pytest.raises(fl.DataError, match="fields differ"):
        len(fl.mindrecord(DATA / "mindrecord"))


def test_a_shard_its_index_and_its_folder_are_recognized(folder):
    shard = folder / "sharded.mindrecord1"
    assert MindRecord.recognize(folder / "sharded.mindrecord1.db") == {"paths": shard}
    assert MindRecord.recognize(folder) == {"paths": folder}
    assert MindRecord.recognize(shard.rename(folder / "train1"))
    assert MindRecord.recognize(DATA / "tfrecord") is None


def test_integers_are_packed_in_the_fewest_bytes():
    assert pack_integers(np.array([-828199527])) == bytes.fromhex("00000001 80 99ada2ce")
    edges = [sign * 2**bits + step for bits in (7, 15, 31, 62) for sign in (1, -1) for step in (-1, 0)]
    assert unpack_integers(pack_integers(np.array(edges))).tolist() == edges
    assert len(pack_integers(np.array([-128, 127, 128]))) == 4 + 1 + 4
