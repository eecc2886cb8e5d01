from collections import Counter

import numpy as np
import pytest

import feedline as fl
from support.rows import column


def labelled(sizes=(40, 8, 2)):
    labels = np.repeat(np.arange(len(sizes)), sizes)
    return fl.arrays({"x": np.arange(len(labels)), "label": labels})


class Counted:
    def __init__(self, size):
        self.size, self.reads = size, []

    def __len__(self):
        return self.size

    def __getitem__(self, index):
        self.reads.append(index)
        return index


def test_padding_can_be_told_from_real_rows():
    shards = [list(labelled([5]).shard(2, k, "pad", mark="padding").batch(2)) for k in range(2)]
    assert [column(shard, "x") for shard in shards] == [[[0, 2], [4]], [[1, 3], [0]]]
    assert column(shards[1], "padding") == [[False, False], [True]]


@pytest.mark.parametrize("stream", [False, True])
def test_a_split_after_a_shuffle_is_fixed_and_disjoint(stream):
    ds = fl.generator(lambda: iter(range(50)), "x") if stream else labelled()
    train, test = ds.shuffle().split([0.8, 0.2])
    trains = {frozenset(column(epoch, "x")) for epoch in train.with_options(seed=5).epochs(5)}
    tests = {frozenset(column(epoch, "x")) for epoch in test.epochs(5)}
    assert [len(members) for members in (*trains, *tests)] == [40, 10]
    assert trains.pop() | tests.pop() == set(range(50))


def test_a_stratified_split_keeps_every_class_in_both_and_knows_its_length():
    train, test = labelled().shuffle().split([0.8, 0.2], stratify="label")
    assert Counter(column(train, "label")) == {0: 32, 1: 6, 2: 1}
    assert Counter(column(test, "label")) == {0: 8, 1: 2, 2: 1}
    assert (len(train), len(test), len(train.batch(10))) == (39, 11, 4)


@pytest.mark.parametrize("seed", range(30))
def test_a_stratified_split_by_counts_gives_those_counts(seed):
    rng = np.random.default_rng(seed)
    classes = rng.geometric(0.1, rng.integers(1, 12)) + 2
    counts = (rng.multinomial(classes.sum() - 3, [0.7, 0.2, 0.1]) + 1).tolist()
    parts = labelled(classes).split(counts, "label")
    assert [len(part) for part in parts] == counts
    assert sorted(x for part in parts for x in column(part, "x")) == list(range(classes.sum()))
    for part, count in zip(parts, counts, strict=True):
        assert len(set(column(part, "label"))) == min(count, len(classes))


def test_split_counts_are_checked_once_a_stream_has_been_counted():
    rows = fl.generator(lambda: iter(range(10)))
    assert [len(list(part)) for part in rows.split([7, 3])] == [7, 3]
    with pytest.raises(fl.PlanError, match="split: the row counts add up to 6, but there are 10 rows"):
        list(rows.split([3, 3])[0])


def test_the_sizes_of_parts_are_the_same_in_every_version_of_python():
    assert [len(part) for part in labelled([15]).split([0.7, 0.2, 0.1])] == [11, 3, 1]


def test_batches_are_split_only_if_their_rows_are_fixed():
    rows = labelled()
    for changing in (rows.shuffle(), rows.repeat(2), fl.mix([rows, labelled()])):
        with pytest.raises(fl.PlanError, match="Split before batching"):
            list(changing.batch(4).split([0.5, 0.5])[0])
    part = rows.map(lambda x, rng: x).batch(4).shuffle().split([0.5, 0.5])[0]
    assert sorted(column(part, "x")) == sorted(column(part, "x"))


def test_adding_datasets_in_a_loop_gives_one_concat():
    parts = [fl.arrays({"x": [k]}) for k in range(250)]
    total = sum(parts[1:], parts[0].with_options(seed=3))
    drawn = (ds.map(lambda x, rng: x + rng.random()) for ds in (total, fl.concat(parts).with_options(seed=3)))
    assert column(next(drawn), "x") == column(next(drawn), "x")


def test_what_a_concat_keeps_per_row_does_not_grow_with_its_inputs():
    with fl.concat(fl.arrays({"x": [k]}) for k in range(50)).epochs(1) as run:
        next(next(run))
        assert len(run.state_dict()["cursor"]) == 2


def test_repeated_rows_stay_on_one_side_of_a_split():
    train, test = labelled().repeat(3).shuffle().take(60).split([0.5, 0.5])
    seen = [{x for epoch in part.epochs(6) for x in column(epoch, "x")} for part in (train, test)]
    assert seen[0] and seen[1] and not seen[0] & seen[1]


def test_samplers():
    ds = labelled()
    assert column(ds.sample(fl.SequentialSampler(3, 2)), "x") == [3, 4]
    assert column(ds.sample(fl.SubsetSampler([9, 2, 9])), "x") == [9, 2, 9]
    assert sorted(column(ds.sample(fl.SubsetRandomSampler([9, 2, 4])), "x")) == [2, 4, 9]
    assert len(set(column(ds.sample(fl.RandomSampler(num_samples=20)), "x"))) == 20
    balanced = ds.sample(fl.PKSampler(5))
    assert column(balanced, "label") == [0] * 5 + [1] * 5 + [2] * 5 and len(balanced) == 15
    weighted = Counter(column(ds.sample(fl.WeightedRandomSampler([1, 0, 3], 2000)), "x"))
    assert set(weighted) == {0, 2} and 1400 < weighted[2] < 1600
    shares = [column(ds.sample(fl.DistributedSampler(2, k)), "x") for k in range(2)]
    assert sorted(shares[0] + shares[1]) == list(range(50)) and shares[0] != sorted(shares[0])


def test_mix_follows_its_weights_and_keeps_each_input_in_order():
    a, b = fl.arrays({"x": np.arange(3000)}), fl.arrays({"x": -1 - np.arange(3000)})
    rows = column(fl.mix([a, b], [3, 1]), "x")
    assert [x for x in rows if x >= 0] == list(range(3000)) and len(rows) == 6000
    assert 1400 < sum(x >= 0 for x in rows[:2000]) < 1600


@pytest.mark.parametrize(
    "choose",
    [
        lambda ds: ds.shuffle().shard(4, 1).skip(100).take(5),
        lambda ds: ds.map(lambda x: x, pure=True).repeat(3).shuffle(100).skip(12_000).take(5),
        lambda ds: ds.split([0.5, 0.5])[1].take(5),
        lambda ds: fl.concat(ds.map(lambda x, rng: x, pure=True), ds).shuffle().take(5),
        lambda ds: fl.zip(fl.arrays({"y": np.arange(10_000)}), ds).shuffle().take(5),
    ],
)
def test_nothing_is_read_that_is_not_delivered(choose):
    source = Counted(10_000)
    assert len(list(choose(fl.generator(source, "x")))) == len(source.reads) == 5


@pytest.mark.parametrize("then", [lambda ds: ds, lambda ds: ds.filter(lambda x: x % 100 != 7).repeat(1)])
def test_resuming_near_the_end_reads_only_the_rest(then):
    source = Counted(3000)
    ds = then(fl.generator(source, "x").shuffle().map(lambda x: x)).batch(10).with_options(on_error="skip")
    run = ds.epochs(1)
    batches = [(batch["x"].tolist(), run.state_dict()) for epoch in run for batch in epoch]
    source.reads.clear()
    rest = [batch["x"].tolist() for epoch in ds.epochs(1, resume=batches[-2][1]) for batch in epoch]
    assert rest == [batches[-1][0]] and len(source.reads) <= 12


def test_length_is_an_error_of_both_kinds_where_it_is_unknown_or_endless():
    for ds in (labelled().filter(lambda *row: True), labelled().repeat()):
        with pytest.raises(TypeError) as raised:
            len(ds)
        assert isinstance(raised.value, fl.FeedlineError)
    assert len(list(labelled().filter(lambda *row: True))) == 50
    with pytest.raises(fl.PlanError, match="never ends"):
        list(labelled().repeat().shuffle())
