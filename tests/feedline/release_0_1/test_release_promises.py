"""Promises of release 0.1 that a comparison of the engine with itself does not check."""

import sys
import threading
import time

import numpy as np
import pytest

import feedline as fl
from support.rows import column


def numbers(*names):
    return fl.arrays({name: np.arange(12, dtype=np.int64) for name in names})


def drawn(_, rng):
    return rng.integers(2**62)


def test_a_disk_cache_does_not_serve_the_draws_of_another_seed(tmp_path):
    ds = numbers("x").map(drawn, "x")
    for seed in (1, 2):
        kept = ds.cache(tmp_path).with_options(seed=seed)
        assert column(kept, "x") == column(ds.with_options(seed=seed), "x")


def test_the_rows_that_flat_map_makes_from_one_row_draw_apart():
    ds = numbers("x").flat_map(lambda x: [x, x, x]).map(drawn, "x")
    assert len(set(column(ds, "x"))) == 36


def test_a_zipped_row_draws_by_all_of_its_inputs():
    def draws(first, second):
        return set(column(fl.zip(numbers("x").skip(first), numbers("y").skip(second)).map(drawn, "x"), "x"))

    assert not draws(0, 0) & draws(0, 1)
    assert not draws(0, 0) & draws(1, 0)


def noting(seen):
    def note(x):
        seen.append(int(x))
        return x

    return note


def test_an_impure_function_sees_the_rows_that_a_later_filter_drops():
    seen = []
    ds = numbers("x", "y").map(noting(seen), "x").filter(lambda y: y % 2 == 0, "y", pure=True)
    assert column(ds, "x") == list(range(0, 12, 2))
    assert set(seen) == set(range(12))


def test_an_impure_function_runs_though_its_column_is_dropped():
    seen = []
    assert column(numbers("x", "y").map(noting(seen), "x").project("y"), "y") == list(range(12))
    assert set(seen) == set(range(12))


@pytest.mark.parametrize("buffer_size", [None, 4])
def test_a_shuffle_that_does_not_reshuffle_keeps_one_order(buffer_size):
    ds = numbers("x").shuffle(buffer_size, reshuffle=False).repeat(2)
    first, second = (column(epoch, "x") for epoch in ds.epochs(2))
    assert first == second == first[:12] * 2
    assert first[:12] != sorted(first[:12])


def is_at_rest(thread):
    """Whether it has ended, or waits for another thread."""
    frame = sys._current_frames().get(thread.ident)
    return frame is None or frame.f_code is threading.Condition.wait.__code__


def test_the_engine_runs_at_most_into_the_next_epoch():
    readers = []

    def rows():
        readers.append(threading.current_thread())
        yield (0,)

    ds = fl.generator(rows, "x")
    with ds.epochs(20) as run:
        next(next(run))
        # No clock decides: the epochs are counted once the engine has gone as far as it will.
        while len(readers) < 2 or not is_at_rest(readers[-1]):
            time.sleep(0.001)
        assert len(readers) == 2
