"""Damaged annotations give rows or a FeedlineError, never another exception."""

import json
import os
import re
import warnings
from contextlib import suppress

import numpy as np
import pytest

import feedline as fl
from support.annotated import YOLO_LINE, tree, voc_xml, yolo_files
from support.pictures import encoded, mutated

ROUNDS = int(os.environ.get("FEEDLINE_FUZZ_ROUNDS", "60"))
WORDS = [
    b"", b"-1", b"0", b"1e999", b"NaN", b"null", b"true", b"[]", b"{}", b'"x"', b"[[1]]", b"9" * 30, b"1e-9",
    b"0.5",    b"..", b"/", b"\0", b"\n", b"&a", b"*a", "é".encode(), b"99999", b'{"a": 1}', b"[null]",
]  # fmt: skip
THING = {"image_id": 1, "category_id": 1, "keypoints": [1, 2, 2, 3, 4, 1], "iscrowd": 0}
COCO = {
    "images": [{"id": 1, "file_name": "a.png", "height": 40, "width": 80}],
    "categories": [{"id": 1, "name": "x", "keypoints": ["left", "right"], "skeleton": [[1, 2]]}],
    "annotations": [
        THING | {"bbox": [1, 2, 3, 4], "segmentation": [[1, 1, 9, 1, 9, 9]]},
        THING | {"segmentation": {"size": [40, 80], "counts": [5, 5, 3190]}},
        THING | {"segmentation": {"size": [40, 80], "counts": "55fS3"}},
    ],
}
POSES = yolo_files(
    line=YOLO_LINE.strip() + " 0.1 0.2 2 0.3 0.4 1",
    more="kpt_shape: [2, 3]\nflip_idx: [1, 0]\nkpt_names: {0: [a, b]}\n",
)
POLYGONS = yolo_files(line="1 0.1 0.1 0.9 0.1 0.5 0.9\n" + YOLO_LINE)
LISTED = yolo_files() | {
    "data.yaml": "train: a.txt\nnc: 2\n",
    "a.txt": "./images/train/train0.png\nimages/val/val0.png",
}
VOC = {
    "JPEGImages/a.png": None, "Annotations/a.xml": voc_xml("x"), "ImageSets/Main/train.txt": "a\n",
    "labelmap.txt": "background:0,0,0::\nx:1,2,3::\n",
    "SegmentationClass/a.png": encoded(np.full((40, 80, 3), (1, 2, 3), np.uint8), "PNG"),
}  # fmt: skip
CASES = {
    "coco": ({"a.png": None, "a.json": json.dumps(COCO)}, "a.json", {"instances": True, "masks": True}),
    "yaml": (POSES, "data.yaml", {}),
    "poses": (POSES, "labels/train/train0.txt", {}),
    "polygons": (POLYGONS, "labels/train/train0.txt", {"instances": True, "masks": True}),
    "list": (LISTED, "a.txt", {}),
    "xml": (VOC, "Annotations/a.xml", {"masks": True}),
    "label map": (VOC, "labelmap.txt", {"masks": True}),
    "split": (VOC, "ImageSets/Main/train.txt", {"masks": True}),
    "metadata": (
        {"a.png": None, "metadata.jsonl": '{"file_name": "a.png", "label": "x", "mask_file_name": "a.png"}'},
        "metadata.jsonl",
        {},
    ),
}


def damaged(rng, content):
    if rng.random() < 0.3:
        return mutated(rng, content)
    pieces = re.split(rb'("[^"]*"|\[[^][]*\]|[\w.]+)', content)
    for _ in range(rng.integers(1, 3)):
        pieces[2 * rng.integers(len(pieces) // 2) + 1] = WORDS[rng.integers(len(WORDS))]
    return b"".join(pieces)


@pytest.mark.parametrize("case", CASES)
def test_damaged_annotations_never_crash(tmp_path, case):
    (files, name, options), rng = CASES[case], np.random.default_rng(0)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", fl.DataWarning)
        whole = fl.open(tree(tmp_path, files), **options).plan
        assert list(fl.open(tmp_path, **options))
        for _ in range(ROUNDS):
            tree(tmp_path, {name: damaged(rng, files[name].encode())})
            # Without a run, which would wrap any exception.
            with suppress(fl.FeedlineError):
                reader = type(whole)(**whole.arguments()).reader
                reader.read(np.arange(reader.count), list(reader.schema))
                reader.files()
