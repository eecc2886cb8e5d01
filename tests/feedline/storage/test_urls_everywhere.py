"""URLs in documents, commands, scripts, checks, profiles and a cluster's tasks."""

import json
import pickle
import runpy
import shutil
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import feedline as fl
from feedline.cli import main
from feedline.document.files.loading import read_document
from feedline.export import export
from feedline.inspection.preview.lineage import lineage
from feedline.inspection.preview.sampling import Probe
from feedline.inspection.profiling.profile import profile
from feedline.runtime.partition.row_ranges import RowRanges
from feedline.storage import patterns
from feedline.storage.finding import named
from feedline.storage.folders import cache_folder
from support.rows import assert_same_rows, column
from support.shards import read_shards, write_shards


@pytest.fixture
def saved(server, tmp_path):
    write_shards(server.root, "jsonl", files=4, rows=40)
    read_shards(server.url, "jsonl", 4).block_shuffle(32).batch(16).save(tmp_path / "p.feedline")
    server.requests.clear()
    return tmp_path / "p.feedline"


def expected(server):
    return read_shards(server.root, "jsonl", 4).block_shuffle(32).batch(16)


def test_a_document_contacts_no_host_until_it_is_trusted(server, saved, tmp_path, capsys):
    with pytest.raises(fl.FeedlineError, match=f"reads from {server.url}, which has not been contacted"):
        fl.load(saved)
    for command in ("run", "check", "profile", "index", "audit", "export"):
        assert (main([command, str(saved)]) == 0) == (command == "export"), command
    (tmp_path / "script.py").write_text(export(read_document(saved), "python", tmp_path / "script.py"))
    assert not server.requests
    assert_same_rows(fl.load(saved, trust=True), expected(server))
    assert_same_rows(runpy.run_path(str(tmp_path / "script.py"))["build"](), expected(server))


def test_hosts_on_the_command_line_need_no_asking(server, saved, capsys):
    source = f"jsonl.paths={server.url}/s-*.jsonl"
    assert main(["index", str(saved), "--set", source, "--publish", "--json"]) == 0
    report = json.loads(capsys.readouterr().out)
    assert (report["files"], len(report["published"])) == (4, 1)
    for kept in (0, 6):
        out = ["--out", f"{server.url}/out", "--shard-size", "2", "--json"]
        assert main(["run", str(saved), "--set", source, *out]) == 0
        assert json.loads(capsys.readouterr().out)["kept"] == kept
    assert column(fl.parquet(server.root / "out"), "id") == column(expected(server), "id")


def test_what_must_be_on_this_machine_says_so(server, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = fl.arrays({"x": [1]})
    for call in (rows.save, fl.load, lambda url: list(rows.cache(url))):
        with pytest.raises(fl.FeedlineError, match="not at a URL"):
            call(f"{server.url}/p.feedline")
    assert not list(tmp_path.iterdir())


def test_no_message_shows_a_query(server):
    write_shards(server.root, "jsonl", files=1, rows=5)
    with (server.root / "s-000.jsonl").open("a") as file:
        file.write("{\n")
    ds = (
        fl.jsonl(url := f"{server.url}/s-000.jsonl?sig=SECRET").block_shuffle(4).with_options(on_error="skip")
    )
    with pytest.raises(fl.PlanError) as caught:
        fl.jsonl([url, 3])
    assert len(list(ds)) < len(ds)
    assert "SECRET" not in f"{ds.explain()} {ds.skipped} {ds.check()} {ds._repr_html_()} {caught.value}"


def test_a_pattern_may_stand_for_a_million_files(monkeypatch):
    with pytest.raises(fl.PlanError, match="more than 1,000,000 files"):
        named("/nowhere/{0..1000000}")
    monkeypatch.setattr(patterns, "MOST_FILES", 100)
    assert len(named("/nowhere/{1..100}")) == 100


def test_the_checker_offers_block_shuffle_and_shows_both_orders(tmp_path):
    write_shards(tmp_path, "csv", rows=150, width=60)
    ds = read_shards(tmp_path, "csv").shuffle(150).batch(32)
    (finding,) = ds.check()
    assert (finding.rule, finding.fix.title) == ("shuffle-buffer-too-small", "Use block_shuffle")
    mended = finding.fix(ds)
    assert mended.check() == []
    for name, each in (("shuffle", ds), ("block_shuffle", mended)):
        labels = next(iter(each))["label"].tolist()
        most = max(map(labels.count, labels))
        assert any(line.startswith(f"{name}, batch 0: {most} ") for line in finding.details)


def test_the_checker_sees_classes_beyond_the_rows_that_it_scans(tmp_path):
    for label in range(8):
        pq.write_table(pa.table({"label": np.full(210_000, label, np.int8)}), tmp_path / f"{label}.parquet")
    (finding,) = fl.parquet(tmp_path).shuffle(1000).batch(32).check()
    assert finding.fix.title == "Use block_shuffle"


def test_the_files_that_rows_name_can_lie_below_a_url(server):
    (server.root / "a b").write_bytes(b"xy")
    names = fl.arrays({"path": ["a b", "missing"]}).with_options(on_error="skip")
    assert column(names.map(fl.transforms.ReadFile(server.url)), "path") == [[120, 121]]


def test_a_trace_names_the_file_and_line_of_a_shuffled_row(server):
    write_shards(server.root, "jsonl", files=4, rows=40, uneven=False)
    ds = read_shards(server.url, "jsonl", 4).rename("id", "n").block_shuffle(32)
    probe = Probe(ds._pipeline)
    with probe.evaluator() as evaluator:
        hops = lineage(evaluator, probe.plan, probe.iteration, 9, 0)
        place = evaluator.context.place(hops[0].row.tags[0])
    file, row = divmod(column(ds, "n")[9], 40)
    assert place == f"{server.url}/s-{file:03}.jsonl, line {row + 1}"


@pytest.mark.parametrize("shuffled", [False, True])
def test_a_profile_tells_waiting_for_storage_from_work(server, shuffled):
    write_shards(server.root, "jsonl", files=2, rows=20)
    ds = read_shards(server.url, "jsonl", 2)
    ds = (ds.block_shuffle(8) if shuffled else ds).batch(8)
    list(ds)
    server.delay = 0.4
    found = profile(ds._pipeline)
    assert found.nodes[0].storage > 0.5
    assert not found.nodes[1].storage
    assert "Storage is the limit: jsonl waited" in found.text()
    assert found.advice[0].remedy is not None


@pytest.mark.parametrize("shuffled", [False, True])
def test_the_tasks_of_a_cluster_read_each_byte_about_once(server, shuffled):
    write_shards(server.root, "txt", files=6, rows=400, width=2000)
    ds = read_shards(server.url, "txt", 6)
    ds = (ds.block_shuffle(64) if shuffled else ds).batch(50)
    ranges = RowRanges(ds._pipeline, 0, lambda jobs: [job.run() for job in jobs], 5)
    pieces = [ranges.piece(*ends) for ends in pairwise(ranges.size * k // 5 for k in range(6))]
    shutil.rmtree(cache_folder("indexes"))  # as on other machines
    before = server.sent
    rows = [row for piece in pieces for row in pickle.loads(pickle.dumps(piece)).rows()]
    assert server.sent - before < 1.4 * sum(file.stat().st_size for file in server.root.iterdir())
    assert_same_rows(rows, ds)
