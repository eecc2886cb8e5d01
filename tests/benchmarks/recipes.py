"""The peers that run in PyTorch's environment, on the recipes that people train with. See contestant.py."""

import json
import os
from pathlib import Path

import numpy as np

MEAN, STD = np.array([123.675, 116.28, 103.53]), np.array([58.395, 57.12, 57.375])
WORKERS, BLOCK, END = len(os.sched_getaffinity(0)), 1024, 50256
os.environ.update(NO_ALBUMENTATIONS_UPDATE="1", HF_HUB_OFFLINE="1", HF_DATASETS_OFFLINE="1")


class Mapped:
    def __init__(self, items, function):
        self.items, self.function = items, function

    def __len__(self):
        return len(self.items)

    def __getitem__(self, index):
        return self.function(self.items[index])


def photos(data):
    return sorted(map(str, data.glob("imagenet/*/*.jpg")))


def annotated(data):
    coco = json.loads((data / "boxes.json").read_text())
    xywh = np.array([each["bbox"] for each in coco["annotations"]], np.float32).reshape(-1, 7, 4)
    labels = np.array([each["category_id"] for each in coco["annotations"]]).reshape(-1, 7)
    corners = np.concatenate([xywh[..., :2], xywh[..., :2] + xywh[..., 2:]], -1)
    return list(zip(photos(data), corners, labels, strict=False))


def loaded(rows, batch, main=0, **more):
    from torch.utils.data import DataLoader

    batches = DataLoader(rows, batch, shuffle=True, num_workers=WORKERS, persistent_workers=True, **more)
    return lambda: batches, lambda each: each[main]


def stack_images(rows):
    from torch.utils.data import default_collate

    return default_collate([row[0] for row in rows]), [row[1:] for row in rows]


def torch(workload, data, batch, with_pillow=False):
    import torch as t
    from PIL import Image
    from torchvision import io, tv_tensors
    from torchvision.transforms import v2

    def read(path):
        if with_pillow:
            return Image.open(path).convert("RGB")
        return tv_tensors.Image(io.decode_image(path, mode="RGB"))

    tail = [v2.ToImage(), v2.ToDtype(t.float32), v2.Normalize(MEAN.tolist(), STD.tolist())]
    flip = v2.RandomHorizontalFlip()
    if workload == "deit":
        crop = v2.RandomResizedCrop(224, interpolation=v2.InterpolationMode.BICUBIC)
        ops = v2.Compose([crop, flip, v2.RandAugment(), *tail, v2.RandomErasing(0.25)])
        return loaded(Mapped(photos(data), lambda path: (ops(read(path)), 0)), batch)
    crop, jitter = v2.RandomResizedCrop(640, (0.5, 1), antialias=False), v2.ColorJitter(0.2, 0.2, 0.2, 0.02)
    ops = v2.Compose([crop, flip, jitter, v2.SanitizeBoundingBoxes(), *tail])

    def one(item):
        image = read(item[0])
        boxes = tv_tensors.BoundingBoxes(item[1], format="XYXY", canvas_size=v2.functional.get_size(image))
        return ops(image, {"boxes": boxes, "labels": t.from_numpy(item[2])})

    return loaded(Mapped(annotated(data), one), batch, collate_fn=stack_images)


def pillow(workload, data, batch):
    return torch(workload, data, batch, with_pillow=True)


def albumented(workload):
    import albumentations as A
    import cv2

    cv2.setNumThreads(0)
    tail = [A.Normalize(tuple(MEAN / 255), tuple(STD / 255)), A.ToTensorV2()]
    if workload == "detection":
        ops = [
            A.RandomResizedCrop((640, 640), (0.5, 1)),
            A.HorizontalFlip(),
            A.ColorJitter(0.2, 0.2, 0.2, 0.02, p=1),
        ]
        ops = A.Compose([*ops, *tail], A.BboxParams("pascal_voc", ["labels"]))
    else:
        ops = A.Compose([A.RandomResizedCrop((224, 224)), A.HorizontalFlip(), *tail])

    def one(file, **objects):
        content = file if isinstance(file, bytes) else Path(file).read_bytes()
        return ops(image=cv2.imdecode(np.frombuffer(content, np.uint8), cv2.IMREAD_COLOR_RGB), **objects)

    return one


def albumentations(workload, data, batch):
    ops = albumented(workload)
    if workload == "detection":
        rows = Mapped(annotated(data), lambda row: tuple(ops(row[0], bboxes=row[1], labels=row[2]).values()))
        return loaded(rows, batch, collate_fn=stack_images)
    return loaded(Mapped(photos(data), lambda path: (ops(path)["image"], 0)), batch)


def grain(workload, data, batch):
    import grain as g

    ops = albumented(workload)
    rows = g.MapDataset.source(photos(data)).shuffle(0).map(lambda path: ops(path)["image"].numpy())
    batches = rows.to_iter_dataset(g.ReadOptions(WORKERS, 128)).batch(batch)
    return lambda: batches, lambda each: each


def spdl(workload, data, batch):
    import torch as t
    from spdl.pipeline import PipelineBuilder

    ops, files = albumented(workload), photos(data)
    t.set_num_threads(1)

    def epoch():
        rows = PipelineBuilder().add_source(np.random.permutation(files))
        rows = rows.pipe(lambda path: ops(path)["image"], concurrency=WORKERS)
        return rows.aggregate(batch).pipe(t.stack).add_sink(3).build(num_threads=WORKERS + 1)

    return epoch, lambda each: each


def datasets(workload, data, batch):
    import datasets as d
    import tokenizers

    d.disable_progress_bars()
    if workload == "hub":
        ops = albumented(workload)
        rows = d.Dataset.from_parquet(sorted(map(str, data.glob("hub/*.parquet"))))
        rows = rows.cast_column("image", d.Image(decode=False))
        rows = rows.with_transform(lambda some: {"image": [ops(i["bytes"])["image"] for i in some["image"]]})
        return loaded(rows, batch, "image")
    tokenizer = tokenizers.Tokenizer.from_file(str(data / "gpt2.json"))

    def packed(some):
        ids = np.concatenate([[*each.ids, END] for each in tokenizer.encode_batch_fast(some["text"])])
        return {"ids": ids[: len(ids) // BLOCK * BLOCK].reshape(-1, BLOCK)}

    rows = d.load_dataset("json", data_files=str(data / "corpus.jsonl"), split="train", streaming=True)
    blocks = rows.map(packed, batched=True, remove_columns="text").batch(batch)
    return lambda: blocks, lambda each: each["ids"]
