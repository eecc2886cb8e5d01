import json
import random
import tracemalloc

import numpy as np
import pytest

import feedline as fl
from feedline.runtime.blocks.lanes import Layout, Order
from feedline.runtime.partition.ranks import divisible, for_rank
from feedline.runtime.resume.state import StateFormat
from feedline.runtime.tree import ExecutionTree, Position
from support.rows import assert_same_rows, column
from support.shards import read_shards, write_shards


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shards")
    for kind in ("jsonl", "tfrecord", "parquet", "jsonl.gz"):
        write_shards(folder, kind, rows=60, width=250)
    return folder


@pytest.fixture
def rows(folder):
    return read_shards(folder, "jsonl")


def ids(ds):
    return column(ds, "id")


def noise(x, rng):
    return x + rng.random()


def test_any_layout_gives_each_row_once_and_says_truly_what_it_holds():
    draw = random.Random(0)
    for _ in range(150):
        sizes = [draw.choice([1, 2, 9, 100]) for _ in range(draw.randint(1, 40))]
        layout = Layout(np.cumsum([5, *sizes]), draw.randint(1, 12), draw.randint(1, 5), draw.randint(1, 300))
        order = Order(layout, draw.getrandbits(64))
        strands, places, floors = order.picks(np.arange(layout.rows))
        assert sorted(order.source_rows(places)) == list(range(5, 5 + layout.rows))
        assert (floors <= places).all()
        held = sum((places - floors)[strands == strand].max() for strand in set(strands))
        assert held <= max(layout.window, layout.lanes) + layout.lanes * layout.strands
        some = range(layout.rows)[draw.randrange(layout.rows) :: draw.randint(1, 9)]
        stretches = order.stretches(some)
        assert all(int(places[at]) in stretches[strands[at]] for at in some)


def test_the_order_is_pinned(rows):
    assert ids(rows.block_shuffle(100).take(8)) == [1, 685, 1043, 289, 565, 488, 520, 139]
    assert ids(fl.arrays({"id": range(1000)}).block_shuffle(100).take(5)) == [200, 161, 682, 57, 342]


def test_each_epoch_and_seed_has_an_order_of_its_own(rows):
    ds = rows.block_shuffle(100)
    orders = [ids(ds), ids(ds), ids(ds.with_options(seed=1))]
    assert len(set(map(tuple, orders))) == 3
    assert all(sorted(order) == ids(rows) for order in orders)
    assert len(ds) == len(orders[0])


@pytest.mark.parametrize(("files", "kind"), [(16, "jsonl"), (16, "jsonl.gz"), (40, "parquet")])
def test_it_mixes_sorted_classes_better_than_a_buffer(tmp_path, files, kind):
    write_shards(tmp_path, kind, files, rows=4000 // files, width=40)
    source = read_shards(tmp_path, kind, files)

    def classes(ds):
        return np.mean([len(set(labels)) for labels in column(ds.batch(32), "label")])

    assert classes(source.block_shuffle(200)) > 1.5 * classes(source.shuffle(200))
    assert classes(source.block_shuffle(200)) > 0.9 * classes(source.shuffle())


def test_memory_follows_the_window_and_not_the_data(tmp_path):
    write_shards(tmp_path, "txt", files=4, rows=1000, width=10_000)
    ds = read_shards(tmp_path, "txt", 4).block_shuffle(100).with_options(memory_mb=4, text="object")
    len(ds)
    tracemalloc.start()
    try:
        assert sum(1 for _ in ds) > 4000
        assert tracemalloc.get_traced_memory()[1] < 20e6
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("kind", ["jsonl", "tfrecord", "parquet", "jsonl.gz", "arrays"])
def test_what_follows_works_as_on_the_same_rows_in_a_list_and_resumes(folder, kind):
    source = fl.arrays({"id": range(700)}) if kind == "arrays" else read_shards(folder, kind)
    draw = random.Random(kind)
    steps = [
        lambda ds: ds.shard(
            count := draw.choice([2, 3, 8]), draw.randrange(count), draw.choice(["pad", "drop"])
        ),
        lambda ds: ds.skip(draw.randrange(50)),
        lambda ds: ds.take(draw.randrange(1, 900)),
        lambda ds: ds.repeat(2),
    ]
    for _ in range(3):
        shuffled = source.project("id").skip(draw.choice([0, 7])).block_shuffle(draw.choice([1, 90, 10**6]))
        # No pass and no arithmetic looks through a filter that is not pure.
        fast, slow = shuffled, shuffled.filter(lambda x: True, "id")
        for step in draw.choices(steps, k=3):
            state = draw.getstate()
            fast = step(fast)
            draw.setstate(state)
            slow = step(slow)
        fast, slow = (ds.map(noise, "id", pure=True).batch(16) for ds in (fast, slow))
        expected = list(slow)
        assert_same_rows(fast.with_passes(optimize=False), expected)
        with fast.epochs(1) as run:
            epoch = next(run)
            head = [next(epoch) for _ in range(draw.randint(0, len(expected)))]
            state = run.state_dict()
        for each in (state, {**state, "layout": ""}):
            assert_same_rows([*head, *next(fast.epochs(1, resume=each))], expected)


def test_padding_is_marked(rows):
    ds = rows.take(10).block_shuffle(5)
    order, share = ids(ds), ds.shard(4, 3, mark="extra")
    assert [(row["id"], row["extra"]) for row in share] == [
        (order[3], False),
        (order[7], False),
        (order[1], True),
    ]


def test_it_reads_ahead_of_maps_filters_and_splits(rows):
    def then(ds):
        return ds.map(noise, "label", stream=1).filter(lambda x: x % 3 > 0, "id")

    assert_same_rows(then(rows).block_shuffle(50, stream=0), then(rows.block_shuffle(50, stream=0)))
    train, _ = rows.split([0.8, 0.2])
    assert sorted(ids(train.block_shuffle(50))) == ids(train)
    assert ids(rows.take(0).block_shuffle(5)) == []


def test_it_says_where_it_can_stand(rows):
    with pytest.raises(fl.PlanError, match="Put it before batch"):
        list(rows.batch(2).block_shuffle(10))
    with pytest.raises(fl.PlanError, match="Use shuffle with a buffer_size"):
        list(fl.generator(lambda: iter([{"x": 1}])).block_shuffle(10))
    with pytest.raises(fl.PlanError, match="lanes must be"):
        rows.block_shuffle(10, 2**14 + 1)
    assert sorted(ids(rows.block_shuffle(10, 2**14))) == ids(rows)


def in_global_order(ranks):
    return [row for step in zip(*ranks, strict=True) for rows in zip(*step, strict=True) for row in rows]


@pytest.mark.parametrize(("before", "after"), [(2, 4), (4, 1), (1, 3), (3, 3)])
def test_any_ranks_state_resumes_on_any_number_of_ranks(rows, before, after):
    def share(ranks, rank):
        return rows.block_shuffle(100).shard(ranks, rank).map(noise, "id").batch(24 // ranks).take(30)

    runs = [share(before, rank).epochs(2, start=1) for rank in range(before)]
    epochs = [next(run) for run in runs]
    head = [[next(epoch)["id"].tolist() for _ in range(11)] for epoch in epochs]
    state = json.loads(json.dumps(runs[-1].state_dict()))
    for run in runs:
        run.close()
    tail = [ids(next(share(after, rank).epochs(2, resume=state))) for rank in range(after)]
    unbroken = ids(next(share(1, 0).epochs(1, start=1)))
    assert in_global_order(head) + in_global_order(tail) == in_global_order([unbroken])


def test_ranks_that_a_trainer_divides_resume_likewise_past_a_repeat(rows):
    def pipeline(ranks):
        return rows.take(101).block_shuffle(20).repeat().take(320).batch(8 // ranks)._pipeline

    def steps(ranks, rank, position):
        with ExecutionTree(for_rank(divisible(pipeline(ranks)), ranks, rank), position=position) as tree:
            return [row.tolist() for chunk in tree.chunks() for row in chunk.columns["id"]]

    state = StateFormat(pipeline(2)).write(0, 0, Position(20), ranks=2)
    position = StateFormat(pipeline(4)).read(state, ranks=4)[2]
    tail = in_global_order([steps(4, rank, position) for rank in range(4)])
    assert tail == in_global_order([steps(2, rank, None) for rank in range(2)])[160:]


def test_other_ranks_are_refused_where_the_order_could_not_be_kept(rows):
    def state_of(ds):
        with ds.epochs(1) as run:
            next(next(run))
            return run.state_dict()

    ds = rows.block_shuffle(100)
    for old, new in [
        (ds.shard(2, 0).batch(4), ds.shard(4, 0).batch(4)),
        (ds.shard(2, 0).filter(bool, "id").batch(4), ds.shard(4, 0).filter(bool, "id").batch(2)),
        (ds.shard(2, 0).batch(4), rows.block_shuffle(99).shard(4, 0).batch(2)),
    ]:
        with pytest.raises(fl.StateError, match="same global batch"):
            new.epochs(1, resume=state_of(old))
    with pytest.raises(fl.StateError, match="equal parts"):
        ds.shard(4, 0).epochs(1, resume=state_of(ds.shard(2, 0)))


@pytest.mark.parametrize("optimize", [True, False])
def test_rows_can_be_excluded_right_after_the_source(rows, optimize):
    """That is where the editor puts an Exclude."""
    for source in (rows, fl.arrays({"id": np.arange(60)})):
        every = source.with_passes(optimize=optimize)
        found = ids(every.exclude(["row 3", "row 40"]).block_shuffle(20))
        assert found == [each for each in ids(every.block_shuffle(20)) if each not in (3, 40)]
