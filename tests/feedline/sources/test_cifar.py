import numpy as np
import pytest

import feedline as fl
from feedline.sources.cifar import Cifar
from support.records import DATA
from support.rows import assert_same_rows, column


def test_short_files_give_the_rows_that_mindspore_reads():
    ds = fl.cifar(DATA / "cifar10")
    with np.load(DATA.parent / "expected" / "sources_cifar10.npz") as expected:
        assert_same_rows(ds, [{name: expected[f"0/{row}/{name}"] for name in ds.schema} for row in range(4)])
    assert ds.class_names[0] == "airplane"
    assert str(ds.schema["image"]) == "uint8[32, 32, 3] image HWC RGB"


def test_rows_can_be_fetched_across_files_in_any_order():
    rows = [*fl.cifar(DATA / "cifar10"), *fl.cifar(DATA / "cifar10", "test")]
    assert_same_rows(
        fl.cifar(DATA / "cifar10", "all").sample(fl.SubsetSampler([5, 0, 4])), [rows[5], rows[0], rows[4]]
    )


def test_cifar_100_has_two_labels_with_their_names(tmp_path):
    folder = tmp_path / "cifar-100-binary"
    folder.mkdir()
    (folder / "test.bin").write_bytes(bytes([1, 2]) + bytes(3072))
    (folder / "fine_label_names.txt").write_text("apple\r\nbaby\r\nbear\r\n\r\n")
    ds = fl.cifar(**Cifar.recognize(tmp_path))
    assert (column(ds, "coarse_label"), column(ds, "fine_label")) == ([1], [2])
    assert ds.schema["fine_label"].class_names == ("apple", "baby", "bear")


def test_another_train_bin_is_not_taken_for_cifar(tmp_path):
    (tmp_path / "train.bin").write_bytes(bytes(5000))
    assert Cifar.recognize(tmp_path) is None


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("data_batch_1", "pickles are never read"),
        ("data_batch_1.bin", "offset 3073"),
        ("x", "no CIFAR files"),
    ],
)
def test_files_that_cannot_be_read_are_explained(tmp_path, name, message):
    (tmp_path / name).write_bytes(bytes(5000))
    with pytest.raises(fl.DataError, match=message):
        len(fl.cifar(tmp_path))
