import numpy as np
import pytest

import feedline as fl
from feedline import vision as v
from feedline.data import Schema, TensorList, TensorSpec
from feedline.inspection.preview.sampling import Probe
from feedline.inspection.views.notebook import as_html
from feedline.inspection.views.overlay import Shape, class_colour
from feedline.inspection.views.rendering import members, render
from feedline.inspection.views.sheet import contact_sheet
from support.pictures import encoded, picture

PIXELS = picture(20, 30)
NAMES = ("ant", "bee", "cat")


def shown(row, **specs):
    return render({name: np.asarray(value) for name, value in row.items()}, Schema(specs))


def first_sample(ds):
    probe = Probe(ds._pipeline)
    return probe.render(probe.first_members(1)[0])


@pytest.mark.parametrize(
    ("transforms", "notes"),
    [
        ([v.HWC2CHW()], ("CHW",)),
        ([v.Normalize([120, 110, 100], [50, 60, 70]), v.HWC2CHW()], ("CHW", "normalized")),
        ([v.ToTensor(), v.Normalize([0.4, 0.5, 0.6], [0.2, 0.3, 0.2], is_hwc=False)], ("CHW", "normalized")),
        ([lambda image: image / 255], ("float64 0 to 1",)),
    ],
)
def test_transformed_images_show_their_pixels_and_are_marked(transforms, notes):
    (found,) = first_sample(fl.arrays({"image": PIXELS[None]}).map(transforms, "image").batch(1)).pictures
    assert np.array_equal(found.rgb, PIXELS) and found.notes == notes


@pytest.mark.parametrize(
    ("value", "spec", "expected"),
    [
        (PIXELS[..., ::-1], TensorSpec(role="image", channels="BGR"), PIXELS),
        (PIXELS[..., 0], TensorSpec(role="image"), PIXELS[..., [0, 0, 0]]),
        (np.dstack([PIXELS, PIXELS[..., 0]]), TensorSpec(), PIXELS),
        (PIXELS.astype(np.uint16) * 257, TensorSpec(role="image", value_range=(0, 65535)), PIXELS),
        (np.frombuffer(encoded(PIXELS, "PNG"), np.uint8), TensorSpec(), PIXELS),
    ],
)
def test_stored_forms_of_an_image_show_as_rgb(value, spec, expected):
    assert np.array_equal(shown({"x": value}, x=spec).pictures[0].rgb, expected)


@pytest.mark.parametrize("seed", range(4))
def test_any_value_under_any_role_renders(seed):
    rng = np.random.default_rng(seed)
    dtypes = [bool, np.uint8, np.int8, np.int64, np.uint64, np.float16, np.float32, np.complex64, str, bytes]
    roles = [
        None,
        "image",
        "encoded_image",
        "mask",
        "boxes",
        "label",
        "tokens",
        "text",
        "keypoints",
        "instances",
    ]
    for _ in range(250):
        row, specs = {"first": PIXELS}, {"first": TensorSpec(role="image")}
        for name in "ab":
            value = rng.integers(-3, 300, rng.choice([0, 1, 2, 3, 4, 9], rng.integers(5))).astype(
                rng.choice(dtypes)
            )
            if value.dtype.kind == "f" and value.size:
                value.flat[0] = rng.choice([np.nan, np.inf])
            row[name], specs[name] = value, TensorSpec(role=rng.choice(roles), class_names=NAMES)
        sample = shown(row, **specs).thumbnail(8)
        assert all(each.tinted().shape[2] == 3 for each in sample.pictures) and list(sample.shapes) == list(
            row
        )


def test_boxes_carry_their_class_names_and_padding_is_no_box():
    sample = shown(
        {"image": PIXELS, "boxes": [[2, 3, 12, 8], [0, 0, 0, 0]], "labels": [2, 0]},
        boxes=TensorSpec(role="boxes"),
        labels=TensorSpec(role="label", class_names=NAMES),
    )
    assert sample.pictures[0].shapes == (Shape("box", ((2, 3), (12, 8)), "cat", class_colour(2)),)
    assert sample.caption == "1 box: cat"


def test_a_mask_tints_its_classes_or_stands_beside_an_image_of_another_size():
    mask = np.zeros((20, 30), np.uint8)
    mask[5:15, 5:15] = 2
    (over,) = shown({"image": PIXELS, "mask": mask}, mask=TensorSpec(role="mask")).pictures
    assert np.array_equal((over.tinted() != PIXELS).any(axis=2), mask == 2)
    assert tuple(over.tinted()[5, 5]) == class_colour(2)
    assert len(shown({"image": PIXELS[:9], "mask": mask}, mask=TensorSpec(role="mask")).pictures) == 2


@pytest.mark.parametrize(
    ("label", "caption"),
    [(1, "bee"), (-1, "-1"), ([0, 0, 1], "cat (one-hot)"), ([0.25, 0, 0.75], "0.75 cat + 0.25 ant")],
)
def test_labels_are_named(label, caption):
    assert shown({"y": label}, y=TensorSpec(role="label", class_names=NAMES)).caption == caption


def test_token_ids_show_their_words_apart_from_the_padding():
    spec = TensorSpec(role="tokens", class_names=("<pad>", "a", "b"))
    (field,) = shown({"ids": [2, 0, 1, 0, 0]}, ids=spec).fields
    assert [(token.text, token.number) for token in field.tokens] == [("b", 2), ("<pad>", 0), ("a", 1)]
    assert field.padding == 2


def test_a_ragged_batch_divides_into_its_rows():
    schema = Schema({"x": TensorSpec(batch_dims=1, ragged=True), "y": TensorSpec(batch_dims=1)})
    parts = list(members({"x": TensorList([[1, 2], [3]]), "y": np.array([7, 8])}, schema))
    assert [(part["x"].tolist(), part["y"].item()) for part in parts] == [([1, 2], 7), ([3], 8)]


def test_a_contact_sheet_holds_the_samples_pixels():
    colours = np.array([[200, 0, 0], [0, 200, 0], [0, 0, 200]], np.uint8)
    ds = fl.arrays({"image": np.tile(colours[:, None, None], (1, 8, 8, 1))}).batch(2)
    found = {colour: count for count, colour in contact_sheet(ds._pipeline, side=32).getcolors(2**16)}
    assert [found[tuple(colour)] for colour in colours.tolist()] == [32 * 32] * 3


def test_a_contact_sheet_lists_rows_without_pictures():
    ds = fl.arrays({"text": ["naïve\nwords " * 200, "two"]})
    assert contact_sheet(ds._pipeline).height > contact_sheet(ds._pipeline, 1).height


def test_a_notebook_shows_schema_and_samples_as_text_without_using_an_epoch():
    ds = fl.arrays({"<i>": ["<script>"] * 3, "image": np.stack([PIXELS] * 3)}).shuffle()
    html = ds._repr_html_()
    assert html.count("<img") == 3 and "3 rows" in html and "uint8[20, 30, 3]" in html
    assert "&lt;script&gt;" in html and "<script>" not in html and "<i>" not in html
    assert ds._epoch == 0


def test_a_notebook_shows_errors_and_gives_up_on_slow_rows(tmp_path, monkeypatch):
    assert "nowhere" in as_html(fl.image_folder(tmp_path / "nowhere")._pipeline)
    monkeypatch.setattr("feedline.inspection.views.notebook.PATIENCE_SECONDS", 0.05)
    html = as_html(fl.arrays({"x": [1]}).repeat().filter(lambda x: False)._pipeline)
    assert "No samples" in html and "int64" in html
