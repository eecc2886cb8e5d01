import pickle
from collections import Counter

import numpy as np
import pytest

import feedline as fl
from feedline import vision as v
from feedline.data import Chunk, Schema, TensorSpec
from feedline.inspection.cancel import Cancel, Cancelled
from feedline.inspection.statistics.cards import cards
from feedline.inspection.statistics.counters import Distribution, Tally
from feedline.inspection.statistics.scan import Cap, Scan
from feedline.inspection.statistics.summaries import Statistics
from support.pictures import encoded, picture

IMAGES = np.random.default_rng(0).integers(0, [90, 180, 256], (21, 9, 10, 3)).astype(np.uint8)


def scanned(dataset, cap=None):
    scan = Scan(dataset._pipeline, Cancel())
    return scan.in_order() if cap is None else scan.sample(cap)


def shown(dataset):
    return {(card.column, card.topic): card for card in cards(scanned(dataset)[0])}


def filled(pieces):
    result = Distribution()
    for piece in pieces:
        result.add(piece)
    return result


@pytest.mark.parametrize("seed", range(40))
def test_a_distribution_agrees_with_numpy_however_its_values_are_cut(seed):
    rng = np.random.default_rng(seed)
    values = [
        rng.integers(0, 256, 500).astype(np.uint8),
        rng.integers(-(10**9), 10**12, 500),
        np.sort(rng.normal(size=500) * 10.0 ** rng.integers(-30, 30)).astype(np.float32),
        1e9 + rng.normal(size=500),
        np.r_[np.zeros(200), -rng.lognormal(0, 9, 300)],
        rng.random(500) < 0.3,
        np.full(500, 2.5, np.float16),
        rng.choice([np.nan, np.inf, -np.inf, 1.5, -7], 500),
    ][seed % 8]
    found = filled(np.split(values, np.sort(rng.integers(0, 500, rng.integers(12)))))
    finite = values[np.isfinite(values)].astype(np.float64)
    assert (found.count, found.low, found.high) == (len(finite), finite.min(), finite.max())
    assert (found.nans, found.infinities) == (np.isnan(values).sum(), np.isinf(values).sum())
    assert found.mean == pytest.approx(finite.mean(), rel=1e-10, abs=0)
    assert found.std == pytest.approx(finite.std(), rel=1e-6, abs=0)
    counts, edges = found.histogram(64)
    assert len(counts) <= 64
    assert counts.tolist() == np.histogram(finite, edges)[0].tolist()
    assert edges.tolist() == filled([values]).histogram(64)[1].tolist()


def test_a_tally_keeps_only_so_many_values():
    tally = Tally(2)
    tally.add(np.array([5, 7, 5, 9]))
    tally.add(np.array([8, 7]))
    assert (tally.counts, tally.others) == ({5: 2, 7: 2}, 2)


def test_memory_does_not_grow_with_the_rows():
    statistics, sizes = Statistics(Schema({"id": TensorSpec(), "name": TensorSpec()})), []
    for start in range(10**6, 10**6 + 20_000, 1000):
        ids = np.arange(start, start + 1000)
        statistics.add(Chunk.from_source({"id": ids, "name": ids.astype(str).astype(object)}, ids))
        sizes.append(len(pickle.dumps(statistics)))
    assert max(sizes) < sizes[0] + 100


@pytest.mark.parametrize("cap", [None, Cap()])
@pytest.mark.parametrize(
    "arranged",
    [
        lambda ds: ds,
        lambda ds: ds.shuffle().batch(4),
        lambda ds: ds.map(v.HWC2CHW(), "image").batch(3).batch(7),
        lambda ds: ds.batch(5, ragged=["image"]).cache().repeat(),
        lambda ds: fl.concat(ds.take(4), ds.skip(4)),
    ],
)
def test_channels_agree_with_numpy_in_any_layout_and_batching(arranged, cap):
    statistics, coverage = scanned(arranged(fl.arrays({"image": IMAGES})), cap)
    channels = statistics.columns["image"].channels
    assert (statistics.rows, coverage) == (len(IMAGES), "all")
    assert [each.mean for each in channels] == pytest.approx(IMAGES.mean(axis=(0, 1, 2)))
    assert [each.std for each in channels] == pytest.approx(IMAGES.std(axis=(0, 1, 2)))


def test_encoded_images_are_decoded_and_a_broken_one_is_counted(tmp_path):
    (tmp_path / "cat").mkdir()
    files = [encoded(picture(20 + k, 30, k)) for k in range(4)]
    for number, content in enumerate([*files, b"\xff\xd8\xffbroken"]):
        (tmp_path / "cat" / f"{number}.jpg").write_bytes(content)
    source = fl.image_folder(tmp_path)
    pixels = np.concatenate([v.Decode()(np.frombuffer(each, np.uint8)) for each in files])
    found = shown(source)
    assert [each.mean for each in found["image", "channels, once decoded"].series] == pytest.approx(
        pixels.mean(axis=(0, 1))
    )
    assert found["image", "channels, once decoded"].warning == "1 unreadable"
    assert found["image", "size"].caption == "30–30 wide · 20–23 high"
    assert found["label", "class balance"].bars == (("cat", 5),)
    for dataset in (source.map(v.Decode()), source.map([v.Decode(), v.Resize((8, 8))]).batch(2)):
        for cap in (None, Cap()):
            statistics, _ = scanned(dataset, cap)
            assert (statistics.rows, statistics.bad_rows) == (4, 1)


def test_a_sample_ends_at_its_cap_and_comes_from_all_over_the_source():
    dataset = fl.arrays({"label": np.arange(40_000) // 10_000}).with_roles(label="label")
    statistics, coverage = scanned(dataset, Cap(rows=200))
    counts = statistics.columns["label"].classes.counts
    assert (coverage, len(counts)) == ("spread", 4)
    assert statistics.rows < 1000
    assert max(counts.values()) - min(counts.values()) <= 4


def test_one_hot_labels_count_as_their_classes():
    labels = np.array([0, 2, 2, 1, 2])
    found = shown(fl.arrays({"y": np.eye(3, dtype=np.float32)[labels]}).with_roles(y="label").batch(2))
    assert dict(found["y", "class balance"].bars) == Counter(map(str, labels))


@pytest.mark.parametrize("cap", [None, Cap()])
@pytest.mark.parametrize(
    "batched", [lambda ds: ds.padded_batch(4), lambda ds: ds.bucket_by_length("ids", [4, 8], 3)]
)
def test_padding_waste_is_that_of_the_real_batches_even_where_rows_end_in_the_pad_value(batched, cap):
    rows = [np.arange(length)[::-1] for length in range(1, 14)]
    dataset = batched(fl.generator(lambda: ({"ids": row} for row in rows)))
    column = scanned(dataset, cap)[0].columns["ids"]
    cells = sum(batch["ids"].size for batch in dataset)
    assert (column.cells, column.padding) == (cells, cells - sum(map(len, rows)))
    assert column.values.mean == pytest.approx(np.concatenate(rows).mean())
    assert (column.lengths.low, column.lengths.high) == (1, 13)


def test_a_table_shows_figures_categories_and_what_is_not_finite():
    table = {"x": np.array([1, np.nan, 3, np.inf]), "none": np.full(4, np.nan), "town": ["a", "b", "a", "a"]}
    found = shown(fl.arrays(table))
    assert found["x", "values"].caption == "mean 2 · std 1 · 1 to 3"
    assert found["x", "values"].warning == "1 NaN, 1 infinite"
    assert found["none", "values"].warning == "4 NaN"
    assert found["town", "values"].bars == (("a", 3), ("b", 1))


def test_a_scan_can_be_called_off():
    cancel = Cancel()
    endless = fl.generator(lambda: ({"x": 1} for _ in iter(int, 1)))
    with pytest.raises(Cancelled):
        Scan(endless._pipeline, cancel, report=lambda *_: cancel.cancel()).in_order()
