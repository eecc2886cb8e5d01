import numpy as np
import pytest

import feedline as fl
from feedline import vision as v
from feedline.inspection.cancel import Cancel, Cancelled
from feedline.inspection.profiling.measure import Comparison, Measurement, measure

NUMBERS = fl.arrays({"x": np.arange(6.0)})


def measured(a, b, **more):
    return measure(a._pipeline, b._pipeline, more.pop("cancel", Cancel()), 0.2, **more)


def test_exact_passes_match_bit_for_bit():
    images = np.random.default_rng(0).integers(0, 256, (6, 8, 8, 3), np.uint8)
    dataset = fl.arrays({"image": images}).map([v.RandomHorizontalFlip(), v.ToTensor()]).shuffle().batch(6)
    found = measured(dataset, dataset.with_passes(optimize=False))
    assert found.text().endswith("match bit for bit over 6 rows.")
    assert found.speed_up > 0


def test_a_difference_is_given_as_its_error():
    found = measured(NUMBERS.batch(6), fl.arrays({"x": np.arange(6.0) + np.eye(6)[2] * 3}).batch(6))
    assert found.comparison.text() == "The outputs differ over 6 rows: mean error 0.5, largest 3."


def test_another_dtype_is_a_difference_and_the_same_nan_is_none():
    comparison = Comparison()
    comparison.add({"x": np.array(np.nan)}, {"x": np.array(np.nan)})
    assert comparison.identical
    comparison.add({"x": np.zeros(2, np.int32)}, {"x": np.zeros(2, np.float32)})
    assert "dtype or shape of 'x'" in comparison.text()


def test_a_gain_within_the_noise_is_not_claimed():
    assert Measurement(((9, 10), (12, 10), (11, 10)), Comparison()).text().startswith("No clear difference")
    assert Measurement(((19, 10), (22, 10), (20, 10)), Comparison()).text().startswith("2.00× as fast")


def test_no_rows_cannot_be_measured():
    with pytest.raises(fl.FeedlineError, match="no rows"):
        measured(NUMBERS.skip(6), NUMBERS.skip(6))


def test_it_can_be_called_off():
    cancel = Cancel()
    with pytest.raises(Cancelled):
        measured(NUMBERS.repeat(), NUMBERS.repeat(), cancel=cancel, report=lambda _: cancel.cancel())
