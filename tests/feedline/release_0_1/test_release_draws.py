"""The order and the draws of release 0.1. Every value is a whole number, so they hold on any machine."""

import json
from functools import cache
from pathlib import Path

import numpy as np
import pytest

import feedline as fl
from feedline import transforms as t
from feedline import vision as v

RECORDED = Path(__file__).with_name("fixtures") / "draws.json"


def numbers(first=0):
    x = np.arange(first, first + 8, dtype=np.int64)
    return fl.arrays({"x": x, "label": x % 2})


def draw(rng):
    """NumPy keeps the raw bits the same in every version, but not what a Generator makes of them."""
    return int(rng.bit_generator.random_raw()) % 100


def drawn(x, rng):
    return x * 100 + draw(rng)


def cropped(ds):
    """A crop of one pixel from a ramp gives the place that was drawn."""
    ramp = np.arange(100, dtype=np.uint8).reshape(10, 10, 1)
    ds = ds.map(lambda x: (x, ramp), "x", ["x", "image"], pure=True).with_roles(image="image")
    ds = ds.map(v.RandomCrop(1), "image")
    return ds.map(lambda x, image: x * 100 + int(image.item()), ["x", "image"], "x", pure=True)


def appending(digit):
    return lambda x: x * 10 + digit


OPS = {
    "shuffle": lambda ds: ds.shuffle(),
    "shuffle buffer": lambda ds: ds.shuffle(3),
    "shuffle once": lambda ds: ds.shuffle(reshuffle=False),
    "shuffle buffer once": lambda ds: ds.shuffle(3, reshuffle=False),
    "shuffle stream 7": lambda ds: ds.shuffle(stream=7),
    "RandomSampler": lambda ds: ds.sample(fl.RandomSampler()),
    "RandomSampler replacing": lambda ds: ds.sample(fl.RandomSampler(True, 6)).map(drawn, "x"),
    "SubsetRandomSampler": lambda ds: ds.sample(fl.SubsetRandomSampler([0, 1, 2, 3])),
    "WeightedRandomSampler": lambda ds: ds.sample(fl.WeightedRandomSampler([1, 2, 3, 4], 6)),
    "WeightedRandomSampler once each": lambda ds: ds.sample(fl.WeightedRandomSampler([1, 2, 3, 4], 3, False)),
    "PKSampler": lambda ds: ds.sample(fl.PKSampler(2, shuffle=True)),
    "DistributedSampler": lambda ds: ds.sample(fl.DistributedSampler(3, 1)),
    "split": lambda ds: ds.split([0.5, 0.5])[0],
    "split stratified": lambda ds: ds.split([0.5, 0.5], "label", seed=3)[1],
    "mix": lambda ds: fl.mix([ds, numbers(50)], [3, 1]),
    "mix until first": lambda ds: fl.mix([ds, numbers(50)], until="first"),
    "map": lambda ds: ds.map(drawn, "x"),
    "map twice": lambda ds: ds.map(drawn, "x", pure=True).map(drawn, "x", pure=True),
    "map cached": lambda ds: ds.map(drawn, "x").cache(),
    "map of batches": lambda ds: ds.batch(3).map(drawn, "x"),
    "filter": lambda ds: ds.filter(lambda x, rng: draw(rng) < 60, "x"),
    "flat_map": lambda ds: ds.flat_map(lambda x, rng: [drawn(x, rng) for _ in range(draw(rng) % 3)], "x"),
    "RandomCrop": cropped,
    "Compose": lambda ds: ds.map(t.Compose([drawn, drawn]), "x"),
    "RandomApply": lambda ds: ds.map(t.RandomApply([drawn]), "x"),
    "RandomChoice": lambda ds: ds.map(t.RandomChoice([appending(1), appending(2), drawn]), "x"),
    "RandomOrder": lambda ds: ds.map(t.RandomOrder([appending(1), appending(2), appending(3)]), "x"),
}


def other(ds):
    return ds.project("x").rename({"x": "y"})


def doubled(ds):
    return ds.flat_map(lambda x: [x, x + 20], "x")


SETTINGS = {
    "alone": lambda op: op(numbers()),
    "before repeat": lambda op: op(numbers()).repeat(2),
    "after repeat": lambda op: op(numbers().repeat(2)),
    "before zip": lambda op: fl.zip(op(numbers()), other(op(numbers(10)))),
    "after zip": lambda op: op(fl.zip(numbers(), other(numbers(10))).project(["x", "label"])),
    "before concat": lambda op: fl.concat(op(numbers()), op(numbers(10))),
    "after concat": lambda op: op(fl.concat(numbers(), numbers(10))),
    "before mix": lambda op: fl.mix([op(numbers()), op(numbers(10))], [1, 2]),
    "after mix": lambda op: op(fl.mix([numbers(), numbers(10)], [1, 2])),
    "before flat_map": lambda op: doubled(op(numbers())),
    "after flat_map": lambda op: op(doubled(numbers())),
    "before shard": lambda op: op(numbers()).shard(2, 1),
    "after shard": lambda op: op(numbers().shard(2, 1)),
}


def outcome(op, setting, optimize=True):
    """The values of two epochs as text, with a bar between the epochs."""
    ds = SETTINGS[setting](OPS[op]).with_options(seed=11).with_passes(optimize=optimize)
    return " | ".join(
        " ".join(str(n) for row in epoch for name in "xy" if name in row for n in row[name].flat)
        for epoch in ds.epochs(2)
    )


def record():
    return {RECORDED: {f"{op}, {setting}": outcome(op, setting) for op in OPS for setting in SETTINGS}}


@cache
def recorded():
    return json.loads(RECORDED.read_bytes())


@pytest.mark.parametrize("op", OPS)
def test_a_random_op_gives_the_order_and_draws_of_the_release(op):
    expected = {setting: recorded()[f"{op}, {setting}"] for setting in SETTINGS}
    assert {setting: outcome(op, setting) for setting in SETTINGS} == expected
    assert outcome(op, "before repeat", optimize=False) == expected["before repeat"]
