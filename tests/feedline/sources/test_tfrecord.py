import gzip
import random
import zlib

import numpy as np
import pytest

import feedline as fl
from feedline import limits
from feedline.formats.records.example_runs import parse_run
from feedline.sources.tfrecord import TFRecord
from support.records import (
    DATA,
    PNG_START,
    example,
    field,
    flip,
    floats,
    ints,
    outcome,
    read_runs,
    strings,
    write_tfrecord,
)
from support.rows import assert_same_rows, column


@pytest.fixture
def numbers(tmp_path):
    """100 records of 32 bytes each."""
    path = write_tfrecord(tmp_path / "numbers.tfrecord", [{"num": ints([i])} for i in range(100)])
    assert path.stat().st_size == 3200
    return path


def test_the_first_record_gives_sorted_vectors_and_the_length_is_not_scanned_for():
    ds = fl.tfrecord(DATA / "tfrecord" / "part-*")
    assert str(ds.schema) == "Schema(id: int64[-1], name: uint8[-1], score: float32[-1], vec: int64[-1])"
    assert len(list(ds)) == 9
    with pytest.raises(fl.UnknownLengthError):
        len(ds)


def test_features_select_order_type_and_shape_the_columns(tmp_path):
    record = {"v": ints([1, -2, 3, 4]), "label": ints([7]), "s": strings("é".encode(), b""), "x": floats([1])}
    path = write_tfrecord(tmp_path / "a.tfrecord", [record])
    ds = fl.tfrecord(path, features={"v": "int8[2, -1]", "s": "str[-1]", "label": "int32[]"})
    expected = {"v": np.int8([[1, -2], [3, 4]]), "s": np.array(["é", ""]), "label": np.array(7, np.int32)}
    assert_same_rows(ds, [expected])
    assert ds.schema["label"].role == "label"


def test_bytes_that_are_an_image_get_its_role(tmp_path):
    path = write_tfrecord(tmp_path / "a.tfrecord", [{"a": strings(PNG_START), "b": strings(b"words")}])
    assert [spec.role for spec in fl.tfrecord(path).schema.values()] == ["encoded_image", None]


def test_several_strings_are_padded_unless_the_feature_is_declared(tmp_path):
    path = write_tfrecord(tmp_path / "a.tfrecord", [{"s": strings(b"ab", b"cdef")}])
    assert next(iter(fl.tfrecord(path)))["s"].tobytes() == b"ab  cdef"
    assert next(iter(fl.tfrecord(path, features={"s": "bytes"})))["s"].tobytes() == b"abcdef"


@pytest.mark.parametrize(
    ("features", "message"),
    [
        ({"v": "int8[2]"}, "holds 300, which does not fit int8"),
        ({"v": "int64[3]"}, "2 values, which do not fill the shape"),
        ({"v": "float32[2]"}, "holds int64, not float32"),
        ({"w": "int64"}, "no feature 'w'. Choose from: v"),
        ({"v": "int[2"}, "Write a type and a shape"),
        ({"v": "int64[-1, -1]"}, "more than one -1"),
    ],
)
def test_a_declaration_that_does_not_fit_is_explained(tmp_path, features, message):
    path = write_tfrecord(tmp_path / "a.tfrecord", [{"v": ints([1, 300])}])
    with pytest.raises(fl.FeedlineError, match=message):
        list(fl.tfrecord(path, features=features))


@pytest.mark.parametrize(
    "pack", [gzip.compress, zlib.compress, lambda b: gzip.compress(b[:50]) + gzip.compress(b[50:])]
)
def test_compression_is_told_from_the_bytes(numbers, pack):
    plain = list(fl.tfrecord(numbers))
    numbers.write_bytes(pack(numbers.read_bytes()))
    assert_same_rows(fl.tfrecord(numbers), plain)
    numbers.write_bytes(numbers.read_bytes()[:-3])
    with pytest.raises(fl.DataError, match="compressed data is damaged or cut off"):
        list(fl.tfrecord(numbers))


@pytest.mark.parametrize("length", [0x8B1F, 0x9C78])
def test_a_length_that_looks_like_a_signature_is_a_length(tmp_path, length):
    record = example({"s": strings(bytes(length - 23))})
    assert len(record) == length
    assert len(list(fl.tfrecord(write_tfrecord(tmp_path / "a.tfrecord", [record])))) == 1


@pytest.mark.parametrize("bad", [0, 40])
def test_a_flipped_data_byte_fails_only_its_row(numbers, bad):
    flip(numbers, 32 * bad + 27)
    with pytest.raises(fl.DataError, match=rf"numbers.tfrecord, offset {32 * bad}: .*checksum"):
        list(fl.tfrecord(numbers))
    ds = fl.tfrecord(numbers).with_options(on_error="skip")
    assert column(ds, "num") == [[i] for i in range(100) if i != bad]
    assert len(ds.skipped) == 1


def test_lost_framing_and_a_cut_off_file_cannot_be_skipped(numbers):
    ds = fl.tfrecord(numbers).with_options(on_error="skip")
    numbers.write_bytes(numbers.read_bytes()[:-5])
    with pytest.raises(fl.DataError, match=r"offset 3168: the file is cut off"):
        list(ds)
    flip(numbers, 32 * 40)
    with pytest.raises(fl.DataError, match=r"offset 1280: a record's length"):
        list(fl.tfrecord(numbers).with_options(on_error="skip"))


def test_a_missing_feature_fails_only_those_who_read_it(tmp_path):
    path = write_tfrecord(tmp_path / "a.tfrecord", [{"a": ints([1]), "b": ints([2])}, {"a": ints([3])}])
    ds = fl.tfrecord(path, features={"a": "int64[]", "b": "int64[]"})
    assert column(ds.project("a"), "a") == [1, 3]
    with pytest.raises(fl.DataError, match=r"no feature 'b'.*fill="):
        list(ds)


def test_a_record_past_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_RECORD_BYTES", 50_000)
    path = write_tfrecord(tmp_path / "a.tfrecord", [{"s": strings(bytes(60_000))}])
    with pytest.raises(fl.DataError, match="the limit is 50,000"):
        list(fl.tfrecord(path))


@pytest.mark.parametrize(
    ("records", "message"),
    [([], "no record with features"), ([b"\xff\xff"], "well-formed"), ([field(2, b"")], "SequenceExample")],
)
def test_files_without_examples_are_explained(tmp_path, records, message):
    with pytest.raises(fl.DataError, match=message):
        list(fl.tfrecord(write_tfrecord(tmp_path / "a.tfrecord", records)))


def test_dropped_files_and_folders_are_recognized(numbers, tmp_path):
    shard = numbers.rename(tmp_path / "train.tfrecord-00000-of-00001")
    assert TFRecord.recognize(tmp_path) == {"paths": tmp_path}
    assert len(list(fl.tfrecord(tmp_path))) == 100
    assert TFRecord.recognize(shard.rename(tmp_path / "train-0"))
    assert TFRecord.recognize(DATA / "mnist" / "train-images-idx3-ubyte") is None


def random_feature_maker(rng):
    bits, packed, fixed = rng.choice([1, 7, 15, 30, 63]), rng.random() < 0.7, rng.choice([None, 0, 1, 4, 40])
    low = rng.choice([0, -(2**bits)])

    def size():
        return range(rng.randrange(6) if fixed is None else fixed)

    return rng.choice(
        [
            lambda: ints([rng.randrange(low, 2**bits) for _ in size()], packed),
            lambda: ints([rng.randrange(low, 2**bits) for _ in size()], packed),
            lambda: floats([rng.random() for _ in size()], packed),
            lambda: strings(bytes(rng.randrange(128) for _ in size())),
        ]
    )


@pytest.mark.parametrize("seed", range(60))
def test_parsing_by_chunk_gives_the_rows_and_errors_of_the_plain_parser(tmp_path, seed):
    rng = random.Random(seed)
    makers = {name: random_feature_maker(rng) for name in rng.sample(["a", "b", "ab", "é", "x" * 130], 3)}
    records = [rng.sample([(name, make()) for name, make in makers.items()], 3) for _ in range(40)]
    path = write_tfrecord(tmp_path / "a.tfrecord", map(example, records))
    first_run = next(read_runs(path))
    assert len(parse_run(*first_run[:3], [name.encode() for name in makers])) == 3
    for _ in range(seed % 3):
        odd = rng.choice([b"", strings(b"x", b"yz"), ints([1]) + ints([2]), random_feature_maker(rng)()])
        pairs, name = rng.choice(records), rng.choice(list(makers))
        pairs[rng.randrange(4) : rng.randrange(4)] = [(name, odd)]
    write_tfrecord(path, map(example, records))
    types = ["int8", "int32[2, -1]", "uint8[]", "float64[4]", "float16", "str", "bytes", "bytes[1]", "bool"]
    for features in ({}, *({name: rng.choice(types) for name in makers} for _ in range(4))):
        source = TFRecord(path, features=features)
        assert outcome(source, by_chunk=True) == outcome(source, by_chunk=False)
