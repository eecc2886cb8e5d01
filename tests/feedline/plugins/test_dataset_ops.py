"""What a plugin's dataset op gets from stating its contract."""

import runpy
import sys
from pathlib import Path

import numpy as np
import pytest

import feedline as fl
from feedline.cli import main
from feedline.inspection.preview.sampling import Probe
from feedline.inspection.preview.tracing import trace
from feedline.ops.op import DECLARED
from feedline.runtime.partition.ranks import divisible, for_rank, for_worker
from feedline.runtime.partition.row_ranges import RowRanges


@pytest.fixture(scope="module")
def plugin():
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(Path(__file__).parent)
        import collage

        yield collage
    del sys.modules["collage"]
    for kind in [kind for kind, op in DECLARED.items() if op.__module__ == "collage"]:
        del DECLARED[kind]
    vars(fl).pop("numbers", None)


@pytest.fixture(params=["JoinFour", "Pairs", "Blocks"])
def op(plugin, request):
    return getattr(plugin, request.param)()


def values(rows):
    return [row["x"].tolist() for row in rows]


def first_epoch(ds):
    return values(next(ds.epochs(1)))


def reading(plugin, work):
    plugin.READ.clear()
    return work(), sorted(plugin.READ)


def test_it_runs_and_knows_its_length(plugin):
    ds = fl.numbers(10).apply(plugin.JoinFour())
    assert values(ds) == [[0, 1, 2, 3], [4, 5, 6, 7]]
    assert (len(ds), len(fl.numbers(10).apply(plugin.Pairs()))) == (2, 10)
    assert values(fl.numbers(6).apply(plugin.Blocks())) == [[1, 2, 2, 3, 3], [3, 4, 4, 4, 4], [5] * 5]


def test_workers_passes_and_the_preview_agree(op):
    ds = fl.numbers(61).shuffle().apply(op).repeat(2).batch(2)
    expected = first_epoch(ds.with_options(workers=1).with_passes(optimize=False))
    assert first_epoch(ds.with_options(workers=4)) == expected
    for start in (0, 3, len(expected) - 1):
        assert values(e.row() for e in Probe(ds._pipeline).entries(start, 999)) == expected[start:]


def test_draws_are_new_in_each_epoch_and_repetition(plugin):
    ds = fl.numbers(30).apply(plugin.Pairs())
    repeated = first_epoch(ds.repeat(2))
    assert values(ds) == repeated[:30] != repeated[30:]
    assert values(ds) != repeated[:30]


def test_a_trace_leads_to_all_four_rows(plugin):
    probe = Probe(fl.numbers(40).shuffle().apply(plugin.JoinFour()).batch(3)._pipeline)
    member = probe.entries(1, 2)[0].members[2]
    steps = trace(probe, member)
    assert [step.name for step in steps] == [*["numbers"] * 4, "join_four", "batch"]
    sources = Probe(fl.numbers(40)._pipeline)
    expected = [sources.render(sources.entries(x, x + 1)[0].members[0]) for x in member.values["x"].tolist()]
    assert [step.sample for step in steps[:4]] == expected


def test_it_saves_and_exports(op, tmp_path):
    ds = fl.numbers(20).shuffle().apply(op).with_options(seed=3)
    ds.save(file := tmp_path / "a.feedline")
    assert main(["export", str(file), "-o", str(tmp_path / "script.py")]) == 0
    exported = runpy.run_path(str(tmp_path / "script.py"))["build"]()
    assert values(fl.load(file)) == values(exported) == values(ds)


@pytest.mark.parametrize("options", [{}, {"on_error": "skip"}, {"on_error": "skip", "max_skipped": 9}])
def test_it_resumes_at_every_row(op, options):
    ds = fl.numbers(30).shuffle().map(lambda x: 1 // 0 if options and x % 9 == 4 else x, "x")
    ds = ds.apply(op).with_options(**options)
    run = ds.epochs(1)
    given = [(row["x"].tolist(), run.state_dict()) for row in next(run)]
    assert len(given) > 5
    for done, (_, state) in enumerate(given, 1):
        assert values(next(ds.epochs(1, resume=state))) == [x for x, _ in given[done:]]


def test_a_resume_reads_only_what_is_left(plugin, op):
    ds = fl.numbers(400).shuffle().apply(op)
    run = ds.epochs(1)
    states = [run.state_dict() for _ in next(run)]
    rest, read = reading(plugin, lambda: values(next(ds.epochs(1, resume=states[-3]))))
    assert len(rest) == 2 <= len(read) <= 8


def test_each_rank_reads_only_its_share(plugin, op):
    ds = fl.numbers(48).apply(op).batch(2)
    for rank in range(2):
        mine = fl.Dataset(for_rank(divisible(ds._pipeline), 2, rank))
        batches, read = reading(plugin, lambda mine=mine: values(mine))
        assert read == list(range(rank, 48, 2))
        assert batches == values(fl.numbers(48).shard(2, rank).apply(op).batch(2))


@pytest.mark.parametrize("name", ["JoinFour", "Pairs"])
def test_each_worker_reads_only_its_share(plugin, name):
    ds = fl.numbers(96).shuffle().apply(getattr(plugin, name)()).batch(3)
    expected, all_read = first_epoch(ds), []
    for worker in range(2):
        mine = fl.Dataset(for_worker(divisible(ds._pipeline), 0, 2, worker))
        batches, read = reading(plugin, lambda mine=mine: values(mine))
        assert batches == expected[worker::2]
        all_read += read
    assert sorted(all_read) == list(range(96))


@pytest.mark.parametrize("name", ["JoinFour", "Pairs"])
def test_any_range_of_rows_is_made_from_its_own_groups(plugin, name):
    ds = fl.numbers(50).shuffle().apply(getattr(plugin, name)())
    expected = first_epoch(ds)
    ranges = RowRanges(ds._pipeline, 0, lambda jobs: [job.run() for job in jobs], 2)
    assert ranges.size == len(expected)
    for start in range(len(expected)):
        rows, read = reading(plugin, lambda start=start: values(ranges.piece(start, start + 2).rows()))
        assert rows == expected[start : start + 2]
        assert len(read) <= 8


def test_an_error_in_it_names_the_op_and_the_row(plugin):
    ragged = fl.arrays({"x": [np.zeros(1 + (row == 5), np.int64) for row in range(8)]})
    with pytest.raises(fl.DataError, match=r"join_four: .*4.*same shape"):
        list(ragged.apply(plugin.JoinFour()))
    with pytest.raises(fl.DataError, match=r"blocks: .*1.*ValueError"):
        list(fl.arrays({"x": ["3", "many"]}).apply(plugin.Blocks()))
