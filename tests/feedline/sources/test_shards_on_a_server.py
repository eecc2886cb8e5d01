"""Each reader of tables and records gives the local rows from a server, and fetches little besides."""

import json

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import feedline as fl
from feedline.storage.remote import service
from support.blocks import check_blocks
from support.records import strings, write_tar, write_tfrecord
from support.rows import assert_same_rows
from support.web_server import WebServer

pytestmark = pytest.mark.filterwarnings("error::feedline.DataWarning")
WRITERS = {
    "csv": lambda path, texts: path.write_text("x,n\n" + "".join(f"x{text},1\n" for text in texts)),
    "jsonl": lambda path, texts: path.write_text("\n".join(json.dumps({"x": text}) for text in texts)),
    "text_lines": lambda path, texts: path.write_text("\n".join(texts)),
    "parquet": lambda path, texts: pq.write_table(pa.table({"x": texts}), path, row_group_size=30),
    "tfrecord": lambda path, texts: write_tfrecord(path, [{"x": strings(t.encode())} for t in texts]),
    "webdataset": lambda path, texts: write_tar(path, {f"{n}.txt": t.encode() for n, t in enumerate(texts)}),
    "mindrecord": lambda path, texts: fl.arrays({"x": texts}).write(path),
}
ENDINGS = {"text_lines": "txt", "webdataset": "tar"}


@pytest.fixture
def server(tmp_path, tmp_path_factory, monkeypatch):
    monkeypatch.setenv("FEEDLINE_CACHE", str(tmp_path_factory.mktemp("cache")))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(service, "_FIRST_PAUSE", 0.0002)
    with WebServer(tmp_path) as server:
        yield server


def texts(rows, size=100, seed=0):
    rng = np.random.default_rng(seed)
    return [rng.bytes(size).hex() for _ in range(rows)]


@pytest.mark.parametrize("kind", WRITERS)
def test_remote_rows_are_the_local_ones_though_replies_are_cut(server, kind):
    ending, source = ENDINGS.get(kind, kind), getattr(fl, kind)
    (folder := server.root / "set").mkdir()
    for n, split in enumerate(["train-0", "train-1", "test-0"]):
        WRITERS[kind](folder / f"{split}.{ending}", texts(100, seed=n))
    server.cut_every, local = 3, source(folder, split="train")
    assert_same_rows(source(f"{server.url}/set", split="train"), local)
    remote = source(f"{server.url}/set/train-{{0..1}}.{ending}")
    assert_same_rows(remote.shuffle(50), local.shuffle(50))
    assert kind == "mindrecord" or check_blocks(remote.plan.reader, most=3) > 4


@pytest.mark.parametrize("kind", WRITERS)
def test_a_server_that_keeps_failing_is_no_bad_row(server, kind):
    WRITERS[kind](server.root / f"a.{kind}", texts(300, 1000))
    ds = getattr(fl, kind)(f"{server.url}/a.{kind}").with_options(on_error="skip")
    assert ds.schema
    server.statuses += [503] * 1000
    with pytest.raises(fl.DataError, match="503"):
        list(ds)


def test_parquet_fetches_only_the_columns_that_are_used(server):
    pq.write_table(pa.table({"n": range(900), "x": texts(900, 1000)}), server.root / "a.parquet", 300)
    assert [row["n"].item() for row in fl.parquet(f"{server.url}/a.parquet").project("n")] == list(range(900))
    assert server.sent < (server.root / "a.parquet").stat().st_size / 10


def test_of_many_parquet_files_only_the_first_are_opened_for_the_first_row(server):
    for n in range(70):
        pq.write_table(pa.table({"n": [n]} | ({"late": [1]} if n == 69 else {})), server.root / f"{n:02}.pq")
    ds = fl.parquet(f"{server.url}/{{00..69}}.pq")
    assert list(ds.schema) == ["n"]
    assert len({path for _, path, _ in server.requests}) < 10
    with pytest.warns(fl.DataWarning, match=r"column 'late' in .*69\.pq"):
        assert [row["n"].item() for row in ds] == list(range(70))


@pytest.mark.parametrize("kind", ["csv", "jsonl"])
def test_the_first_rows_are_fetched_for_their_types_only_once(server, kind):
    for n in range(3):
        WRITERS[kind](server.root / f"{n}.{kind}", texts(10, seed=n))
    source, url = getattr(fl, kind), f"{server.url}/{{0..2}}.{kind}"
    schema, sent = source(url).schema, server.sent
    assert (source(url).schema, server.sent) == (schema, sent)
    assert_same_rows(source(url), source(server.root))
    assert source(url, types={"x": "json"}).schema["x"].role is None
    (server.root / f"2.{kind}").write_text("x,n\nx,0.5\n" if kind == "csv" else '{"x": "a", "n": 1}\n' * 99)
    assert source(url).schema == source(server.root).schema != schema
