import json

import numpy as np
import pytest

import feedline as fl
from feedline.formats.annotations.coco_masks import region
from feedline.sources.coco import Coco
from support.tables import plain, saved


@pytest.fixture
def content():
    square, runs = [[1, 1, 3, 1, 3, 3, 1, 3]], {"size": [4, 5], "counts": [0, 4, 16]}
    return {
        "images": [{"id": n, "file_name": f"{n}.jpg", "height": 4, "width": 5} for n in (9, 2, 5)],
        "annotations": [
            {"image_id": 9, "category_id": 18, "bbox": [1, 1, 2, 2.5], "segmentation": square},
            {"image_id": "9", "category_id": 3.0, "bbox": [0, 0, 1, 4], "iscrowd": 0, "segmentation": runs},
            {"image_id": 2, "category_id": 3, "bbox": [0, 0, 1, 4], "iscrowd": 1, "segmentation": runs},
        ],
        "categories": [{"id": 18, "name": "dog"}, {"id": 3, "name": " car "}],
    }


def laid_out(root, content):
    for folder in ("annotations", "val2017"):
        (root / folder).mkdir(exist_ok=True)
    for number in (9, 2, 5):
        saved(root / "val2017", f"{number}.jpg", bytes([number]))
    return saved(root / "annotations", "instances_val2017.json", "\ufeff" + json.dumps(content))


def test_boxes_are_corners_and_labels_are_numbered_by_id(tmp_path, content):
    dataset = fl.coco(laid_out(tmp_path, content))
    assert plain(dataset)[0] == {"image": [9], "boxes": [[1, 1, 3, 3.5], [0, 0, 1, 4]], "labels": [1, 0]}
    assert [row["boxes"].shape for row in dataset] == [(2, 4), (0, 4), (0, 4)]
    assert dataset.class_names == ["car", "dog"]
    assert list(map(str, dataset.schema.values())) == [
        "uint8[-1] encoded_image", "float32[-1, 4] boxes", "int32[-1] label",
    ]  # fmt: skip


@pytest.mark.parametrize(
    ("options", "labels"),
    [
        ({"keep_empty": False}, [[1, 0]]),
        ({"keep_empty": False, "keep_crowds": True}, [[1, 0], [0]]),
        ({"labels": "id"}, [[18, 3], [], []]),
        ({"class_names": ["none", "dog", "car"]}, [[1, 2], [], []]),
    ],
)
def test_options_choose_rows_and_numbers(tmp_path, content, options, labels):
    assert [row["labels"] for row in plain(fl.coco(laid_out(tmp_path, content), **options))] == labels


def test_masks_come_from_polygons_and_run_lengths(tmp_path, content):
    mask = plain(fl.coco(laid_out(tmp_path, content), masks=True))[0]["mask"]
    assert mask == [[1, 0, 0, 0, 0], [1, 2, 2, 0, 0], [1, 2, 2, 0, 0], [1, 0, 0, 0, 0]]


def test_packed_run_lengths_equal_plain_ones():
    # 40 takes two characters; the last two runs are written as 1 - 40 and 14 - 2.
    packed = region({"size": [6, 10], "counts": "3X12iN<"}, 6, 10)
    assert np.array_equal(packed, region({"size": [6, 10], "counts": [3, 40, 2, 1, 14]}, 6, 10))


def test_a_missing_image_is_a_bad_row(tmp_path, content):
    path = laid_out(tmp_path, content)
    (tmp_path / "val2017" / "2.jpg").unlink()
    with pytest.raises(fl.DataError, match=r"2\.jpg.*annotations list it"):
        list(fl.coco(path))
    assert [row["image"] for row in plain(fl.coco(path).with_options(on_error="skip"))] == [[9], [5]]


@pytest.mark.parametrize(
    "change",
    [
        {"bbox": [1, 2, -3, 4]},
        {"bbox": [1, None, 3, 4]},
        {"bbox": [float("nan")] * 4},
        {"bbox": "1234"},
        {"category_id": 1},
    ],
)
def test_a_bad_annotation_fails_its_image_only(tmp_path, content, change):
    content["annotations"][1] |= change
    dataset = fl.coco(laid_out(tmp_path, content))
    with pytest.raises(fl.DataError, match=r"image 9\.jpg: annotations\[1\] has the"):
        list(dataset)
    assert len(plain(dataset.with_options(on_error="skip"))) == 2


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"images": None}, 'under "images"'),
        ({"images": [{"id": 1, "file_name": "a"}] * 2}, "like one before it"),
        ({"annotations": [{"image_id": 77}]}, "image_id 77"),
        ({"images": [{"id": 1, "file_name": "far.jpg"}], "annotations": []}, "Set images"),
    ],
)
def test_a_file_that_does_not_hold_together_is_refused(tmp_path, content, change, message):
    with pytest.raises(fl.DataError, match=message):
        len(fl.coco(laid_out(tmp_path, content | change)))


def test_coco_is_told_from_other_json(tmp_path, content):
    path = laid_out(tmp_path, content)
    assert Coco.recognize(path) == Coco.recognize(tmp_path) == {"annotations": path}
    assert Coco.recognize(saved(tmp_path, "other.json", '{"images": [], "op_type": "Batch"}')) is None
    assert Coco.recognize(tmp_path / "val2017") is None
