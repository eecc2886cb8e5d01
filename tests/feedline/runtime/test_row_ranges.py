import random
from itertools import pairwise

import numpy as np
import pytest

import feedline as fl
from feedline.runtime.partition.row_ranges import RowRanges
from support.random_trees import Trees, as_lists, outcome
from support.rows import assert_same_rows


def cutter_of(ds, epoch=0):
    return RowRanges(ds._pipeline, epoch, lambda jobs: [job.run() for job in jobs], parts=4)


def in_pieces(ranges, size):
    return [row for start in range(0, ranges.size, size) for row in ranges.piece(start, start + size).rows()]


def numbers(count):
    return fl.arrays({"x": np.arange(count)})


def fails_on_sevens(x):
    if x % 7 == 0:
        raise ValueError("a seven")
    return x


def with_draw(x, rng):
    return x * 1000 + rng.integers(1000)


def test_pieces_join_into_the_epoch_or_the_pipeline_is_refused():
    exact = 0
    for seed in range(180):
        rng = random.Random(seed)
        ds = Trees(rng, wild=True).pipeline()[0]
        epochs, error = outcome(ds)
        if error:
            continue
        try:
            ranges = cutter_of(ds, epoch := seed % 2)
            edges = sorted([0, ranges.size, *(rng.randint(0, ranges.size) for _ in range(2))])
            pieces = [ranges.piece(*ends) for ends in pairwise(edges)]
        except fl.PlanError as refusal:
            assert "cannot be split" in str(refusal), seed
            continue
        assert as_lists(row for piece in pieces for row in piece.rows()) == epochs[epoch], seed
        exact += 1
    assert exact > 20


SPLITTABLE = {
    "batches": lambda ds: ds.map(with_draw).shuffle().batch(8),
    "repeated batches": lambda ds: ds.shuffle().map(with_draw).batch(8).repeat(3).skip(2),
    "endless batches": lambda ds: ds.map(with_draw).batch(8).repeat().take(30),
    "filter": lambda ds: ds.shuffle().map(with_draw).filter(lambda x: x % 3 > 0).padded_batch(8, True),
    "flat map": lambda ds: ds.flat_map(lambda x: [x] * int(x % 3)).map(with_draw).batch(5).take(11),
    "bad rows": lambda ds: ds.map(fails_on_sevens).shuffle().batch(8).with_options(on_error="skip"),
    "bad rows and a take": lambda ds: (
        ds.filter(lambda x: x % 2 > 0).map(fails_on_sevens).take(40).with_options(on_error="skip")
    ),
    "cache": lambda ds: ds.map(with_draw).cache().shuffle().batch(8),
    "zip": lambda ds: fl.zip(ds.map(with_draw), ds.rename("x", "y").map(with_draw)).batch(8),
    "concat": lambda ds: fl.concat(ds.map(with_draw), ds).shuffle().batch(8),
}


@pytest.mark.parametrize("name", SPLITTABLE)
def test_common_pipelines_split_exactly(name):
    ds = SPLITTABLE[name](numbers(100))
    assert_same_rows(in_pieces(cutter_of(ds), 3), ds)


def test_a_stream_of_several_files_is_replayed_but_transformed_once(tmp_path):
    files, seen = [tmp_path / f"{k}.jsonl" for k in range(3)], []
    for k, file in enumerate(files):
        file.write_text("".join(f'{{"x": {k * 20 + n}}}\n' for n in range(20)))
    ds = fl.jsonl(files).map(lambda x, rng: seen.append(int(x)) or with_draw(x, rng)).shuffle(9).batch(4)
    rows = in_pieces(cutter_of(ds), 4)
    assert sorted(seen) == list(range(60))
    assert_same_rows(rows, ds)
    assert_same_rows(in_pieces(cutter_of(ds.repeat(3)), 4), ds.repeat(3))


def test_bad_rows_are_listed_and_their_budget_holds_for_the_whole_epoch():
    ds = numbers(100).map(fails_on_sevens).with_options(on_error="skip")
    list(ds)
    assert cutter_of(ds).skipped == ds.skipped
    with pytest.raises(fl.DataError, match="max_skipped is 10"):
        cutter_of(ds.with_options(max_skipped=10))


@pytest.mark.parametrize(
    ("ds", "reason"),
    [
        (numbers(9).repeat(), "repeat: .* never end"),
        (fl.generator(lambda: iter([{"x": 1}])), "generator: .* Python generator"),
        (numbers(9).map(with_draw).filter(lambda x: x > 1).shuffle(), "shuffle: .* repeat the work of"),
        (fl.arrays({"x": np.ones((9, 2))}).bucket_by_length("x", [3], 2), "bucket_by_length: .* all rows"),
    ],
)
def test_what_cannot_be_split_is_refused_with_the_reason(ds, reason):
    with pytest.raises(fl.PlanError, match=reason):
        cutter_of(ds).piece(0, 1)


def test_a_function_that_changes_its_mind_after_the_count_is_an_error():
    limit = [50]
    ranges = cutter_of(numbers(100).filter(lambda x: x < limit[0]))
    limit[0] = 10
    with pytest.raises(fl.DataError, match="deterministic"):
        in_pieces(ranges, 50)
