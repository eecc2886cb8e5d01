from pathlib import Path

import numpy as np
import pytest

import feedline as fl
from feedline.document.building.builder import Builder
from feedline.document.building.recipes import Rows, attach, missing_roles
from feedline.document.files.loading import pipeline_of, read_document
from feedline.document.model import edits
from feedline.document.model.catalog import new_node
from feedline.document.model.graph import OUT, Document
from support.annotated import tree, voc_xml

ASSETS = Path(__file__).resolve().parents[3] / "assets"
DATA = ASSETS / "examples/data"
RECIPES = {path.stem: read_document(path) for path in sorted((ASSETS / "recipes").glob("*.feedline"))}
pytestmark = pytest.mark.filterwarnings("error::feedline.DataWarning")


def attached(recipe, kind, rows=None, **params):
    document = edits.add(Document(), new_node(Document(), kind, **params))
    schema = Builder().build(document).plan_at(kind).schema
    return attach(document, recipe, (kind, OUT), Rows(schema, **rows or {}))[0]


def output(document, name):
    return fl.Dataset(pipeline_of(document, output=name))


def kinds(document):
    return [node.type for node in document.nodes.values()]


@pytest.mark.parametrize(
    "name", ["cifar", "deit", "imagenet_classic", "pose", "semantic_segmentation", "yolo"]
)
def test_each_recipe_is_a_document_that_runs_and_passes_the_checker(name):
    train, validation = (
        fl.load(ASSETS / f"recipes/{name}.feedline", output=each) for each in ("train", "validation")
    )
    assert next(iter(train))["image"].shape[1:] == next(iter(validation))["image"].shape[1:]
    assert [each.message for each in train.check(sample=False) + validation.check(sample=False)] == []


@pytest.mark.parametrize(
    ("source", "fitting"),
    [
        (lambda: fl.image_folder(DATA / "photos"), ["cifar", "deit", "imagenet_classic"]),
        (lambda: fl.yolo(DATA / "yolo"), ["yolo"]),
        (lambda: fl.yolo(DATA / "yolo", masks=True), ["semantic_segmentation", "yolo"]),
        (lambda: fl.coco(DATA / "poses.json", DATA / "scenes/images", keypoints=True), ["pose", "yolo"]),
        (lambda: fl.csv(DATA / "weather.csv"), []),
    ],
)
def test_roles_decide_which_recipes_fit(source, fitting):
    assert [name for name in RECIPES if not missing_roles(RECIPES[name], source().schema)] == fitting


def test_rows_without_the_roles_are_refused():
    with pytest.raises(fl.PlanError, match="needs rows with boxes"):
        attached(RECIPES["yolo"], "image_folder", path=str(DATA / "photos"))


def test_a_set_without_splits_is_divided_by_path(tmp_path):
    tree(tmp_path, {f"{n}.png": None for n in range(30)} | {f"{n}.xml": voc_xml("cat") for n in range(30)})
    document = attached(RECIPES["yolo"], "voc", path=str(tmp_path))
    train, validation = (
        {p for batch in output(document, name) for p in batch["path"]} for name in ("train", "validation")
    )
    assert len(train | validation) == 30 and validation and not train & validation
    assert "yolo" not in kinds(document)


def test_a_set_s_own_validation_split_is_used():
    params = {"path": str(DATA / "yolo"), "split": "train"}
    document = attached(RECIPES["yolo"], "yolo", {"validation": params | {"split": "val"}}, **params)
    assert "split" not in kinds(document)
    (batch,) = output(document, "validation")
    expected = np.loadtxt(DATA / "yolo/labels/val/view_18.txt")
    assert batch["image"].shape == (6, 3, 640, 640)
    np.testing.assert_allclose(
        batch["boxes"][0][:, 0], expected[:, 1], atol=1e-4
    )  # letterboxed top and bottom


def test_the_number_of_classes_follows_the_data(tmp_path):
    tree(tmp_path, {f"{name}/{n}.png": None for name in "abcde" for n in range(2)})
    document = attached(RECIPES["deit"], "image_folder", path=str(tmp_path))
    assert next(iter(output(document, "train")))["label"].shape[1] == 5


def test_a_stream_is_shuffled_in_a_buffer_and_unknown_classes_are_asked_for(tmp_path):
    fl.image_folder(DATA / "photos").map(lambda label: label, "label").write(tmp_path / "a.parquet")
    document = edits.add(Document(), new_node(Document(), "parquet", paths=str(tmp_path / "a.parquet")))
    schema = Builder().build(document).plan_at("parquet").schema
    schema = fl.Schema({name: spec.replace(class_names=None) for name, spec in schema.items()})
    document = attach(document, RECIPES["deit"], ("parquet", OUT), Rows(schema, is_stream=True))[0]
    assert document.nodes["shuffle"].params["buffer_size"]
    with pytest.raises(fl.FeedlineError, match="Set num_classes"):
        output(document, "train")
    assert (
        len(next(iter(output(edits.set_param(document, "one_hot", "num_classes", 4), "train")))["image"])
        == 64
    )


def test_decoded_grey_images_skip_decode_and_gain_channels(tmp_path):
    header = np.array([2051, 20, 28, 28, 2049, 20], ">i4").tobytes()
    tree(
        tmp_path,
        {
            "train-images-idx3-ubyte": header[:16] + bytes(20 * 784),
            "train-labels-idx1-ubyte": header[16:] + bytes(20),
        },
    )
    document = attached(RECIPES["cifar"], "mnist", path=str(tmp_path), usage="train")
    assert next(iter(output(document, "train")))["image"].shape == (18, 3, 32, 32)


def test_a_selection_that_began_after_decode_gets_one():
    selection = edits.extract(RECIPES["cifar"], ["resize", "random_crop"])
    document = attached(selection, "image_folder", path=str(DATA / "photos"))
    assert document.upstream("random_crop") == ["resize", "decode", "image_folder"]


def test_boxes_in_another_format_end_as_the_recipe_s():
    document = Document()
    for kind, params in (
        ("yolo", {"path": str(DATA / "yolo"), "split": "val"}),
        ("ConvertBoxes", {"target": "xywh"}),
    ):
        document = edits.add(document, new_node(document, kind, **params))
    document = edits.insert_after(document, "convert_boxes", "yolo")
    rows = Rows(Builder().build(document).plan_at("convert_boxes").schema)
    document = attach(document, RECIPES["yolo"], ("convert_boxes", OUT), rows)[0]
    assert output(document, "train").schema["boxes"].box_format == "cxcywh_fraction"
