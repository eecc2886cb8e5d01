import functools
import importlib
import math
import pickle
import sys
import threading
import xml.sax.saxutils

import numpy as np
import pytest

import feedline as fl
from feedline.capturing import source_of
from feedline.document.files.loading import code_of
from feedline.document.files.saving import write_document
from feedline.export import export
from feedline.ops.function import takes_rng
from feedline.ops.stored_function import StoredFunction, failing_line
from support.documents import chain, numbers
from support.rows import column

OFFSETS = {"a": (1.5, math.inf), "b": np.array([[1, 2]], np.uint8)}


def shifted(value: np.ndarray, by=OFFSETS["a"][0]) -> float:
    return value + by + OFFSETS["b"].sum()


def factorial(n):
    # Recursive, and with a comment.
    return 1 if n < 2 else n * factorial(n - 1)


def scaled_by(factor):
    def scaled(value):
        return np.float32(value * factor) + len("""two
        lines""")

    return scaled


def with_a_class(value):
    class Settings:
        by = OFFSETS["a"][0]

    return value + Settings.by


def halved(value):
    return value if value < 2 else STEPS["halve"](value // 2)


STEPS = {"halve": halved}
count_down = lambda n: n and 1 + count_down(n - 1)  # noqa: E731
PAIR = (lambda x: x + 1, lambda x: x + 2)


@pytest.mark.parametrize(
    "function",
    [
        shifted,
        factorial,
        scaled_by(3),
        with_a_class,
        count_down,
        lambda x: STEPS["halve"](x),
        *PAIR,
        (lambda k: lambda x: x * k)(7),
        lambda x: [factorial(k) for k in range(x)],
        lambda x: xml.sax.saxutils.escape(f"<{x}>"),
        functools.partial(shifted, by=4),
        math.sqrt,
        np.negative,
        np.sum,
        abs,
    ],
)
def test_a_function_is_saved_as_text_that_gives_the_same(function):
    stored = pickle.loads(pickle.dumps(StoredFunction(source_of(function))))
    assert repr(stored(4)) == repr(function(4))


def test_a_function_that_needs_a_table_that_holds_it_is_imported(tmp_path, monkeypatch):
    (tmp_path / "own_steps.py").write_text("def count(x):\n    return len(TABLE)\n\nTABLE = [count]\n")
    monkeypatch.syspath_prepend(tmp_path)
    try:
        assert source_of(importlib.import_module("own_steps").count) == "from own_steps import count\n"
    finally:
        del sys.modules["own_steps"]


def test_a_library_function_is_saved_as_an_import_and_an_own_one_as_written():
    assert source_of(math.sqrt) == "from math import sqrt\n"
    assert source_of(factorial).startswith("def factorial(n):\n    # Recursive")


def test_a_function_of_feedline_is_saved_as_an_import_also_from_a_checkout():
    assert source_of(takes_rng) == "from feedline.ops.signatures import takes_rng\n"


def test_a_function_that_cannot_be_saved_is_refused_by_its_node_before_anything_is_written(tmp_path):
    lock = threading.Lock()

    def guarded(x):
        with lock:
            return x

    with pytest.raises(fl.DocumentError, match=r"guarded.*cannot be saved"):
        fl.arrays({"x": [1]}).map(guarded).save(tmp_path / "a.feedline")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("source", "draws"),
    [
        ("1 / 0\ndef f(x, rng): pass", True),
        ("lambda x, *, rng: x", True),
        ("def f(x, rng): pass\ng = f\ng", True),
        ("def helper(rng): pass\ndef f(x): pass", False),
        ("from absent import f", False),
    ],
)
def test_whether_code_draws_is_read_from_its_text(source, draws):
    assert takes_rng(StoredFunction(source)) is draws


def test_an_error_points_at_its_line():
    with pytest.raises(fl.PlanError, match="line 2"):
        StoredFunction("x = 1\ndef f(:")
    with pytest.raises(fl.DataError) as raised:
        list(fl.arrays({"x": [1]}).map(StoredFunction("\ndef f(x):\n    return {}[0]")))
    assert failing_line(raised.value) == 3


@pytest.mark.parametrize("place", ["map", "nested", "filter", "generator"])
def test_code_runs_only_once_the_file_is_trusted(tmp_path, place):
    marker = tmp_path / "ran"
    code = f"import pathlib\npathlib.Path({str(marker)!r}).touch()\nlambda *x: True if x else [1]"
    steps = {
        "map": [numbers(tmp_path), ("Python", {"function": code})],
        "nested": [
            numbers(tmp_path),
            ("Compose", {"transforms": [{"type": "Compose", "params": {"transforms": [code]}}]}),
        ],
        "filter": [numbers(tmp_path), ("filter", {"function": code})],
        "generator": [("generator", {"source": code})],
    }
    document = chain(*steps[place], "output")
    write_document(document, tmp_path / "a.feedline")
    assert [found for found in map(code_of, document.nodes.values()) if found] == [[code]]
    with pytest.raises(fl.DocumentError, match="trust=True"):
        fl.load(tmp_path / "a.feedline")
    export(document, "python", tmp_path / "a.py")
    assert not marker.exists()
    assert column(fl.load(tmp_path / "a.feedline", trust=True), "data")
    assert marker.exists()
