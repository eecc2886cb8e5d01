import inspect

import numpy as np
import pytest

import feedline as fl
from feedline import vision as v
from feedline.ops import RandomTransform, Transform, param


class _AddNoise(RandomTransform):
    amount: float = param("How much.", default=1.0, minimum=0)

    def draw(self, dice, columns, specs):
        return {"noise": dice.uniform(0, self.amount)}

    def apply(self, values, draw, specs):
        return [values[0] + draw["noise"]]


def test_a_new_transform_is_one_class():
    ds = fl.arrays({"x": np.zeros(50)}).map(_AddNoise(2), "x")
    values = [float(row["x"]) for row in ds]
    assert len(set(values)) == 50 and min(values) >= 0 and 1 < max(values) < 2
    assert 0 <= _AddNoise(2)(0.0) < 2


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: _AddNoise(-1), "amount must be at least 0"),
        (lambda: _AddNoise(float("nan")), "amount must be at least 0"),
        (lambda: _AddNoise("much"), "amount must be a number"),
        (lambda: _AddNoise(amuont=1), "no parameter 'amuont'"),
        (lambda: _AddNoise(1, 2), "takes 1 values"),
        (lambda: v.Resize(), "size needs a value"),
        (lambda: v.Resize(True), "size must be"),
        (lambda: fl.arrays({"x": [1]}).batch(0), "batch: batch_size must be at least 1"),
        (lambda: fl.arrays({"x": [1]}).map(v.Decode), r"Write Decode\(...\)"),
        (lambda: fl.arrays({"x": [1]}).with_options(sead=1), "no parameter 'sead'"),
    ],
)
def test_a_wrong_parameter_is_named(make, words):
    with pytest.raises(fl.PlanError, match=words):
        make()


def test_ops_are_frozen_values_with_a_signature():
    op = _AddNoise(np.float32(2))
    assert op == _AddNoise(2) != op.replace(amount=3)
    with pytest.raises(AttributeError, match="frozen"):
        op.amount = 5
    assert str(inspect.signature(_AddNoise)) == "(amount=1.0, *, stream=None)"


def test_execute_runs_a_chain_with_the_kernels_of_a_pipeline():
    image = np.random.default_rng(0).integers(0, 256, (20, 30, 3), np.uint8)
    chain = [v.Resize(8), v.Normalize([1, 2, 3], [4, 5, 6]), v.HWC2CHW()]
    (row,) = fl.arrays({"image": image[None]}).map(chain, "image")
    assert fl.Execute(chain)(image).tobytes() == row["image"].tobytes()


def test_execute_with_a_seed_repeats_its_calls():
    first, second = fl.Execute(_AddNoise(), seed=1), fl.Execute(_AddNoise(), seed=1)
    draws = [first(0.0), first(0.0)]
    assert draws == [second(0.0), second(0.0)] and draws[0] != draws[1]


@pytest.mark.parametrize(
    "call",
    [
        lambda: fl.Execute([]),
        lambda: fl.Execute(None),
        lambda: v.Resize(4)(),
        lambda: v.Resize(4)(None),
        lambda: v.Resize(4)("text"),
        lambda: v.Decode()(b"no image"),
        lambda: Transform()(1),
    ],
)
def test_execute_raises_on_bad_input(call):
    with pytest.raises(fl.FeedlineError):
        call()
