import datetime
import decimal
import json
import math
import sys

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import feedline as fl
from support.rows import assert_same_rows
from support.tables import plain, saved, scanned


def written(folder, columns, name="t.parquet", metadata=None, **options):
    pq.write_table(pa.table(columns, metadata=metadata), folder / name, **options)
    return folder / name


def test_every_kind_of_column(tmp_path):
    columns = {
        "label": pa.array([1, 2], pa.int8()),
        "half": pa.array(np.array([1, 2], np.float16)),
        "text": pa.array(["a", "b"]).dictionary_encode(),
        "ids": [[1, 2], []],
        "grid": [[[1, 2], [3, 4]], [[5, 6]]],
        "pair": pa.array([[1, 2], [3, 4]], pa.list_(pa.float32(), 2)),
        "blob": [b"\0a", b""],
        "day": [datetime.date(2024, 1, 2)] * 2,
        "price": [decimal.Decimal("1.50")] * 2,
        "o": [[{"k": 1, "w": "x"}], [{"k": 2, "w": "y"}, {"k": 3, "w": "z"}]],
        "m": pa.array([[("k", 1)], []], pa.map_(pa.string(), pa.int32())),
        "nothing": [None, None],
        "tensor": pa.FixedShapeTensorArray.from_numpy_ndarray(np.arange(8).reshape(2, 2, 2)),
    }
    dataset = fl.parquet(written(tmp_path, columns))
    assert plain(dataset)[0] == {
        "label": 1, "half": 1, "text": "a", "ids": [1, 2], "grid": [[1, 2], [3, 4]], "pair": [1, 2],
        "day": "2024-01-02", "price": 1.5, "o.k": [1], "o.w": ["x"], "m.key": ["k"], "m.value": [1],
        "blob": [0, 97], "nothing": "", "tensor": [[0, 1], [2, 3]],
    }  # fmt: skip
    assert [str(dataset.schema[name]) for name in ("label", "text", "pair", "blob")] == [
        "int8[] label", "str[] text", "float32[2]", "uint8[-1]",
    ]  # fmt: skip


def test_row_groups_and_files_come_in_order_and_are_counted(tmp_path):
    written(
        tmp_path, {"a": range(20_000), "b": [[n] for n in range(20_000)]}, "1.parquet", row_group_size=9000
    )
    written(tmp_path, {"b": [[-1]], "a": [-1]}, "2.parquet")
    dataset = fl.parquet(tmp_path)
    assert len(dataset) == 20_001
    (batch,) = dataset.batch(30_000)
    assert batch["a"].tolist() == batch["b"].ravel().tolist() == [*range(20_000), -1]
    written(tmp_path, {"b": [[1]], "a": ["x"]}, "3.parquet")
    with pytest.raises(fl.DataError, match=r"3\.parquet.*'a' is str"):
        len(fl.parquet(tmp_path))


def test_hugging_face_images_and_class_labels(tmp_path):
    features = {"picture": {"_type": "Image"}, "kind": {"_type": "ClassLabel", "names": ["cat", "dog"]}}
    columns = {"picture": [{"bytes": b"abc", "path": None}, {"bytes": None, "path": "x.jpg"}], "kind": [1, 0]}
    metadata = {"huggingface": json.dumps({"info": {"features": features}})}
    dataset = fl.parquet(written(tmp_path, columns, metadata=metadata))
    assert [spec.role for spec in dataset.schema.values()] == ["encoded_image", "label"]
    assert dataset.class_names == ["cat", "dog"]
    assert plain(dataset.with_options(on_error="skip")) == [{"picture": [97, 98, 99], "kind": 1}]


def test_nulls_are_nan_or_an_error_until_filled(tmp_path):
    path = written(tmp_path, {"x": [1.5, None], "n": [1, None], "s": ["a", None], "v": [[1], [2, None]]})
    for name in "nv":
        with pytest.raises(fl.DataError, match=rf"row 1: the column '{name}' has no value.*fill="):
            list(fl.parquet(path).project([name]))
    last = plain(fl.parquet(path, fill={"n": -1, "s": "", "v": 0}))[1]
    assert math.isnan(last.pop("x"))
    assert last == {"n": -1, "s": "", "v": [2, 0]}


def test_declared_types_and_classes(tmp_path):
    path = written(tmp_path, {"x": [1.0, 2.0], "y": [1.5, 2.0], "c": ["b", "a"]})
    dataset = fl.parquet(path, types={"x": "int32", "y": "float32", "c": "class"})
    assert plain(dataset) == [{"x": 1, "y": 1.5, "c": 1}, {"x": 2, "y": 2.0, "c": 0}]
    with pytest.raises(fl.DataError, match="not a whole number"):
        list(fl.parquet(path, types={"y": "int32"}))


def test_what_feedline_wrote_comes_back(tmp_path):
    data = {
        "image": np.arange(48, dtype=np.uint8).reshape(4, 2, 2, 3),
        "boxes": [np.ones((n, 4), np.float32) for n in (0, 2, 1, 0)],
        "words": [np.array(["é"] * n, str) for n in (1, 2, 3, 1)],
        "raw": np.array([[b"ab"], [b"cd"], [b"ef"], [b"gh"]]),
    }
    rows = fl.arrays(data).with_roles(boxes="boxes")
    for number, dataset in enumerate([rows, rows.batch(2, ragged=["boxes", "words"])]):
        dataset.write(tmp_path / f"{number}.parquet")
        assert_same_rows(fl.parquet(tmp_path / f"{number}.parquet"), dataset)
        assert fl.parquet(tmp_path / f"{number}.parquet").schema["boxes"].role == "boxes"


@pytest.mark.parametrize(
    ("note", "shape"), [({"dtype": "int64", "shape": [2, 2]}, (2, 2)), ({"shape": "?"}, (4,))]
)
def test_a_noted_shape_is_used_if_it_makes_sense(tmp_path, note, shape):
    schema = pa.schema([pa.field("v", pa.list_(pa.int64()), metadata={"feedline": json.dumps(note)})])
    pq.write_table(pa.table({"v": [[1, 2, 3, 4]]}, schema), tmp_path / "t.parquet")
    assert next(iter(fl.parquet(tmp_path / "t.parquet")))["v"].shape == shape


def test_damage_fails_one_column_of_one_row_group(tmp_path):
    path = written(tmp_path, {"a": range(4), "b": range(4)}, row_group_size=2, write_page_checksum=True)
    content, chunk = bytearray(path.read_bytes()), pq.read_metadata(path).row_group(0).column(1)
    content[chunk.dictionary_page_offset + chunk.total_compressed_size - 1] ^= 1
    found = scanned(fl.parquet(saved(tmp_path, "d.parquet", bytes(content))), ["a", "b"])
    assert found["a"] == [0, 1, 2, 3]
    assert [isinstance(cell, tuple) for cell in found["b"]] == [True, True, False, False]
    with pytest.raises(fl.DataError, match="cannot be read as Parquet"):
        list(fl.parquet(saved(tmp_path, "cut.parquet", bytes(content[:-9]))))


@pytest.mark.parametrize("zone", ["UTC", "Europe/Berlin", "+02:00", "Not/In_This_Machines_Database"])
def test_a_time_with_a_zone_is_read_in_utc_on_any_machine(tmp_path, zone):
    path = written(tmp_path, {"at": pa.array([1500, None], pa.timestamp("ms", zone))})
    assert plain(fl.parquet(path, fill={"at": ""})) == [{"at": "1970-01-01 00:00:01.500Z"}, {"at": ""}]


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere all names are Unicode")
def test_a_file_whose_name_is_not_utf_8(tmp_path):
    written(tmp_path, {"x": [1]}).rename(tmp_path / "caf\udce9.parquet")
    assert plain(fl.parquet(tmp_path)) == [{"x": 1}]
