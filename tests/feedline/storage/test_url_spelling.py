import pytest

import feedline as fl
from feedline.storage import Location
from feedline.storage.urls import without_secrets
from support.web_server import WebServer


@pytest.mark.parametrize("mark", "/?#+")
@pytest.mark.parametrize("start", ["s3", "https"])
def test_a_password_may_hold_any_character(start, mark):
    url = f"{start}://name:sec{mark}ret@host/a.csv"
    assert without_secrets(url) == f"{start}://host/a.csv"
    with pytest.raises(fl.PlanError, match="user name or password") as refusal:
        Location(url)
    assert "sec" not in str(refusal.value)


@pytest.mark.parametrize(
    "url", ["http://host:80/a@2x.png", "http://[::1]:80/a@b", "hf://datasets/a/b@c/d:e@f"]
)
def test_a_port_is_no_password(url):
    assert str(Location(url)) == url


def test_a_folder_keeps_its_spelling(tmp_path):
    """As in the Hub's refs%2Fconvert%2Fparquet. To S3, a plain + is a space."""
    (folder := tmp_path / "refs/convert/a+b").mkdir(parents=True)
    for number in range(2):
        (folder / f"{number} é.jsonl").write_text('{"a": 1}\n')
    with WebServer(tmp_path) as server:
        assert len(list(fl.jsonl(server.url + "/refs%2Fconvert/a%2Bb/{0..1}%20é.jsonl"))) == 2
    assert {path for _, path, _ in server.requests} == {
        f"/refs%2Fconvert/a%2Bb/{n}%20%C3%A9.jsonl" for n in range(2)
    }


def test_a_zstd_file_with_a_long_window_is_not_called_damaged(tmp_path):
    row, window_of_2_gib = b'{"a": 1}\n', bytes([21 << 3])
    block = (len(row) << 3 | 1).to_bytes(3, "little") + row
    (tmp_path / "a.jsonl.zst").write_bytes(b"\x28\xb5\x2f\xfd\0" + window_of_2_gib + block)
    with pytest.raises(fl.DataError, match="zstd --long"):
        list(fl.jsonl(tmp_path / "a.jsonl.zst"))


def test_a_host_cannot_pass_for_another():
    with pytest.raises(fl.PlanError, match="names no host"):
        Location("https://one.invalid\\.other.invalid/a.csv")
