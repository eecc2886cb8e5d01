"""A third party's ops, found through the entry point by a process that never imports their module."""

import json
import os
import subprocess
import sys
from textwrap import dedent

import numpy as np
import pytest

import feedline as fl
from feedline.passes.pipeline import Pipeline
from feedline.plan import IndexedReader, Source, StreamReader

PLUGIN = '''
import numpy as np

from feedline import NodePass, Schema, TensorSpec
from feedline.ops import Transform, param
from feedline.plan import IndexedReader, Source, Take


class Squares(Source, kind="squares"):
    """The first square numbers."""

    count: int = param("How many.", initial=10, minimum=0)

    def open(self):
        return SquaresReader(self.count)


class SquaresReader(IndexedReader):
    schema = Schema({"square": TensorSpec(np.int64, ())})

    def __init__(self, count):
        self.count = count

    def read(self, indices, columns):
        return {"square": indices**2}


class Shift(Transform):
    """Add a constant."""

    category = "Arithmetic"
    by: int = param("What to add.", default=1)

    def apply(self, values, draw, specs):
        return [value + self.by for value in values]


class MergeTakes(NodePass, kind="merge_takes"):
    """Replace two takes in a row by the smaller."""

    def leave_take(self, node):
        if isinstance(node.input, Take):
            self.note("Merged two takes.")
            return node.input.replace(count=min(node.count, node.input.count))
'''
SAVE = """
import feedline as fl
from arithmetic import Shift

ds = fl.squares(9).map(Shift(5), "square").take(6).take(3)
ds.with_passes(["merge_takes"]).save("a.feedline")
"""
REPORT = 'print(json.dumps([[int(row["square"]) for row in ds], "Merged two takes." in ds.explain()]))'


@pytest.fixture(scope="module")
def python(tmp_path_factory):
    """Runs Python where the plugin is installed, in a folder that holds a pipeline saved with it."""
    site, folder = tmp_path_factory.mktemp("site"), tmp_path_factory.mktemp("project")
    (site / "arithmetic.py").write_text(PLUGIN)
    (info := site / "arithmetic-1.0.dist-info").mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: arithmetic\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text("[feedline.plugins]\narithmetic = arithmetic\n")
    path = os.pathsep.join(filter(None, [str(site), os.environ.get("PYTHONPATH")]))

    def run(*arguments):
        environment = {**os.environ, "PYTHONPATH": path}
        done = subprocess.run([sys.executable, *arguments], cwd=folder, env=environment, capture_output=True)
        assert done.returncode == 0, done.stderr.decode()
        return done.stdout

    run("-c", SAVE)
    return run


def test_its_ops_are_in_the_catalog_with_their_forms_and_ports(python):
    code = """
        import json
        from feedline.document.model.catalog import node_types

        kinds = [node_types()[kind] for kind in ("squares", "Shift", "merge_takes")]
        print(json.dumps([[k.summary, [p.name for p in k.params], k.outputs[0].type.name] for k in kinds]))
    """
    assert json.loads(python("-c", dedent(code))) == [
        ["The first square numbers.", ["count"], "DATASET"],
        ["Add a constant.", ["by", "columns", "output_columns"], "DATASET"],
        ["Replace two takes in a row by the smaller.", [], "PASSES"],
    ]


def test_a_saved_pipeline_loads_with_its_ops(python):
    code = f"import json, feedline; ds = feedline.load('a.feedline'); {REPORT}"
    assert json.loads(python("-c", code)) == [[5, 6, 9], True]


def test_an_exported_script_builds_with_its_ops(python):
    python("-m", "feedline", "export", "a.feedline", "-o", "exported.py")
    code = f"import json, exported; ds = exported.build(); {REPORT}"
    assert json.loads(python("-c", code)) == [[5, 6, 9], True]


@pytest.mark.parametrize("form", [list, np.array])
@pytest.mark.parametrize("base", [IndexedReader, StreamReader])
def test_a_reader_may_give_lists_or_fixed_width_text(base, form):
    class Reader(base):
        schema, count = fl.Schema({"word": fl.TensorSpec(str, ())}), 9

        def read(self, indices, columns):
            return {"word": form(["x" * (k + 1) for k in indices])}

        def scan(self, columns, by_chunk):
            yield self.read(range(9), columns)

    class _Words(Source):
        def open(self):
            return Reader()

    assert [row["word"].dtype for row in fl.Dataset(Pipeline(_Words()))] == [f"U{k + 1}" for k in range(9)]
