import random

import numpy as np
import pytest

import feedline as fl
from feedline.data import Chunk, Schema
from feedline.errors import DataError
from feedline.inspection.cancel import Cancel, Cancelled
from feedline.inspection.preview.cache import ResultCache
from feedline.inspection.preview.lineage import lineage
from feedline.inspection.preview.sampling import Probe
from feedline.inspection.preview.spreading import spread_order, thinned
from feedline.inspection.preview.tracing import trace, variations
from feedline.plan import IndexedReader, Source
from support.pictures import encoded, picture
from support.rows import assert_same_rows

DATA = np.arange(60)


def jitter(x, rng):
    return x + rng.integers(1, 1000) * 1000


def stream():
    return fl.generator(lambda: ({"x": x} for x in DATA))


def fails_on_seven(x):
    if x % 1000 % 13 == 7:
        raise ValueError("seven")
    return x


def rows_of(probe, start=0, stop=10_000):
    return [entry.row() for entry in probe.entries(start, stop)]


OPS = [
    lambda ds: ds.map(jitter, "x"),
    lambda ds: ds.map(jitter, "x", pure=True),
    lambda ds: ds.shuffle(),
    lambda ds: ds.shuffle(7),
    lambda ds: ds.repeat(2),
    lambda ds: ds.repeat().take(70),
    lambda ds: ds.skip(5),
    lambda ds: ds.take(41),
    lambda ds: ds.shard(2, 1),
    lambda ds: ds.split([0.7, 0.3])[0],
    lambda ds: ds.cache(),
    lambda ds: ds.filter(lambda x: x % 3 != 0, "x"),
    lambda ds: ds.flat_map(lambda x: [x] * int(x % 3), "x"),
    lambda ds: ds.sample(fl.RandomSampler(replacement=True)),
    lambda ds: fl.concat(ds, fl.arrays({"x": DATA + 100}).map(jitter, "x")),
    lambda ds: fl.mix([ds, fl.arrays({"x": DATA + 100})], [2, 1]),
    lambda ds: fl.zip(fl.arrays({"y": DATA}).shuffle(), ds).map(jitter, "y").project("x"),
]
ENDINGS = [
    lambda ds: ds,
    lambda ds: ds.batch(7),
    lambda ds: ds.batch(4, drop_remainder=True).map(jitter, "x").repeat(2),
    lambda ds: ds.map(fails_on_seven, "x").batch(5).with_options(on_error="skip"),
    lambda ds: ds.map(lambda x: np.arange(x % 9 + 1), "x").bucket_by_length("x", [3, 6], 4),
]


def random_dataset(chance):
    ds = chance.choice([lambda: fl.arrays({"x": DATA}), stream])()
    for op in chance.choices(OPS, k=chance.randint(1, 4)):
        ds = op(ds)
    return chance.choice(ENDINGS)(ds).with_options(seed=chance.randrange(3))


@pytest.mark.parametrize("seed", range(40))
def test_any_page_is_what_training_gets_cached_or_not(seed):
    chance = random.Random(seed)
    ds, epoch = random_dataset(chance), chance.randrange(3)
    expected = [row for rows in ds.epochs(1, start=epoch) for row in rows]
    cache = ResultCache(chance.choice([2**26, 40_000]))
    for _ in range(3):
        start = chance.randrange(len(expected) + 2)
        stop = start + chance.randint(1, 20)
        assert_same_rows(rows_of(Probe(ds._pipeline, epoch, cache=cache), start, stop), expected[start:stop])
    assert_same_rows(rows_of(Probe(ds._pipeline, epoch, cache=cache)), expected)
    assert cache.nbytes <= cache.budget


@pytest.mark.parametrize("seed", range(20))
def test_a_trace_leads_from_the_samples_source_row_to_the_sample(seed):
    chance = random.Random(seed)
    probe = Probe(random_dataset(chance)._pipeline, spread=seed % 3 == 0)
    for member in probe.first_members(40)[-1:]:
        seen = trace(probe, member)
        assert seen[-1].sample.fields == probe.render(member).fields
        if member.values["x"].ndim == 0:
            starts = [each.sample.fields[0].text for each in seen if each.name in ("arrays", "generator")]
            assert str(member.values["x"] % 1000) in starts


def test_an_edit_reruns_only_what_lies_downstream():
    calls = []
    upstream = fl.arrays({"x": DATA}).map(lambda x: calls.append(x) or x, "x")
    cache = ResultCache()
    for factor in (2, 3, 2):
        edited = upstream.map(lambda x, factor=factor: x * factor, "x").batch(8)
        assert rows_of(Probe(edited._pipeline, cache=cache), 0, 2)[1]["x"][0] == 8 * factor
    assert len(calls) == 16


class _Counting(Source):
    def open(self):
        return _CountingReader()


class _CountingReader(IndexedReader):
    count = 1_000_000
    schema = Schema({"x": fl.TensorSpec(np.dtype(np.int64), ())})
    reads = 0

    def read(self, indices, columns):
        self.reads += len(indices)
        return {"x": indices}


@pytest.mark.parametrize("spread", [False, True])
def test_a_distant_page_reads_only_its_own_rows(spread):
    ds = fl.Dataset(fl.arrays({"x": DATA})._pipeline.over(source := _Counting())).cache().skip(3).batch(4)
    assert len(rows_of(Probe(ds._pipeline, spread=spread), 200_000, 200_002)) == 2
    assert source.reader.reads == 8


@pytest.mark.parametrize("count", [0, 1, 2, 10, 144, 1000])
def test_spread_order_has_each_position_once(count):
    assert sorted(spread_order(count)) == list(range(count))


@pytest.mark.parametrize(
    "make",
    [
        lambda: fl.arrays({"x": np.arange(20_000)}),
        lambda: fl.generator(lambda: ({"x": x} for x in range(5000))).map(lambda x: x * 4, "x"),
        lambda: fl.arrays({"x": np.arange(20_000)}).filter(lambda x: x % 2 == 0).repeat().batch(8),
        lambda: fl.concat(fl.arrays({"x": np.arange(10_000)}), fl.arrays({"x": np.arange(10_000, 20_000)})),
        lambda: fl.zip(fl.arrays({"x": np.arange(20_000)}), fl.arrays({"y": np.arange(30_000)})),
    ],
)
def test_spread_samples_come_from_all_over_the_source(make):
    members = Probe(make()._pipeline, spread=True).first_members(24)
    assert {int(member.values["x"]) // 5000 for member in members} == {0, 1, 2, 3}
    assert all(member.values.get("y", member.values["x"]) == member.values["x"] for member in members)


def test_spread_samples_are_rows_of_the_dataset_with_their_own_draws():
    ds = fl.arrays({"x": DATA}).split([0.5, 0.5])[1].take(20).map(jitter, "x")
    spread = rows_of(Probe(ds._pipeline, spread=True))
    assert sorted(int(row["x"]) for row in spread) == sorted(int(row["x"]) for row in ds)


def test_spreading_an_endless_stream_is_bounded(monkeypatch):
    monkeypatch.setattr("feedline.inspection.preview.spreading.SCANNED_ROWS", 500)
    endless = stream().repeat().skip(1)
    assert len(rows_of(Probe(endless._pipeline, spread=True))) == 500


def test_a_bad_row_stays_in_place_and_fails_its_batch():
    ds = fl.arrays({"x": DATA}).map(fails_on_seven, "x")
    entries = Probe(ds._pipeline).entries(0, 10)
    assert [bool(entry.failures) for entry in entries] == [k == 7 for k in range(10)]
    assert entries[7].failures[0].place == "row 7"
    with pytest.raises(DataError, match="seven"):
        Probe(ds.batch(4)._pipeline).entries(0, 2)


def test_members_of_a_batch_know_their_source_rows():
    ds = fl.arrays({"x": DATA}).shuffle().batch(8).repeat(2)
    members = Probe(ds._pipeline).entries(9, 10)[0].members
    assert [member.place for member in members] == [f"row {member.values['x']}" for member in members]


def test_a_preview_neither_fills_nor_writes_a_cache(tmp_path):
    ds = fl.arrays({"x": DATA}).map(jitter, "x").cache(tmp_path / "cache")
    assert_same_rows(rows_of(Probe(ds._pipeline, 3)), rows_of(Probe(ds._pipeline, 0)))
    assert not (tmp_path / "cache").exists()


def test_variations_are_what_the_next_epochs_make_of_the_sample():
    ds = fl.arrays({"x": DATA}).shuffle().map(jitter, "x").batch(4)
    probe = Probe(ds._pipeline, 2)
    member = probe.first_members(7)[-1]
    epochs = [np.concatenate([batch["x"] for batch in epoch]) for epoch in ds.epochs(4, start=2)]
    expected = [str(values[values % 1000 == member.values["x"] % 1000][0]) for values in epochs]
    assert [seen.sample.fields[0].text for seen in variations(probe, member, 4)] == expected


def test_a_cancel_ends_a_scan_that_would_never_end():
    cancel = Cancel()
    ds = fl.arrays({"x": DATA}).repeat().filter(lambda x: bool(cancel.cancel()))
    with pytest.raises(Cancelled):
        Probe(ds._pipeline, cancel=cancel).entries(0, 1)


@pytest.mark.parametrize("step", [lambda ds: ds.map(abs, "x"), lambda ds: ds.map(abs, "x").skip(0).take(50)])
def test_a_long_chain_is_sampled_and_traced(step):
    ds = fl.arrays({"x": DATA})
    for _ in range(90):
        ds = step(ds)
    probe = Probe(ds._pipeline)
    assert trace(probe, probe.first_members(3)[-1])[-1].sample.caption == "2"


def test_an_approximate_pass_is_previewed_as_it_runs(tmp_path):
    (tmp_path / "a.jpg").write_bytes(encoded(picture(300, 400)))
    exact = fl.image_folder(tmp_path).map([fl.vision.Decode(), fl.vision.Resize(24)], "image")
    cache, scaled = ResultCache(), exact.with_passes(enable=["scaled_decode"])
    assert not np.array_equal(next(iter(exact))["image"], next(iter(scaled))["image"])
    for ds in (exact, scaled):
        assert_same_rows(rows_of(Probe(ds._pipeline, cache=cache)), list(ds))


@pytest.mark.parametrize("position", [3, 20, 27, 45, 59])
def test_a_row_of_any_input_of_a_concat_is_found_and_traced_to_that_input(position):
    parts = [fl.arrays({"x": part}).map(jitter, "x") for part in np.split(DATA, 3)]
    ds = fl.concat(parts)
    probe = Probe(ds._pipeline)
    (entry,) = probe.entries(position, position + 1)
    assert_same_rows([entry.row()], [list(ds)[position]])
    with probe.evaluator() as evaluator:
        hops = lineage(evaluator, probe.plan, probe.iteration, position, 0)
    assert [int(hop.row.columns["x"][0]) % 1000 for hop in hops[1:]] == [position] * 3


@pytest.mark.parametrize("period", [2, 3, 4, 10, 16])
def test_a_thinned_stream_keeps_the_shares_of_labels_that_take_turns(period):
    runs = np.array_split(np.arange(50_000), 7)
    kept = thinned(Chunk.from_source({"label": rows % period}, rows) for rows in runs).columns["label"]
    assert np.bincount(kept) / len(kept) == pytest.approx([1 / period] * period, abs=0.01)
