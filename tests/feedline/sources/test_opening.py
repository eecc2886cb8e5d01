import io
import json
import wave

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import feedline as fl
from feedline import vision as v
from support.annotated import YOLO_LINE, painted, tree, voc_xml, yolo_files
from support.pictures import encoded
from support.web_server import WebServer

pytestmark = pytest.mark.filterwarnings("error::feedline.DataWarning")
MASK = encoded(np.ones((40, 80), np.uint8), "PNG")


def written(write):
    write(file := io.BytesIO())
    return file.getvalue()


def parquet(count):
    return written(lambda file: pq.write_table(pa.table({"x": range(count)}), file))


def zeros(count):
    return written(lambda file: np.save(file, np.zeros(count)))


def sound(file):
    with wave.open(file, "wb") as opened:
        opened.setparams((1, 2, 8000, 0, "NONE", ""))
        opened.writeframes(bytes(160))


def coco(*names):
    images = [{"id": n, "file_name": name} for n, name in enumerate(names)]
    things = [{"image_id": 0, "category_id": 1, "bbox": [1, 2, 3, 4]}] * bool(names)
    return json.dumps({"images": images, "annotations": things, "categories": [{"id": 1, "name": "cat"}]})


def each(files):
    """Two files for train and one for val, where {s} is the split and {n} a number."""
    rows = (("train", 0), ("train", 1), ("val", 2))
    return {name.format(s=s, n=n): content for s, n in rows for name, content in files.items()}


LAYOUTS = {
    "yolo": ("yolo", yolo_files()),
    "yolo in a wrapper": ("yolo", {f"archive/pets/{name}": file for name, file in yolo_files().items()}),
    "voc": ("voc", each({"{s}/{n}.png": None, "{s}/{n}.xml": voc_xml("cat")})),
    "coco": ("coco", each({"{s}2017/{n}.png": None}) | {
        "annotations/instances_train2017.json": coco("0.png", "1.png"),
        "annotations/instances_val2017.json": coco("2.png"), "annotations/captions_val2017.json": coco(),
    }),
    "panoptic": ("coco", each({"images/{s}/{n}.png": None, "annotations/pan_{s}/{n}.png": None}) | {
        "annotations/instances_train.json": coco("0.png", "1.png"),
        "annotations/instances_val.json": coco("2.png"),
    }),
    "roboflow coco": ("coco", each({"{s}/{n}.png": None}) | {
        "train/_annotations.coco.json": coco("0.png", "1.png"),
        "val/_annotations.coco.json": coco("2.png"),
    }),
    "classes": ("image_folder", each({"{s}/cat/{n}.png": None}) | {"README.txt": "Cats."}),
    "masks by split": ("image_folder", each({"{s}/images/{n}.png": None, "{s}/masks/{n}.png": MASK})),
    "splits by masks": ("image_folder", each({"images/{s}/{n}.jpg": None, "annotations/{s}/{n}.png": MASK})),
    "carvana": ("image_folder", each({"{s}/{n}.jpg": None, "{s}_masks/{n}_mask.gif": MASK})),
    "cityscapes": ("image_folder", each({
        "leftImg8bit/{s}/ulm/u_{n}_leftImg8bit.png": None, "gtFine/{s}/ulm/u_{n}_gtFine_labelIds.png": MASK,
        "gtFine/{s}/ulm/u_{n}_gtFine_color.png": None,
    })),
    "metadata": ("image_folder", each({"data/{s}/{n}.png": None}) | {
        "data/train/metadata.csv": "file_name,text\n0.png,a\n1.png,b\n",
        "data/val/metadata.jsonl": '{"file_name": "2.png", "text": "c"}',
    }),
    "one metadata": ("image_folder", each({"{s}/{n}.png": None}) | {
        "metadata.csv": "file_name,text\ntrain/0.png,a\nval/2.png,c\ntrain/1.png,b\n",
    }),
    "hub": ("parquet", {
        "README.md": "#", ".gitattributes": "", "data/train-00000-of-00001.parquet": parquet(2),
        "data/validation-00000-of-00001.parquet": parquet(1),
    }),
    "csv": ("csv", {"train.csv": "x\n1\n2\n", "dev.csv": "x\n3\n"}),
    "jsonl": ("jsonl", {"train.jsonl": '{"x": 1}\n{"x": 2}', "val.jsonl": '{"x": 3}'}),
    "text": ("text_lines", {"train.txt": "a\nb\n", "valid.txt": "c\n"}),
    "audio": ("audio_folder", each({"{s}/yes/{n}.wav": written(sound)})),
    "arrays": ("arrays", {"train.npy": zeros(2), "val.npy": zeros(1)}),
}  # fmt: skip


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_opens_by_split_and_says_what_was_picked(tmp_path, capsys, layout):
    kind, files = LAYOUTS[layout]
    dataset = fl.open(tree(tmp_path, files))
    said = capsys.readouterr().err
    assert (
        dataset.plan.kind == kind and said.startswith(f"Opened feedline.{kind}(") and "Other splits" in said
    )
    assert ("mask" in dataset.schema) == (MASK in files.values())
    assert "metadata" not in layout or "text" in dataset.schema
    counts = [
        len(list(fl.open(str(tmp_path), split, quiet=True))) for split in (None, "train", "validation", "all")
    ]
    assert counts == [2, 2, 1, 3] and not capsys.readouterr().err
    with pytest.raises(fl.PlanError, match=r"no split 'test'\. Choose from: 'train"):
        fl.open(tmp_path, "test")


@pytest.mark.parametrize("layout", LAYOUTS)
def test_the_validation_split_is_found_from_the_training_source(tmp_path, layout):
    from feedline.layouts import validation_params

    train, val = (fl.open(tree(tmp_path, LAYOUTS[layout][1]), split).plan for split in ("train", "val"))
    assert type(train)(**validation_params(type(train), train.arguments())).arguments() == val.arguments()
    assert validation_params(type(val), val.arguments()) is None


def test_another_kind_of_set_above_a_folder_is_not_taken_for_its_splits(tmp_path):
    from feedline.layouts import validation_params

    for split in ("train", "test"):
        tree(tmp_path, {f"{split}/0.parquet": parquet(1)})
    val = fl.image_folder(tree(tmp_path, {"photos/val/cat/0.png": None}) / "photos/val").plan
    assert validation_params(type(val), val.arguments()) is None


def test_the_validation_of_coco_s_poses_is_found_beside_its_instances(tmp_path):
    from feedline.layouts import validation_params

    for task in ("instances", "person_keypoints"):
        for split in ("train2017", "val2017"):
            (tmp_path / f"{task}_{split}.json").write_text(
                '{"images": [], "annotations": [], "categories": []}'
            )
    train, val = (tmp_path / f"person_keypoints_{split}.json" for split in ("train2017", "val2017"))
    coco = type(fl.coco(train).plan)
    found = validation_params(coco, {"annotations": train, "keypoints": True})
    assert str(found.pop("annotations")) == str(val) and found == {"keypoints": True}
    assert validation_params(coco, {"annotations": val}) is None
    assert validation_params(coco, {"annotations": train, "images": tmp_path / "train2017"}) is None


@pytest.mark.parametrize("layout", ["yolo", "voc", "coco", "carvana", "one metadata", "hub", "arrays"])
def test_a_url_gives_the_rows_of_the_folder(tmp_path, monkeypatch, layout):
    def values(path):
        return [{name: cell.tolist() for name, cell in row.items()} for row in fl.open(path, "val")]

    monkeypatch.setenv("FEEDLINE_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with WebServer(tree(tmp_path / "set", LAYOUTS[layout][1]).parent) as server:
        assert values(f"{server.url}/set") == values(tmp_path / "set")


def test_the_call_that_is_printed_gives_the_same_source(tmp_path, capsys):
    dataset = fl.open(tree(tmp_path, LAYOUTS["cityscapes"][1]), "val")
    call = capsys.readouterr().err.removeprefix("Opened ").partition(". Other")[0]
    assert eval(call, {"feedline": fl}).plan.arguments() == dataset.plan.arguments()


def test_two_layouts_are_both_named(tmp_path):
    files = {"images/a.png": None, "labels/a.txt": YOLO_LINE, "annotations.json": coco("a.png")}
    with pytest.raises(fl.DataError, match=r"feedline\.coco\(.* and feedline\.yolo\("):
        fl.open(tree(tmp_path / "set", files))
    with pytest.raises(fl.DataError, match="csv and parquet"):
        fl.open(tree(tmp_path / "tables", {"a.csv": "x\n1\n", "a.parquet": parquet(1)}))


def test_captions_and_a_mean_do_not_hide_the_images(tmp_path, capsys):
    files = {"a.png": None, "a.txt": "1 cat", "b.png": None, "b.txt": "a dog", "mean.npy": "?"}
    assert fl.open(tree(tmp_path, files)).plan.kind == "image_folder"
    assert "Not read: a.txt, b.txt." in capsys.readouterr().err


def test_a_class_that_a_split_lacks_does_not_shift_its_labels(tmp_path):
    tree(tmp_path, dict.fromkeys(["train/cat/a.png", "train/dog/b.png", "val/dog/c.png", "test/d.png"]))
    assert [row["label"] for row in fl.open(tmp_path, "val")] == [1]
    assert list(fl.open(tmp_path, "test").schema) == ["image"]


def test_a_train_among_other_vehicles_is_a_class(tmp_path):
    assert fl.open(tree(tmp_path, dict.fromkeys(["x/car/a.png", "x/train/b.png"]))).class_names == [
        "car",
        "train",
    ]


def test_a_folder_of_images_beside_unknown_annotations_is_no_class(tmp_path, capsys):
    files = each({"images/{s}/{n}.png": None, "annotations/panoptic_{s}/{n}.txt": "?"}) | {"boxes.csv": "x"}
    assert list(fl.open(tree(tmp_path, files)).schema) == ["image"]
    assert "Not read: annotations, boxes.csv." in capsys.readouterr().err


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("a.json", "// mine\n" + coco("a.png"), "not valid JSON"),
        ("a.json", coco("a.png").encode("utf-16"), "encoding"),
        ("data.yaml", "", "no entries"),
    ],
    ids=["comment", "utf-16", "empty"],
)
def test_damaged_annotations_do_not_leave_plain_images(tmp_path, name, content, words):
    labels = {"a.txt": YOLO_LINE} if name == "data.yaml" else {}
    with pytest.raises(fl.DataError, match=words):
        len(fl.open(tree(tmp_path, {"a.png": None, name: content} | labels)))


def test_token_files_say_what_is_assumed(tmp_path):
    tree(tmp_path, {"train.bin": bytes(4096), "val.bin": bytes(2048), "meta.pkl": "?"})
    assert len(fl.open(tmp_path, "val", dtype="int32", length=8)) == 64
    with pytest.warns(fl.DataWarning, match="dtype='uint16', length=1024 is assumed"):
        assert len(fl.open(tmp_path)) == 2


def test_patterns_files_and_what_is_not_there(tmp_path):
    tree(tmp_path, LAYOUTS["hub"][1] | {"film.mov": "?"})
    assert len(fl.open(tmp_path / "data/*.parquet", "val")) == 1
    assert len(fl.open(tmp_path / "data/train-00000-of-00001.parquet")) == 2
    for name, words in (("gone", "no such file"), ("film.mov", "layout is not known")):
        with pytest.raises(fl.DataError, match=words):
            fl.open(tmp_path / name)


def test_a_table_gives_the_rows_their_order_columns_and_classes(tmp_path):
    table = "File_Name;Label;score;mask_file_name\n"
    table += "sub\\b.png;dog;2;m/1.png\n./a.png;cat;1;m/1.png\n007;dog;3;m/1.png\n"
    files = {
        "a.png": None,
        "sub/b.png": painted("BMP"),
        "007.png": None,
        "m/1.png": MASK,
        "metadata.csv": table,
    }
    dataset = fl.open(tree(tmp_path, files), paths=True)
    rows = list(dataset.map(v.Decode(), ["image", "mask"]))
    assert [(row["path"], row["Label"], row["score"], row["mask"].shape) for row in rows] == [
        ("sub/b.png", 1, 2, (40, 80)), ("a.png", 0, 1, (40, 80)), ("007.png", 1, 3, (40, 80)),
    ]  # fmt: skip
    assert dataset.class_names == ["cat", "dog"] and not dataset.ignored


def test_a_table_keeps_the_hub_s_lists_of_objects(tmp_path):
    rows = [
        {"file_name": "a.png", "objects": {"bbox": [[1.0, 2, 3, 4]] * n, "categories": [5] * n}}
        for n in (2, 0)
    ]
    dataset = fl.open(tree(tmp_path, {"a.png": None, "metadata.jsonl": "\n".join(map(json.dumps, rows))}))
    assert [row["objects.bbox"].tolist() for row in dataset] == [[[1, 2, 3, 4]] * 2, []]


def test_files_and_rows_that_lack_each_other_are_named(tmp_path):
    tree(tmp_path, {"a.png": None, "b.png": None, "metadata.csv": "file_name,x\na.png,1\nc.png,2\n"})
    assert fl.open(tmp_path).ignored == [str(tmp_path / "b.png")]
    with (
        pytest.warns(fl.DataWarning, match=r"not named in metadata\.csv: b\.png"),
        pytest.raises(fl.DataError, match=r"c\.png"),
    ):
        list(fl.open(tmp_path))


@pytest.mark.parametrize(
    ("table", "words"),
    [
        ("name,x\na.png,1\n", 'no column "file_name"'),
        ("file_name\ncafé.png\n".encode("cp1252"), "encoding.*ReadFile"),
        ("file_name,x\na.png,1\n,2\n", "metadata.csv, (line|row) .*file_name"),
    ],
)
def test_a_bad_table_is_named(tmp_path, table, words):
    with pytest.raises(fl.DataError, match=words):
        len(fl.open(tree(tmp_path, {"a.png": None, "metadata.csv": table})))


POINTER = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'ab' * 32}\nsize 123456\n"
ANNOTATED = [
    ("yolo", "labels/train/train0.txt"), ("yolo", "data.yaml"), ("voc", "train/0.xml"),
    ("coco", "annotations/instances_train2017.json"), ("metadata", "data/train/metadata.csv"),
]  # fmt: skip


@pytest.mark.parametrize(
    ("layout", "name"),
    [*ANNOTATED, ("yolo", "images/train/train0.png"), ("carvana", "train_masks/0_mask.gif")],
)
def test_a_git_lfs_pointer_is_named(tmp_path, layout, name):
    with pytest.raises(fl.DataError, match="LFS"):
        list(fl.open(tree(tmp_path, LAYOUTS[layout][1] | {name: POINTER}), "train"))


@pytest.mark.parametrize(
    ("layout", "name", "old", "new"),
    [
        (*ANNOTATED[0], "1 0.5", "0 0.4"), (*ANNOTATED[1], "train: images/train", "train: images/val  "),
        ("voc", "val/2.xml", "cat", "ant"), (*ANNOTATED[3], "[1, 2,", "[5, 6,"), (*ANNOTATED[4], ",a", ",z"),
    ],
)  # fmt: skip
def test_annotations_rewritten_after_the_build_do_not_poison_a_cache(tmp_path, layout, name, old, new):
    def cached():
        return fl.open(tmp_path / "set", paths=True).cache(tmp_path / "cache")

    def values(dataset):
        return [{column: cell.tolist() for column, cell in row.items()} for row in dataset]

    files = LAYOUTS[layout][1]
    tree(tmp_path / "set", files)
    before, stale = values(fl.open(tmp_path / "set", paths=True)), cached()
    len(stale)
    tree(tmp_path / "set", {name: files[name].replace(old, new) + "\n"})
    try:
        list(stale)
    except fl.DataError as error:
        assert "changed" in error.reason
    assert values(cached()) == values(fl.open(tmp_path / "set", paths=True)) != before
