"""transformers' Trainer, Accelerate and Lightning on two gloo ranks, all in one launch."""

import sys
from importlib.util import find_spec
from pathlib import Path
from types import SimpleNamespace

import pytest

from feedline.training.accelerated import ranks_per_share
from support.ranks import on_two_ranks

pytestmark = [
    pytest.mark.peers,
    pytest.mark.timeout(600),
    pytest.mark.skipif(sys.platform != "linux", reason="names Linux's loopback interface"),
]
RUNS = {
    "lightning": ["sized", "unsized", "workers", "ends", "validated", "both", "to_torch"],
    "accelerate": ["sized", "unsized", "skipping", "own_shard", "to_torch"],
    "trainer": ["unsaid", "said", "undispatched", "loader"],
}
STEPS = 4


@pytest.fixture(scope="module")
def ranks(tmp_path_factory):
    if not all(map(find_spec, ["accelerate", "lightning", "transformers"])):
        pytest.skip("needs Accelerate, Lightning and transformers")
    folder = tmp_path_factory.mktemp("trainers")
    return on_two_ranks(Path(__file__).with_name("trainer_scenarios.py"), folder, 500)


@pytest.mark.parametrize(("trainer", "name"), [(key, name) for key, names in RUNS.items() for name in names])
def test_every_row_comes_once_an_epoch_epochs_differ_and_a_resume_is_exact(ranks, trainer, name):
    runs = [rank[trainer]["result"][name] for rank in ranks]
    assert [len(run["0"]) for run in runs] == [3 * STEPS] * 2
    epochs = [
        [x for run in runs for batch in run["0"][first : first + STEPS] for x in batch]
        for first in range(0, 3 * STEPS, STEPS)
    ]
    assert [sorted(x // 1000 for x in epoch) for epoch in epochs] == [list(range(32))] * 3
    assert len({tuple(x // 1000 for x in epoch) for epoch in epochs}) == 3
    assert len({frozenset(epoch) for epoch in epochs}) == 3
    for run in runs:
        for step, seen in run.items():
            assert seen == run["0"][int(step) :], f"resumed at step {step}"


def test_correct_use_warns_only_of_lengths_that_are_not_known(ranks):
    said = [message for rank in ranks for trainer in RUNS for message in rank[trainer]["said"]]
    assert all("different numbers of steps" in message for message in said), set(said)


@pytest.mark.parametrize(
    ("mistake", "remedy"),
    [("shard=True", "shard=False"), ("own shard", "shard=False"), ("batched", "batch_size=None")],
)
def test_doing_twice_what_the_trainer_does_is_reported_with_its_remedy(ranks, mistake, remedy):
    for rank in ranks:
        (message,) = rank["mistakes"][mistake]["said"]
        assert remedy in message


def test_shard_false_gives_each_rank_all_rows(ranks):
    assert [rank["mistakes"]["unsharded"] for rank in ranks] == [{"result": 8, "said": []}] * 2


def test_gather_for_metrics_leaves_out_the_padding(ranks):
    assert sorted(ranks[0]["mistakes"]["gathered"]["result"]) == list(range(13))


def test_ranks_that_hold_parts_of_one_model_get_the_same_rows(ranks):
    assert ranks[0]["parted"] == ranks[1]["parted"] and len(ranks[0]["parted"]) == 2 * STEPS
    assert [rank["mistakes"]["undivided"] for rank in ranks] == [{"result": 8, "said": []}] * 2


@pytest.mark.parametrize(("sizes", "sharing"), [({"tp_size": 2, "cp_size": 3}, 6), ({"sp_size": 2}, 1)])
def test_ranks_share_rows_as_under_accelerates_own_loaders(sizes, sharing):
    config = pytest.importorskip("accelerate").ParallelismConfig(**sizes)
    assert ranks_per_share(SimpleNamespace(split_batches=False, parallelism_config=config)) == sharing
