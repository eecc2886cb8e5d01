"""Files as version 0.1 wrote them, which every later release must open. Add fixtures; never rewrite them."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import feedline as fl
from feedline import text
from feedline import transforms as t
from feedline import vision as v
from support.rows import assert_same_rows

FIXTURES = Path(__file__).with_name("fixtures")
WITH_CODE = FIXTURES.parent / "document" / "fixtures" / "version_1.feedline"


def numbers(name="x"):
    return fl.arrays({name: np.arange(12, dtype=np.int64)})


def words():
    """Text, a ragged column, and one row that ToNumber fails on."""
    ragged = [np.arange(k % 3, dtype=np.int16) for k in range(6)]
    return fl.arrays({"number": ["1", "2", "three", "4", "5", "6"], "word": list("aé\nb c"), "ids": ragged})


def pictures():
    images = np.arange(6 * 9, dtype=np.uint8).reshape(6, 3, 3, 1)
    return fl.arrays({"image": images, "label": np.arange(6, dtype=np.int64) % 2}).with_roles(image="image")


RESUMED = {
    "draws": lambda: pictures().shuffle().map([v.RandomCrop(2), v.RandomHorizontalFlip()]).repeat(2).batch(2),
    "function": lambda: numbers().flat_map(lambda x: [x, -x]).filter(lambda x: x % 3).take(9),
    "zip": lambda: fl.zip(numbers().skip(2), numbers("y").shard(2, 1)),
    "concat": lambda: fl.concat(numbers().take(1), numbers().shard(5, 4, contiguous=True), numbers().skip(9)),
    "mix": lambda: fl.mix([numbers().take(4), numbers().skip(8)], [1, 2]),
    "split": lambda: pictures().project("label").split([4, 2], "label")[0] + pictures().project("label"),
    "sampler": lambda: numbers().split([0.7, 0.3])[0].sample(fl.RandomSampler(replacement=True)).cache(),
    "buckets": lambda: words().project("ids").bucket_by_length("ids", [1, 2], 1),
    "stored code": lambda: fl.load(WITH_CODE, output="train", trust=True).repeat(3),
    "stream": lambda: fl.text_lines(FIXTURES / "lines.txt").shuffle(3),
}


def listed(rows):
    return [{name: value.tolist() for name, value in row.items()} for row in rows]


def stored(name):
    return json.loads((FIXTURES / name).read_bytes())


@pytest.mark.parametrize("optimize", [True, False])
@pytest.mark.parametrize("name", RESUMED)
def test_a_state_of_version_1_goes_on_with_the_rows_that_followed_it(name, optimize):
    kept, ds = stored("states_1.json")[name], RESUMED[name]().with_options(seed=5)
    (epoch,) = (listed(each) for each in ds.with_passes(optimize=optimize).epochs(2, resume=kept["state"]))
    assert epoch == kept["rest"]


def test_a_state_of_a_newer_version_is_refused_before_anything_else_is_read():
    with pytest.raises(fl.StateError, match="saved by a newer Feedline"):
        numbers().epochs(2, resume={"format": 2})


def cached(folder):
    rows = words().map(text.ToNumber("int32"), "number").with_options(on_error="skip")
    plain = [rows, rows.batch(2, ragged="ids")]
    return [(ds, ds.cache(folder).with_passes(optimize=False)) for ds in plain]


def versions(folder):
    return {file.name: (file.stat().st_ino, file.stat().st_mtime_ns) for file in folder.iterdir()}


def test_a_disk_cache_of_version_1_is_found_and_read(tmp_path):
    folder = shutil.copytree(FIXTURES / "cache_1", tmp_path / "cache")
    before = versions(folder)
    for plain, kept in cached(folder):
        assert_same_rows(kept, plain)
    assert versions(folder) == before


def test_a_disk_cache_of_a_newer_version_is_never_read_as_rows(tmp_path):
    folder = shutil.copytree(FIXTURES / "cache_1", tmp_path / "cache")
    for file in folder.glob("*.rows"):
        file.write_bytes(file.read_bytes().replace(b"feedline cache 1", b"feedline cache 2"))
    for plain, kept in cached(folder):
        assert_same_rows(kept, plain)
    assert all(file.read_bytes().startswith(b"feedline cache 1") for file in folder.glob("*.rows"))


def with_arrays():
    """What `arrays_1.feedline` was saved from."""
    images = pictures().map([v.Pad(1, padding_mode=v.Border.EDGE), v.RandomCrop(2)])
    ids = words().project(["word", "ids"]).map(t.PadEnd([2], -1), "ids")
    return fl.zip(images, ids).sample(fl.WeightedRandomSampler([1, 2] * 3)).batch(4).with_options(seed=5)


def test_a_document_of_version_1_finds_the_arrays_beside_it():
    loaded = fl.load(FIXTURES / "arrays_1.feedline")
    assert listed(loaded) == listed(with_arrays()) == stored("arrays_1.json")
