import numpy as np
import pytest

import feedline as fl
from feedline import vision as v
from feedline.limits import MAX_DESCRIPTION_BYTES
from support.annotated import BOX, YOLO_LINE, box_around_white, painted, tree, yolo_files

pytestmark = pytest.mark.filterwarnings("error::feedline.DataWarning")
NAMES = "nc: 2\nnames: ['cat', 'dog']\n"
NESTED = {f"images/{s}/{s}.png": None for s in ("train", "val")} | {
    f"labels/{s}/{s}.txt": YOLO_LINE for s in ("train", "val")
}
BY_SPLIT = {
    "train/images/train.png": None, "train/labels/train.txt": YOLO_LINE,
    "valid/images/val.png": None, "valid/labels/val.txt": YOLO_LINE,
}  # fmt: skip
LAYOUTS = {
    "ultralytics": NESTED
    | {"pets.yaml": f"path: ../datasets/pets\ntrain: images/train\nval: images/val\n{NAMES}"},
    "roboflow": BY_SPLIT
    | {"data.yaml": f"train: ../train/images\nval: ../valid/images\ntest: ../test/images\n{NAMES}"},
    "colab": BY_SPLIT
    | {"data.yaml": f"train: /content/x-1/train/images\nval: /content/x-1/valid/images\n{NAMES}"},
    "windows": NESTED
    | {"data.yml": f"\ufeffpath: C:\\sets\\pets\r\ntrain: images\\train\r\nval: [images\\val]\r{NAMES}"},
    "cvat": NESTED
    | {
        "data.yaml": f"path: .\ntrain: train.txt\nval: val.txt\n{NAMES}",
        "train.txt": "data/images/train/train.png\n",
        "val.txt": "./images/val/val.png\r\n\r\n",
    },
    "darknet": {
        "obj.names": "cat\ndog\n",
        "obj.data": "classes = 2",
        "train.txt": "data/obj_train_data/train.png",
        "obj_train_data/train.png": None,
        "obj_train_data/train.txt": YOLO_LINE,
        "obj_valid_data/val.png": None,
        "obj_valid_data/val.txt": YOLO_LINE,
    },
    "no yaml": NESTED | {"classes.txt": "cat\ndog"},
    "capitals": {
        k.replace("images", "Images").replace("labels", "Labels").replace(".txt", ".TXT"): c
        for k, c in BY_SPLIT.items()
    }
    | {"classes.txt": "cat\ndog"},
    "yaml above": {f"pets/{k}": c for k, c in NESTED.items()}
    | {"pets.yaml": f"path: pets\ntrain: images/train\nval: images/val\n{NAMES}"},
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("split", ["train", "val"])
def test_each_tool_s_export_gives_the_same_rows(tmp_path, layout, split):
    tree(tmp_path, LAYOUTS[layout])
    for dataset in (fl.yolo(tmp_path, split, paths=True), fl.open(tmp_path, split, paths=True)):
        (row,) = dataset
        assert (row["boxes"].tolist(), row["labels"].tolist()) == ([BOX], [1])
        assert (tmp_path / row["path"].item()).name == f"{split}.png"
        assert dataset.class_names == ["cat", "dog"] and not dataset.ignored


@pytest.mark.parametrize(
    ("images", "labels", "names"),
    [("images/", "labels/", ""), ("", "", ""), ("images/", "labels/", "labels/")],
)
def test_sets_without_splits(tmp_path, images, labels, names):
    tree(tmp_path, {f"{images}a.png": None, f"{labels}a.txt": YOLO_LINE, f"{names}classes.txt": "cat\ndog\n"})
    dataset = fl.open(tmp_path)
    assert [row["boxes"].tolist() for row in dataset] == [[BOX]]
    assert dataset.class_names == ["cat", "dog"] and not dataset.ignored
    with pytest.raises(fl.PlanError, match="no splits"):
        len(fl.yolo(tmp_path, "val"))


def test_one_split_s_folder_takes_its_names_from_above(tmp_path):
    assert fl.open(tree(tmp_path, LAYOUTS["roboflow"]) / "valid").class_names == ["cat", "dog"]


def test_splits_are_never_merged_or_swapped_unasked(tmp_path):
    tree(tmp_path, LAYOUTS["roboflow"] | {"images/other.png": None})
    with pytest.warns(fl.DataWarning, match="Only the split 'train'"):
        assert len(list(fl.yolo(tmp_path / "data.yaml"))) == 1
    assert len(fl.yolo(tmp_path, "all")) == 2
    with pytest.raises(fl.DataError, match=r"test is \.\./test/images, which is not there"):
        len(fl.yolo(tmp_path, "test"))


def test_a_copy_whose_yaml_leads_to_the_original_says_so(tmp_path):
    described = {"data.yaml": f"path: {tmp_path / 'old'}\ntrain: images/train\n{NAMES}"}
    tree(tmp_path / "old", NESTED)
    with pytest.warns(fl.DataWarning, match="leads to .*old.*and not to .*new"):
        list(fl.yolo(tree(tmp_path / "new", NESTED | described)))


def test_images_without_labels_have_no_objects_and_labels_without_images_are_named(tmp_path):
    tree(tmp_path, yolo_files() | {"images/train/x.png": None, "labels/train/train1.txt": "\n"})
    assert [row["boxes"].shape for row in fl.yolo(tmp_path, "train")] == [(1, 4), (0, 4), (0, 4)]
    tree(tmp_path, {"labels/train/x.png.txt": YOLO_LINE, "images/train/y.heic": "?"})
    with pytest.warns(fl.DataWarning, match=r"(?s)y\.heic.*x\.png\.txt"):
        list(dataset := fl.yolo(tmp_path, "train"))
    assert len(dataset.ignored) == 2


def test_a_set_whose_labels_are_not_found_warns(tmp_path):
    tree(tmp_path, {name.replace("labels/", "txts/"): content for name, content in yolo_files().items()})
    with pytest.warns(fl.DataWarning, match="No image has a label file"):
        list(fl.yolo(tmp_path, "train"))


def test_rounding_leaves_no_box_outside_its_image(tmp_path):
    (row,) = fl.yolo(tree(tmp_path, yolo_files(line="1 0.133333 0.866667 0.266667 0.266667")), "val")
    assert (row["boxes"][0, 0], row["boxes"][0, 3]) == (0, 40)


def test_polygons_give_boxes_and_instances(tmp_path):
    tree(tmp_path, yolo_files(line="1 0.25 0.25 0.75 0.25 0.75 0.5 0.25 0.5"))
    (row,) = fl.yolo(tmp_path, "val", masks=True).map(v.Decode(), "image")
    white = row["image"][..., 0] > 0
    assert row["boxes"].tolist() == [BOX]
    assert np.array_equal(row["instances"], [white]) and np.array_equal(row["mask"], 2 * white)
    assert "instances" not in fl.yolo(tmp_path, "val", instances=False).schema


@pytest.mark.parametrize(
    ("numbers", "points"), [(3, "0.25 0.5 2 0.75 0.25 2 0 0 0"), (2, "0.25 0.5 0.75 0.25 0 0")]
)
def test_poses_swap_sides_in_a_flip(tmp_path, numbers, points):
    more = f"kpt_shape: [3, {numbers}]\nflip_idx: [1, 0, 2]\n"
    dataset = fl.yolo(tree(tmp_path, yolo_files(line=f"{YOLO_LINE.strip()} {points}", more=more)), "val")
    assert next(iter(dataset))["keypoints"].tolist() == [[[20, 20, 2], [60, 10, 2], [0, 0, 0]]]
    (row,) = dataset.map([v.Decode(), v.HorizontalFlip()], ["image", "keypoints"])
    assert row["keypoints"].tolist() == [[[20, 10, 2], [60, 20, 2], [0, 0, 0]]]


@pytest.mark.parametrize(("annotated_on", "line"), [("auto", "1 0.625 0.5 0.25 0.5"), ("stored", YOLO_LINE)])
def test_boxes_stay_on_an_image_that_exif_turns(tmp_path, annotated_on, line):
    tree(tmp_path, {"a.jpg": painted("JPEG", orientation=6), "a.txt": line})
    (row,) = fl.yolo(tmp_path, annotated_on=annotated_on).map(v.Decode(), ["image", "boxes", "labels"])
    assert row["boxes"].tolist() == [box_around_white(row)]


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("2 0.5 0.5 0.1 0.1", "class 2 is not"),
        ("dog 0.5 0.5 0.1 0.1", "must be numbers"),
        ("1 0,5 0,5 0,1 0,1", "commas"),
        ("1 40 15 40 10", "40 is not a fraction"),
        ("1 0.5 0.5 0.1", "4 numbers"),
        ("1 0.5 0.5 0.1 0.1 0.97", "confidence"),
        ("1 nan 0.5 0.1 0.1", "nan is not"),
    ],
)
def test_a_bad_label_names_its_file_and_line_and_can_be_skipped(tmp_path, line, words):
    dataset = fl.yolo(
        tree(tmp_path, yolo_files() | {"labels/train/train1.txt": f"{YOLO_LINE}\n{line}"}), "train"
    )
    with pytest.raises(fl.DataError, match=rf"train1\.txt, line 3.*{words}"):
        list(dataset)
    assert len(list(dataset.with_options(on_error="skip"))) == 1


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("nc: 3\n", "line 5.*nc is 3"),
        ("kpt_shape: 17\n", "line 8.*two numbers"),
        ("a: [\n", "line 9.*not valid YAML"),
    ],
)
def test_a_bad_description_names_its_line(tmp_path, text, words):
    with pytest.raises(fl.DataError, match=words):
        len(fl.open(tree(tmp_path, yolo_files(more=text))))


def test_a_description_is_text_and_is_never_run(tmp_path):
    marker = tmp_path / "ran"
    more = f"  2: no\n  3: 007\ndownload: touch {marker}\nx: !!python/object/apply:os.mkdir [{marker}]\n"
    assert fl.yolo(tree(tmp_path, yolo_files(more=more)), "val").class_names == ["cat", "dog", "no", "007"]
    assert not marker.exists()


def test_the_limit_on_a_description(tmp_path):
    text = (yolo_files()["data.yaml"] + "#").ljust(MAX_DESCRIPTION_BYTES)
    assert len(fl.yolo(tree(tmp_path, yolo_files() | {"data.yaml": text}), "val")) == 1
    with pytest.raises(fl.DataError, match="past the limit"):
        len(fl.yolo(tree(tmp_path, {"data.yaml": text + " "}), "val"))


@pytest.mark.parametrize(("entry", "most"), [("nc: {}", 100_000), ("kpt_shape: [{}, 3]", 10_000)])
def test_the_limits_on_classes_and_points(tmp_path, entry, most):
    def described(count):
        return tree(tmp_path, yolo_files() | {"data.yaml": "val: images/val\n" + entry.format(count)})

    assert len(fl.yolo(described(most))) == 1
    with pytest.raises(fl.DataError, match="line 2"):
        len(fl.yolo(described(most + 1)))


def test_the_limit_on_instances(tmp_path, monkeypatch):
    tree(tmp_path, yolo_files(line="1 0 0 1 0 1 1\n" * 2))
    monkeypatch.setattr("feedline.sources._annotated.MAX_RECORD_BYTES", 2 * 40 * 80)
    assert len(list(fl.yolo(tmp_path, "val"))) == 1
    monkeypatch.setattr("feedline.sources._annotated.MAX_RECORD_BYTES", 2 * 40 * 80 - 1)
    with pytest.raises(fl.DataError, match="would pass the limit"):
        list(fl.yolo(tmp_path, "val"))
