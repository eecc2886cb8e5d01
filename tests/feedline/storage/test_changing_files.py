"""Files that are not what they seem, or not what they were."""

import os
import subprocess
import sys

import numpy as np
import pytest

import feedline as fl
from feedline.storage import replacing
from feedline.storage.atomic import write_atomically
from support.rows import column
from support.shards import FORMATS, read_shards, write_shards

POINTER = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'ab' * 32}\nsize 123456\n"
POINTED_AT = [
    *(
        (name, lambda root, name=name: read_shards(root, name[6:], 1))
        for name in (f"s-000.{k}" for k in FORMATS)
    ),
    ("a.mindrecord", lambda root: fl.mindrecord(f"{root}/a.mindrecord")),
    ("a.npy", lambda root: fl.arrays(f"{root}/a.npy")),
    ("a.npz", lambda root: fl.arrays(f"{root}/a.npz")),
    ("a.bin", lambda root: fl.token_file(f"{root}/a.bin", "uint8", 4)),
    ("cats/a.jpg", lambda root: fl.image_folder(root)),
    ("cats/a.wav", lambda root: fl.audio_folder(root)),
    ("a.json", lambda root: fl.coco(f"{root}/a.json", root)),
    ("data_batch_1.bin", lambda root: fl.cifar(root)),
    ("train-images-idx3-ubyte", lambda root: fl.mnist(root)),
]


@pytest.mark.parametrize(("name", "source"), POINTED_AT, ids=[name for name, _ in POINTED_AT])
def test_a_git_lfs_pointer_is_named_on_disk_and_on_a_server(server, name, source):
    (server.root / name).parent.mkdir(exist_ok=True)
    for each in {name, name.replace("images-idx3", "labels-idx1")}:
        (server.root / each).write_text(POINTER)
    for root in (server.root, server.url):
        with pytest.raises(fl.DataError, match="Git LFS pointer"):
            list(source(root))


@pytest.mark.parametrize("kind", ["csv", "tfrecord", "tar", "parquet", "jsonl.gz"])
def test_a_file_rewritten_during_an_epoch_is_an_error_even_where_bad_rows_are_skipped(tmp_path, kind):
    write_shards(tmp_path, kind, files=2, rows=20)

    def rewrite(value):
        write_shards(tmp_path, kind, files=2, rows=10)
        return value

    source = read_shards(tmp_path, kind, 2)
    ds = source.map(rewrite, next(iter(source.schema))).take(1) + source
    with pytest.raises(fl.DataError, match="has changed"):
        list(ds.with_options(on_error="skip"))


def test_a_file_rewritten_between_runs_is_read_again(tmp_path):
    (tmp_path / "a.txt").write_text("one\n")
    ds = fl.text_lines(tmp_path / "a.txt")
    assert column(ds, "text") == ["one"]
    (tmp_path / "a.txt").write_text("two\nthree\n")
    assert column(ds, "text") == ["two", "three"]


def numbers(value):
    return fl.arrays({"v": np.full(8, value)})


READERS = {"tfrecord": fl.tfrecord, "parquet": fl.parquet, "mindrecord": fl.mindrecord}


@pytest.mark.parametrize("suffix", READERS)
@pytest.mark.parametrize("error", [OSError(28, "No space left on device"), KeyboardInterrupt()], ids=repr)
def test_an_interrupted_write_never_leaves_old_and_new_shards_as_one_set(
    tmp_path, monkeypatch, suffix, error
):
    put_in_place = replacing.put_in_place
    for moment in range(4):
        numbers(1).write(tmp_path / f"a.{suffix}", shards=3)
        moments = iter(range(100))

        def failing(*arguments):
            if next(moments) == moment:  # noqa: B023
                raise error
            put_in_place(*arguments)

        with monkeypatch.context() as patch, pytest.raises((fl.DataError, KeyboardInterrupt)):
            patch.setattr(replacing, "put_in_place", failing)
            numbers(2).write(tmp_path / f"a.{suffix}", shards=3)
        if isinstance(error, OSError) and moment:
            with pytest.raises(fl.DataError, match="was interrupted"):
                list(READERS[suffix](tmp_path))
        else:
            assert column(READERS[suffix](tmp_path), "v") == [1 if isinstance(error, OSError) else 2] * 8
        assert not list(tmp_path.glob(".*"))


@pytest.mark.parametrize("suffix", READERS)
def test_shards_are_written_to_a_server_in_place_of_earlier_ones(server, suffix):
    numbers(1).write(f"{server.url}/new/a.{suffix}", shards=3)
    server.statuses = [503]
    numbers(2).write(f"{server.url}/new/a.{suffix}", shards=2)
    assert column(READERS[suffix](f"{server.url}/new"), "v") == [2] * 8


@pytest.mark.skipif(os.name != "posix", reason="elsewhere only their age tells")
def test_the_next_write_removes_what_a_killed_one_left_but_not_what_a_live_one_has(tmp_path):
    code = "from feedline.storage.atomic import *\nwith atomic_path('a'): print(flush=True); input()"
    old, other = tmp_path / f".b.{'0' * 12}.tmp", tmp_path / f".c.{'0' * 8}-1-{'0' * 12}.tmp"
    old.touch(), other.touch(), os.utime(old, (1, 1))
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", code], cwd=tmp_path, **pipes) as child:
        child.stdout.readline()
        write_atomically(tmp_path / "d", b"")
        assert sorted(file.name[:2] for file in tmp_path.glob(".*")) == [".a", ".c"]
        child.kill()
    numbers(1).write(tmp_path / "a.parquet")
    assert list(tmp_path.glob(".*")) == [other]
