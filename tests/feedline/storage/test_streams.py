"""Streams on a server: the same rows as on disk, for no more bytes than they need."""

import json
import os
import shutil
from itertools import islice

import pytest

import feedline as fl
from feedline.runtime.blocks.building import build_index
from feedline.storage.folders import cache_folder
from support.rows import assert_same_rows, column, frozen
from support.shards import FORMATS, read_shards, write_shards

NARROW, WIDE = {"rows": 1200, "width": 300}, {"rows": 120, "width": 3000}
"""Opening a table takes its first 1,000 rows, so those must be few of all."""


def size_of(server):
    return sum(file.stat().st_size for file in server.root.glob("s-*"))


def fetched(server, rows):
    """The rows that a function gives, and the share of the data that it took."""
    before = server.sent
    found = list(map(frozen, rows()))
    return found, (server.sent - before) / size_of(server)


def state_after(ds, steps):
    with ds.epochs(1) as run:
        epoch = next(run)
        head = [frozen(next(epoch)) for _ in range(steps)]
        return head, json.loads(json.dumps(run.state_dict()))


def resumed(ds, state):
    return next(ds.epochs(1, resume=state))


@pytest.mark.parametrize("kind", FORMATS)
def test_rows_are_the_local_ones_though_every_fifth_reply_is_cut(server, kind):
    write_shards(server.root, kind, files=6, rows=60)
    server.cut_every = 5
    remote, local = (read_shards(root, kind, 6) for root in (server.url, server.root))
    assert_same_rows(remote.block_shuffle(64).batch(50), local.block_shuffle(64).batch(50))
    assert_same_rows(remote.batch(50), local.batch(50))


@pytest.mark.parametrize("kind", ["csv", "tar", "parquet", "jsonl.gz"])
def test_a_late_resume_and_each_of_four_ranks_fetch_little(server, kind):
    write_shards(server.root, kind, files=16, **(WIDE if kind in ("tar", "parquet") else NARROW))

    def plain():
        return read_shards(server.url, kind).batch(100)

    def shuffled():
        return read_shards(server.url, kind).block_shuffle(96)

    for build in [plain] + [lambda: shuffled().batch(100)] * ("." not in kind and kind != "parquet"):
        whole = list(map(frozen, build()))
        head, state = state_after(build(), len(whole) * 9 // 10)
        tail, share = fetched(server, lambda: resumed(build(), state))  # noqa: B023
        assert head + tail == whole
        assert share < 0.3
    for rank in range(4) if "." in kind else [3]:
        _, share = fetched(server, lambda: shuffled().shard(4, rank).batch(100))  # noqa: B023
        assert share < 0.4


def test_a_state_seeks_within_one_file_on_a_machine_with_no_index(server):
    count = write_shards(server.root, "jsonl", files=1, rows=20_000, width=200)
    head, state = state_after(read_shards(server.url + "/", "jsonl", 1).batch(10), count * 9 // 100)
    shutil.rmtree(cache_folder("indexes"), ignore_errors=True)
    tail, share = fetched(server, lambda: resumed(read_shards(server.url, "jsonl", 1).batch(10), state))
    assert head + tail == list(map(frozen, read_shards(server.root, "jsonl", 1).batch(10)))
    assert share < 0.3


def test_a_state_without_places_and_a_skip_seek_by_the_index(server):
    count = write_shards(server.root, "jsonl", **NARROW)
    whole = list(map(frozen, read_shards(server.url, "jsonl").batch(100)))
    start = count * 9 // 1000
    _, state = state_after(read_shards(server.url, "jsonl").batch(100), start)
    del state["places"]
    for rows in (
        lambda: resumed(read_shards(server.url, "jsonl").batch(100), state),
        lambda: resumed(read_shards(server.url, "jsonl").batch(100), {**state, "layout": ""}),
        lambda: read_shards(server.url, "jsonl").skip(start * 100).batch(100),
    ):
        tail, share = fetched(server, rows)
        assert tail == whole[start:]
        assert share < 0.3


def test_a_bad_row_is_named_after_a_seek(server):
    write_shards(server.root, "jsonl", files=3, uneven=False)
    with (server.root / "s-002.jsonl").open("a") as file:
        file.write("{\n")
    _, state = state_after(read_shards(server.url, "jsonl", 3), 440)
    for rows in (
        resumed(read_shards(server.url, "jsonl", 3), state),
        read_shards(server.url, "jsonl", 3).block_shuffle(50),
    ):
        with pytest.raises(fl.DataError, match=r"jsonl: .*s-002\.jsonl, line 151"):
            list(rows)


def test_the_first_rows_of_a_long_list_take_few_requests(server):
    write_shards(server.root, "jsonl", files=3, rows=20_000, width=200)
    ds = read_shards(server.url, "jsonl", 1000).take(8)
    assert column(islice(ds, 8), "id") == list(range(8))
    assert server.sent < size_of(server) / 4
    assert len({path for _, path, _ in server.requests}) < 70


def test_a_published_index_spares_the_scan_until_a_file_is_replaced(server):
    write_shards(server.root, "jsonl", **NARROW)
    local = read_shards(server.root, "jsonl")
    (published,) = build_index(local.plan, publish=True).published
    assert published.name.startswith(".feedline-index")
    expected = list(map(frozen, local.block_shuffle(64).shard(4, 1).batch(500)))

    def share():
        shutil.rmtree(cache_folder("indexes"), ignore_errors=True)
        return fetched(
            server, lambda: read_shards(server.url, "jsonl").block_shuffle(64).shard(4, 1).batch(500)
        )

    rows, part = share()
    assert rows == expected
    assert part < 0.4
    content = (file := server.root / "s-003.jsonl").read_bytes()
    file.write_bytes(content.replace(b"}\n{", b"} {", 40))
    with pytest.raises(fl.DataError, match=r"s-003\.jsonl: its rows are not where its index says"):
        list(read_shards(server.url, "jsonl").block_shuffle(64).batch(500).with_options(on_error="skip"))
    file.write_bytes(content)
    index = (server.root / published.name).read_bytes()
    for damaged in (index[:-30] + b"\1" * 30, b"[]"):
        (server.root / published.name).write_bytes(damaged)
        rows, part = share()
        assert rows == expected
        assert part > 1


def test_a_state_holds_no_query_and_notices_a_file_replaced_at_its_size(server):
    write_shards(server.root, "jsonl", files=2)

    def signed(secret):
        return fl.jsonl(f"{server.url}/s-{{000,001}}.jsonl?X-Amz-Signature={secret}").batch(4)

    _, state = state_after(signed("SECRET"), 50)
    assert "SECRET" not in json.dumps(state)
    assert next(resumed(signed("other"), state))["id"].tolist() == [200, 201, 202, 203]
    file = server.root / "s-001.jsonl"
    file.write_bytes(file.read_bytes().replace(b"a", b"b"))
    os.utime(file, ns=(1, 1))
    with pytest.raises(fl.StateError, match="have been replaced"):
        resumed(signed("SECRET"), state)


def test_a_local_copy_serves_later_runs(server):
    write_shards(server.root, "tar", files=4)

    def rows():
        return read_shards(server.url, "tar", 4).batch(50).with_options(local_copy_mb=10)

    (first, _), (second, share) = fetched(server, rows), fetched(server, rows)
    assert first == second
    assert share < 0.3
