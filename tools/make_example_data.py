"""Write assets/examples/data. All of it is made here from a seed, labels included."""

import csv
import json
import shutil
from pathlib import Path

import numpy as np
from chats_and_sounds import chats, sounds
from PIL import Image
from scenes import CLASSES, panorama, portrait

import feedline as fl

DATA = Path(__file__).resolve().parent.parent / "assets" / "examples" / "data"


def _save(image, path, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    image.save(path, optimize=True, **options)


def _write_csv(name, header, rows):
    with (DATA / name).open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, lineterminator="\n").writerows([header, *rows])


def photos(rng):
    for label, name in enumerate(CLASSES):
        for number in range(20):
            _save(portrait(rng, label).image, DATA / "photos" / name / f"{name}_{number:02}.jpg", quality=85)


def scenes(rng):
    images, annotations = [], []
    for number in range(24):
        scene, name = panorama(rng), f"scene_{number:02}"
        _save(scene.image, DATA / "scenes" / "images" / f"{name}.jpg", quality=85)
        _save(Image.fromarray(scene.mask), DATA / "scenes" / "masks" / f"{name}.png")
        width, height = scene.image.size
        images.append({"id": number + 1, "file_name": f"{name}.jpg", "width": width, "height": height})
        for (left, top, right, bottom), label in zip(scene.boxes, scene.labels, strict=True):
            box = [left, top, right - left, bottom - top]
            ids = {"id": len(annotations) + 1, "image_id": number + 1, "category_id": label + 1}
            annotations.append({**ids, "bbox": box, "area": box[2] * box[3], "iscrowd": 0})
    categories = [{"id": label + 1, "name": name} for label, name in enumerate(CLASSES)]
    coco = {"images": images, "annotations": annotations, "categories": categories}
    (DATA / "scenes" / "annotations.json").write_text(json.dumps(coco) + "\n", encoding="utf-8")


def yolo(rng):
    for number in range(24):
        scene, name = panorama(rng), f"{'train' if number < 18 else 'val'}/view_{number:02}"
        _save(scene.image, DATA / "yolo" / "images" / f"{name}.jpg", quality=80)
        boxes = np.array(scene.boxes) / (scene.image.size * 2)
        rows = np.column_stack([scene.labels, (boxes[:, :2] + boxes[:, 2:]) / 2, boxes[:, 2:] - boxes[:, :2]])
        (file := DATA / "yolo" / "labels" / f"{name}.txt").parent.mkdir(parents=True, exist_ok=True)
        np.savetxt(file, rows, "%d %.6f %.6f %.6f %.6f")
    names = "".join(f"  {label}: {name}\n" for label, name in enumerate(CLASSES))
    (DATA / "yolo" / "data.yaml").write_text(
        f"train: images/train\nval: images/val\nnames:\n{names}", encoding="utf-8"
    )


def poses():
    """The scenes again, with the outermost points of each object."""
    coco = json.loads((DATA / "scenes" / "annotations.json").read_text(encoding="utf-8"))
    for category in coco["categories"]:
        category |= {"keypoints": ["top", "left", "right"], "skeleton": [[1, 2], [1, 3], [2, 3]]}
    for thing in coco["annotations"]:
        left, top, width, height = thing["bbox"]
        mask = np.asarray(Image.open(DATA / "scenes" / "masks" / f"scene_{thing['image_id'] - 1:02}.png"))
        ys, xs = np.nonzero(mask[top : top + height, left : left + width] == thing["category_id"])
        points = [
            (left + xs[at] + 0.5, top + ys[at] + 0.5, 2) for at in (ys.argmin(), xs.argmin(), xs.argmax())
        ]
        thing["keypoints"] = np.ravel(points).tolist()
    (DATA / "poses.json").write_text(json.dumps(coco) + "\n", encoding="utf-8")


def reviews(rng):
    pipelines = [
        "The view",
        "Our guide",
        "The cabin",
        "The boat",
        "Breakfast",
        "The balloon ride",
        "The forest trail",
    ]
    verdicts = {
        "negative": [
            "was a letdown",
            "cost far too much",
            "felt rushed",
            "was cold and dull",
            "left us waiting for hours",
        ],
        "positive": [
            "was wonderful",
            "made our week",
            "was worth every coin",
            "felt calm and bright",
            "beat all our hopes",
        ],
    }
    endings = {
        "negative": ["Never again.", "We left early.", "Save your money, and stay at home."],
        "positive": ["We will be back!", "Book it.", "Five stars, and we would give more."],
    }
    rows = []
    for label in rng.permutation(["negative", "positive"] * 120):
        chosen = rng.permutation(pipelines)[: rng.choice([1, 1, 2, 2, 3, 5])]
        sentences = [f"{checked} {rng.choice(verdicts[label])}." for checked in chosen]
        rows.append([" ".join(sentences + [rng.choice(endings[label])] * (rng.random() < 0.5)), label])
    _write_csv("reviews.csv", ["text", "label"], rows)


def weather(rng):
    rows = []
    for day in range(365):
        temperature = 11 - 9 * np.cos(day / 365 * 2 * np.pi) + rng.normal(0, 2.5)
        wind, humidity = rng.gamma(3, 4), np.clip(rng.normal(78 - temperature, 9), 20, 100)
        rows.append(
            [
                day + 1,
                f"{temperature:.1f}",
                f"{wind:.1f}",
                f"{humidity:.1f}",
                int(wind < 12 and humidity < 75),
            ]
        )
    _write_csv("weather.csv", ["day", "temperature", "wind", "humidity", "label"], rows)


def records():
    fl.image_folder(DATA / "photos").shuffle().take(32).write(DATA / "photos.tfrecord")


if __name__ == "__main__":
    shutil.rmtree(DATA, ignore_errors=True)
    for seed, make in enumerate([photos, scenes, reviews, weather, chats, sounds, yolo]):
        make(np.random.default_rng(seed))
    records()
    poses()
