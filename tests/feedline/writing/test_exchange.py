"""Files go both ways between Feedline and the real MindSpore and TensorFlow."""

import json

import numpy as np
import pytest

import feedline as fl
from feedline.writing import mindrecord
from support.peers import run_peer
from support.rows import column

pytestmark = pytest.mark.peers
COUNT = 60


@pytest.fixture
def ds():
    rng = np.random.default_rng(0)
    return fl.arrays(
        {
            "label": np.arange(COUNT, dtype=np.int32) % 3,
            "big": rng.integers(-(2**63), 2**63, COUNT),
            "score": rng.random(COUNT),
            "flag": rng.random(COUNT) < 0.5,
            "text": ["é" * (1 + 40 * i) for i in range(COUNT)],
            "ids": [rng.integers(-70000, 70000, 1 + i) for i in range(COUNT)],
            "boxes": [rng.random((1 + i % 3, 4), np.float32) for i in range(COUNT)],
            "pixels": rng.integers(0, 256, (COUNT, 4, 5, 3), np.uint8),
            "grid": [np.full((1 + i % 2, 1 + i % 3), i) for i in range(COUNT)],
            "file": [rng.bytes(3000 + i) + b"." for i in range(COUNT)],
        }
    )


def flat(row):
    """A row as a TFRecord holds it."""
    values = {name: value.ravel().tolist() for name, value in row.items()}
    text, score = list(str(row["text"]).encode()), [float(np.float32(row["score"]))]
    return values | {"text": text, "score": score, "grid_shape": list(row["grid"].shape)}


def last_line(output):
    return json.loads(output.splitlines()[-1])


MINDSPORE_READS = """
import json, sys
import mindspore.dataset as ds
def plain(value):
    return list(value.tobytes()) if value.dtype.kind == "S" else value.tolist()
def rows(dataset):
    found = dataset.create_dict_iterator(1, output_numpy=True)
    return [{name: plain(value) for name, value in row.items()} for row in found]
def mind(name, **more):
    return rows(ds.MindDataset(f"{sys.argv[1]}/{name}", shuffle=False, **more))
def tf(name, compression):
    return rows(ds.TFRecordDataset(f"{sys.argv[1]}/{name}", shuffle=False, compression_type=compression))
print(json.dumps({
    "whole": [mind("one.mindrecord"), mind("paged.mindrecord"), mind("many.mindrecord0")],
    "indexed": mind("one.mindrecord", columns_list=["label", "big"]),
    "parts": [mind(f"{name}.mindrecord") for name in ("text", "ids", "batches")],
    "tfrecord": [tf("a.tfrecord", ""), tf("a.tfrecord.gz", "GZIP")],
}))
"""


def test_mindspore_reads_what_feedline_writes(tmp_path, ds, monkeypatch):
    batches = ds.project(["ids", "label"]).padded_batch(10)
    for name in ("one.mindrecord", "a.tfrecord", "a.tfrecord.gz"):
        ds.write(tmp_path / name)
    ds.write(tmp_path / "many.mindrecord", shards=3)
    for name, part in {"text": ds.project("text"), "ids": ds.project("ids"), "batches": batches}.items():
        part.write(tmp_path / f"{name}.mindrecord")
    monkeypatch.setattr(mindrecord, "_USUAL_PAGE_BYTES", 2**15)
    ds.write(tmp_path / "paged.mindrecord")

    found = last_line(run_peer("mindspore", MINDSPORE_READS, tmp_path))

    expected = [
        {name: value.tolist() for name, value in row.items()}
        | {"grid": row["grid"].ravel().tolist(), "grid_shape": str(list(row["grid"].shape))}
        for row in ds
    ]
    assert found["whole"] == [expected] * 3
    assert found["indexed"] == [{"label": row["label"], "big": row["big"]} for row in expected]
    for rows, name, part in zip(found["parts"], ("text", "ids", "ids"), (ds, ds, batches), strict=True):
        assert [row[name] for row in rows] == column(part, name)
    assert found["tfrecord"] == [list(map(flat, ds))] * 2


MINDSPORE_WRITES = """
import sys
import numpy as np
from mindspore.mindrecord import FileWriter
def rows(numbers):
    return [
        {"n": n, "x": n / 7, "text": "é" * (40 * n), "data": bytes([n]) * (30 * n + 1) + b"\\0",
         "ids": np.arange(-n, n + 1) * n**7, "boxes": np.full((n % 3 + 1, 4), n / 2, np.float32)}
        for n in numbers
    ]
writer = FileWriter(sys.argv[1], 3)
writer.set_header_size(1 << 16)
writer.set_page_size(1 << 15)
writer.add_schema({
    "n": {"type": "int32"}, "x": {"type": "float64"}, "text": {"type": "string"}, "data": {"type": "bytes"},
    "ids": {"type": "int64", "shape": [-1]}, "boxes": {"type": "float32", "shape": [-1, 4]},
})
for start in range(0, 120, 10):
    writer.write_raw_data(rows(range(start, start + 10)))
writer.commit()
writer = FileWriter.open_for_append(sys.argv[1] + "0")
writer.write_raw_data(rows(range(120, 150)))
writer.commit()
"""


def test_feedline_reads_what_mindspore_writes_and_appends(tmp_path):
    run_peer("mindspore", MINDSPORE_WRITES, tmp_path / "a.mindrecord")
    rows = sorted(fl.mindrecord(tmp_path / "a.mindrecord1"), key=lambda row: row["n"])
    assert column(rows, "n") == list(range(150))
    for n, row in enumerate(rows):
        assert (row["x"], row["text"]) == (n / 7, "é" * (40 * n))
        assert row["data"].tobytes() == bytes([n]) * (30 * n + 1) + b"\0"
        assert row["ids"].tolist() == (np.arange(-n, n + 1) * n**7).tolist()
        assert row["boxes"].tolist() == [[n / 2] * 4] * (n % 3 + 1)


TENSORFLOW_COPIES = """
import json, sys
import tensorflow as tf
records = [record.numpy() for record in tf.data.TFRecordDataset(sys.argv[1], "GZIP")]
features = [tf.train.Example.FromString(record).features for record in records]
types = {"bytes_list": tf.string, "float_list": tf.float32, "int64_list": tf.int64}
spec = {name: tf.io.VarLenFeature(types[f.WhichOneof("kind")]) for name, f in features[0].feature.items()}
def plain(sparse):
    values = sparse.values.numpy().tolist()
    return list(values[0]) if sparse.dtype == tf.string else values
assert tf.io.parse_example(records, spec)["label"].dense_shape[0] == len(records)
for compression in ("", "GZIP", "ZLIB"):
    with tf.io.TFRecordWriter(sys.argv[2] + compression, compression) as writer:
        for each in features:
            writer.write(tf.train.Example(features=each).SerializeToString())
print(json.dumps([{k: plain(v) for k, v in tf.io.parse_single_example(r, spec).items()} for r in records]))
"""


def test_tensorflow_reads_what_feedline_writes_and_the_reverse(tmp_path, ds):
    ds.write(tmp_path / "a.tfrecord.gz")
    found = last_line(
        run_peer("tensorflow", TENSORFLOW_COPIES, tmp_path / "a.tfrecord.gz", tmp_path / "copy")
    )
    assert found == list(map(flat, ds))
    for compression in ("", "GZIP", "ZLIB"):
        rows = fl.tfrecord(tmp_path / f"copy{compression}")
        assert [{name: value.tolist() for name, value in row.items()} for row in rows] == found
