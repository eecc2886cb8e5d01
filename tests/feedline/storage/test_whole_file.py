import os

import pytest

from feedline.storage import whole_file
from feedline.storage.whole_file import read_whole


@pytest.mark.parametrize("content", [b"", b"line\r\nend\x1aof text on Windows"])
def test_the_bytes_come_unchanged(tmp_path, content):
    (tmp_path / "a").write_bytes(content)
    assert read_whole(str(tmp_path / "a"), "").tobytes() == content


@pytest.mark.parametrize("name", ["gone", "", "nul\0"])
def test_what_is_no_file_gives_a_failed_cell_with_its_path(tmp_path, name):
    failure = read_whole(str(tmp_path / name), "Do this.")
    assert (failure.place, failure.reason[-8:]) == (str(tmp_path / name), "Do this.")


@pytest.mark.skipif(os.name != "posix", reason="needs a named pipe")
def test_a_pipe_is_not_waited_for(tmp_path):
    os.mkfifo(tmp_path / "a")
    assert "not a file" in read_whole(str(tmp_path / "a"), "").reason


def test_a_file_past_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(whole_file, "MAX_RECORD_BYTES", 3)
    (tmp_path / "a").write_bytes(b"four")
    assert "limit" in read_whole(str(tmp_path / "a"), "").reason
