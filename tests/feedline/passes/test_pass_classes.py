import numpy as np
import pytest

import feedline as fl
from feedline.passes.pipeline import Pipeline
from feedline.plan import BuildVocab, DeviceQueue, EpochControl, Map, Source, Take, walk
from support.rows import column


def numbers(name="x"):
    return fl.arrays({name: np.arange(9)})


def kinds(plan):
    return [node.kind for node in walk(plan)]


class _Recorder(fl.NodePass):
    def __init__(self):
        self.calls = []

    def visit_source(self, node):
        self.calls.append("source")

    def visit(self, node):
        self.calls.append(f"down {node.kind}")

    def leave(self, node):
        self.calls.append(f"up {node.kind}")


def test_depth_first_visits_down_and_up_with_dispatch_by_base_class():
    recorder = _Recorder()
    result = recorder.run(fl.zip(numbers().take(2), numbers("y")).plan)
    assert recorder.calls == [
        "down zip",
        "down take",
        "source",
        "up arrays",
        "up take",
        "source",
        "up arrays",
        "up zip",
    ]
    assert not result.modified


def test_breadth_first_visits_level_by_level():
    class Levels(_Recorder, internal=True):
        order = "breadth_first"

    recorder = Levels()
    recorder.run(fl.zip(numbers().take(2).skip(1), numbers("y").repeat(2)).plan)
    assert recorder.calls == ["down zip", "down skip", "down repeat", "down take", "source", "source"]


@pytest.mark.parametrize("how", ["depth_first", "breadth_first"])
def test_a_users_pass_rewrites_the_plan_and_shows_in_explain(how):
    class FewRows(fl.NodePass, internal=True):
        order = how

        def visit_source(self, node):
            self.note("Kept three rows.")
            return Take(3).over(node)

    ds = numbers().map(lambda x: -x).with_passes(enable=[FewRows()])
    assert column(ds, "x") == [0, -1, -2]
    assert "few_rows: Kept three rows." in ds.explain()
    assert FewRows().run(numbers().plan).modified


def test_a_pass_that_raises_is_named():
    class Broken(fl.TreePass, internal=True):
        def run_on_tree(self, plan):
            raise KeyError("oops")

    with pytest.raises(fl.PlanError, match="broken: the pass failed with KeyError"):
        list(numbers().with_passes([Broken()]))
    with pytest.raises(fl.PlanError, match="not a pass"):
        numbers().with_passes(disable=["fuse_everything"])


def test_epoch_control_goes_under_the_root_or_a_device_queue_but_not_for_one_epoch_or_a_vocabulary():
    plan = fl.arrays({"t": ["a"]}).plan
    assert isinstance(Pipeline(plan).optimized(3), EpochControl)
    assert kinds(Pipeline(DeviceQueue().over(plan)).optimized(-1))[-2:] == ["epoch_control", "device_queue"]
    assert "epoch_control" not in kinds(Pipeline(plan).optimized(1))
    assert "epoch_control" not in kinds(Pipeline(BuildVocab().over(plan)).optimized(3))


def test_no_ops_go_and_maps_merge():
    ds = numbers().repeat(1).map(abs).skip(0).take(-1).map(abs).shard(1, 0).project("x")
    plan = ds.with_passes(["remove_no_ops", "fuse_maps"])._pipeline.optimized()
    assert kinds(plan) == ["arrays", "map"] and len(plan.steps) == 2


def test_only_a_pure_filter_moves_and_only_past_what_it_does_not_read():
    def calls_with(**purity):
        calls = []
        ds = fl.zip(numbers(), numbers("y")).map(lambda x: calls.append(0) or x, "x", pure=True)
        assert column(ds.filter(lambda y: y < 2, "y", **purity), "x") == [0, 1]
        return len(calls)

    assert (calls_with(pure=True), calls_with()) == (2, 9)


def test_unused_columns_are_neither_read_nor_computed():
    ds = (
        fl.arrays({"x": np.arange(3), "y": np.arange(3)})
        .map(abs, "y", pure=True)
        .rename("x", "z")
        .project("z")
    )
    nodes = list(walk(ds.with_passes(["prune_columns"])._pipeline.optimized()))
    assert [node.only for node in nodes if isinstance(node, Source)] == [("x",)]
    assert not any(isinstance(node, Map) for node in nodes)


def test_settings_merge_and_survive_later_ops():
    ds = (
        numbers()
        .with_passes(disable=["fuse_maps"])
        .with_options(seed=3)
        .take(4)
        .with_passes(disable=["autotune"])
    )
    pipeline = ds.with_options(workers=1)._pipeline
    assert not {"fuse_maps", "autotune"} & {each.kind for each in pipeline.passes} and pipeline.passes
    assert (pipeline.options.seed, pipeline.options.workers) == (3, 1)


def test_long_chains_of_transforms_run_and_too_deep_a_tree_is_refused():
    ds = deep = numbers()
    for _ in range(1500):
        ds, deep = ds.map(fl.transforms.TypeCast("int64")), deep.take(5)
    assert column(ds, "x") == list(range(9))
    with pytest.raises(fl.PlanError, match="200 ops deep"):
        list(deep)
    for _ in range(30):
        ds = fl.concat(ds, ds)
    with pytest.raises(fl.PlanError, match="unfolds"):
        next(iter(ds))
