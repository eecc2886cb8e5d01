"""One loader on one workload, each written the way its own guide recommends. Prints JSON.

PYTHON contestant.py LOADER WORKLOAD DATA MODE [SETTINGS]

MODE is `rate` (the best of three epochs after a warm-up, which also sums up the work done), `memory` (two
epochs), `first` (prints when the first batch is there) or `gil` (see gil.c). SETTINGS is JSON, for Feedline.
"""

import json
import os
import sys
import time
from pathlib import Path

import numpy as np

loader, workload, data, mode = sys.argv[1], sys.argv[2], Path(sys.argv[3]), sys.argv[4]
settings = json.loads(sys.argv[5]) if len(sys.argv) > 5 else {}
MEAN, STD = [123.675, 116.28, 103.53], [58.395, 57.12, 57.375]
WORKERS = len(os.sched_getaffinity(0))
is_busy, workload = workload == "busy", workload.replace("busy", "imagenet")
BATCH = {"photos": 16, "small": 128, "table": 256, "records": 256, "detection": 16, "tokens": 8}.get(
    workload, 64
)
folder, records = data / workload, str(data / "tokens.tfrecord")
KEYS = ("input_ids", "input_mask", "segment_ids")


def arrays():
    array = np.load(data / ("small_images.npy" if workload == "small" else "table.npy"))
    return array, np.arange(len(array), dtype=np.int32) % 10


def mindspore():
    import mindspore.dataset as ds
    import mindspore.dataset.vision as v

    ds.config.set_num_parallel_workers(WORKERS)
    tail = [v.Normalize(MEAN, STD), v.HWC2CHW()]
    if workload == "imagenet":
        ops = [v.RandomCropDecodeResize(224), v.RandomHorizontalFlip(), *tail]
        d = ds.ImageFolderDataset(str(folder), shuffle=True).map(ops, "image")
    elif workload == "photos":
        d = ds.ImageFolderDataset(str(folder), shuffle=False)
        d = d.map([v.Decode(), v.Resize(256), v.CenterCrop(224), *tail], "image")
    elif workload == "records":
        d = ds.TFRecordDataset(records, shuffle=False).shuffle(10000)
    else:
        array, labels = arrays()
        d = ds.NumpySlicesDataset((array, labels[:, None]), ["x", "label"])
        if workload == "small":
            d = d.map([v.RandomCrop(32, 4), v.RandomHorizontalFlip(), *tail], "x")
    batches = d.batch(BATCH).create_tuple_iterator(num_epochs=-1, output_numpy=True, do_copy=False)
    return lambda: batches, lambda batch: batch[0]


def tensorflow():
    import tensorflow as tf

    auto, Dataset = tf.data.AUTOTUNE, tf.data.Dataset

    def finish(x, y):
        return tf.transpose((tf.cast(x, tf.float32) - MEAN) / STD, [0, 3, 1, 2]), y

    def train(path, y):
        raw = tf.io.read_file(path)
        begin, size, _ = tf.image.sample_distorted_bounding_box(
            tf.image.extract_jpeg_shape(raw),
            tf.zeros([1, 0, 4]),
            min_object_covered=0,
            area_range=(0.08, 1),
            use_image_if_no_bounding_boxes=True,
        )
        x = tf.image.decode_and_crop_jpeg(raw, tf.concat([begin[:2], size[:2]], 0), channels=3)
        return tf.image.random_flip_left_right(tf.image.resize(x, (224, 224))), y

    def evaluate(path, y):
        x = tf.io.decode_jpeg(tf.io.read_file(path), channels=3)
        return tf.image.resize(x, (256, 341))[16:240, 58:282], y

    def small(x, y):
        x = tf.image.random_crop(tf.pad(x, [[4, 4], [4, 4], [0, 0]]), (32, 32, 3))
        return tf.image.random_flip_left_right(x), y

    if workload == "records":
        spec = {key: tf.io.FixedLenFeature([128], tf.int64) for key in KEYS}
        spec["label"] = tf.io.FixedLenFeature([], tf.int64)
        d = tf.data.TFRecordDataset(records).shuffle(10000).batch(BATCH)
        d = d.map(lambda batch: tf.io.parse_example(batch, spec), auto)
    elif workload in ("small", "table"):
        array, labels = arrays()
        d = Dataset.from_tensor_slices((array, labels)).shuffle(len(array))
        d = d.map(small, auto).batch(BATCH).map(finish, auto) if workload == "small" else d.batch(BATCH)
    else:
        files = sorted(str(path) for path in folder.glob("*/*.jpg"))
        d = Dataset.from_tensor_slices((files, np.arange(len(files)) % 10))
        d = d.shuffle(len(files)).map(train, auto) if workload == "imagenet" else d.map(evaluate, auto)
        d = d.batch(BATCH).map(finish, auto)
    d = d.prefetch(auto)
    return lambda: d, lambda batch: batch["input_ids" if workload == "records" else 0]


def torch():
    import torch as t
    from torchvision import datasets, io
    from torchvision.transforms import v2

    tail, workers = [v2.ToDtype(t.float32), v2.Normalize(MEAN, STD)], WORKERS

    class Small(t.utils.data.Dataset):
        def __init__(self):
            self.array, self.labels = arrays()
            self.ops = v2.Compose([v2.RandomCrop(32, 4), v2.RandomHorizontalFlip(), *tail])

        def __len__(self):
            return len(self.array)

        def __getitem__(self, index):
            return self.ops(t.from_numpy(self.array[index]).permute(2, 0, 1)), self.labels[index]

    if workload == "small":
        d = Small()
    elif workload == "table":
        d, workers = t.utils.data.TensorDataset(*map(t.from_numpy, arrays())), 0
    else:
        ops = [v2.RandomResizedCrop(224, antialias=False), v2.RandomHorizontalFlip()]
        if workload == "photos":
            ops = [v2.Resize(256, antialias=False), v2.CenterCrop(224)]
        d = datasets.ImageFolder(
            folder, v2.Compose(ops + tail), loader=lambda p: io.decode_image(p, mode="RGB")
        )
    batches = t.utils.data.DataLoader(d, BATCH, True, num_workers=workers, persistent_workers=workers > 0)
    return lambda: batches, lambda batch: batch[0]


def dali():
    from nvidia.dali import fn, pipeline_def

    @pipeline_def(batch_size=BATCH, num_threads=WORKERS, device_id=None)
    def graph():
        raw, y = fn.readers.file(file_root=str(folder), random_shuffle=workload == "imagenet", name="files")
        if workload == "imagenet":
            x = fn.decoders.image_random_crop(raw, device="cpu")
            x, flip = fn.resize(x, size=(224, 224), antialias=False), fn.random.coin_flip()
        else:
            x, flip = fn.resize(fn.decoders.image(raw, device="cpu"), resize_shorter=256, antialias=False), 0
        return fn.crop_mirror_normalize(x, crop=(224, 224), mean=MEAN, std=STD, mirror=flip), y

    pipe = graph()
    pipe.build()
    steps = pipe.epoch_size("files") // BATCH
    return lambda: (pipe.run() for _ in range(steps)), lambda batch: batch[0].as_array()


def feedline():
    import feedline as fl
    from feedline import vision as v

    tail = [v.Normalize(MEAN, STD), v.HWC2CHW()]
    plain = [v.Decode(), v.RandomResizedCrop(224), v.RandomHorizontalFlip(), *tail]
    if workload == "imagenet":
        d = fl.image_folder(folder).shuffle().map(plain, "image")
    elif workload == "hub":
        d = fl.parquet(sorted(folder.glob("*.parquet"))).shuffle().map(plain, "image")
    elif workload == "deit":
        ops = [v.Decode(), v.RandomResizedCrop(224, interpolation="pilcubic"), v.RandomHorizontalFlip()]
        ops += [v.RandAugment(), *tail, v.RandomErasing(0.25)]
        d = fl.image_folder(data / "imagenet").shuffle().map(ops, "image")
    elif workload == "detection":
        d = fl.coco(data / "boxes.json", data / "imagenet").shuffle().map(v.Decode(), "image")
        d = d.map(
            [v.RandomResizedCrop(640, (0.5, 1)), v.RandomHorizontalFlip()], ["image", "boxes", "labels"]
        )
        d = d.map([v.RandomColorAdjust(0.2, 0.2, 0.2, 0.02), *tail], "image")
    elif workload == "tokens":
        d = fl.jsonl(data / "corpus.jsonl").map(fl.text.HuggingFaceTokenizer(data / "gpt2.json"), "text")
        d = d.pack(1024, "text", separator=50256)
    elif workload == "photos":
        d = fl.image_folder(folder).map([v.Decode(), v.Resize(256), v.CenterCrop(224), *tail], "image")
    elif workload == "records":
        d = fl.tfrecord(records).shuffle(10000)
    else:
        d = fl.arrays(dict(zip(["image", "label"], arrays(), strict=True))).shuffle()
        if workload == "small":
            d = d.map([v.RandomCrop(32, padding=4), v.RandomHorizontalFlip(), *tail], "image")
    d = d.batch(BATCH).with_passes(**settings.get("passes", {})).with_options(**settings.get("options", {}))
    main = {"records": "input_ids", "tokens": "text"}.get(workload, "image")
    if is_busy and mode == "rate":
        batches = d.to_dataloader()  # as a training loop takes them
        return lambda: batches, lambda batch: batch[main]
    epochs = iter(d.epochs(4))
    return lambda: next(epochs), lambda batch: batch[main]


def work_done(batches, main_of):
    """What must agree between contestants: the rows, their shape and dtype, and their values on the whole."""
    rows = total = squares = 0
    for batch in batches:
        array = np.asarray(main_of(batch))
        rows += len(array)
        total += array.sum(dtype=np.float64)
        squares += np.square(array, dtype=np.float64).sum()
    mean = total / (rows * array[0].size)
    spread = (squares / (rows * array[0].size) - mean**2) ** 0.5
    return {"rows": rows, "shape": array.shape[1:], "dtype": array.dtype.name, "mean": mean, "std": spread}


def hold_the_gil():
    """About 25 ms of bytecode, like the launching of a model's kernels."""
    total = 0
    for number in range(700_000):
        total += number


def seconds_for(batches):
    start = time.perf_counter()
    for _ in batches:
        if is_busy:
            hold_the_gil()
    return time.perf_counter() - start


if loader == "feedline" or (loader in globals() and workload not in ("deit", "detection")):
    epoch, main_of = globals()[loader]()
else:
    import recipes

    epoch, main_of = getattr(recipes, loader)(workload, data, BATCH)
if mode == "first":
    next(iter(epoch()))
    print(json.dumps({"at": time.time()}), flush=True)
elif mode == "gil":
    import ctypes

    held = ctypes.CDLL(os.environ["LD_PRELOAD"]).seconds_with_gil
    held.restype = ctypes.c_double
    seconds_for(epoch())
    before = held(), time.process_time()
    seconds_for(epoch()), seconds_for(epoch())
    print(json.dumps({"share": (held() - before[0]) / (time.process_time() - before[1])}), flush=True)
elif mode == "memory":
    print(json.dumps({"seconds": seconds_for(epoch()) + seconds_for(epoch())}), flush=True)
else:
    work = work_done(epoch(), main_of)
    print(
        json.dumps({**work, "rate": work["rows"] / min(seconds_for(epoch()) for _ in range(3))}), flush=True
    )
