import numpy as np
import pytest
from PIL import Image

import feedline as fl
from feedline import vision as v
from feedline.formats.annotations.voc import colours
from support.annotated import BOX, HEIGHT, WIDTH, box_around_white, painted, tree, voc_xml
from support.pictures import encoded

pytestmark = pytest.mark.filterwarnings("error::feedline.DataWarning")


def numbers(value):
    mask = np.zeros((HEIGHT, WIDTH), np.uint8)
    mask[9:21, 19:61], mask[10:20, 20:60] = 255, value
    return mask


def with_palette(mask):
    image = Image.fromarray(mask).convert("P")
    image.putpalette(np.ravel(colours()).tolist())
    return encoded(image, "PNG")


@pytest.fixture
def devkit(tmp_path):
    files = {f"JPEGImages/{name}.jpg": None for name in "abc"}
    files |= {"Annotations/a.xml": voc_xml("dog"), "Annotations/c.xml": voc_xml("bird")}
    files |= {"Annotations/b.xml": voc_xml("cat", "person", difficult=["cat"])}
    lists = {"train": "a\nb\n", "val": "c\n", "trainval": "a\nb\nc\n", "dog_train": "a  1\nb -1\n"}
    files |= {f"ImageSets/Main/{name}.txt": text for name, text in lists.items()}
    files |= {"ImageSets/Segmentation/train.txt": "b\n", "SegmentationClass/b.png": with_palette(numbers(15))}
    tree(tmp_path / "VOCdevkit/VOC2012", files | {"SegmentationObject/b.png": with_palette(numbers(2))})
    return tmp_path


def test_the_colours_are_those_of_the_development_kit():
    assert [colours()[n] for n in (1, 15, 20, 255)] == [
        (128, 0, 0),
        (192, 128, 128),
        (0, 64, 128),
        (224, 224, 192),
    ]


@pytest.mark.parametrize("inner", ["", "VOCdevkit", "VOCdevkit/VOC2012"])
def test_boxes_count_from_one_and_classes_have_their_usual_numbers(devkit, inner):
    rows = list(fl.open(devkit / inner, "train"))
    assert [row["labels"].tolist() for row in rows] == [[11], [7, 14]]
    assert rows[0]["boxes"].tolist() == [BOX]
    assert next(iter(fl.voc(devkit, "val", one_based=False)))["boxes"].tolist() == [[21, 11, 60, 20]]
    assert [len(fl.voc(devkit, split)) for split in ("validation", "trainval", "all")] == [1, 3, 3]
    with pytest.raises(fl.PlanError, match="Choose from: 'train', 'val', 'trainval'\\."):
        len(fl.voc(devkit, "dog_train"))


def test_masks_keep_their_numbers_and_their_void(devkit):
    dataset = fl.voc(devkit, "train", masks=True, instances=True, keep_difficult=False)
    (row,) = dataset
    assert np.array_equal(row["mask"], numbers(15)) and np.array_equal(row["instances"], [numbers(1) == 1])
    assert row["labels"].tolist() == [14]
    assert (dataset.schema["mask"].ignore_value, dataset.schema["mask"].class_names[15]) == (255, "person")


def test_two_years_are_not_chosen_between(devkit):
    tree(devkit, {"VOCdevkit/VOC2007/JPEGImages/a.jpg": None})
    with pytest.raises(fl.DataError, match="VOC2007 and VOC2012"):
        len(fl.open(devkit))


@pytest.mark.parametrize(
    ("image", "xml"),
    [
        ("{}/", "{}/"),
        ("{}/images/", "{}/annotations/"),
        ("images/{}/", "annotations/{}/"),
        ("Images/{}/", "Annotations/"),
    ],
)
def test_folders_for_splits_agree_on_their_labels(tmp_path, image, xml):
    for split, name in (("train", "helmet"), ("valid", "vest")):
        tree(
            tmp_path,
            {f"{image.format(split)}{name}.png": None, f"{xml.format(split)}{name}.xml": voc_xml(name)},
        )
    dataset = fl.open(tmp_path, "val")
    assert dataset.class_names == ["helmet", "vest"] and not dataset.ignored
    assert [row["labels"].tolist() for row in dataset] == [[1]]


def test_cvat_s_coloured_masks_are_numbered_by_its_label_map(tmp_path):
    painted_mask = np.where(numbers(1)[..., None] == 1, [250, 50, 83], 0).astype(np.uint8)
    labelmap = "# label:color_rgb:parts:actions\nbackground:0,0,0::\nsky:1,2,3::\nroad:250,50,83::\n"
    files = {
        "labelmap.txt": labelmap,
        "ImageSets/Segmentation/default.txt": "a b\n",
        "JPEGImages/a b.png": None,
    }
    dataset = fl.open(tree(tmp_path, files | {"SegmentationClass/a b.png": encoded(painted_mask, "PNG")}))
    assert list(dataset.schema) == ["image", "mask"]
    assert dataset.schema["mask"].class_names == ("background", "sky", "road")
    assert np.array_equal(next(iter(dataset))["mask"], 2 * (numbers(1) == 1))


def test_what_has_no_partner_is_named(tmp_path):
    tree(tmp_path, {"a.png": None, "a.xml": voc_xml("x"), "b.png": None, "c.xml": voc_xml("x")})
    with pytest.warns(fl.DataWarning, match=r"(?s)no annotation: b\.png.*no image: c\.xml"):
        assert len(list(dataset := fl.voc(tmp_path))) == 1
    assert dataset.ignored == [str(tmp_path / "b.png"), str(tmp_path / "c.xml")]


@pytest.mark.parametrize(
    ("size", "box"), [((WIDTH, HEIGHT), (21, 11, 60, 20)), ((HEIGHT, WIDTH), (21, 21, 30, 60))]
)
def test_the_stated_size_tells_whether_the_annotator_saw_it_turned(tmp_path, size, box):
    tree(tmp_path, {"a.jpg": painted("JPEG", orientation=6), "a.xml": voc_xml("x", size=size, box=box)})
    (row,) = fl.voc(tmp_path).map(v.Decode(), ["image", "boxes", "labels"])
    assert row["boxes"].tolist() == [box_around_white(row)]


def test_boxes_of_another_size_are_scaled_aloud(tmp_path):
    tree(tmp_path, {"a.png": None, "a.xml": voc_xml("x", size=(160, 80), box=(41, 21, 120, 40))})
    with pytest.warns(fl.DataWarning, match="scaled to fit"):
        assert [row["boxes"].tolist() for row in fl.voc(tmp_path)] == [[BOX]]
    assert [row["boxes"].tolist() for row in fl.voc(tmp_path, rescale=False)] == [[[40, 20, 120, 40]]]


@pytest.mark.parametrize(
    ("mask", "words"),
    [
        (encoded(numbers(15), "JPEG"), "lossy"),
        (with_palette(numbers(15)[1:]), "40 x 80, but the mask is 39 x 80"),
    ],
    ids=["lossy", "size"],
)
def test_a_mask_that_does_not_fit_is_reported(devkit, mask, words):
    tree(devkit, {"VOCdevkit/VOC2012/SegmentationClass/b.png": mask})
    with pytest.raises((fl.DataError, fl.DataWarning), match=words):
        list(fl.voc(devkit, "train", masks=True))


@pytest.mark.parametrize(
    ("xml", "words"),
    [
        (voc_xml("x", box=(1, "1,5", 3, 4)), "line 4.*<ymin>"),
        (voc_xml("x", box=(9, 1, 3, 4)), "line 4.*below"),
        (voc_xml("x", "R&D"), "line 6.*not valid XML"),
        (voc_xml("x", "y"), "line 6.*'y' is not among"),
        ('<!DOCTYPE a [<!ENTITY e "x">]>' + voc_xml("&e;"), "line 1.*entities"),
    ],
)
def test_a_bad_annotation_names_its_file_and_line(tmp_path, xml, words):
    with pytest.raises(fl.DataError, match=rf"a\.xml, {words}"):
        list(fl.voc(tree(tmp_path, {"a.png": None, "a.xml": xml}), class_names=["x"]))
