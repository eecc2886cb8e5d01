import pytest

import feedline as fl
from feedline.storage import Location
from feedline.storage.patterns import is_pattern
from feedline.storage.urls import unsigned, without_secrets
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


@pytest.mark.parametrize(
    ("pattern", "names"),
    [
        ("a%2Bb-{0..1}.jsonl", ["a%2Bb-0.jsonl", "a%2Bb-1.jsonl"]),
        ("a+b-{0..1}.jsonl", ["a+b-0.jsonl", "a+b-1.jsonl"]),
        ("{c%2Fd,e%2Cf}.jsonl", ["c%2Fd.jsonl", "e%2Cf.jsonl"]),
        ("{c,c}/%7Bg,h%7D.jsonl", ["c/%7Bg,h%7D.jsonl"]),
        ("a%2Bb-*.jsonl", ["a%2Bb-0.jsonl", "a%2Bb-1.jsonl"]),
    ],
)
def test_the_names_in_a_pattern_keep_their_spelling(tmp_path, server, pattern, names):
    (tmp_path / "c").mkdir()
    for name in ("a+b-0", "a+b-1", "c/d", "e,f", "c/{g,h}"):
        (tmp_path / f"{name}.jsonl").write_text('{"a": 1}\n')
    assert len(list(fl.jsonl(f"{server.url}/{pattern}"))) == 2
    assert {path[1:] for _, path, _ in server.requests if path.endswith(".jsonl")} == set(names)


def test_a_plus_in_a_name_from_the_data_is_no_space():
    folder = Location("https://host.invalid/my+set%2Fv1/list.csv").parent
    assert (folder / "a+b c.jpg").address == "https://host.invalid/my+set%2Fv1/a%2Bb%20c.jpg"


def test_the_brackets_of_a_host_are_no_wildcard():
    assert not is_pattern(Location("http://[::1]:80/a.csv?b=[1]"))
    assert is_pattern(Location("http://[::1]:80/a[01].csv"))


def test_only_the_signing_parts_of_a_query_do_not_tell_files_apart():
    assert unsigned("https://host.invalid/a?skip=9&skoid=1&ske=2&sig=3") == "https://host.invalid/a?skip=9"
