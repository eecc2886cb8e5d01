"""What a resume state and a disk cache take for the same pipeline."""

import gc
import os
import shutil
import sqlite3
import sys
import threading
from types import ModuleType

import numpy as np
import pytest

import feedline as fl
from support.rows import column

pytestmark = pytest.mark.filterwarnings("error::feedline.DataWarning")


def state_of(ds):
    with ds.epochs(1) as run:
        next(next(run))
        return run.state_dict()


def rest(ds, state, name="x"):
    return column(next(ds.epochs(1, resume=state)), name)


def double(x):
    return x * 2


@pytest.mark.parametrize(
    "build",
    [
        lambda: fl.arrays({"x": list(range(9)), "word": list("abcdefghi")}),
        lambda: fl.arrays({"x": [np.arange(n) for n in range(1, 5)]}).map(double, "x"),
        lambda: fl.arrays({"x": np.arange(9)}).shuffle().filter(lambda x: x % 3 > 0).batch(2),
        lambda: fl.generator([{"x": 1}, {"x": 2}, {"x": 3}]),
    ],
)
def test_a_script_and_its_saved_document_take_each_others_states_wherever_it_moves(tmp_path, build):
    (tmp_path / "a").mkdir()
    build().save(tmp_path / "a/p.feedline")
    before = state_of(fl.load(tmp_path / "a/p.feedline", trust=True))
    loaded = fl.load(shutil.move(tmp_path / "a", tmp_path / "b") / "p.feedline", trust=True)
    expected = column(build(), "x")[1:]
    assert rest(loaded, state_of(build())) == rest(build(), before) == rest(loaded, before) == expected


@pytest.mark.parametrize(("text", "difference"), [("x\n1234\n", "sizes"), ("x\n999\n", "content")])
def test_one_changed_shard_among_many_refuses_a_state(tmp_path, text, difference):
    for number in range(200):
        (tmp_path / f"{number:03}.csv").write_text(f"x\n{number + 100}\n")
    state = state_of(fl.csv(tmp_path))
    os.utime(tmp_path / "077.csv", (0, 0))
    assert len(rest(fl.csv(tmp_path), state)) == 199
    (tmp_path / "077.csv").write_text(text)
    with pytest.raises(fl.StateError, match=difference):
        fl.csv(tmp_path).epochs(1, resume=state)


def test_one_changed_value_in_an_array_refuses_a_state():
    values = np.arange(10_000)
    state = state_of(fl.arrays({"x": values}))
    with pytest.raises(fl.StateError, match="content"):
        fl.arrays({"x": np.where(values == 77, 0, values)}).epochs(1, resume=state)


def test_another_table_is_reported_and_a_functions_own_record_is_not():
    def looking_up(table):
        return fl.arrays({"x": ["a", "b"]}).map(lambda x: table[str(x)])

    def recording(calls):
        return fl.arrays({"x": [1, 2]}).map(lambda x: calls.append(1) or x)

    state = state_of(looking_up({"a": 1, "b": 2}))
    assert rest(looking_up({"a": 1, "b": 2}), state) == [2]
    with pytest.warns(fl.DataWarning, match="dict"):
        rest(looking_up({"a": 2, "b": 1}), state)
    assert rest(recording([]), state_of(recording([]))) == [2]


def test_another_vocabulary_in_a_function_refuses_a_state():
    def build(words):
        vocab = fl.text.Vocab.from_list(words)
        return fl.arrays({"x": ["a", "b"]}).map(lambda x: vocab.tokens_to_ids(str(x)))

    state = state_of(build(["a", "b"]))
    assert rest(build(["a", "b"]), state) == [1]
    with pytest.raises(fl.StateError, match="tokenizer"):
        build(["b", "a"]).epochs(1, resume=state)


LIBRARY = """
def closure(k):
    return lambda x: x * k

def default(k):
    return lambda x, k=k: x * k

def local_class(k):
    class Scale:
        factor = k
        def __call__(self, x):
            return x * self.factor
    return Scale()

def scale(x):
    return x * {}
"""


@pytest.fixture
def library(monkeypatch):
    def install(name, factor=1):
        monkeypatch.setitem(sys.modules, name, module := ModuleType(name))  # no file, like a built-in one
        exec(LIBRARY.format(factor), vars(module))
        return module

    return install


def cached(function, folder):
    return fl.arrays({"x": [1, 2]}).map(function, "x").cache(folder)


@pytest.mark.parametrize("maker", ["closure", "default", "local_class", "ufunc", "namesake"])
def test_a_cache_tells_a_librarys_functions_apart(tmp_path, library, maker):
    makers = {
        **vars(library("team")),
        "ufunc": lambda k: np.frompyfunc(lambda x: x * k, 1, 1),
        "namesake": lambda k: library(f"team{k}", k).scale,
    }
    for k in (2, 3, 2):
        assert column(cached(makers[maker](k), tmp_path), "x") == [k, 2 * k]
    assert len(list(tmp_path.glob("*.rows"))) == 2


def test_rows_of_an_object_that_cannot_be_read_are_kept_for_one_dataset(tmp_path):
    def build(k):
        base = sqlite3.connect(":memory:", check_same_thread=False)
        base.execute(f"create table t as select {k}")
        lock = threading.Lock()

        def scale(x):
            with lock:
                return x * base.execute("select * from t").fetchone()[0]

        return cached(scale, tmp_path), base

    for k in (2, 3):
        ds, base = build(k)
        with pytest.warns(fl.DataWarning, match="Connection"):
            assert column(ds, "x") == [k, 2 * k]
        base.close()
        with pytest.warns(fl.DataWarning):
            assert column(ds, "x") == [k, 2 * k]
    del ds
    gc.collect()
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("filled", [False, True])
def test_a_file_rewritten_after_the_dataset_was_built_poisons_no_cache(tmp_path, filled):
    np.savez(file := tmp_path / "a.npz", x=[1, 1])
    ds = fl.arrays(file).cache(tmp_path / "cache")
    assert len(list(ds) if filled else ds) == 2
    np.savez(file, x=[2, 2, 2])
    with pytest.raises(fl.DataError, match="changed"):
        list(ds)
    assert column(fl.arrays(file).cache(tmp_path / "cache"), "x") == [2, 2, 2]


class Scaled:
    def __init__(self, factor):
        self.factor, self.calls = factor, 0

    def __call__(self, x):
        self.calls += 1
        return x * self.factor


@pytest.mark.filterwarnings("error")
def test_a_resume_warns_of_an_objects_other_setting_but_not_of_its_counter():
    def scaled(factor):
        return fl.arrays({"x": np.arange(6)}).map(Scaled(factor), "x")

    with scaled(2).epochs(1) as run:
        next(next(run))
        state = run.state_dict()
    assert len(list(next(scaled(2).epochs(1, resume=state)))) == 5
    with pytest.warns(fl.DataWarning, match="attribute"):
        list(next(scaled(3).epochs(1, resume=state)))
