import os
import subprocess
import sys

import pytest

pytestmark = pytest.mark.skipif(not sys.platform.startswith("linux"), reason="displays are checked on Linux")


def complaint(**variables):
    unset = ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM")
    environment = {name: value for name, value in os.environ.items() if name not in unset} | variables
    command = [sys.executable, "-m", "feedline_studio"]
    result = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=60, check=False)
    assert result.returncode == 1
    assert "Traceback" not in result.stderr
    return result.stderr


def test_no_display_is_said_with_what_works_without_one():
    said = complaint()
    assert "no display" in said
    assert "feedline run" in said


def test_a_display_that_does_not_answer_is_named(tmp_path):
    said = complaint(DISPLAY=str(tmp_path / "no-server"))
    assert "no-server' does not answer" in said or "apt install" in said  # where X11's libraries are missing


def test_the_library_that_cannot_be_loaded_is_named(tmp_path):
    (tmp_path / "libxkbcommon.so.0").touch()
    said = complaint(DISPLAY=str(tmp_path / "no-server"), LD_LIBRARY_PATH=str(tmp_path))
    assert "apt install libxkbcommon0" in said
    assert "cursor" not in said


def test_an_unknown_platform_is_named():
    assert "'nonsense'" in complaint(QT_QPA_PLATFORM="nonsense")
