import numpy as np
import pytest

import feedline as fl
from feedline import text, transforms
from support.language import END, MODEL
from support.rows import assert_same_rows, column


def written(path, tokens, dtype="<u2"):
    np.array(tokens, dtype).tofile(path)
    return path


def test_rows_are_blocks_of_each_file_and_the_rest_is_listed(tmp_path):
    written(tmp_path / "a.bin", range(7))
    written(tmp_path / "b.bin", range(60000, 60003))
    rows = fl.token_file(tmp_path, np.uint16, 3)
    assert column(rows, "input_ids") == [[0, 1, 2], [3, 4, 5], [60000, 60001, 60002]]
    assert len(rows) == 3
    assert "a.bin: its last 1 token," in " ".join(rows.ignored)


def test_overlapping_rows_in_any_order_after_a_header(tmp_path):
    rows = fl.token_file(written(tmp_path / "a.bin", range(23), "<i4"), "int32", 3, stride=2, offset=8)
    assert sorted(column(rows.shuffle(), "input_ids")) == [[n, n + 1, n + 2] for n in range(2, 21, 2)]


def test_what_is_written_is_read_back(tmp_path):
    ids = fl.arrays({"text": ["Can we fly?"] * 9}).map(text.HuggingFaceTokenizer(MODEL))
    packed = ids.pack(8, separator=END).map(transforms.TypeCast("uint16")).rename({"text": "input_ids"})
    assert packed.write(tmp_path / "a.bin") == 5
    assert np.fromfile(tmp_path / "a.bin", "<u2").tolist() == np.ravel(column(packed, "input_ids")).tolist()
    assert_same_rows(fl.token_file(tmp_path / "a.bin", "uint16", 8, tokenizer=MODEL), packed)
    packed.batch(2).write(tmp_path / "b.bin")
    assert (tmp_path / "b.bin").read_bytes() == (tmp_path / "a.bin").read_bytes()


@pytest.mark.parametrize(
    ("content", "settings", "message"),
    [
        (b"abcde", {}, "no whole number"),
        (b"ab", {}, "fewer than 2"),
        (b"\x93NUMPY\1\0", {}, r"\.npy file"),
        (b"\0\0\xff\xff", {"tokenizer": MODEL}, "not among the tokenizer's"),
    ],
)
def test_a_file_that_does_not_fit_is_named(tmp_path, content, settings, message):
    (tmp_path / "a.bin").write_bytes(content)
    with pytest.raises(fl.DataError, match=rf"a\.bin.*{message}"):
        list(fl.token_file(tmp_path / "a.bin", "uint16", 2, **settings))


@pytest.mark.parametrize("columns", [{"a": [[1]], "b": [[1]]}, {"a": [[0.5]]}])
def test_only_one_column_of_ids_is_written(tmp_path, columns):
    with pytest.raises(fl.FeedlineError, match="token ids"):
        fl.arrays(columns).write(tmp_path / "a.bin")
    assert not list(tmp_path.iterdir())
