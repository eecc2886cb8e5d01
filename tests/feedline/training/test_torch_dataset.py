import json
import socket
import subprocess
import sys
from itertools import chain, islice
from pathlib import Path

import numpy as np
import pytest

import feedline as fl

pytestmark = [pytest.mark.peers, pytest.mark.filterwarnings("ignore:This DataLoader will create")]
CLASSIFICATION = Path(__file__).parents[3] / "assets/examples/classification.feedline"


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


@pytest.fixture
def loader(torch):
    return lambda data, workers=0, **more: torch.utils.data.DataLoader(
        data, None, num_workers=workers, **more
    )


def values(batches):
    return [batch["x"].tolist() for batch in batches]


def epoch_of(ds, number):
    return values(next(ds.epochs(1, start=number)))


def drawn(count=22):
    return fl.arrays({"x": np.arange(count)}).shuffle().map(lambda x, rng: x * 1000 + rng.integers(1000))


def fails_on_sevens(x):
    if x // 1000 % 7 == 0:
        raise ValueError("a seven")
    return x


PIPELINES = {
    "batches": drawn().batch(4),
    "rows": drawn(),
    "filter": drawn().filter(lambda x: x % 3 > 0).batch(4),
    "bad rows": drawn().map(fails_on_sevens).batch(4).with_options(on_error="skip"),
    "generator": fl.generator(lambda: ({"x": x} for x in range(22))).shuffle(5).batch(4),
    "repeat": drawn().batch(4).repeat(2),
    "device": drawn().batch(4).device_queue("cpu"),
}


@pytest.mark.parametrize("workers", [0, 3])
@pytest.mark.parametrize("name", PIPELINES)
def test_any_number_of_workers_gives_the_datasets_own_batches_also_after_a_resume(loader, name, workers):
    ds = PIPELINES[name]
    data = ds.to_torch()
    data.set_epoch(2)
    assert values(loader(data, workers)) == epoch_of(ds, 2)
    resumed = ds.to_torch()
    resumed.load_state_dict(json.loads(json.dumps(data.state_dict(steps=2))))
    resumed.set_epoch(resumed.epoch)
    assert values(loader(resumed, workers)) == epoch_of(ds, 2)[2:]
    data.load_state_dict(resumed.state_dict(steps=1))
    assert values(loader(data, 2)) == epoch_of(ds, 2)[3:]
    data.set_epoch(3)
    assert values(data) == epoch_of(ds, 3)


@pytest.mark.parametrize("start_method", ["fork", "spawn"] if sys.platform == "linux" else ["spawn"])
def test_set_epoch_reaches_persistent_workers(loader, start_method):
    ds = drawn().batch(4)
    data = ds.to_torch()
    batches = loader(data, 2, persistent_workers=True, multiprocessing_context=start_method)
    for epoch in (0, 5, 1):
        data.set_epoch(epoch)
        assert values(batches) == epoch_of(ds, epoch)


def test_a_second_loop_without_set_epoch_repeats_the_epoch_and_warns(torch):
    data = drawn().to_torch()
    first = values(data)
    with pytest.warns(UserWarning, match="set_epoch"):
        assert values(data) == first


@pytest.mark.parametrize("workers", [0, 2])
@pytest.mark.parametrize(("name", "steps"), [("batches", 3), ("batches", 9), ("filter", 9), ("bad rows", 9)])
def test_steps_per_epoch_cuts_or_extends_the_epoch(loader, name, steps, workers):
    batches = loader(PIPELINES[name].to_torch(steps_per_epoch=steps), workers)
    assert len(batches) == steps
    assert values(batches) == epoch_of(PIPELINES[name].repeat().take(steps), 0)


def test_steps_cannot_be_made_from_no_rows(torch):
    with pytest.raises(fl.DataError, match="no rows"):
        list(drawn().filter(lambda x: False).to_torch(steps_per_epoch=2))


def test_length_is_given_only_where_known(torch):
    assert len(PIPELINES["batches"].to_torch()) == 6
    with pytest.raises(fl.UnknownLengthError):
        len(PIPELINES["filter"].to_torch())


def test_tensors_share_the_engines_memory_and_text_stays_text(torch):
    ds = fl.arrays({"x": np.ones((4, 3), np.float32), "name": np.array(list("abcd"))}).batch(2)
    batch = next(iter(ds.to_torch()))
    assert not batch["x"].untyped_storage().resizable()  # it is NumPy's
    assert batch["name"] == ["a", "b"]


def test_a_state_counts_steps_itself_only_without_workers(loader):
    data = drawn().batch(4).to_torch()
    assert len(list(islice(loader(data), 2))) == data.state_dict()["delivered"] == 2
    next(iter(loader(data, 1)))
    with pytest.raises(fl.StateError, match="steps="):
        data.state_dict()


def test_a_state_of_another_pipeline_or_number_of_ranks_is_refused(torch):
    data = drawn().batch(4).to_torch()
    with pytest.raises(fl.StateError, match="another pipeline"):
        drawn().batch(5).to_torch().load_state_dict(data.state_dict(steps=1))
    with pytest.raises(fl.StateError, match="4 ranks"):
        data.load_state_dict({**data.state_dict(steps=1), "ranks": 4})


def test_an_interrupted_training_ends_with_the_weights_of_an_uninterrupted_one(torch, loader, tmp_path):
    checkpoint = tmp_path / "checkpoint.pt"

    def train(workers, stop_at=None):
        torch.manual_seed(0)
        ds = fl.load(CLASSIFICATION, output="train")
        layers = torch.nn.AdaptiveAvgPool2d(4), torch.nn.Flatten(), torch.nn.Linear(48, len(ds.class_names))
        model, data = torch.nn.Sequential(*layers), ds.to_torch()
        optimizer = torch.optim.SGD(model.parameters(), lr=0.05, momentum=0.9)
        if checkpoint.exists():
            for part, state in zip((model, optimizer, data), torch.load(checkpoint), strict=True):
                part.load_state_dict(state)
        for epoch in range(data.epoch, 3):
            data.set_epoch(epoch)
            for step, batch in enumerate(loader(data, workers), 1):
                optimizer.zero_grad()
                torch.nn.functional.cross_entropy(model(batch["image"]), batch["label"].long()).backward()
                optimizer.step()
                if (epoch, step) == stop_at:
                    torch.save(
                        [model.state_dict(), optimizer.state_dict(), data.state_dict(step)], checkpoint
                    )
                    return model[2].weight
        return model[2].weight

    uninterrupted = train(workers=0)
    assert not torch.equal(train(workers=2, stop_at=(1, 3)), uninterrupted)
    assert torch.equal(train(workers=1), uninterrupted)


RANK = """
import json, sys
import numpy as np, torch, torch.distributed as dist
import feedline as fl

rank = int(sys.argv[1])
rows = fl.arrays({"x": np.arange(40)}).shuffle()
plain = rows.batch(4).to_torch()
filtered = rows.filter(lambda x: x < 13).batch(4).to_torch(steps_per_epoch=3)
dist.init_process_group("gloo", init_method=f"tcp://127.0.0.1:{sys.argv[2]}", world_size=2, rank=rank)
seen = []
for data, workers, start_method in [(plain, 2, "fork"), (plain, 1, "spawn"), (filtered, 0, None)]:
    data.set_epoch(len(seen))
    seen.append([])
    options = {"num_workers": workers, "multiprocessing_context": start_method}
    for batch in torch.utils.data.DataLoader(data, None, **options):
        dist.all_reduce(torch.ones(1))  # a rank with a step more would wait here for ever
        seen[-1].append(batch["x"].tolist())
print(json.dumps(seen))
dist.destroy_process_group()
"""


@pytest.mark.skipif(sys.platform != "linux", reason="names Linux's loopback interface")
def test_two_gloo_ranks_finish_together_with_disjoint_rows(torch, monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = str(free.getsockname()[1])
    ranks = [subprocess.Popen([sys.executable, "-c", RANK, r, port], stdout=subprocess.PIPE) for r in "01"]
    try:
        first, second = (json.loads(rank.communicate(timeout=150)[0].splitlines()[-1]) for rank in ranks)
    finally:
        for rank in ranks:
            rank.kill()
    for a, b in zip(first[:2], second[:2], strict=True):
        assert len(a) == len(b) == 5
        assert sorted(chain(*a, *b)) == list(range(40))
    assert len(first[2]) == len(second[2]) == 3


@pytest.mark.parametrize("dtype", [np.ulonglong, np.longlong, np.uintc, ">i4", bool, np.float16])
def test_every_spelling_of_a_dtype_becomes_a_tensor(torch, dtype):
    assert values(fl.arrays({"x": np.ones(2, dtype)}).to_torch()) == [1, 1]


def test_neither_inference_mode_nor_a_default_device_gets_in_the_way(torch):
    with torch.inference_mode(), torch.device("meta"):
        data = drawn().to_torch()
    data.set_epoch(1)
    assert values(data) == epoch_of(drawn(), 1)
