"""Run by test_ray_dataset.py, inside a network namespace and in an empty folder."""

import json
import os
import socket
import subprocess
import sys
import traceback
from functools import partial
from pathlib import Path

import numpy as np

import feedline as fl

DETECTION = Path(__file__).parents[3] / "assets/examples/detection.feedline"


def run(*arguments):
    command = [sys.executable, "-m", "feedline", "run", "p.feedline", "--trust", "--json", *arguments]
    done = subprocess.run(command, capture_output=True, text=True)
    assert "Traceback" not in done.stderr, done.stderr
    return done.returncode, json.loads(done.stdout)


def contents(report):
    return [Path(file).read_bytes() for file in report["shards"]]


def numbers():
    return fl.arrays({"x": np.arange(200)}).shuffle()


def troubled(x, rng):
    import os
    import signal
    from pathlib import Path

    # Only once a shard is finished, so that the worker dies while writing rather than while counting.
    folder = Path(os.environ["HOME"])
    if any(folder.glob("spread/part-*")) and not (folder / "killed").exists():
        (folder / "killed").touch()
        os.kill(os.getpid(), signal.SIGKILL)
    if x % 50 == 7:
        raise ValueError("a bad row")
    return x * 1000 + rng.integers(1000)


def a_killed_worker_changes_no_byte_and_a_rerun_writes_only_what_is_missing(ray, address):
    ds = numbers().filter(lambda x: x % 3 > 0).map(troubled).batch(4).with_options(on_error="skip")
    ds.save("p.feedline")
    _, local = run("--out", "local", "--shard-size", "3")
    code, spread = run("--out", "spread", "--shard-size", "3", "--ray", address)
    assert code == 0, spread
    assert Path("killed").exists()
    assert contents(spread) == contents(local)
    assert spread["skipped"] == local["skipped"] != []
    Path(spread["shards"][4]).unlink()
    _, again = run("--out", "spread", "--ray", address)
    assert again["kept"] == len(local["shards"]) - 1
    assert contents(again) == contents(local)
    assert len(list(Path("spread").iterdir())) == len(local["shards"]) + 1


def refusals_and_bad_rows_arrive_as_sentences(ray, address):
    Path("killed").touch()
    numbers().map(troubled).save("p.feedline")
    code, report = run("--out", "failed", "--ray", address)
    assert (code, "a bad row" in report["error"]["reason"]) == (4, True), report
    numbers().batch(2).shuffle().save("p.feedline")
    code, report = run("--out", "refused", "--ray", address)
    assert (code, "cannot be split" in report["error"]["reason"]) == (3, True), report


def ray_data_gets_the_rows_in_order(ray, address):
    named = fl.arrays({"x": np.arange(30), "name": np.arange(30).astype(str)}).shuffle()
    for ds in (named.filter(lambda x: x % 3 > 0, "x"), named.batch(4), fl.load(DETECTION), named.take(0)):
        got, expected = ds.to_ray(epoch=1).take_all(), list(next(ds.epochs(1, start=1)))
        for theirs, ours in zip(got, expected, strict=True):
            for name, value in ours.items():
                ragged = isinstance(value, fl.TensorList)
                for a, b in zip(theirs[name], value, strict=True) if ragged else [(theirs[name], value)]:
                    assert np.asarray(a).tolist() == b.tolist(), (name, a, b)


def tasks_seek_in_remote_shards(ray, address):
    sys.path.insert(0, str(Path(__file__).parents[2]))
    from support.shards import read_shards, write_shards
    from support.web_server import WebServer

    write_shards(folder := Path("shards").absolute(), "txt", files=8, rows=800, width=2000)
    size = sum(file.stat().st_size for file in folder.iterdir())
    with WebServer(folder) as server:
        ds = (
            read_shards(server.url, "txt", 8)
            .block_shuffle(32)
            .map(lambda text: int(str(text).split(",")[0]))
            .batch(50)
        )
        expected, before = [batch["text"].tolist() for batch in ds], server.sent
        assert [batch["text"].tolist() for batch in ds.to_ray().take_all()] == expected
        assert server.sent - before < 1.5 * size, (server.sent - before) / size


def ray_train_workers_get_disjoint_rows(ray, address):
    from ray import train
    from ray.train.torch import TorchTrainer

    folder = Path.cwd()

    def loop():
        batches = train.get_dataset_shard("train").iter_torch_batches(batch_size=10)
        seen = [x for batch in batches for x in batch["x"].tolist()]
        (folder / f"rank{train.get_context().get_world_rank()}").write_text(json.dumps(seen))

    sys.path.insert(0, str(Path(__file__).parents[2]))
    from support.manual import fragment

    scaling = train.ScalingConfig(num_workers=2, resources_per_worker={"CPU": 0.25})
    trainer = partial(TorchTrainer, run_config=train.RunConfig(storage_path=str(folder / "results")))
    names = {"TorchTrainer": trainer, "loop": loop, "rows": numbers(), "scaling": scaling}
    exec(fragment("training.md", "Ray"), names)
    first, second = (json.loads((folder / f"rank{rank}").read_text()) for rank in range(2))
    assert len(first) == len(second)
    assert sorted(first + second) == list(range(200))


def main():
    assert [name for _, name in socket.if_nameindex()] == ["lo"], "Ray must not see a network"
    assert os.environ["RAY_USAGE_STATS_ENABLED"] == "0"
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    import ray

    cluster = ray.init("local", num_cpus=4, include_dashboard=False, object_store_memory=2**28)
    for scenario in (
        a_killed_worker_changes_no_byte_and_a_rerun_writes_only_what_is_missing,
        refusals_and_bad_rows_arrive_as_sentences,
        ray_data_gets_the_rows_in_order,
        tasks_seek_in_remote_shards,
        ray_train_workers_get_disjoint_rows,
    ):
        try:
            scenario(ray, cluster.address_info["gcs_address"])
            print("PASSED", scenario.__name__, flush=True)
        except Exception:
            traceback.print_exc()
    ray.shutdown()


if __name__ == "__main__":
    main()
