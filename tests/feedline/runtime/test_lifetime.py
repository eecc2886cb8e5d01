import gc
import os
import random
import subprocess
import sys
import threading
import time
import tracemalloc

import numpy as np
import psutil
import pytest
from PIL import Image

import feedline as fl
from feedline import vision as v
from feedline.runtime.context import Stopped
from feedline.runtime.tree import ExecutionTree
from support.rows import column, frozen

IMAGES = np.random.default_rng(0).integers(0, 256, (96, 40, 40, 3), np.uint8)


def recipe(images=IMAGES):
    ops = [v.RandomHorizontalFlip(), v.Normalize([1, 2, 3], [4, 5, 6]), v.HWC2CHW()]
    return fl.arrays({"image": images, "label": np.arange(len(images))}).shuffle().map(ops, "image").batch(8)


def engine_threads():
    return {thread for thread in threading.enumerate() if thread.name.startswith("feedline")}


def test_leaving_a_loop_ends_its_threads_even_while_the_run_is_held():
    ds = recipe().repeat()
    for _ in ds:
        assert engine_threads()
        break
    assert not engine_threads()
    run = ds.epochs(3)
    for epoch in run:
        for _ in epoch:
            break
        break
    assert not engine_threads()


def test_one_tree_serves_all_epochs():
    drivers = set()
    for epoch in recipe().epochs(4):
        for _ in epoch:
            drivers |= {thread for thread in engine_threads() if thread.name == "feedline-tree"}
    assert len(drivers) == 1 and not engine_threads()


def test_moving_on_drops_the_rest_of_an_epoch_even_an_endless_one():
    ds = fl.arrays({"x": np.arange(50)}).shuffle()
    firsts = [next(iter(epoch))["x"].tolist() for epoch in ds.repeat().epochs(3)]
    assert firsts == [column(epoch, "x")[0] for epoch in ds.epochs(3)]


def test_an_epoch_can_be_read_in_several_loops():
    epoch = next(iter(fl.arrays({"x": np.arange(5)}).epochs(1)))
    assert next(iter(epoch))["x"] == 0
    assert column(epoch, "x") == [1, 2, 3, 4]


def test_a_script_that_reads_one_batch_exits_quietly_without_qt():
    script = (
        "import sys, numpy as np, feedline as fl\n"
        "from feedline import vision as v\n"
        "ds = fl.arrays({'image': np.zeros((9, 99, 99, 3), 'u1')})\n"
        "rows = iter(ds.repeat().map(v.Resize(300)).batch(4))\n"
        "next(rows)\n"
        "print([m for m in ('PySide6', 'matplotlib', 'pyarrow', 'pydantic', 'torch') if m in sys.modules])\n"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, timeout=60)
    assert (done.returncode, done.stdout, done.stderr) == (0, "[]\n", "")


def test_a_first_batch_of_images_imports_nothing_for_caches_blocks_or_writing(tmp_path):
    (tmp_path / "cat").mkdir()
    Image.new("RGB", (9, 9)).save(tmp_path / "cat" / "0.jpg")
    script = (
        "import sys, feedline as fl\n"
        "next(iter(fl.image_folder(sys.argv[1]).shuffle().map(fl.vision.Decode()).batch(1)))\n"
        "print(*sys.modules)\n"
    )
    command = [sys.executable, "-c", script, tmp_path]
    loaded = subprocess.run(command, capture_output=True, text=True, timeout=60, check=True).stdout.split()
    unneeded = (
        "runtime.blocks",
        "runtime.resume.fingerprint",
        "storage.atomic",
        "storage.remote",
        "document",
    )
    assert [name for name in unneeded if f"feedline.{name}" in loaded] == []


@pytest.mark.parametrize(
    "make",
    [
        recipe,
        lambda images: recipe(images).cache(),
        lambda images: recipe(images).with_passes(optimize=False),
        lambda images: fl.arrays({"image": images}).cache().batch(1).repeat(2),
        lambda images: fl.arrays({"image": list(images[:4, :, :9]) + list(images[4:])}).batch(
            8, ragged="image"
        ),
        lambda images: fl.arrays({"image": images}).map(
            fl.transforms.Duplicate(), "image", ["image", "copy"]
        ),
    ],
)
def test_holding_or_changing_a_batch_harms_no_other_batch_nor_the_source(make):
    images = IMAGES.copy()
    ds = make(images)
    expected = [frozen(batch) for epoch in ds.epochs(3) for batch in epoch]
    held = []
    for number, batch in enumerate(batch for epoch in ds.epochs(3) for batch in epoch):
        assert frozen(batch) == expected[number]
        if number % 3 == 0:
            held.append((batch, expected[number]))
        elif number % 3 == 1:
            batch["image"][0][...] = 7
            assert frozen(batch)[1:] == expected[number][1:]
    assert all(frozen(batch) == was for batch, was in held)
    assert (images == IMAGES).all()


def test_a_function_may_change_its_argument_and_reuse_its_result():
    data, buffer = np.arange(12).reshape(6, 2), threading.local()

    def double(x):
        x *= 2
        buffer.__dict__.setdefault("out", np.empty(2, np.int64))[:] = x
        return buffer.out

    assert column(fl.arrays({"x": data}).map(double), "x") == (np.arange(12).reshape(6, 2) * 2).tolist()
    assert data[-1, -1] == 11


def test_memory_is_flat_over_20_epochs():
    peaks = []
    tracemalloc.start()
    try:
        for epoch in recipe().with_options(workers=2, memory_mb=4).epochs(20):
            assert sum(1 for _ in epoch) == 12
            peaks.append(tracemalloc.get_traced_memory()[0])
    finally:
        tracemalloc.stop()
    assert max(peaks[10:]) < max(peaks[:10]) + 5 * 2**20  # an epoch is 1.8 MB, so keeping them would add 18


def test_a_slow_consumer_holds_the_producer_back():
    made = []
    rows = iter(fl.generator(lambda: (made.append(0) or np.zeros(2**17) for _ in range(10_000)), "x"))
    next(rows)
    time.sleep(0.3)
    assert len(made) < 100


def test_starting_and_cancelling_at_random_moments_leaks_nothing(tmp_path):
    rng, process = random.Random(0), psutil.Process()
    (tmp_path / "lines.txt").write_text("a line\n" * 3000)
    kinds = [
        recipe().repeat(),
        recipe().cache(tmp_path / "cache").repeat(),
        fl.text_lines(tmp_path / "lines.txt").shuffle(50).repeat().map(lambda text: text).batch(7),
        fl.zip(recipe().repeat(), fl.arrays({"y": np.arange(99)}).split([0.5, 0.5])[0].repeat()),
    ]
    in_processes = fl.arrays({"x": np.arange(9)}).repeat().map(lambda x: x, processes=True)
    next(iter(kinds[2]))
    gc.collect()
    children, files = set(process.children()), process.num_fds() if hasattr(process, "num_fds") else 0
    for cycle in range(int(os.environ.get("FEEDLINE_SOAK", 1000))):
        tree = ExecutionTree((in_processes if cycle % 100 == 0 else rng.choice(kinds))._pipeline, -1)
        closer = threading.Timer(rng.random() ** 3 * 0.004, tree.close)
        closer.start()
        with pytest.raises(Stopped):
            while True:
                tree.next_chunk()
        closer.join()
        tree.close()
        assert not engine_threads()
    del tree
    gc.collect()
    assert set(process.children()) <= children
    assert not files or process.num_fds() <= files
