"""Shards that Hugging Face's `datasets` and the `webdataset` library wrote give the rows that those read."""

import json

import numpy as np
import pytest
from PIL import Image

import feedline as fl
from feedline import vision as v
from support.tables import plain

pytestmark = [pytest.mark.peers, pytest.mark.filterwarnings("error::feedline.DataWarning")]
PIXELS = np.arange(36, dtype=np.uint8).reshape(3, 4, 3)


def test_a_folder_that_datasets_wrote(tmp_path, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    hub = pytest.importorskip("datasets")
    mask = Image.fromarray(PIXELS[..., 0]).convert("P")
    mask.putpalette([n * 37 % 256 for n in range(768)])
    chat = [{"role": "user", "content": "a"}, {"role": "tool", "name": "b"}]
    text, classes = hub.Value("string"), hub.ClassLabel(names=["cat", "dog"])
    columns = {
        "image": (hub.Image(), Image.fromarray(PIXELS)),
        "annotation": (hub.Image(), mask),
        "pages": (hub.List(hub.Image()), [Image.fromarray(PIXELS), Image.fromarray(PIXELS[1:])]),
        "label": (classes, 1),
        "objects": (hub.List({"category": classes}), [{"category": 1}, {"category": 0}]),
        "grid": (hub.Array2D((2, 2), "int32"), [[1, 2], [3, 4]]),
        "messages": (hub.List({"role": text, "content": text, "name": text}), chat),
    }
    features = hub.Features({name: feature for name, (feature, _) in columns.items()})
    for split, count in (("train", 2), ("test", 1)):
        rows = hub.Dataset.from_dict(
            {name: [value] * count for name, (_, value) in columns.items()}, features
        )
        rows.to_parquet(tmp_path / "data" / f"{split}-00000-of-00001.parquet")
    ds = fl.parquet(tmp_path, split="test", types={"messages": "json"})
    assert ds.schema["label"].class_names == ds.schema["objects.category"].class_names == ("cat", "dog")
    (row,) = plain(ds.map(v.Decode(), ["image", "annotation"]))
    assert row["image"] == PIXELS.tolist()
    assert np.squeeze(row["annotation"]).tolist() == PIXELS[..., 0].tolist()
    assert [bytes(page[1:4]) for page in row["pages"]] == [b"PNG"] * 2
    assert (row["label"], row["objects.category"], row["grid"]) == (1, [1, 0], [[1, 2], [3, 4]])
    assert json.loads(row["messages"]) == chat


def test_an_archive_that_webdataset_wrote(tmp_path):
    wds = pytest.importorskip("webdataset")
    path = str(tmp_path / "a.tar")
    with wds.TarWriter(path) as writer:
        for n in range(3):
            members = {"cls": n, "index": n, "txt": "é" * n, "txt.gz": "z", "npy": PIXELS + n, "png": PIXELS}
            writer.write({"__key__": f"{'long/' * 30}{n}", **members})
    theirs = wds.WebDataset(path, shardshuffle=False).decode("rgb8")
    for ours, other in zip(fl.webdataset(path).map(v.Decode(), "png"), theirs, strict=True):
        assert ours.keys() == other.keys() - {"__url__", "__local_path__"}
        for name, value in ours.items():
            np.testing.assert_array_equal(value, other[name])
