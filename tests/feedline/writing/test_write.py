import errno
import tracemalloc

import numpy as np
import pyarrow.parquet as pq
import pytest
import soundfile

import feedline as fl
from feedline.writing import SUFFIXES, mindrecord, shard_paths, write_rows
from support.records import PNG_START
from support.rows import assert_same_rows, column

every_format = pytest.mark.parametrize("suffix", [each for each in SUFFIXES if each != ".bin"])
NUMBERS = "bool int8 int16 int32 int64 uint8 uint16 uint32 uint64 float16 float32 float64".split()  # noqa: SIM905


def read(path, suffix):
    return getattr(fl, suffix.split(".")[1])(path)


def of_every_kind(count=20):
    rng = np.random.default_rng(0)
    columns = {name: (rng.random(count) * 100).astype(name) for name in NUMBERS}
    columns |= {f"{name}s": (rng.random((count, 2, 3)) * 100).astype(name) for name in NUMBERS}
    columns |= {
        "wide": rng.integers(-(2**63), 2**63, (count, 40)),
        "special": np.resize([np.nan, np.inf, -0.0, 1e300], count),
        "text": ["é\n" * (i % 3) for i in range(count)],
        "words": [np.array(["a", "", 'é"'][: i % 4], str) for i in range(count)],
        "boxes": [rng.random((i % 3, 4), np.float32) for i in range(count)],
        "picture": [rng.integers(0, 256, (1 + i % 2, 1 + i % 3, 3), np.uint8) for i in range(count)],
        "file": [PNG_START + bytes(i) for i in range(count)],
    }
    roles = {
        "words": "tokens",
        "boxes": "boxes",
        "picture": "image",
        "file": "encoded_image",
        "int32": "label",
    }
    return fl.arrays(columns).with_roles(roles)


@every_format
def test_every_kind_of_column_comes_back_as_it_was(tmp_path, suffix):
    ds, path = of_every_kind(), tmp_path / f"out{suffix}"
    assert ds.write(path) == 20
    back = read(path, suffix)
    assert_same_rows(back, ds)
    assert [(s.dtype, s.shape, s.role) for s in back.schema.values()] == [
        (s.dtype, s.shape, s.role) for s in ds.schema.values()
    ]


@every_format
@pytest.mark.parametrize("padded", [False, True])
def test_a_batch_is_written_as_one_row(tmp_path, suffix, padded):
    ds = of_every_kind().project(["float64", "text", "words", "boxes", "picture"])
    ds = ds.padded_batch(3) if padded else ds.batch(3, ragged="picture")
    assert ds.write(tmp_path / f"out{suffix}") == 7
    assert_same_rows(read(tmp_path / f"out{suffix}", suffix), ds)


@every_format
def test_what_a_function_gives_may_vary_in_shape(tmp_path, suffix):
    ds = fl.arrays({"n": np.arange(1, 5)}).map(
        lambda n: (np.ones((n, n)), [1] * int(n - 1) + [2]), "n", ["a", "b"]
    )
    ds.write(tmp_path / f"out{suffix}")
    assert_same_rows(read(tmp_path / f"out{suffix}", suffix), ds)


@every_format
def test_class_names_are_kept(tmp_path, suffix):
    schema = fl.Schema({"y": fl.TensorSpec(np.dtype("int32"), (), "label", class_names=("cat", "dög"))})
    write_rows(schema, [{"y": np.int32(1)}], tmp_path / f"out{suffix}")
    assert read(tmp_path / f"out{suffix}", suffix).class_names == ["cat", "dög"]


@every_format
@pytest.mark.parametrize("length_is_known", [True, False])
def test_shards_are_even_and_keep_the_order(tmp_path, suffix, length_is_known):
    ds = of_every_kind(25).project(["int64", "words", "picture"])
    ds = ds if length_is_known else ds.filter(lambda n: True, "int64")
    assert ds.write(tmp_path / "new" / f"out{suffix}", shards=11) == 25
    assert_same_rows(read(tmp_path / "new", suffix), ds)
    counts = [len(list(read([path], suffix))) for path in shard_paths(tmp_path / "new" / f"out{suffix}", 11)]
    assert counts == [3] * 3 + [2] * 8


@every_format
@pytest.mark.parametrize("error", [OSError(errno.ENOSPC, "No space left"), fl.DataError("No space left")])
def test_a_failure_midway_changes_no_file(tmp_path, suffix, error):
    def rows():
        yield from ({"n": np.array(n)} for n in range(3))
        raise error

    fl.arrays({"n": np.arange(4)}).write(tmp_path / f"out{suffix}", shards=2)
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    with pytest.raises(fl.DataError, match=r"write: .*No space left"):
        write_rows(fl.Schema(), rows(), tmp_path / f"out{suffix}", shards=2, total=4)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


@every_format
def test_a_dataset_can_replace_the_file_that_it_reads(tmp_path, suffix):
    path = tmp_path / f"out{suffix}"
    fl.arrays({"n": np.arange(6)}).write(path)
    read(path, suffix).skip(4).write(path)
    assert column(read(path, suffix), "n") == [4, 5]


@every_format
def test_the_same_rows_give_the_same_bytes(tmp_path, suffix):
    for folder in "ab":
        of_every_kind(3).write(tmp_path / folder / f"out{suffix}")
    assert (tmp_path / "a" / f"out{suffix}").read_bytes() == (tmp_path / "b" / f"out{suffix}").read_bytes()


@pytest.mark.parametrize("suffix", [".mindrecord", ".parquet"])
def test_no_rows_make_an_empty_dataset(tmp_path, suffix):
    assert fl.arrays({"n": np.arange(3)}).skip(3).write(tmp_path / f"out{suffix}") == 0
    assert len(read(tmp_path / f"out{suffix}", suffix)) == 0


def test_progress_counts_the_rows(tmp_path):
    seen = []
    write_rows(fl.Schema(), [{"n": 1}] * 3, tmp_path / "out.tfrecord", progress=seen.append)
    assert seen == [1, 2, 3]


@pytest.mark.parametrize("suffix", [".tfrecord", ".mindrecord"])
def test_memory_stays_bounded_over_many_pages(tmp_path, monkeypatch, suffix):
    monkeypatch.setattr(mindrecord, "_USUAL_PAGE_BYTES", 2**16)
    rows = ({"x": np.full(2500, n, np.float32), "note": "n" * 9000} for n in range(300))
    write_rows(fl.Schema(), [{"x": 1}], tmp_path / f"warm{suffix}")
    tracemalloc.start()
    try:
        write_rows(fl.Schema(), rows, tmp_path / f"out{suffix}")
        assert tracemalloc.get_traced_memory()[1] < 2_500_000  # of 5.7 MB; an old msgpack's buffer is 1 MB
    finally:
        tracemalloc.stop()
    assert [row["x"][-1] for row in read(tmp_path / f"out{suffix}", suffix)] == list(range(300))


@pytest.mark.parametrize(
    ("rows", "name", "shards", "message"),
    [
        ([1], "out.csv", 1, "must end in one of .tfrecord"),
        ([1], "out.parquet", 0, "shards must be"),
        ([1], "out.parquet", 2, "1 rows cannot fill 2 shards"),
        ([1, 1.5], "out.tfrecord", 1, "row 1: the column 'x' holds float64"),
        ([1, [1]], "out.tfrecord", 1, "same dtype and rank"),
        ([1j], "out.tfrecord", 1, "holds complex128"),
        (["\ud800"], "out.parquet", 1, "not valid Unicode"),
        ([2**63], "out.mindrecord", 1, "past int64"),
    ],
)
def test_what_cannot_be_written_is_refused_and_leaves_nothing(tmp_path, rows, name, shards, message):
    with pytest.raises(fl.FeedlineError, match=message):
        write_rows(fl.Schema(), [{"x": x} for x in rows], tmp_path / name, shards=shards)
    assert not list(tmp_path.iterdir())


def test_endless_rows_are_refused(tmp_path):
    with pytest.raises(fl.PlanError, match="never end"):
        fl.arrays({"n": np.arange(3)}).repeat().write(tmp_path / "out.tfrecord")


@every_format
def test_an_empty_list_in_the_first_row_takes_the_dtype_of_later_rows(tmp_path, suffix):
    fl.arrays({"x": np.arange(3)}).map(lambda x: list(range(x))).write(path := tmp_path / f"a{suffix}")
    assert column(read(path, suffix), "x") == [[], [0], [0, 1]]


def test_sound_files_are_written_as_bytes_as_image_files_are(tmp_path):
    (tmp_path / "sounds" / "quiet").mkdir(parents=True)
    soundfile.write(clip := tmp_path / "sounds" / "quiet" / "0.wav", np.zeros(800), 8000)
    ds = fl.audio_folder(tmp_path / "sounds")
    for suffix in (".parquet", ".mindrecord"):
        ds.write(path := tmp_path / f"clips{suffix}")
        assert read(path, suffix).schema["audio"] == ds.schema["audio"]
        assert_same_rows(read(path, suffix), ds)
    assert pq.read_table(tmp_path / "clips.parquet")["audio"].to_pylist() == [clip.read_bytes()]
