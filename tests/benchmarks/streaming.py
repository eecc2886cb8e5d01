"""Streaming from a slow server, beside Hugging Face datasets and webdataset.

    python tests/benchmarks/streaming.py rates [--shards 64] [--mb 4] [--rounds 3] [--only feedline]
    python tests/benchmarks/streaming.py plan

`rates` times whole runs, from building the dataset to its last batch, each in a new process, after imports.
The server is another process on loopback. `plan` simulates one of 512 ranks on a billion rows.
"""

import argparse
import json
import multiprocessing
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

sys.path.insert(0, str(Path(__file__).parents[1]))
BATCH, WINDOW, ROW_BYTES = 64, 10_000, {"jsonl": 500, "parquet": 500, "tar": 8000}
QUIET = {
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "HF_HUB_DISABLE_UPDATE_CHECK": "1",
    "HF_UPDATE_DOWNLOAD_COUNTS": "0",
    "DO_NOT_TRACK": "1",
    "no_proxy": "127.0.0.1",
}


def feedline_rows(urls, kind, shuffled):
    import pyarrow.json
    import pyarrow.parquet  # noqa: F401
    import requests  # noqa: F401

    import feedline as fl

    source = {"jsonl": fl.jsonl, "parquet": fl.parquet, "tar": fl.webdataset}[kind]
    yield
    ds = source(urls).block_shuffle(WINDOW) if shuffled else source(urls)
    yield sum(len(next(iter(batch.values()))) for batch in ds.batch(BATCH).with_options(text="object"))


def datasets_rows(urls, kind, shuffled):
    from datasets import load_dataset

    yield
    builder = {"jsonl": "json", "parquet": "parquet", "tar": "webdataset"}[kind]
    ds = load_dataset(builder, data_files=urls, split="train", streaming=True)
    ds = ds.shuffle(seed=0, buffer_size=WINDOW) if shuffled else ds
    yield sum(len(next(iter(batch.values()))) for batch in ds.iter(BATCH))


def webdataset_rows(urls, kind, shuffled):
    import webdataset

    yield
    ds = webdataset.WebDataset(urls, shardshuffle=len(urls) * shuffled or False)
    ds = (ds.shuffle(WINDOW) if shuffled else ds).decode().to_tuple("cls", "txt").batched(BATCH)
    yield sum(len(batch[0]) for batch in ds)


def one_run(library, urls, kind, shuffled):
    steps = globals()[f"{library}_rows"](urls, kind, shuffled)
    next(steps)
    start = time.perf_counter()
    rows = next(steps)
    print(json.dumps([rows, rows / (time.perf_counter() - start)]))


def serve(folder, delay, pipe):
    from support.web_server import WebServer

    with WebServer(folder) as server:
        server.delay = delay
        pipe.send(server.url)
        pipe.recv()


def rates(options, folder):
    from support.shards import write_shards

    servers = {}
    for delay in (0.05, 0):
        pipe, theirs = multiprocessing.Pipe()
        multiprocessing.Process(target=serve, args=(folder, delay, theirs), daemon=True).start()
        servers[delay] = pipe.recv(), pipe
    # Any call that a library might make to the Hub goes to the local server.
    homes = {"FEEDLINE_CACHE": f"{folder}/.cache", "HF_HOME": f"{folder}/.hf", "HF_ENDPOINT": servers[0][0]}
    for kind in options.kinds:
        width = ROW_BYTES[kind]
        count = write_shards(folder, kind, options.shards, int(options.mb * 1e6) // width, width)

        def rate(library, delay, shuffled, kind=kind, count=count):
            urls = [f"{servers[delay][0]}/s-{number:03}.{kind}" for number in range(options.shards)]
            command = [sys.executable, __file__, "one", json.dumps([library, urls, kind, shuffled])]
            done = subprocess.run(command, env=os.environ | QUIET | homes, capture_output=True, text=True)
            assert done.returncode == 0, done.stderr[-2000:]
            rows, per_second = json.loads(done.stdout)
            assert rows == count
            return per_second

        peers = [] if options.only else ["datasets", *["webdataset"] * (kind == "tar")]
        entries = [("feedline", 0.05), ("feedline", 0), *((name, 0.05) for name in peers)]
        print(f"{kind}, block_shuffle, first epoch with no index: {rate('feedline', 0.05, True):,.0f} rows/s")
        rate("feedline", 0, True)
        for shuffled in (False, True):
            rounds = [[rate(*entry, shuffled) for entry in entries] for _ in range(options.rounds)]
            ours, undelayed, *theirs = map(median, zip(*rounds, strict=True))
            others = (f"; {name} {r:,.0f} ({ours / r:.1f}x)" for name, r in zip(peers, theirs, strict=True))
            line = f"{kind}, {'shuffled' if shuffled else 'in order'}: {ours:,.0f} rows/s"
            print(f"{line}, {ours / undelayed:.0%} of the rate with no delay{''.join(others)}", flush=True)


def plan(shards=10_000, rows=100_000, row_bytes=1000, ranks=512):
    """From indexes such as a scan of 100 MB shards leaves, to the source row of each of one rank's rows."""
    from types import SimpleNamespace

    import numpy as np

    from feedline.runtime.blocks.index import FileIndex
    from feedline.runtime.blocks.lanes import Order
    from feedline.runtime.blocks.strands import Blocks

    start, rng, indexes = time.perf_counter(), np.random.default_rng(0), []
    for count in rng.integers(rows * 9 // 10, rows * 11 // 10 + 200, shards):
        firsts = np.arange(129) * count // 128
        indexes.append(FileIndex(np.column_stack([firsts, firsts * row_bytes, firsts]), count * row_bytes))
    blocks = Blocks(None, SimpleNamespace(complete=lambda: indexes), ())
    order = Order(blocks.layout(range(blocks.count), 1_000_000, None), key=1)
    positions, mine = range(7, blocks.count, ranks), 0
    share = sum(map(len, order.stretches(positions).values())) / len(positions)
    for first in range(0, len(positions), 2**15):
        mine += len(order.source_rows(order.picks(np.array(positions[first : first + 2**15])).places))
    seconds, peak = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(
        f"{blocks.count:,} rows, {order.layout.lanes} lanes: {mine:,} rows of one rank in {seconds:.2f} s "
        f"({time.process_time():.2f} s of CPU in all) and {peak:.0f} MB; it reads {share:.2f} times its share"
    )


if __name__ == "__main__":
    if sys.argv[1:2] == ["one"]:
        sys.exit(one_run(*json.loads(sys.argv[2])))
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("what", choices=["rates", "plan"])
    parser.add_argument("--shards", type=int, default=64)
    parser.add_argument("--mb", type=float, default=4, help="in each shard")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--kinds", nargs="+", default=list(ROW_BYTES))
    parser.add_argument("--only", choices=["feedline"])
    chosen = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        plan() if chosen.what == "plan" else rates(chosen, Path(temporary))
