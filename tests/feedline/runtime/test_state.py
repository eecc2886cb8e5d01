import json

import numpy as np
import pytest

import feedline as fl
from support.rows import column


def make(factor=2, size=20, batch=4):
    return fl.arrays({"x": np.arange(size)}).shuffle().map(lambda x: x * factor).batch(batch)


def state_after(ds, batches):
    run = ds.epochs(3)
    rows = (row for epoch in run for row in epoch)
    for _ in range(batches):
        next(rows)
    return json.loads(json.dumps(run.state_dict()))


def everything(run):
    return [batch for epoch in run for batch in column(epoch, "x")]


@pytest.mark.parametrize("batches", [0, 1, 5, 6, 15])
def test_a_state_goes_on_in_a_dataset_built_anew(batches):
    state = state_after(make(), batches)
    assert everything(make().epochs(3, resume=state)) == everything(make().epochs(3))[batches:]


def test_a_state_taken_between_epochs_starts_the_next():
    run = make().epochs(2, start=5)
    list(next(run))
    assert [epoch.number for epoch in make().epochs(2, resume=run.state_dict())] == [6]
    run.close()


@pytest.mark.parametrize(
    "other", [make(factor=3), make(size=21), make(batch=5), make().with_options(seed=1), make().take(3)]
)
def test_a_state_from_another_pipeline_is_refused(other):
    with pytest.raises(fl.StateError, match="another pipeline"):
        other.epochs(3, resume=state_after(make(), 2))


@pytest.mark.parametrize("change", [{"format": 2}, {"epoch": "1"}, {"cursor": None}, {"delivered": -1}])
def test_a_damaged_or_newer_state_is_refused(change):
    with pytest.raises(fl.StateError):
        make().epochs(3, resume=state_after(make(), 2) | change)


def test_a_global_named_like_an_attribute_does_not_void_a_state():
    def built(mean, factor=2):
        function = eval("lambda x: x.mean() * factor", {"mean": mean, "factor": factor})
        return fl.arrays({"x": np.arange(3)}).map(function)

    state = state_after(built(mean=0.25), 8)
    assert everything(built(mean=0.0).epochs(3, resume=state)) == [4.0]
    with pytest.raises(fl.StateError, match="function differs"):
        built(mean=0.25, factor=3).epochs(3, resume=state)


def test_a_state_from_before_the_start_is_refused():
    with pytest.raises(fl.StateError, match="in epoch 0, before start=2"):
        make().epochs(3, start=2, resume=state_after(make(), 2))


def test_a_cursor_that_does_not_fit_the_tree_falls_back_to_replaying():
    state = state_after(make(), 7) | {"layout": "of another release"}
    assert everything(make().epochs(3, resume=state)) == everything(make().epochs(3))[7:]


def test_a_stored_state_of_format_1_resumes():
    ds = fl.arrays({"x": np.arange(20, dtype=np.int64)}).shuffle(8).repeat(2).batch(6).with_options(seed=4)
    stored = {
        "format": 1,
        "pipeline": "142b6d8233125a7ced7d5943db1494f5",
        "seed": 4,
        "code": "e3b0c44298fc1c149afbf4c8996fb924",
        "python": "3.11",
        "first_epoch": 0,
        "epoch": 1,
        "delivered": 5,
        "layout": "repeat(shuffle)",
        "cursor": [10, 1],
    }
    assert everything(ds.epochs(2, resume=stored)) == [[11, 4, 19, 2, 16, 18], [5, 6, 13, 17]]
