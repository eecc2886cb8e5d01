import json

import numpy as np
import pytest

import feedline as fl
from feedline import vision as v
from feedline.formats.annotations.coco_masks import region
from feedline.sources.coco import Coco
from support.annotated import BOX, box_around_white, painted, tree
from support.tables import plain, saved
from support.web_server import Handler, WebServer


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


def one_image(root, image, thing, category=None, file=None, name="a.jpg"):
    content = {
        "images": [{"id": 1, "file_name": "a.jpg"} | image],
        "categories": [{"id": 1, "name": "thing"} | (category or {})],
        "annotations": [{"image_id": 1, "category_id": 1, "bbox": [20, 10, 40, 10]} | thing],
    }
    return tree(root, {"set.json": json.dumps(content, indent=1), name: file}) / "set.json"


def test_keypoints_come_with_their_skeleton_and_open_finds_them(tmp_path):
    category = {"keypoints": ["nose", "left_eye", "right_eye"], "skeleton": [[1, 2], [1, 3]]}
    dataset = fl.open(one_image(tmp_path, {}, {"keypoints": [5, "6", 2, 7, 8, 1, 0, 0, 0]}, category).parent)
    assert plain(dataset)[0]["keypoints"] == [[[5, 6, 2], [7, 8, 1], [0, 0, 0]]]
    skeleton = dataset.schema["keypoints"].skeleton
    assert (skeleton.edges, skeleton.flip) == (((0, 1), (0, 2)), (0, 2, 1))


def test_each_object_gets_an_instance_mask(tmp_path, content):
    rows = list(fl.coco(laid_out(tmp_path, content), instances=True))
    assert rows[0]["instances"].sum(axis=(1, 2)).tolist() == [4, 4]
    assert rows[1]["instances"].shape == (0, 4, 5)


def test_lvis_names_its_images_by_url(tmp_path):
    image = {"file_name": None, "coco_url": "http://images.invalid/val2017/a.jpg"}
    (row,) = fl.coco(one_image(tmp_path, image, {}, name="val2017/a.jpg"), paths=True)
    assert (row["path"], row["boxes"].tolist()) == ("val2017/a.jpg", [BOX])


@pytest.mark.filterwarnings("error::feedline.DataWarning")
@pytest.mark.parametrize(("size", "bbox"), [((80, 40), [20, 10, 40, 10]), ((40, 80), [20, 20, 10, 40])])
def test_boxes_fit_an_image_that_exif_turns(tmp_path, size, bbox):
    image, file = {"width": size[0], "height": size[1]}, painted("JPEG", orientation=6)
    dataset = fl.coco(one_image(tmp_path, image, {"bbox": bbox}, file=file))
    (row,) = dataset.map(v.Decode(), ["image", "boxes", "labels"])
    assert row["boxes"].tolist() == [box_around_white(row)]


def test_a_turn_that_the_size_cannot_tell_is_said(tmp_path):
    file = one_image(tmp_path, {"width": 80, "height": 40}, {}, file=painted("JPEG", orientation=3))
    with pytest.warns(fl.DataWarning, match="annotated_on"):
        list(fl.coco(file))
    (row,) = fl.coco(file, annotated_on="stored").map(v.Decode(), ["image", "boxes", "labels"])
    assert row["boxes"].tolist() == [box_around_white(row)]


def test_all_annotations_are_scaled_to_an_image_of_another_size(tmp_path):
    thing = {
        "bbox": [40, 20, 80, 20],
        "keypoints": [40, 20, 2],
        "segmentation": [[40, 20, 120, 20, 120, 40, 40, 40]],
    }
    file = one_image(tmp_path, {"width": 160, "height": 80}, thing)
    with pytest.warns(fl.DataWarning, match="width 80 and height 40, but is annotated at 160 and 80"):
        (row,) = fl.coco(file, keypoints=True, instances=True).map(v.Decode(), "image")
    assert (row["boxes"].tolist(), row["keypoints"].tolist()) == ([BOX], [[[20, 10, 2]]])
    assert np.array_equal(row["instances"][0], row["image"][..., 0] > 0)


def test_a_bad_annotation_names_its_line(tmp_path):
    file = one_image(tmp_path, {}, {"bbox": [1, 2]})
    line = file.read_text().splitlines().index(' "annotations": [') + 2
    with pytest.raises(fl.DataError, match=rf"set\.json, line {line}, image a\.jpg"):
        list(fl.coco(file))


def test_what_is_left_out_is_listed(tmp_path, content):
    file = laid_out(tmp_path, content)
    assert fl.coco(file, keep_crowds=True).ignored == []
    assert fl.coco(file, keep_empty=False).ignored == [
        f"{file}: 1 crowd annotation", str(tmp_path / "val2017/2.jpg"), str(tmp_path / "val2017/5.jpg"),
    ]  # fmt: skip


@pytest.mark.peers
@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_boxes_points_and_instances_are_those_of_pycocotools(tmp_path):
    tools, masks = pytest.importorskip("pycocotools.coco"), pytest.importorskip("pycocotools.mask")
    rng, things = np.random.default_rng(0), []
    for number in range(600):
        outline = [
            rng.uniform(-9, (89, 49), (rng.integers(3, 9), 2)).round(2).ravel().tolist()
            for _ in range(rng.integers(1, 3))
        ]
        if number % 3:
            runs = masks.encode(np.asfortranarray(rng.random((40, 80)) < rng.random(), np.uint8))
            plain_runs = np.diff([0, *np.sort(rng.choice(3200, 9, replace=False)), 3200]).tolist()
            outline = runs | {"counts": runs["counts"].decode() if number % 3 == 1 else plain_runs}
        ids = {"id": number, "image_id": int(rng.integers(40)), "category_id": int(rng.choice([3, 9]))}
        places = {"bbox": rng.uniform(0, 20, 4).tolist(), "keypoints": rng.integers(1, 3, 6).tolist()}
        things.append(ids | places | {"segmentation": outline, "iscrowd": number % 2})
    images = [{"id": n, "file_name": f"{n}.png", "height": 40, "width": 80} for n in range(40)]
    content = {
        "images": images,
        "annotations": things,
        "categories": [{"id": n, "name": str(n)} for n in (9, 3)],
    }
    file = (
        tree(tmp_path, {"set.json": json.dumps(content)} | {each["file_name"]: None for each in images})
        / "set.json"
    )
    theirs = tools.COCO(file)
    rows = fl.coco(file, instances=True, keypoints=True, keep_crowds=True, labels="id")
    for number, row in zip(range(40), rows, strict=True):
        own = theirs.loadAnns(theirs.getAnnIds(number))
        np.testing.assert_array_equal(row["instances"], [theirs.annToMask(each) for each in own])
        boxes = np.array([each["bbox"] for each in own])
        np.testing.assert_allclose(
            row["boxes"], np.hstack([boxes[:, :2], boxes[:, :2] + boxes[:, 2:]]), rtol=1e-6
        )
        assert row["labels"].tolist() == [each["category_id"] for each in own]
        assert row["keypoints"].reshape(-1, 6).tolist() == [each["keypoints"] for each in own]


def test_it_is_read_from_a_server_that_lists_no_folder(tmp_path, content):
    class Unlisted(Handler):
        def send_listing(self):
            self.answer(404)

    expected = plain(fl.coco(laid_out(tmp_path, content)))
    with WebServer(tmp_path, Unlisted) as server:
        file = f"{server.url}/annotations/instances_val2017.json"
        assert plain(fl.coco(file)) == plain(fl.coco(file, f"{server.url}/val2017")) == expected
        with pytest.raises(fl.DataError, match="no such folder"):
            list(fl.coco(file, f"{server.url}/train2017"))
