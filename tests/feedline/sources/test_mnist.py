import gzip

import numpy as np
import pytest

import feedline as fl
from feedline.sources.mnist import Mnist
from support.records import DATA
from support.rows import assert_same_rows


def copy(folder, change=lambda data: data, ending=""):
    folder.mkdir(parents=True, exist_ok=True)
    for path in (DATA / "mnist").iterdir():
        (folder / (path.name + ending)).write_bytes(change(path.read_bytes()))


def test_all_gives_the_test_rows_first_as_mindspore_does():
    ds = fl.mnist(DATA / "mnist", "all")
    with np.load(DATA.parent / "expected" / "sources_mnist.npz") as expected:
        assert_same_rows(ds, [{name: expected[f"0/{row}/{name}"] for name in ds.schema} for row in range(13)])
    assert_same_rows(fl.mnist(DATA / "mnist"), list(ds)[3:])
    assert str(ds.schema["image"]) == "uint8[28, 28, 1] image HWC L"
    assert ds.class_names == list("0123456789")


def test_a_torchvision_download_of_gzipped_files_is_read(tmp_path):
    copy(tmp_path / "FashionMNIST" / "raw", gzip.compress, ".gz")
    ds = fl.mnist(**Mnist.recognize(tmp_path))
    assert_same_rows(ds, fl.mnist(DATA / "mnist"))
    assert ds.class_names[1] == "Trouser"


def test_a_dropped_file_gives_its_folder_and_usage():
    found = Mnist.recognize(DATA / "mnist" / "t10k-labels-idx1-ubyte")
    assert found == {"path": DATA / "mnist", "usage": "test"}
    assert Mnist.recognize(DATA / "cifar10") is None


@pytest.mark.parametrize(
    ("change", "ending", "message"),
    [
        (lambda data: data[:-1], "", "offset 7855: the file is cut off"),
        (lambda data: gzip.compress(data)[:-9], ".gz", "damaged or cut off"),
        (lambda data: b"<html>", "", "not an idx file"),
        (lambda data: data[:4] + b"\xff" + data[5:], "", "the limit is"),
        (lambda data: data, ".zip", "there is no train-images-idx3-ubyte"),
    ],
)
def test_bad_files_are_explained(tmp_path, change, ending, message):
    copy(tmp_path, change, ending)
    with pytest.raises(fl.DataError, match=message):
        list(fl.mnist(tmp_path))
