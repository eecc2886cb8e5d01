"""Other libraries' transforms in `map`, beside the same objects in a DataLoader with as many workers.

Usage: foreign.py FOLDER [WORKERS] [EPOCHS], where FOLDER has a subfolder of JPEGs for each class.
"""

import os
import sys
import time
from statistics import median

os.environ["NO_ALBUMENTATIONS_UPDATE"] = "1"

import albumentations as A
import cv2
import psutil
import timm.data
import torch
from torchvision import transforms as T
from torchvision.datasets import ImageFolder
from torchvision.transforms import v2

import feedline as fl
from feedline import vision as v

MEAN, STD, BATCH = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225), 32


def recipes():
    crop = [T.RandomResizedCrop(224), T.RandomHorizontalFlip()]
    yield "torchvision", T.Compose([*crop, T.ToTensor(), T.Normalize(MEAN, STD)])
    crop = [v2.ToImage(), v2.RandomResizedCrop(224), v2.RandomHorizontalFlip(), v2.ColorJitter(0.4, 0.4, 0.4)]
    yield (
        "torchvision v2",
        v2.Compose([*crop, v2.ToDtype(torch.float32, scale=True), v2.Normalize(MEAN, STD)]),
    )
    yield (
        "timm RandAugment",
        timm.data.create_transform(224, is_training=True, auto_augment="rand-m9-mstd0.5"),
    )
    crop = [A.RandomResizedCrop((224, 224)), A.HorizontalFlip(), A.RandomBrightnessContrast()]
    yield "Albumentations", A.Compose([*crop, A.Normalize(), A.ToTensorV2()])


def in_a_dataloader(folder, recipe, workers):
    """Each library with the decoder that its own guides use."""
    if isinstance(recipe, A.Compose):
        rows = ImageFolder(
            folder,
            lambda image: recipe(image=image)["image"],
            loader=lambda path: cv2.cvtColor(cv2.imread(path), cv2.COLOR_BGR2RGB),
        )
    else:
        rows = ImageFolder(folder, recipe)
    return torch.utils.data.DataLoader(
        rows,
        BATCH,
        shuffle=True,
        num_workers=workers,
        persistent_workers=True,
        worker_init_fn=lambda _: cv2.setNumThreads(0),
        multiprocessing_context="fork",
    )


def in_feedline(folder, steps, workers):
    rows = fl.image_folder(folder).shuffle().map([v.Decode(), *steps], "image")
    return rows.batch(BATCH).with_options(workers=workers).to_dataloader()


def cpu_seconds():
    own = psutil.Process()
    return sum(sum(each.cpu_times()[:2]) for each in [own, *own.children()])


def seconds_of_an_epoch(loader):
    """On the clock, and of all processes' CPU."""
    start, used = time.perf_counter(), cpu_seconds()
    for _ in loader:
        pass
    return time.perf_counter() - start, cpu_seconds() - used


def described(first, *rest, count):
    wall, cpu = map(median, zip(*rest, strict=True))
    return f"{count / wall:,.0f} ({cpu / count * 1000:.1f} ms; {first[0]:.1f} s)"


def main(folder, workers=2, epochs=3):
    count = len(ImageFolder(folder))
    print(f"Images a second, median of {epochs} epochs (CPU for an image; the first epoch).\n")
    print("| Recipe | DataLoader | `map(recipe)` | `from_recipe` |\n| --- | --- | --- | --- |")
    for name, recipe in recipes():
        loaders = [
            in_a_dataloader(folder, recipe, workers),
            in_feedline(folder, [recipe], workers),
            in_feedline(folder, fl.from_recipe(recipe, keep_foreign=True), workers),
        ]
        rounds = [list(map(seconds_of_an_epoch, loaders)) for _ in range(epochs + 1)]
        cells = [described(*each, count=count) for each in zip(*rounds, strict=True)]
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main(sys.argv[1], *map(int, sys.argv[2:]))
