"""Which files of a folder are read, and what is said of the others, in every format."""

import gzip
import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import feedline as fl
from support.records import ints, write_tar, write_tfrecord
from support.tables import plain, saved

pytestmark = pytest.mark.filterwarnings("error::feedline.DataWarning")
WRITERS = {
    "csv": (".csv", lambda path, n: path.write_text(f"id\n{n}\n")),
    "jsonl": (".jsonl", lambda path, n: path.write_text(json.dumps({"id": n}))),
    "text_lines": (".txt", lambda path, n: path.write_text(f"{n}\n")),
    "parquet": (".parquet", lambda path, n: pq.write_table(pa.table({"id": [n]}), path)),
    "tfrecord": (".tfrecord", lambda path, n: write_tfrecord(path, [{"id": ints([n])}])),
    "webdataset": (".tar", lambda path, n: write_tar(path, {"a.id": b"%d" % n})),
    "mindrecord": (".mindrecord", lambda path, n: fl.arrays({"id": [n]}).write(path)),
}
every_format = pytest.mark.parametrize("kind", WRITERS)


def shards(kind, folder, *names):
    """Each has one row, which holds its position. A star stands for the format's ending."""
    suffix, write = WRITERS[kind]
    for number, name in enumerate(names):
        path = folder / name.replace("*", suffix)
        path.parent.mkdir(parents=True, exist_ok=True)
        write(path, number)
    return getattr(fl, kind)


def numbers(ds):
    return [int(row["id" if "id" in row else "text"].item()) for row in ds]


@every_format
@pytest.mark.parametrize(
    "names",
    [
        ["train-00000-of-00001*", "test-00000-of-00001*"],
        ["train*", "test*"],
        ["sst_train_0*", "sst_test_0*"],
        ["TrainSet*", "TestSet*"],
        ["train/0*", "test/0*"],
        ["train/train-00000-of-00001*", "test/train-00000-of-00001*"],
        ["train_data/train*", "train_data/test*"],
        ["data/train-00000-of-00001-9f2c*", "data/test-00000-of-00001-77ab*"],
    ],
)
def test_splits_are_chosen_or_merged_aloud(tmp_path, kind, names):
    source = shards(kind, tmp_path, *names)
    saved(tmp_path, "README.md", "# A set")
    with pytest.warns(fl.DataWarning, match=r"train, test are read as one set.*split='train'") as caught:
        assert numbers(source(tmp_path)) == [1, 0]
    assert len(caught) == 1
    assert [numbers(source(tmp_path, split=name)) for name in ("train", "test", "all")] == [[0], [1], [1, 0]]
    with pytest.raises(fl.PlanError, match=r"no split 'dev'.*'train', 'test'"):
        list(source(tmp_path, split="dev"))


def test_a_tensorflow_datasets_folder(tmp_path):
    source = shards("tfrecord", tmp_path, "mnist-train*-00000-of-00001", "mnist-validation*-00000-of-00001")
    for name in ("dataset_info.json", "features.json", "label.labels.txt"):
        saved(tmp_path, name, "{}")
    assert numbers(source(tmp_path, split="val")) == [1]
    with pytest.warns(fl.DataWarning, match="train, validation"):
        list(source(tmp_path / "*.tfrecord-*"))


@every_format
def test_names_that_only_resemble_splits_are_one_set(tmp_path, kind):
    source = shards(kind, tmp_path / "test", "contest-0*", "latest-1*", "trains-2*")
    assert numbers(source(tmp_path / "test")) == [0, 1, 2]


@every_format
def test_splits_that_are_listed_are_meant(tmp_path, kind):
    source, suffix = shards(kind, tmp_path, "train*", "val*"), WRITERS[kind][0]
    assert numbers(source([tmp_path / f"train{suffix}", tmp_path / f"val{suffix}"])) == [0, 1]


def test_configurations_of_a_hub_folder_are_not_merged(tmp_path):
    source = shards("parquet", tmp_path, "de/train-00000-of-00001*", "fr/train-00000-of-00001*")
    with pytest.raises(fl.DataError, match=r"several sets.*de, fr"):
        list(source(tmp_path, split="train"))
    assert numbers(source(tmp_path / "fr", split="train")) == [1]


@every_format
@pytest.mark.parametrize("other", ["b.bak", "b.zip", "more/b*"])
def test_what_is_passed_over_is_named(tmp_path, kind, other):
    source = shards(kind, tmp_path, "a*", *[other] * ("*" in other))
    if "*" not in other:
        saved(tmp_path, other, "1")
    ds, name = source(tmp_path), other.partition("/")[0]
    with pytest.warns(fl.DataWarning, match=f"not read: {name}") as caught:
        assert numbers(ds) == [0]
    assert (len(caught), ds.ignored) == (1, [str(tmp_path / name)])


@every_format
def test_files_about_the_set_give_no_warning(tmp_path, kind):
    source = shards(kind, tmp_path, "a*")
    for name in ("README.md", "LICENSE", "_SUCCESS", ".DS_Store", "dataset_info.json", "README.txt"):
        saved(tmp_path, name, "")
    assert numbers(source(tmp_path)) == [0]


@pytest.mark.parametrize(
    ("kind", "name"),
    [("tfrecord", "train-00000-of-00001"), ("tfrecord", "a"), ("parquet", "000000_0"), ("jsonl", "a.json")],
)
def test_shards_with_another_ending_or_none(tmp_path, kind, name):
    assert numbers(shards(kind, tmp_path, name)(tmp_path)) == [0]


def test_a_pattern_reads_the_folders_that_spark_names_as_files(tmp_path):
    source = shards("parquet", tmp_path, "a*/part-0*", "b*")
    assert numbers(source(tmp_path / "*.parquet")) == numbers(source(tmp_path / "**/*.parquet")) == [0, 1]


def test_a_shard_that_is_there_twice(tmp_path):
    saved(tmp_path, "a.txt.gz", gzip.compress(saved(tmp_path, "a.txt", "1\n").read_bytes()))
    with pytest.warns(fl.DataWarning, match="both plain and compressed"):
        list(fl.text_lines(tmp_path))


@every_format
def test_a_git_lfs_pointer_is_named(tmp_path, kind):
    source = shards(kind, tmp_path, "a*", "b*")
    pointer = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'ab' * 32}\nsize 123456\n"
    saved(tmp_path, f"b{WRITERS[kind][0]}", pointer)
    with pytest.raises(fl.DataError, match=r"b\.\w+.*LFS"):
        list(source(tmp_path).with_options(on_error="skip"))


@pytest.mark.parametrize("kind", ["parquet", "csv", "jsonl"])
def test_partition_folders_are_columns(tmp_path, kind):
    names = "year=2023/lang=a%2Fb/0*", "year=2024/lang=007/0*", "year=2024/lang=__HIVE_DEFAULT_PARTITION__/0*"
    source = shards(kind, tmp_path, *names)
    rows = [(0, 2023, "a/b"), (1, 2024, "007"), (2, 2024, "")]
    for paths in (tmp_path, tmp_path / "**" / f"*{WRITERS[kind][0]}"):
        assert plain(source(paths)) == [dict(zip(["id", "year", "lang"], row, strict=True)) for row in rows]
    assert plain(source(tmp_path, types={"year": "class"}).project("year")) == [
        {"year": n} for n in (0, 1, 1)
    ]


def test_partitions_agree_with_pyarrow(tmp_path):
    table = pa.table({"x": range(6), "k": [-1, 10, 2] * 2, "s": ["a b", "é=1"] * 3})
    pq.write_to_dataset(table, tmp_path, ["k", "s"])
    assert sorted(plain(fl.parquet(tmp_path)), key=lambda row: row["x"]) == table.to_pylist()


def test_a_partition_named_split_keeps_its_rows_apart(tmp_path):
    source = shards("parquet", tmp_path, "split=train/0*", "split=test/0*")
    assert plain(source(tmp_path, split="test")) == [{"id": 1, "split": "test"}]
