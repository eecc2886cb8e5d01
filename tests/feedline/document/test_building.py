import threading

import numpy as np
import pytest

import feedline as fl
from feedline import vision as v
from feedline.data import Schema, TensorSpec
from feedline.document.building.builder import Builder
from feedline.document.building.columns import automatic_columns
from feedline.document.model import edits
from feedline.document.model.graph import IN, OUT, PASSES, DocNode, Document, Wire
from feedline.runtime.context import Stopped
from support.documents import chain, dataset_of, extend, numbers, sentences
from support.rows import column


def with_vocabulary(*steps):
    document = extend(chain(*steps, "build_vocab"), "whitespace_tokenizer", "Lookup", "output")
    return edits.connect(document, Wire("build_vocab", OUT, "lookup", "vocab"))


@pytest.mark.parametrize(
    ("step", "kind", "words"),
    [
        (("take", {"count": "many"}), "parameter", "count must be a whole number"),
        (("take", {"inputs": []}), "parameter", "no parameter 'inputs'"),
        (("project", {"columns": ["absent"]}), "parameter", "no column 'absent'"),
        (("Rescale", {"shift": 10**400}), "parameter", "Check its parameters"),
        (("Python", {}), "untrusted", "--trust"),
        (("Lookup", {}), "wiring", "Connect a vocabulary"),
    ],
)
def test_only_the_node_at_fault_is_marked_and_those_upstream_still_build(tmp_path, step, kind, words):
    document = chain(numbers(tmp_path), step, "skip", "output")
    at_fault = list(document.nodes)[1]
    build = Builder().build(document)
    assert list(build.problems) == [at_fault]
    assert build.problem_at("output").kind == kind
    assert words in build.problems[at_fault].message
    assert len(list(fl.Dataset(build.pipeline_at("arrays")))) == 10
    with pytest.raises(fl.FeedlineError) as raised:
        build.pipeline_at("output")
    assert raised.value.origin == at_fault


def test_missing_data_loose_nodes_cycles_and_unknown_types_are_all_reported(tmp_path):
    document = extend(chain(("image_folder", {"path": str(tmp_path / "gone")})), None, "take")
    document = edits.add(extend(document, None, "skip", "repeat"), DocNode("odd", "odd"))
    document = document.replace(wires=(*document.wires, Wire("repeat", OUT, "skip", IN)))
    problems = Builder().build(document).problems
    kinds = {key: problem.kind for key, problem in problems.items()}
    assert kinds == {"image_folder": "data", "take": "wiring", "repeat": "wiring", "odd": "unknown_type"}
    assert "cycle" in problems["repeat"].message


def test_an_edit_rebuilds_only_what_is_downstream_and_undo_gives_the_old_keys(tmp_path):
    builder, document = Builder(), chain(numbers(tmp_path), "shuffle", "take", "batch")
    before = builder.build(document)
    after = builder.build(edits.move(edits.set_param(document, "take", "count", 3), {"shuffle": (9, 9)}))
    assert after.plan_at("shuffle") is before.plan_at("shuffle")
    assert after.product_at("shuffle").key == before.product_at("shuffle").key
    assert (
        after.product_at("batch").key
        != before.product_at("batch").key
        == builder.build(document).product_at("batch").key
    )


def test_a_source_stays_open_until_a_refresh(tmp_path):
    builder, document = Builder(), chain(numbers(tmp_path))
    first = builder.build(document)
    builder.build(Document())
    assert builder.build(document).plan_at("arrays").reader is first.plan_at("arrays").reader
    builder.refresh()
    again = builder.build(document)
    assert again.plan_at("arrays").reader is not first.plan_at("arrays").reader
    assert again.product_at("arrays").key != first.product_at("arrays").key


def test_a_shared_node_is_one_plan_node_and_previews_with_the_chosen_output(tmp_path):
    document = chain(numbers(tmp_path), "shuffle", ("output", {"name": "train", "seed": 1}))
    document = extend(document, "shuffle", "take", ("output", {"name": "val", "seed": 2, "optimize": False}))
    build = Builder(overrides={"workers": 3}).build(document)
    assert build.plan_at("output") is build.plan_at("take").input
    assert build.pipeline_at("shuffle").options.arguments() == {"seed": 1, "workers": 3}
    assert build.pipeline_at("shuffle", output="val").passes == ()
    assert build.pipeline_at("shuffle", output="val").options.seed == 2


def test_bypassed_ops_and_passes_hand_their_input_on(tmp_path):
    document = chain(numbers(tmp_path), ("take", {"count": "wrong"}), "output")
    document = extend(document, None, "fuse_maps", "push_down", "remove_no_ops")
    document = edits.connect(document, Wire("remove_no_ops", OUT, "output", PASSES))
    pipeline = Builder().build(edits.bypass(document, ["take", "fuse_maps"])).pipeline_at("output")
    assert pipeline.plan.kind == "arrays"
    assert [each.kind for each in pipeline.passes] == ["push_down", "remove_no_ops"]


def test_a_chain_of_thousands_builds_without_recursion(tmp_path):
    source = DocNode("0", *numbers(tmp_path))
    nodes = [source, *(DocNode(str(k), "skip", {"count": 0}) for k in range(1, 2000))]
    wires = tuple(Wire(str(k), OUT, str(k + 1), IN) for k in range(1999))
    assert (
        Builder().build(Document({node.id: node for node in nodes[::-1]}, wires)).plan_at("1999").size == 10
    )


def test_a_vocabulary_is_built_once_and_can_be_put_off(tmp_path):
    builder, document = Builder(), with_vocabulary(sentences(tmp_path), "WhitespaceTokenizer")
    put_off = builder.build(document, vocabularies=False)
    assert (put_off.problem_at("output").kind, put_off.problems) == ("deferred", {})
    built = builder.build(document).product_at("build_vocab")
    reseeded = builder.build(edits.set_param(document, "output", "seed", 5), vocabularies=False)
    assert reseeded.product_at("build_vocab") is built
    assert column(dataset_of(document), "text")[1] == [0, 2]


def test_building_a_vocabulary_can_be_cancelled(tmp_path):
    endless = (
        "generator",
        {"source": "def rows():\n    while True:\n        yield 'a b'", "columns": "text"},
    )
    builder, done = Builder(trusted=True), threading.Event()

    def keep_cancelling():
        while not done.wait(0.1):
            builder.cancel()

    canceller = threading.Thread(target=keep_cancelling)
    canceller.start()
    try:
        with pytest.raises(Stopped):
            builder.build(with_vocabulary(endless, "WhitespaceTokenizer"))
    finally:
        done.set()
        canceller.join()


def test_automatic_columns_bring_boxes_their_labels_and_the_mask_only_where_pixels_move():
    schema = Schema(
        {
            "label": TensorSpec(np.int32, (), "label"),
            "mask": TensorSpec(np.uint8, (-1, -1), "mask"),
            "photo": TensorSpec(np.uint8, (-1, -1, 3), "image"),
            "boxes": TensorSpec(np.float32, (-1, 4), "boxes"),
            "classes": TensorSpec(np.int32, (-1,), "label"),
        }
    )
    assert automatic_columns(v.Resize(8), schema) == ("photo", "boxes", "classes", "mask")
    assert automatic_columns(fl.transforms.RandomApply([v.Resize(8)]), schema)[1:] == (
        "boxes",
        "classes",
        "mask",
    )
    assert automatic_columns(v.Invert(), schema) == ("photo",)
    assert automatic_columns(v.MixUpBatch(), schema) == ("photo", "label")
