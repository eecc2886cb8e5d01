import os
import stat
from pathlib import Path

import numpy as np
import pytest

import feedline as fl
from feedline.formats import cache_file
from feedline.storage import atomic
from feedline.storage.atomic import atomic_path, write_atomically

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs permissions and links")


def test_a_failure_leaves_the_old_file_and_nothing_else(tmp_path):
    target = tmp_path / "work.txt"
    write_atomically(target, b"old")
    with pytest.raises(KeyboardInterrupt), atomic_path(target) as temporary:
        temporary.write_bytes(b"half")
        raise KeyboardInterrupt
    assert target.read_bytes() == b"old"
    assert list(tmp_path.iterdir()) == [target]


@posix_only
def test_a_link_stays_a_link_and_the_file_keeps_its_permissions(tmp_path):
    real, link = tmp_path / "real", tmp_path / "link"
    real.write_bytes(b"old")
    real.chmod(0o640)
    link.symlink_to(real)
    write_atomically(link, b"new")
    assert link.is_symlink()
    assert real.read_bytes() == b"new"
    assert stat.S_IMODE(real.stat().st_mode) == 0o640


@pytest.fixture
def refusals(monkeypatch):
    """Windows' answer for a file that is open, once for each item in the list."""
    left, replace = [], Path.replace

    def refusing(path, target):
        if left:
            error = PermissionError(13, "Access is denied")
            error.winerror = left.pop()
            raise error
        return replace(path, target)

    monkeypatch.setattr(Path, "replace", refusing)
    monkeypatch.setattr(atomic, "_PAUSES", (0, 0, 0))
    return left


def test_a_file_held_for_a_moment_is_replaced_and_one_held_for_good_is_named(tmp_path, refusals):
    refusals += [5, 32]
    write_atomically(tmp_path / "a", b"old")
    refusals += [5] * 3
    with pytest.raises(PermissionError, match="has it open"):
        write_atomically(tmp_path / "a", b"new")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"old"]


def test_a_disk_cache_that_another_run_holds_does_not_fail_the_pass(tmp_path, refusals):
    refusals += [5] * 3
    assert len(list(fl.arrays({"x": np.arange(5)}).cache(tmp_path))) == 5
    assert not refusals


def test_a_missing_folder_is_reported_under_the_name_of_the_target(tmp_path):
    with pytest.raises(FileNotFoundError) as caught:
        write_atomically(tmp_path / "gone" / "a.txt", b"")
    assert caught.value.filename == str(tmp_path / "gone" / "a.txt")


def test_a_refused_move_is_reported_under_the_name_of_the_target(tmp_path, refusals):
    refusals.append(None)
    with pytest.raises(PermissionError) as caught:
        write_atomically(tmp_path / "a", b"")
    assert caught.value.filename == str((tmp_path / "a").resolve())


def test_a_share_that_refuses_chmod_still_takes_the_new_file(tmp_path, monkeypatch):
    def refusing(*arguments, **options):
        raise PermissionError(1, "Operation not permitted")

    write_atomically(tmp_path / "a", b"old")
    monkeypatch.setattr(os, "chmod", refusing)
    write_atomically(tmp_path / "a", b"new")
    assert (tmp_path / "a").read_bytes() == b"new"


def test_a_read_only_file_on_windows_leaves_no_temporary_one(tmp_path, refusals, monkeypatch):
    def as_on_windows(path):
        if not path.stat().st_mode & stat.S_IWUSR:
            raise PermissionError(13, "Access is denied")
        os.unlink(path)  # noqa: PTH108 (this stands in for Path's)

    write_atomically(tmp_path / "a", b"old")
    (tmp_path / "a").chmod(0o444)
    refusals += [5] * 3
    monkeypatch.setattr(Path, "unlink", as_on_windows)
    with pytest.raises(PermissionError, match="read-only"):
        write_atomically(tmp_path / "a", b"new")
    assert [path.name for path in tmp_path.iterdir()] == ["a"]


def test_a_damaged_cache_that_windows_holds_mapped_is_made_again_by_the_next_run(tmp_path, refusals):
    ds = fl.arrays({"x": np.arange(500)}).cache(tmp_path)
    list(ds)
    (file,) = tmp_path.glob("*.rows")
    os.truncate(file, file.stat().st_size - 8)
    refusals += [5] * 3
    assert len(list(ds)) == 500
    assert not list(tmp_path.glob("*.json"))  # so nothing maps the file
    assert len(list(ds)) == 500
    assert sum(map(len, cache_file.read_chunks(file))) == 500
