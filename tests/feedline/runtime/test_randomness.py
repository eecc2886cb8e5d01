import time

import numpy as np
import pytest

import feedline as fl
from support.rows import column


def numbers(count=8):
    return fl.arrays({"x": np.arange(count)})


def draw(x, rng):
    return rng.integers(2**40)


def test_orders_and_draws_are_pinned_across_releases():
    ds = numbers().with_options(seed=7)
    assert column(ds.shuffle(), "x") == [5, 0, 4, 6, 3, 7, 2, 1]
    assert column(ds.shuffle(3), "x") == [1, 3, 0, 5, 2, 6, 7, 4]
    assert column(ds.take(2).repeat(2).map(lambda x, rng: rng.integers(1000)), "x") == [204, 391, 506, 694]


def test_uneven_delays_change_no_draw():
    def slow(x, rng):
        time.sleep(0.002 * (x % 3 == 0))
        return rng.random()

    runs = [column(numbers(30).map(slow).with_options(workers=workers), "x") for workers in (1, 2, 4)]
    assert runs[0] == runs[1] == runs[2]


def test_each_loop_is_the_next_epoch_and_a_rerun_repeats_them():
    def make():
        return numbers(20).shuffle().map(draw).with_options(seed=3)

    ds = make()
    loops = [column(ds, "x"), column(ds, "x")]
    assert not set(loops[0]) & set(loops[1])
    assert (
        loops == [column(epoch, "x") for epoch in make().epochs(2)] == [column(e, "x") for e in ds.epochs(2)]
    )
    assert [column(epoch, "x") for epoch in ds.epochs(1, start=1)] == loops[1:]
    assert column(ds.take(-1), "x") == loops[0]


def test_seeds_epochs_branches_and_repetitions_are_unrelated():
    ds = numbers().map(draw)
    seed_1, epoch_1 = column(ds.with_options(seed=1), "x"), column(next(iter(ds.epochs(1, start=1))), "x")
    assert not set(seed_1) & set(epoch_1)
    zipped = list(fl.zip(ds, numbers().map(draw).rename("x", "y")))
    assert not set(column(zipped, "x")) & set(column(zipped, "y"))
    assert len(set(column(ds.repeat(2).repeat(2), "x"))) == 32
    assert len(set(column(numbers().repeat(2).repeat(2).map(draw), "x"))) == 32
    assert len(set(column(fl.concat(numbers(), numbers()).map(draw), "x"))) == 16
    assert len(set(column(numbers(2).sample(fl.RandomSampler(True, 20)).map(draw), "x"))) == 20


def test_one_node_reached_by_two_paths_stays_paired():
    shuffled = numbers(20).shuffle()
    rows = list(fl.zip(shuffled, shuffled.rename("x", "y")))
    assert column(rows, "x") == column(rows, "y") != sorted(column(rows, "x"))


def test_a_row_draws_the_same_whatever_deterministic_ops_come_before():
    plain = column(numbers().map(draw), "x")
    assert column(numbers().map(lambda x: x + 1).filter(lambda x: True).map(draw), "x") == plain
    assert column(numbers().shard(2, 1).map(draw), "x") == plain[1::2]
    assert column(numbers().map(draw).repeat(2), "x")[:8] == plain


def test_a_buffer_shuffle_moves_no_row_further_forward_than_its_size():
    order = column(numbers(500).shuffle(10), "x")
    assert sorted(order) == list(range(500)) != order
    assert all(row - position < 10 for position, row in enumerate(order))


def test_different_explicit_seeds_cannot_be_combined():
    with pytest.raises(fl.PlanError, match="different seeds"):
        fl.concat(numbers().with_options(seed=0), numbers().with_options(seed=1))
    inherited = fl.concat(numbers(), numbers().with_options(seed=1)).shuffle()
    assert column(inherited, "x") == column(
        fl.concat(numbers(), numbers()).shuffle().with_options(seed=1), "x"
    )
