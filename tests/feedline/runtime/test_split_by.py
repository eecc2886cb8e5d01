import hashlib

import numpy as np
import pytest

import feedline as fl
from feedline.document.building.presets import preset
from feedline.document.files.loading import pipeline_of, read_document
from feedline.document.model.placing import spliced
from feedline.ops.dice import key_of
from support.rows import column

pytestmark = pytest.mark.filterwarnings("error::feedline.DataWarning")


def sides(ds, by="id", name="id", **options):
    return [sorted(column(part.with_passes(**options), name)) for part in ds.split([0.8, 0.2], by=by)]


def test_a_part_follows_from_the_value_and_the_seed_alone():
    def share(value):
        key = key_of(-4, 0).to_bytes(8, "little")
        digest = hashlib.blake2b(str(value).encode(), digest_size=8, key=key).digest()
        return int.from_bytes(digest, "little") / 2**64

    expected = [n for n in range(500) if share(n) >= 0.8]
    assert 80 < len(expected) < 120
    for ids in (np.arange(500)[::-1], np.arange(500.0), [str(n) for n in range(500)]):
        assert sorted(map(int, sides(fl.arrays({"id": ids}))[1])) == expected
    other = fl.arrays({"id": np.arange(500)}).split([0.8, 0.2], seed=1, by="id")[1]
    assert column(other, "id") != expected
    assert len(other) == len(column(other, "id"))


def numbers():
    return fl.arrays({"x": np.arange(60), "id": np.arange(60) // 4})


@pytest.mark.parametrize(
    "ds",
    [
        numbers().shuffle(),
        numbers().shuffle().take(30),
        numbers().repeat(2).map(lambda x: x // 7, "x", "id2", pure=True).project("id2").rename("id2", "id"),
        numbers().map(lambda x, rng: rng.integers(30), "id", pure=True),
        numbers().flat_map(lambda x: [x, x + 20], "id").map(lambda x: x + 1, "id", pure=True),
        fl.concat(numbers(), numbers().map(lambda x: x + 3, "id", pure=True)),
        fl.zip(numbers().project("x"), numbers().shuffle().project("id")),
        fl.generator(lambda: ({"id": n % 19} for n in range(60))),
    ],
)
def test_groups_stay_on_one_side_with_or_without_passes(ds):
    parts = ds.with_options(seed=5).split([0.8, 0.2], by="id")
    validation = set(sides(fl.arrays({"id": np.arange(100)}))[1])
    whole = column(next(ds.with_options(seed=5).epochs(1, start=2)), "id")
    for optimize in (True, False):
        found = column(next(parts[1].with_passes(optimize=optimize).epochs(1, start=2)), "id")
        assert found == [value for value in whole if value in validation]


def test_only_the_rows_of_its_part_are_transformed():
    seen = []
    ds = numbers().map(lambda x: seen.append(int(x)) or x, "x", pure=True).split([0.8, 0.2], by="id")[1]
    assert column(ds, "x") == sorted(seen) != []


def test_an_empty_part_and_clashing_settings_are_named():
    with pytest.warns(fl.DataWarning, match="has no rows"):
        sides(fl.arrays({"id": [7, 7, 7]}))
    for clash in ({"fractions": [50, 10]}, {"fractions": [0.5, 0.5], "stratify": "x"}):
        with pytest.raises(fl.PlanError, match="with by"):
            numbers().split(**clash, by="id")


def test_a_new_split_in_a_document_keeps_its_rows_when_a_file_is_added(tmp_path):
    (folder := tmp_path / "photos/cats").mkdir(parents=True)
    for number in range(40):
        (folder / f"{number}.jpg").write_bytes(b"")
    ds = fl.image_folder(folder.parent).shuffle()
    ds.save(tmp_path / "a.feedline")
    document = read_document(tmp_path / "a.feedline")
    document, split = spliced(document, "split", document.wires_into("output")[0])
    document = preset(document, split, ds.schema)
    before = set(column(fl.Dataset(pipeline_of(document)), "path"))
    (folder / "0a.jpg").write_bytes(b"")
    assert set(column(fl.Dataset(pipeline_of(document)), "path")) - {"cats/0a.jpg"} == before
    assert 20 < len(before) < 40
