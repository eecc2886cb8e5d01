import gzip

import pytest

import feedline as fl
from feedline.formats.tables import lines
from support.rows import column
from support.tables import saved


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, ["a", " b\u2028 ", "c"]),
        ({"drop": "none"}, ["a", "", " b\u2028 ", "  ", "c"]),
        ({"drop": "empty", "keep_cr": True}, ["a\r", " b\u2028 ", "  ", "c"]),
    ],
)
def test_which_lines_are_rows(tmp_path, options, expected):
    path = saved(tmp_path, "t.txt", "\ufeffa\r\n\n b\u2028 \n  \nc")
    assert column(fl.text_lines(path, **options), "text") == expected


def test_a_line_in_another_encoding_is_a_bad_row(tmp_path):
    path = saved(tmp_path, "t.txt", "a\n\né\nb\n".encode("cp1252"))
    with pytest.raises(fl.DataError, match=r"line 3.*not UTF-8.*encoding"):
        list(fl.text_lines(path))
    assert column(fl.text_lines(path).with_options(on_error="skip"), "text") == ["a", "b"]
    assert column(fl.text_lines(path, encoding="cp1252"), "text") == ["a", "é", "b"]


def test_utf_16_without_a_mark_is_not_misread(tmp_path):
    with pytest.raises(fl.DataError, match="UTF-16"):
        list(fl.text_lines(saved(tmp_path, "t.txt", "ab\n".encode("utf-16-le"))))


def test_gzip_is_read_and_a_cut_file_is_an_error(tmp_path):
    packed = gzip.compress(b"a\nb\n")
    assert column(fl.text_lines(saved(tmp_path, "t.txt.gz", packed)), "text") == ["a", "b"]
    with pytest.raises(fl.DataError, match="whole gzip"):
        list(fl.text_lines(saved(tmp_path, "t.txt.gz", packed[:-6])))


def test_a_line_past_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(lines, "MAX_LINE_CHARACTERS", 1000)
    with pytest.raises(fl.DataError, match=r"line 2.*longer than the limit"):
        list(fl.text_lines(saved(tmp_path, "t.txt", "a\n" + "x" * 20_000)))


@pytest.mark.parametrize("keep_cr", [False, True])
def test_only_line_ends_end_a_line(tmp_path, keep_cr):
    lines = ["a\u2028b\x0c", "\x85c\x1d", "d\x0b"]
    (tmp_path / "a.txt").write_bytes("\n".join(lines).encode())
    assert [row["text"].item() for row in fl.text_lines(tmp_path / "a.txt", keep_cr=keep_cr)] == lines
