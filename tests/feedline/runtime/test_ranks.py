import random
from itertools import chain, zip_longest

import numpy as np
import pytest

import feedline as fl
from feedline.runtime.partition.ranks import divisible, for_rank, for_worker
from support.random_trees import Trees, as_lists, outcome


def epoch_of(pipeline, number=1):
    return as_lists(next(fl.Dataset(pipeline).epochs(1, start=number)))


def numbers(count):
    return fl.arrays({"x": np.arange(count)})


def with_draw(x, rng):
    return x * 1000 + rng.integers(1000)


def test_workers_taken_in_turn_give_the_rest_of_the_epoch():
    divided = 0
    for seed in range(120):
        rng = random.Random(seed)
        ds = Trees(rng, wild=True).pipeline()[0].with_options(on_error="raise")
        epochs, error = outcome(ds)
        start, workers = rng.randrange(4), rng.randint(1, 3)
        parts = [for_worker(divisible(ds._pipeline), start, workers, worker) for worker in range(workers)]
        if not error and parts[0] is not None:
            divided += 1
            in_turn = [row for row in chain(*zip_longest(*map(epoch_of, parts))) if row is not None]
            assert in_turn == epochs[1][start:], seed
    assert divided > 8


@pytest.mark.parametrize("optimize", [True, False])
def test_a_worker_calls_a_function_only_on_its_own_rows(optimize):
    seen = []
    ds = numbers(40).map(lambda x: seen.append(int(x)) or x).shuffle().batch(4).take(7)
    part = for_worker(divisible(ds.with_passes(optimize=optimize)._pipeline), 2, 2, 1)
    batches = epoch_of(part)
    assert len(batches) == 2
    assert sorted(seen) == sorted(chain(*(batch["x"] for batch in batches)))


def test_ranks_read_their_own_rows_with_the_draws_of_an_undivided_run():
    seen = []
    ds = numbers(24).map(lambda x: seen.append(int(x)) or x).shuffle().map(with_draw).batch(5).repeat(2)
    whole = [x for batch in epoch_of(ds._pipeline) for x in batch["x"]]
    for rank in range(3):
        seen.clear()
        mine = epoch_of(for_rank(divisible(ds._pipeline), 3, rank))
        assert [x for batch in mine for x in batch["x"]] == whole[rank::3]
        assert len(seen) == 16


def test_ranks_take_equal_steps_when_the_rows_do_not_divide():
    pipeline = divisible(numbers(5).batch(2)._pipeline)
    shares = [[batch["x"] for batch in epoch_of(for_rank(pipeline, 2, rank))] for rank in range(2)]
    assert shares == [[[0, 2], [4]], [[1, 3], [0]]]


@pytest.mark.parametrize(
    "own", [lambda ds: ds.shard(2, 1), lambda ds: ds.sample(fl.DistributedSampler(2, 1))]
)
def test_a_pipeline_with_its_own_shard_is_not_sharded_again(own):
    ds = own(numbers(10)).batch(2)
    assert epoch_of(for_rank(divisible(ds._pipeline), 2, 1)) == epoch_of(ds._pipeline)


def test_records_are_not_dealt_since_each_worker_would_read_and_hold_them_all(tmp_path):
    numbers(40).write(tmp_path / "a.tfrecord")
    ds = fl.tfrecord(tmp_path / "a.tfrecord").shuffle().batch(4)
    assert for_worker(divisible(ds._pipeline), 0, 4, 1) is None
