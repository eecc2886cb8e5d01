import json

import numpy as np
import pytest

import feedline as fl
from feedline import TensorList, TensorSpec
from feedline import transforms as t
from feedline import vision as v
from feedline.data.columns import spec_of
from support.rows import assert_same_rows, column
from support.transform_laws import assert_lawful

RNG = np.random.default_rng(0)
SCALARS = RNG.integers(0, 5, 9).astype(np.int32)
VECTORS = RNG.integers(0, 5, (9, 4)).astype(np.int16)
MATRICES = RNG.normal(0, 300, (9, 3, 37)).astype(np.float32)
WORDS = RNG.choice(["a", "bb", "ccc"], (9, 4)).astype(object)

CASES = [
    *[(t.TypeCast(dtype), [MATRICES, SCALARS]) for dtype in ("uint8", "uint32", "float16", "bool", "str")],
    (t.OneHot(5), [SCALARS]),
    (t.OneHot(5, 0.1), [VECTORS]),
    (t.OneHot(5), [VECTORS[:, :1]]),
    (t.Fill(3), [SCALARS, MATRICES]),
    (t.Fill("x"), [WORDS]),
    (t.Mask("<", 2.5, "float32"), [SCALARS, VECTORS]),
    (t.Mask("==", "bb"), [WORDS]),
    (t.PadEnd([5, 2], 0.5), [MATRICES]),
    (t.PadEnd([None, 40]), [MATRICES]),
    (t.PadEnd([6]), [WORDS]),
    (t.Concatenate(0, [1], [2, 3]), [VECTORS, VECTORS]),
    (t.Concatenate(), [SCALARS, SCALARS]),
    (t.Concatenate(-2, 0.5), [MATRICES, MATRICES]),
    (t.Concatenate(append=["</s>"]), [WORDS]),
    (t.Duplicate(), [WORDS]),
    (t.Slice(-1, [0, 5, 5]), [MATRICES]),
    (t.Slice(slice(None, None, -2)), [WORDS]),
    (t.Unique(), [VECTORS]),
    (t.Unique(), [WORDS]),
    (t.RandomApply([t.TypeCast("float64"), t.PadEnd([6])]), [VECTORS]),
    (t.RandomChoice([t.Fill(1), t.Slice(0), t.RandomApply([t.Fill(2)])]), [VECTORS]),
    (t.RandomOrder([t.PadEnd([2]), t.Concatenate(append=[7]), t.Mask(">", 1, "int16")]), [VECTORS]),
]


@pytest.mark.parametrize("knows_shape", [True, False])
@pytest.mark.parametrize(("transform", "columns"), CASES, ids=lambda case: getattr(case, "kind", ""))
def test_chunks_and_rows_agree_and_fit_the_schema(transform, columns, knows_shape):
    specs = [spec_of(rows[0, ...]) if knows_shape else TensorSpec() for rows in columns]
    assert_lawful(transform, columns, specs)


@pytest.mark.parametrize(
    ("transform", "given", "expected"),
    [
        (t.TypeCast(np.uint8), [-1.5, 300.7], [255, 44]),
        (t.OneHot(3), [1], [0, 1, 0]),
        (t.OneHot(2, 0.5), [[1], [0]], [[0.25, 0.75], [0.75, 0.25]]),
        (t.Mask(t.Relational.EQ, 2.5), [2, 3], [False, False]),
        (t.Mask(t.Relational.GT, -5), np.uint8([0, 251]), [True, True]),
        (t.PadEnd([1, 3], -1), [[1, 2], [3, 4]], [[1, 2, -1]]),
        (t.PadEnd([2]), ["a"], ["a", ""]),
        (t.Concatenate(0, np.array([7, 8]), 9), [1], [7, 8, 1, 9]),
        (t.Slice(1, [0, 1]), [[1, 2, 3], [4, 5, 6]], [[4, 5]]),
        (t.Slice(..., -1), [[1, 2, 3], [4, 5, 6]], [[3], [6]]),
        (t.Slice(None, slice(1, None)), [[1, 2, 3]], [[2, 3]]),
        (t.Slice("::-1"), [1, 2], [2, 1]),
    ],
)
def test_results(transform, given, expected):
    assert transform(given).tolist() == expected


def test_unique_keeps_the_order_of_first_occurrence():
    assert [part.tolist() for part in t.Unique()([[3, 1], [3, 2]])] == [[3, 1, 2], [0, 1, 0, 2], [2, 1, 1]]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: t.TypeCast("int32")(["1"]), "ToNumber"),
        (lambda: t.TypeCast("int32")([np.nan]), "NaN"),
        (lambda: t.TypeCast("complex64"), "data_type must be"),
        (lambda: t.OneHot(3)(-1), "not from 0 to 2"),
        (lambda: t.OneHot(3)(1.0), "whole class numbers"),
        (lambda: t.OneHot(2**40)(1), "smaller size"),
        (lambda: t.Fill(4.7)([1]), "cannot hold"),
        (lambda: t.Fill(-5)(np.uint8([1])), "cannot hold"),
        (lambda: t.Fill("a")([1]), "cannot hold"),
        (lambda: t.Mask("==", 1)(["a"]), "must be text"),
        (lambda: t.PadEnd([2, 2])([1]), "one size per axis"),
        (lambda: t.PadEnd([2**40])([1]), "smaller size"),
        (lambda: t.Concatenate()([1], [1.0]), "TypeCast"),
        (lambda: t.Concatenate()([[1]], [[1, 2]]), "must be equal"),
        (lambda: t.Slice(3)([1, 2]), "none at 3"),
        (lambda: t.Slice(0, 0)([1, 2]), "at most one per axis"),
        (lambda: t.RandomApply([t.Duplicate()])([1]), "keep their number"),
        *[
            (lambda text=text: t.Slice(text), "slices cannot be")
            for text in ("", "1.5", "::0", "f()", "0][1")
        ],
    ],
)
def test_mistakes_are_explained(call, message):
    with pytest.raises(fl.FeedlineError, match=message):
        call()


@pytest.mark.parametrize(
    "transform",
    [
        t.TypeCast(np.dtype("float32")),
        t.TypeCast(str),
        t.Fill(np.float32(2)),
        t.Concatenate(0, np.array([1, 2]), np.array(["a"])),
        t.Slice(np.int64(1), np.array([0, 2]), slice(1, None, 2), ..., None),
    ],
)
def test_parameters_survive_json(transform):
    assert type(transform)(**json.loads(json.dumps(transform.arguments()))) == transform


def test_a_batch_of_one_label_keeps_its_batch_axis():
    rows = fl.arrays({"label": np.arange(3)}).batch(2).map(t.OneHot(3), "label")
    assert column(rows, "label") == [[[1, 0, 0], [0, 1, 0]], [[0, 0, 1]]]


def test_a_list_of_one_label_stays_a_list():
    spec = TensorSpec(np.int64, (-1,), "label")
    rows = assert_lawful(t.OneHot(3), [[np.array([1]), np.array([0, 2]), np.array([], np.int64)]], [spec])
    assert [row[0].shape for row in rows] == [(1, 3), (2, 3), (0, 3)]


def test_a_ragged_batch_is_transformed_element_by_element():
    result = t.TypeCast("float32")(TensorList([[1, 2], [3]]))
    assert result == TensorList([np.float32([1, 2]), np.float32([3])])


def test_random_containers_take_each_route_about_as_often_as_they_should():
    def results(transform):
        rows = fl.arrays({"x": np.zeros((600, 1), np.int64)}).map(transform, "x")
        return np.unique(column(rows, "x"), axis=0, return_counts=True)[1] / 600

    appends = [t.Concatenate(append=[n]) for n in (1, 2, 3)]
    assert results(t.RandomApply([t.Fill(1)], 0.2)) == pytest.approx([0.8, 0.2], abs=0.06)
    assert results(t.RandomChoice(appends)) == pytest.approx([1 / 3] * 3, abs=0.06)
    assert results(t.RandomOrder(appends)) == pytest.approx([1 / 6] * 6, abs=0.06)


def test_a_container_knows_only_what_holds_for_all_its_routes():
    spec = TensorSpec(np.float64, (4, 2))
    inner = [t.TypeCast("int8"), t.Slice(0)]
    assert t.RandomApply(inner, 0.5).infer([spec]) == [TensorSpec(None, (-1, 2))]
    assert t.RandomApply(inner, 1).infer([spec]) == [TensorSpec(np.int8, (1, 2))]
    assert t.RandomApply(inner, 0).infer([spec]) == [spec]


def test_geometry_inside_a_container_moves_boxes():
    flip = t.RandomChoice([t.Compose([v.Invert(), v.HorizontalFlip()])])
    assert flip.geometric and flip.accepts == ("image",)
    assert not t.RandomApply([v.Invert()]).geometric
    _, boxes = flip(np.zeros((8, 10, 3), np.uint8), np.float32([[0, 0, 2, 2]]))
    assert boxes.tolist() == [[8, 0, 10, 2]]


def test_a_function_inside_a_container_draws_the_same_with_passes_on_and_off():
    noisy = t.RandomApply([lambda x, rng: x + rng.random()])
    rows = fl.arrays({"x": np.zeros(20)}).map(noisy, "x")
    assert_same_rows(rows, rows.with_passes(optimize=False))


def test_read_file_loads_paths_relative_to_its_root(tmp_path):
    (tmp_path / "é x.bin").write_bytes(b"\0abc\0")
    rows = fl.arrays({"path": np.array(["é x.bin", str(tmp_path / "é x.bin")])}).map(
        t.ReadFile(tmp_path), "path"
    )
    assert rows.schema["path"].role == "encoded_image"
    assert [row["path"].tobytes() for row in rows] == [b"\0abc\0"] * 2


@pytest.mark.parametrize(
    ("name", "message"), [("gone.jpg", r"gone\.jpg"), (".", "not a file"), ("", "empty")]
)
def test_read_file_says_what_is_wrong_with_a_path(tmp_path, name, message):
    with pytest.raises(fl.DataError, match=message):
        list(fl.arrays({"path": np.array([name])}).map(t.ReadFile(tmp_path), "path"))
