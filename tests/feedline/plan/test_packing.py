import itertools
from collections import Counter

import numpy as np
import pytest

import feedline as fl
from feedline import text
from feedline.inspection.preview.sampling import Probe
from feedline.runtime.partition.ranks import for_rank
from support.language import MODEL, example_chats
from support.rows import assert_same_rows, column

METHODS = ("concat", "best_fit")


def documents(lengths):
    """Each token is its own, from 1."""
    stops = np.cumsum(lengths)
    return [np.arange(stop - length, stop) + 1 for length, stop in zip(lengths, stops, strict=True)]


def rows_of(lengths):
    return fl.arrays({"x": documents(lengths)})


def test_concat_puts_the_separator_after_each_row_and_drops_the_rest():
    packed = rows_of([2, 5, 1]).pack(4, "x", separator=0, positions=True)
    assert column(packed, "x") == [[1, 2, 0, 3], [4, 5, 6, 7]]
    assert column(packed, "position_ids") == [[0, 1, 2, 0], [0, 1, 2, 3]]
    assert column(packed, "segment_ids") == [[1, 1, 1, 2], [1, 1, 1, 1]]


def test_best_fit_pads_each_column_with_its_own_value():
    rows = fl.arrays({"x": documents([3, 2, 1]), "y": documents([3, 2, 1])}).with_roles(y="token_labels")
    packed = rows.pack(4, ["x", "y"], method="best_fit", positions=True, pad_value=9)
    assert column(packed, "x") == [[1, 2, 3, 6], [4, 5, 9, 9]]
    assert column(packed, "y") == [[1, 2, 3, 6], [4, 5, -100, -100]]
    assert column(packed, "segment_ids") == [[1, 1, 1, 2], [1, 1, 0, 0]]


@pytest.mark.parametrize("seed", range(12))
def test_no_token_is_lost_and_best_fit_cuts_no_row_that_fits(seed):
    rng = np.random.default_rng(seed)
    lengths, length = rng.integers(0, 30, 60).tolist(), int(rng.integers(1, 25))
    tokens = list(range(1, sum(lengths) + 1))
    joined = list(itertools.chain(*column(rows_of(lengths).pack(length, "x"), "x")))
    assert joined == tokens[: len(tokens) // length * length]
    blocks = list(rows_of(lengths).pack(length, "x", method="best_fit", positions=True, window=7))
    pieces = [
        row["x"][row["segment_ids"] == n].tolist() for row in blocks for n in set(row["segment_ids"]) - {0}
    ]
    assert sorted(itertools.chain(*pieces)) == tokens
    assert all(each.tolist() in pieces for each in documents(lengths) if 0 < len(each) <= length)


@pytest.mark.parametrize("median", [30, 300, 900])
def test_best_fit_is_over_97_percent_full(median):
    lengths = np.random.default_rng(0).lognormal(np.log(median), 1, 5000).astype(int) + 1
    blocks = rows_of(lengths.tolist()).pack(2048, "x", method="best_fit")
    assert lengths.sum() / (2048 * sum(1 for _ in blocks)) > 0.97


@pytest.mark.parametrize("method", METHODS)
def test_a_resume_gives_the_rest_without_reading_what_is_done(method):
    read = []

    def noted(x):
        read.append(int(x[0]))
        return x

    lengths = np.random.default_rng(0).integers(1, 12, 90).tolist()
    packed = rows_of(lengths).shuffle().map(noted, "x").pack(8, "x", 0, method, True, window=10).batch(2)
    whole = list(packed)
    for done in range(1, len(whole), 3):
        with packed.epochs(1) as run:
            list(itertools.islice(next(iter(run)), done))
            state = run.state_dict()
        read.clear()
        assert_same_rows([row for epoch in packed.epochs(1, resume=state) for row in epoch], whole[done:])
        assert len(read) <= 90 * (1 - done / len(whole)) + 25


@pytest.mark.parametrize("method", METHODS)
def test_workers_passes_previews_and_saved_files_change_nothing(method, tmp_path):
    packed = example_chats().shuffle().map(text.ChatTemplate(MODEL)).pack(200, method=method, positions=True)
    whole = list(packed.with_options(workers=3))
    assert_same_rows(packed.with_options(workers=1).with_passes(optimize=False), whole)
    assert_same_rows([entry.row() for entry in Probe(packed._pipeline).entries(3, 9)], whole[3:9])
    packed.save(tmp_path / "a.feedline")
    assert_same_rows(fl.load(tmp_path / "a.feedline"), whole)


def test_ranks_pack_their_own_rows():
    packed = rows_of([3, 5, 2, 7] * 10).shuffle().pack(8, "x", method="best_fit").batch(2)
    seen = Counter()
    for rank in range(3):
        share = fl.Dataset(for_rank(packed._pipeline, 3, rank))
        seen.update(token for batch in share for token in batch["x"].ravel().tolist() if token)
    assert set(seen) == set(range(1, 171))


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: rows_of([1, 2]).pack(2), "no column of tokens"),
        (lambda: fl.arrays({"x": ["a"]}).pack(2, "x"), "Add a tokenizer"),
        (lambda: fl.arrays({"x": np.ones((2, 2), np.uint8)}).pack(2, "x", 256), "cannot be in 'x'"),
        (lambda: fl.arrays({"x": [[1], [2]], "y": [[1], [2, 3]]}).pack(9, ["x", "y"]), "row 1.*one length"),
    ],
)
def test_a_wrong_pack_is_explained(make, message):
    with pytest.raises(fl.FeedlineError, match=message):
        list(make())
