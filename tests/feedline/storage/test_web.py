import base64
import os
import random
import threading
import traceback

import pytest

import feedline as fl
from feedline import DataError
from feedline.storage import Location
from feedline.storage.finding import expand
from feedline.storage.folders import cache_folder
from feedline.storage.remote.local_copy import LocalCopy
from feedline.storage.waiting import LOCAL_COPY, STOP_WANTED, Stopped, using

CONTENT = random.Random(0).randbytes(1_000_000)


@pytest.fixture
def file(server):
    (server.root / "a.bin").write_bytes(CONTENT)
    return Location(f"{server.url}/a.bin")


@pytest.mark.parametrize(
    "habits",
    [
        {},
        {"cut_every": 2},
        {"heads": False},
        {"ranges": False, "cut_every": 3},
        {"lengths": False, "cut_every": 3},
        {"ranges": False, "lengths": False, "cut_every": 4},
    ],
    ids=str,
)
def test_any_seeks_and_reads_give_the_files_bytes(server, file, habits):
    vars(server).update(habits)
    draw = random.Random(1)
    for _ in range(3):
        with file.open() as opened:
            assert b"".join(iter(lambda: opened.read(70_000), b"")) == CONTENT
    with file.open(start=5, stop=900) as opened:
        assert opened.read(2000) == CONTENT[5:2005]
        for _ in range(20):
            start, count = draw.randrange(1_100_000), draw.choice([1, 5000, 300_000])
            opened.seek(start)
            assert opened.read(count) == CONTENT[start : start + count]
    assert file.read_bytes(-8) == CONTENT[-8:]


def test_a_range_or_a_look_at_the_head_fetches_little(server, file):
    assert file.read_bytes(500_000, 500_100) == CONTENT[500_000:500_100]
    assert server.sent == 100
    with file.open() as opened:
        opened.read(10)
    assert server.sent < 20_000


def test_a_cut_reply_goes_on_where_it_stopped(server, file):
    server.cut_every, server.bodies = 2, 1
    assert file.read_bytes(0, len(CONTENT)) == CONTENT
    assert server.sent == len(CONTENT)


def test_an_empty_file_is_empty(server):
    (server.root / "empty").touch()
    assert Location(f"{server.url}/empty").read_bytes() == b""
    assert Location(f"{server.url}/empty").size() == 0


def test_busy_servers_are_asked_again_but_not_for_ever(server, file):
    server.statuses = [429, 503, 500]
    assert file.read_bytes(0, 10) == CONTENT[:10]
    server.statuses = [503] * 50
    with pytest.raises(DataError, match=r"a\.bin: the server answered 503, 10 times"):
        file.read_bytes(0, 10)


@pytest.mark.parametrize("size", [20_000, len(CONTENT)])
def test_a_file_that_changes_between_requests_is_an_error(server, file, size):
    with file.open() as opened:
        opened.read(100)
        (server.root / "a.bin").write_bytes(bytes(size))
        os.utime(server.root / "a.bin", ns=(1, 1))
        with pytest.raises(DataError, match="has changed"):
            opened.read()


@pytest.mark.parametrize("status", [403, 404, 503])
def test_a_query_reaches_the_server_and_no_message(server, file, status):
    signed = Location(file.address + "?sig=" + "SEC" + "RET")
    assert signed.read_bytes(0, 3) == CONTENT[:3]
    assert server.requests[-1][1].endswith("?sig=SECRET")
    server.statuses = [status] * 50
    with pytest.raises((DataError, OSError)) as caught:
        signed.read_bytes()
    assert "SECRET" not in "".join(traceback.format_exception(caught.value)) + repr(signed)


def test_a_password_comes_from_netrc(server, file, tmp_path, monkeypatch):
    (tmp_path / "netrc").write_text("machine 127.0.0.1 login me password pw")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    file.size()
    assert server.requests[-1][2]["Authorization"] == "Basic " + base64.b64encode(b"me:pw").decode()


@pytest.mark.parametrize("pattern", ["", "*.csv", "**/*.csv", "*/*", "[ab]*.csv", "{b,a b}.csv", "sub/**"])
def test_folders_and_patterns_give_the_files_that_they_give_on_disk(server, pattern):
    server.page = 2
    for name in ("a b.csv", "b.csv", "é%20.csv", ".hidden.csv", "c.txt", "sub/d.csv", "sub/deep/e.csv"):
        (server.root / "set" / name).parent.mkdir(parents=True, exist_ok=True)
        (server.root / "set" / name).write_text(name, "utf-8")
    local, remote = (expand(f"{root}/set/{pattern}", (".csv",)) for root in (server.root, server.url))
    assert [(each.name, each.read_bytes()) for each in remote] == [
        (each.name, each.read_bytes()) for each in local
    ]


def test_a_long_range_of_urls_is_not_checked_ahead(server):
    assert len(expand(server.url + "/{0000..4999}.tar")) == 5000
    assert not server.requests
    with pytest.raises(DataError, match=r"0\.tar: there is no such file"):
        expand(server.url + "/{0..3}.tar")


def test_a_missing_file_is_a_bad_cell_but_a_failing_server_is_an_error(server, file):
    good, missing = file.parent.read_files(["a.bin", "b.bin"], "")
    assert good.tobytes() == CONTENT
    assert "no such file" in missing.reason
    server.statuses = [500] * 50
    with pytest.raises(DataError, match="500"):
        file.parent.read_files(["a.bin"], "")


def test_a_wait_for_a_slow_server_can_be_stopped(server, file):
    server.delay, began = 0.5, threading.Event()
    with using(STOP_WANTED, lambda: began.is_set() or began.set()), pytest.raises(Stopped):
        file.size()


def test_a_local_copy_spares_the_server_and_keeps_its_limit(server, file):
    def fetched(limit):
        before = server.sent
        with using(LOCAL_COPY, LocalCopy(limit)):
            assert Location(file.address).read_bytes() == (server.root / "a.bin").read_bytes()
        assert sum(page.stat().st_size for page in cache_folder("copies").glob("*/*")) <= limit
        return server.sent - before

    assert [fetched(600_000), fetched(600_000)] == [1_000_000, 1_000_000 - 2**19]
    assert [fetched(2**20), fetched(2**20)] == [1_000_000 - 2**19, 0]
    (server.root / "a.bin").write_bytes(CONTENT[::-1])
    os.utime(server.root / "a.bin", ns=(1, 1))
    assert [fetched(2**20), fetched(2**20)] == [1_000_000, 0]


@pytest.mark.parametrize(("limit", "value"), [("_DEEPEST", 3), ("_LARGEST_PAGE", 5)])
def test_a_listing_past_a_limit_is_refused_and_not_cut_short(server, tmp_path, monkeypatch, limit, value):
    (tmp_path / "a/b/c").mkdir(parents=True)
    for name in "a/0.txt", "a/b/c/1.txt":
        (tmp_path / name).write_text("row\n")
    monkeypatch.setattr(f"feedline.storage.remote.web.{limit}", value)
    with pytest.raises(DataError, match="past the limit"):
        list(fl.text_lines(f"{server.url}/**/*.txt"))
