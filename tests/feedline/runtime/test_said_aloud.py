"""Where a run can go on but may surprise, it says so once."""

import numpy as np
import pytest

import feedline as fl
from feedline import transforms
from feedline.inspection.preview.cache import ResultCache
from feedline.inspection.preview.sampling import Probe
from feedline.inspection.preview.tracing import variations
from feedline.ops import Transform

pytestmark = pytest.mark.filterwarnings("error::feedline.DataWarning")


def cast(values, dtype):
    return fl.arrays({"x": np.array(values)}).map(transforms.TypeCast(dtype))


@pytest.mark.parametrize(
    ("values", "dtype", "word"),
    [
        ([5, 70000], "uint16", "70000"),
        ([-1], "uint8", "-1"),
        ([256.5], "uint8", "256"),
        ([1e5], "float16", "inf"),
    ],
)
def test_a_cast_that_does_not_fit_warns_once_a_run(values, dtype, word):
    with pytest.warns(fl.DataWarning, match=f"TypeCast: .*{word}") as said:
        for epoch in cast(values * 50, dtype).epochs(2):
            list(epoch)
    assert len(said) == 1


@pytest.mark.parametrize(
    ("values", "dtype"),
    [([0, 65535], "uint16"), ([-0.5, 255.9], "uint8"), ([np.inf, 1], "float16"), ([9], "bool")],
)
def test_a_cast_that_fits_is_silent(values, dtype):
    assert len(list(cast(values, dtype))) == len(values)


def test_a_preview_keeps_a_notice_with_its_cached_rows():
    pipeline, cache = cast([70000], "uint16")._pipeline, ResultCache()
    for _ in range(2):
        (probe := Probe(pipeline, cache=cache)).entries(0, 1)
        assert [notice.node for notice in probe.notices()] == ["TypeCast"]


def test_one_long_text_is_named_and_has_a_compact_form():
    texts = ["hi"] * 99 + ["a" * 100_000]
    ds = fl.arrays({"x": np.array(texts, object)}).map(lambda x: x).batch(100)
    with pytest.warns(fl.DataWarning, match="text='object'"):
        assert next(iter(ds))["x"].dtype == "U100000"
    (batch,) = ds.with_options(text="object")
    assert (batch["x"].dtype, batch["x"].tolist()) == (object, texts)


@pytest.mark.parametrize("function", [lambda x: x, lambda x: "False", lambda x: b""])
def test_a_filter_takes_no_text_for_an_answer(function):
    with pytest.raises(fl.DataError, match=r"filter: row 0: .*text"):
        list(fl.arrays({"x": ["no"]}).filter(function))


def test_indexing_gets_advice_and_libraries_see_no_index():
    ds = fl.arrays({"x": [1, 2]})
    with pytest.raises(TypeError, match=r"next\(iter\(ds\)\)"):
        ds[0]
    assert not hasattr(ds, "__getitem__")
    assert np.asarray(ds).shape == ()


def test_nested_concats_give_their_rows_before_an_error():
    ds = fl.arrays({"x": [0]})
    for number in range(1, 40):
        ds = fl.concat(ds, fl.arrays({"x": [number]}))
    seen = []
    broken = fl.concat(fl.concat(ds, fl.generator(lambda: (1 // 0 for _ in "a"), "x")), ds)
    with pytest.raises(fl.DataError, match="ZeroDivision"):
        seen.extend(int(row["x"]) for row in broken)
    assert seen == list(range(40))


class _Grow(Transform):
    """Notes how many large rows are made before each is delivered."""

    def apply(self, values, draw, specs):
        return [np.empty(2**23 if values[0] >= 5000 else 1, np.uint8)]

    def infer(self, specs):
        return [fl.TensorSpec(np.uint8, (-1,))]


def test_jobs_shrink_when_rows_grow():
    from feedline.runtime.tree import ExecutionTree

    ds = fl.arrays({"x": np.arange(5200)}).map(_Grow()).with_options(memory_mb=64, workers=2)
    with ExecutionTree(ds._pipeline, keep_failures=True) as tree:
        chunks = [(chunk.nbytes, chunk.identities.tolist()) for chunk in tree.chunks()]
    assert [row for _, rows in chunks for row in rows] == list(range(5200))
    assert max(size for size, _ in chunks) < 64 * 2**20


@pytest.mark.parametrize(
    ("vary", "varies"),
    [
        (lambda ds: ds.map(lambda x: x + np.random.random()), True),
        (lambda ds: ds.map(lambda x, rng: x + rng.random()), True),
        (lambda ds: ds.flat_map(lambda x, rng: x + rng.random(2)), True),
        (lambda ds: ds.map(lambda x, rng: x + rng.random()).flat_map(lambda x: [x, -x]), True),
        (lambda ds: ds.map(lambda x: x * np.nan), False),
    ],
)
def test_variations_show_what_a_function_does_in_later_epochs(vary, varies):
    probe = Probe(vary(fl.arrays({"x": [1.0, 2.0]}))._pipeline)
    steps = variations(probe, probe.first_members(2)[1], 4)
    assert any(step.draws for step in steps) == varies
    assert len({repr(step.sample) for step in steps}) == (4 if varies else 1)
