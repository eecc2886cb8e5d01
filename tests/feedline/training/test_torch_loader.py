"""to_dataloader in a plain loop and under StatefulDataLoader, and what to_torch says of mistakes."""

import json
import warnings
from itertools import islice

import numpy as np
import pytest

import feedline as fl

pytestmark = [
    pytest.mark.peers,
    pytest.mark.filterwarnings("ignore:This DataLoader will create", "error::feedline.DataWarning"),
]


@pytest.fixture(autouse=True)
def torch():
    return pytest.importorskip("torch")


def values(batches):
    return [batch["x"].tolist() for batch in batches]


def epoch_of(ds, number):
    return values(next(ds.epochs(1, start=number)))


ROWS = fl.arrays({"x": np.arange(22)}).shuffle().map(lambda x, rng: x * 1000 + rng.integers(1000))
PIPELINES = {"sized": ROWS.batch(4), "filtered": ROWS.filter(lambda x: x % 5 > 0).batch(4)}


@pytest.mark.parametrize("options", [{}, {"num_workers": 2}, {"num_workers": 2, "persistent_workers": True}])
@pytest.mark.parametrize("name", PIPELINES)
def test_each_loop_is_the_next_epoch_and_a_state_counts_what_the_loop_had(torch, name, options):
    ds = PIPELINES[name]
    loader, resumed = ds.to_dataloader(**options), ds.to_dataloader()
    assert isinstance(loader, torch.utils.data.DataLoader)
    assert values(loader) == epoch_of(ds, 0)
    assert loader.epoch == 1
    assert values(islice(loader, 2)) == epoch_of(ds, 1)[:2]
    resumed.load_state_dict(json.loads(json.dumps(loader.state_dict())))
    resumed.set_epoch(resumed.epoch)
    assert values(resumed) == epoch_of(ds, 1)[2:]
    assert values(resumed) == values(loader) == epoch_of(ds, 2)
    loader.load_state_dict(resumed.state_dict())
    assert values(loader) == epoch_of(ds, 3)
    loader.set_epoch(1)
    assert values(loader) == epoch_of(ds, 1)


def test_the_length_is_given_where_known():
    assert len(PIPELINES["sized"].to_dataloader()) == 6
    assert len(PIPELINES["filtered"].to_dataloader(steps_per_epoch=9)) == 9
    with pytest.raises(TypeError, match="steps_per_epoch"):
        len(PIPELINES["filtered"].to_dataloader())


def test_labels_masks_and_tokens_are_int64_and_nothing_else_changes(torch):
    columns = {
        "image": np.zeros((4, 2, 2, 3), np.uint8),
        "label": np.arange(4, dtype=np.int32),
        "soft": np.ones((4, 2), np.float32),
        "mask": np.ones((4, 2, 2), np.uint8),
        "ids": [np.arange(n + 1, dtype=np.uint16) for n in range(4)],
    }
    ds = fl.arrays(columns).with_roles(image="image", label="label", soft="label", mask="mask", ids="tokens")
    for batched in (ds.batch(4), ds.batch(4).device_queue("cpu")):
        (batch,) = batched.to_dataloader()
        assert {batch["label"].dtype, batch["mask"].dtype, batch["ids"][3].dtype} == {torch.int64}
        assert (batch["image"].dtype, batch["soft"].dtype) == (torch.uint8, torch.float32)
    assert next(iter(ds.batch(4).to_torch()))["label"].dtype == torch.int32


def test_a_loop_leaves_torchs_global_generator_alone(torch):
    before = torch.get_rng_state()
    list(PIPELINES["sized"].to_dataloader(num_workers=1))
    assert torch.equal(torch.get_rng_state(), before)


def test_what_the_pipeline_decides_is_refused():
    with pytest.raises(fl.PlanError, match="not batched"):
        ROWS.to_dataloader()
    with pytest.raises(fl.PlanError, match="decides shuffle"):
        ROWS.batch(2).to_dataloader(shuffle=True)
    with pytest.raises(fl.PlanError, match="shard must be"):
        ROWS.to_torch(shard=2)


@pytest.mark.parametrize("workers", [0, 3])
@pytest.mark.parametrize("name", PIPELINES)
def test_stateful_dataloader_resumes_in_mid_epoch_twice_and_at_its_end(name, workers):
    stateful = pytest.importorskip("torchdata.stateful_dataloader").StatefulDataLoader
    ds = PIPELINES[name]

    def resumed(state, epoch=None):
        data = ds.to_torch()
        loader = stateful(data, batch_size=None, num_workers=workers)
        loader.load_state_dict(state)
        if epoch is not None:
            data.set_epoch(epoch)
        return loader

    first = resumed({}, 2)
    seen = values(islice(first, 2))
    second = resumed(first.state_dict())
    seen += values(islice(second, 2))
    third = resumed(second.state_dict(), 2)
    assert seen + values(third) == epoch_of(ds, 2)
    assert values(resumed(third.state_dict(), 3)) == epoch_of(ds, 3)


def test_a_loader_inside_a_stateful_dataloader_goes_on_by_itself():
    stateful = pytest.importorskip("torchdata.stateful_dataloader").StatefulDataLoader
    ds = PIPELINES["sized"]
    first, second, third = (stateful(ds.to_dataloader(), batch_size=None) for _ in range(3))
    assert values(first) + values(islice(first, 2)) == epoch_of(ds, 0) + epoch_of(ds, 1)[:2]
    second.load_state_dict(first.state_dict())
    assert values(second) == epoch_of(ds, 1)[2:]
    third.load_state_dict(second.state_dict())
    assert values(third) == epoch_of(ds, 2)


@pytest.mark.parametrize(("taken", "quiet_loops"), [(6, 1), (3, 2)])
def test_a_repeated_epoch_is_reported_although_no_loop_runs_out(taken, quiet_loops):
    data = PIPELINES["sized"].to_torch()
    for _ in range(quiet_loops):
        list(islice(data, taken))
    with pytest.warns(fl.DataWarning, match="repeats epoch 0"):
        next(iter(data))


def test_batching_batches_again_is_reported(torch):
    data = ROWS.batch(2).to_torch
    for options in ({}, {"batch_size": 2, "collate_fn": list}):
        with pytest.warns(fl.DataWarning, match="batch_size=None"):
            next(iter(torch.utils.data.DataLoader(data(), **options)))
    with warnings.catch_warnings(action="error"):
        list(torch.utils.data.DataLoader(data(), collate_fn=lambda one: one[0]))
        list(torch.utils.data.DataLoader(ROWS.to_torch(), batch_size=4))
