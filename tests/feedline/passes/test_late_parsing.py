"""Records are shuffled and chosen before they are parsed, which changes no row, error or resume."""

import random
import tracemalloc

import pytest

import feedline as fl
from feedline.inspection.profiling.profile import profile
from feedline.passes.order import default_passes
from feedline.sources import tfrecord
from support.records import example, flip, floats, ints, strings, write_tfrecord
from support.rows import frozen


def record(rng, number, padding):
    return {
        "id": ints([number]),
        "label": ints([number % 3]),
        "tokens": ints([rng.randrange(-5, 40000) for _ in range(rng.randrange(6))]),
        "weights": floats([rng.random(), 1]),
        "blob": strings(bytes(padding)),
    }


def files(folder, rng):
    """Two files, perhaps with large rows, a malformed record, a flipped bit or a cut."""
    paths, padding = [], rng.choice([1, 1, 300, 20_000])
    for start in (0, 100):
        records = [example(record(rng, start + n, padding)) for n in range(rng.randint(2, 90))]
        if rng.random() < 0.3:
            records.insert(
                rng.randint(1, len(records)), rng.choice([b"", b"\xff", example({"id": ints([7])})])
            )
        paths.append(path := write_tfrecord(folder / f"{start}.tfrecord", records))
        if rng.random() < 0.25:
            flip(path, rng.randrange(path.stat().st_size // 2 + 20, path.stat().st_size))
        if rng.random() < 0.1:
            path.write_bytes(path.read_bytes()[:-3])
    return paths


def pipeline(paths, rng):
    ds = fl.tfrecord(
        paths, features={"id": "int32[]", "label": "int64[]", "tokens": "int64", "blob": "bytes"}
    )
    for n in (rng.randint(1, 30) for _ in range(rng.randint(1, 4))):
        ds = rng.choice(
            [
                lambda ds, n: ds.shuffle(),
                lambda ds, n: ds.shuffle(n),
                lambda ds, n: ds.shard(3, n % 3, ["pad", "drop", "uneven"][n // 3 % 3]),
                lambda ds, n: ds.shard(2, n % 2, contiguous=True),
                lambda ds, n: ds.skip(n),
                lambda ds, n: ds.take(3 * n),
                lambda ds, n: ds.repeat(2),
                lambda ds, n: ds.split([0.7, 0.3], stratify="label" if n % 2 else None)[0],
                lambda ds, n: ds.map(lambda id, rng: id + rng.integers(9), "id", pure=True),
                lambda ds, n: ds.filter(lambda label: label != 1, "label", pure=True),
            ]
        )(ds, n)
    ds = ds.project(["tokens", "id"]) if rng.random() < 0.3 else ds
    ds = ds.padded_batch(rng.randint(1, 20)) if rng.random() < 0.5 else ds
    return ds.with_options(on_error=rng.choice(["raise", "skip", "skip"]))


def outcome(ds, resume=None):
    """Each row with the state after it, and how the run ended."""
    rows, states, run = [], [], ds.epochs(2, resume=resume)
    try:
        for epoch in run:
            for row in epoch:
                rows.append(frozen(row))
                states.append(run.state_dict())
    except fl.FeedlineError as error:
        return rows, states, str(error)
    return rows, states, sorted(map(str, run.skipped))


@pytest.mark.parametrize("seed", range(30))
def test_rows_errors_and_states_are_those_of_the_plain_run(tmp_path, seed):
    rng = random.Random(seed)
    ds = pipeline(files(tmp_path, rng), rng)
    expected = rows, states, _ = outcome(ds.with_passes(optimize=False).with_options(workers=1))
    for passes in (["push_down"], default_passes(), rng.sample(default_passes(), len(default_passes()))):
        assert outcome(ds.with_passes(passes).with_options(workers=rng.randint(1, 3))) == expected
    if rows:
        done = rng.randrange(len(rows))
        assert outcome(ds, states[done])[0] == rows[done + 1 :]


def test_a_shard_parses_only_its_own_records(tmp_path, monkeypatch):
    path = write_tfrecord(tmp_path / "a.tfrecord", ({"id": ints([n])} for n in range(400)))
    parsed, parse = [], tfrecord._Reader.parse
    monkeypatch.setattr(
        tfrecord._Reader,
        "parse",
        lambda self, records, *rest: parsed.extend(records) or parse(self, records, *rest),
    )
    ds = fl.tfrecord(path).shard(4, 1).shuffle(50)
    assert sorted(row["id"].item() for row in ds) == list(range(1, 400, 4))
    assert len(parsed) == 100
    assert "Parse(id) [by chunk]" in ds.explain()


@pytest.mark.parametrize(
    "make",
    [
        lambda path: fl.tfrecord(path, ["id"]).shuffle(),
        lambda path: fl.tfrecord(path, features={"id": "int64"}).shuffle(1000),
        lambda path: fl.tfrecord(path).skip(1).sample(fl.RandomSampler()).project("id"),
    ],
)
def test_rows_that_are_held_do_not_keep_the_large_features_that_are_not_read(tmp_path, make):
    records = ({"id": ints([n]), "blob": strings(bytes(2**16))} for n in range(1000))
    path = write_tfrecord(tmp_path / "a.tfrecord", records)
    tracemalloc.start()
    try:
        assert sum(1 for _ in make(path).with_options(workers=1)) >= 999
        assert tracemalloc.get_traced_memory()[1] < path.stat().st_size / 2
    finally:
        tracemalloc.stop()


def test_a_profile_has_one_line_for_reading_and_parsing(tmp_path):
    path = write_tfrecord(tmp_path / "a.tfrecord", ({"id": ints([n])} for n in range(400)))
    nodes = profile(fl.tfrecord(path).shuffle(50)._pipeline).nodes
    assert [(node.name, node.rows) for node in nodes] == [("tfrecord", 400), ("shuffle", 400)]
