"""What a plugin's role gets from one file."""

import ast
import sys
from pathlib import Path

import numpy as np
import pytest

import feedline as fl
from feedline import vision as v
from feedline.document.building.columns import automatic_columns
from feedline.inspection.cancel import Cancel
from feedline.inspection.preview.sampling import Probe
from feedline.inspection.statistics import summaries
from feedline.inspection.statistics.cards import cards
from feedline.inspection.statistics.scan import Scan
from feedline.inspection.views import rendering
from feedline.inspection.views.sheet import drawn
from feedline.roles import base

ARROWS = np.float32([[[4, 10], [16, 10]], [[30, 2], [33, 6]]])


@pytest.fixture(scope="module", autouse=True)
def plugin():
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(Path(__file__).parent)
        import arrows

        yield arrows
    del (
        sys.modules["arrows"],
        base._ROLES["arrows"],
        rendering._VIEWS["arrows"],
        summaries._SUMMARIES["arrows"],
    )


@pytest.fixture
def dataset():
    boxes = ARROWS.reshape(2, 4) + np.float32([0, -1, 0, 1])
    data = {
        "image": np.zeros((2, 20, 40, 3), np.uint8),
        "boxes": [boxes, boxes[:1]],
        "wind": [ARROWS, ARROWS[:1]],
    }
    return fl.arrays(data).with_roles(image="image", boxes="boxes", wind="arrows")


def test_it_uses_public_names_only(plugin):
    imports = [
        n for n in ast.walk(ast.parse(Path(plugin.__file__).read_text())) if isinstance(n, ast.ImportFrom)
    ]
    assert {each.module for each in imports} == {"feedline.roles", "feedline.views"}
    assert all(name.name in sys.modules[each.module].__all__ for each in imports for name in each.names)


def test_it_moves_under_a_flip(dataset):
    row, _ = dataset.map(v.HorizontalFlip(), ["image", "wind"])
    assert row["wind"].tolist() == [[[36, 10], [24, 10]], [[10, 2], [7, 6]]]


def test_it_moves_under_a_crop_and_is_dropped_with_its_box(dataset):
    crop = v.Crop((1, 2), 18)
    row, _ = dataset.map(crop, automatic_columns(crop, dataset.schema))
    assert row["wind"].tolist() == [[[2, 9], [14, 9]]]


def test_it_comes_along_in_a_mosaic(dataset):
    for row in dataset.mosaic(160, scale=(0.25, 0.25)):
        assert np.array_equal(row["wind"].reshape(-1, 4), row["boxes"] - (0, -1, 0, 1))


def test_it_pads_in_a_batch(dataset):
    (padded,), (ragged,) = dataset.padded_batch(2), dataset.batch(2)
    assert padded["wind"][1].tolist() == [ARROWS[0].tolist(), [[-1, -1], [-1, -1]]]
    assert [len(each) for each in ragged["wind"]] == [2, 1]


def test_it_is_drawn_over_its_image(dataset, plugin):
    flipped = dataset.project(["image", "wind"]).map(v.HorizontalFlip(), ["image", "wind"])
    probe = Probe(flipped.padded_batch(2)._pipeline)
    (picture,) = probe.render(probe.first_members(2)[1]).pictures
    ys, xs = np.nonzero((np.asarray(drawn(picture, 400)) == plugin.RED).all(axis=2))
    assert (xs.min(), xs.max(), ys.mean()) == pytest.approx((240, 360, 100), abs=5)


def test_it_has_statistics_without_its_padding(dataset):
    statistics, _ = Scan(dataset.padded_batch(2)._pipeline, Cancel()).in_order()
    assert "length of the arrows" in [card.topic for card in cards(statistics)]
    spans = statistics.columns["wind"].spans
    assert (spans.count, spans.low, spans.high) == (3, 5, 12)


def test_the_checker_sees_it_left_behind(dataset):
    findings = dataset.map(v.RandomHorizontalFlip(), ["image", "boxes"]).check()
    assert any("and not 'wind'" in finding.message for finding in findings)
