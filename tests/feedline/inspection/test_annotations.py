"""Previews and statistics of boxes, keypoints and masks."""

import numpy as np
import pytest

import feedline as fl
from feedline import vision as v
from feedline.inspection.cancel import Cancel
from feedline.inspection.preview.sampling import Probe
from feedline.inspection.statistics.cards import cards
from feedline.inspection.statistics.scan import Cap, Scan
from feedline.inspection.views.overlay import class_colour
from feedline.inspection.views.rendering import legend_of, render
from support.scenes import COLUMNS, scene, scenes

NAMES = ("red", "green", "blue", "yellow")


def named(columns):
    """A mask keeps 0 for the background, so its numbers are one above those of the labels."""
    schema = dict(scenes(5).schema)
    schema["labels"] = schema["labels"].replace(class_names=NAMES)
    schema["mask"] = schema["mask"].replace(class_names=("background", *NAMES))
    return render({name: scene(4)[name] for name in ["image", *columns]}, fl.Schema(schema))


@pytest.mark.parametrize("column", ["boxes", "instances", "mask"])
def test_a_class_has_one_name_and_colour_however_it_is_annotated(column):
    legend = legend_of([named(["labels", column])])
    assert {key.name: key.colour for key in legend} == {name: class_colour(n) for n, name in enumerate(NAMES)}


def test_a_mask_keeps_its_colours_once_the_labels_are_gone():
    assert legend_of([named(["mask"])]) == legend_of([named(["labels", "mask"])])


def test_keypoints_are_joined_and_their_sides_differ():
    (picture,) = named(["keypoints"]).pictures
    assert [shape.kind for shape in picture.shapes].count("line") == 8
    colours = {shape.name: shape.colour for shape in picture.shapes if shape.kind == "dots"}
    assert len(set(colours.values())) == 3
    assert {key.name: key.colour for key in picture.legend} == {
        "left": colours["left_foot"],
        "right": colours["right_foot"],
    }


def test_255_is_unlike_every_class_and_hatched_where_it_is_ignored():
    assert class_colour(255) not in map(class_colour, range(255))
    data = {"image": np.zeros((1, 40, 40, 3), np.uint8), "mask": np.full((1, 40, 40), 255, np.uint8)}
    for ignored in None, 255:
        probe = Probe(
            fl.arrays(data).map(v.DescribeImage("HWC")).map(v.DescribeMask(ignored), "mask")._pipeline
        )
        (picture,) = probe.render(probe.first_members(1)[0]).pictures
        assert [key.hatched for key in picture.legend] == [bool(ignored)]
        assert (len(np.unique(picture.tinted()[5:-5, 5:-5].sum(axis=2))) > 1) == bool(ignored)


def scanned(dataset, cap=None):
    scan = Scan(dataset._pipeline, Cancel())
    statistics, _ = scan.in_order() if cap is None else scan.sample(cap)
    return statistics, {(card.column, card.topic): card for card in cards(statistics)}


@pytest.mark.parametrize("cap", [None, Cap()])
def test_statistics_count_what_each_op_loses(cap):
    cropped = scenes(20).map(v.Crop((0, 0), (55, 90)), COLUMNS)
    filtered = cropped.map(v.FilterBoxes(min_size=10))
    whole, left, last = (sum(len(row["boxes"]) for row in each) for each in (scenes(20), cropped, filtered))
    assert whole > left > last
    _, shown = scanned(filtered.batch(4, ragged=["ids"]), cap)
    assert dict(shown["Crop", "objects lost"].bars) == {"kept": left, "lost": whole - left}
    assert dict(shown["FilterBoxes", "objects lost"].bars) == {"kept": last, "lost": left - last}


def test_a_mosaic_counts_what_it_cuts_off():
    dataset = scenes(8).mosaic(100)
    kept = dict(scanned(dataset)[1]["mosaic", "objects lost"].bars)["kept"]
    assert kept == sum(len(row["boxes"]) for row in dataset)


@pytest.mark.parametrize("form", ["xyxy", "cxcywh_fraction"])
def test_box_sizes_are_compared_in_pixels_before_and_after(form):
    data = {"image": np.zeros((3, 40, 80, 3), np.uint8), "boxes": np.float32([[[0, 0, 8, 18]]] * 3)}
    dataset = fl.arrays(data).with_roles(image="image", boxes="boxes").map(v.Resize((20, 40)), list(data))
    statistics, shown = scanned(dataset.map(v.ConvertBoxes("xyxy", form)))
    boxes = statistics.columns["boxes"]
    assert (boxes.before.sizes.high, boxes.sizes.high) == pytest.approx((12, 6))
    assert (
        len(shown["boxes", "box size in pixels"].series)
        == len(shown["boxes", "objects per image"].series)
        == 2
    )


def test_ignored_pixels_count_apart():
    statistics, shown = scanned(scenes(1).map(v.Pad(1), ["image", "mask"]))
    height, width = scene(0)["mask"].shape
    bars = {"labelled": height * width, "ignored": 2 * (height + width) + 4}
    assert dict(shown["mask", "ignored pixels"].bars) == bars
    assert list(statistics.columns["mask"].classes.counts) == [0]
