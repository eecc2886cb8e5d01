import json
import threading
from itertools import pairwise

import numpy as np
import pytest
from PIL import Image
from PySide6.QtCore import QPointF

from feedline import limits
from feedline.data import Schema, TensorSpec
from feedline.document.model import edits
from feedline.document.model.graph import Document
from feedline.passes.order import default_passes
from feedline.sources.arrays import Arrays
from support.canvas import chain

SPACE = QPointF(500, 350)


def test_typing_builds_a_wired_chain_from_an_empty_canvas(hand):
    hand.open(Document())
    hand.type("image f\nshuf\ndecode\nrrc\nbatch\noutput\n")
    ids = ["image_folder", "shuffle", "decode", "random_resized_crop", "batch", "output"]
    assert [(wire.source, wire.target) for wire in hand.document.wires] == list(pairwise(ids))
    assert "output" in hand.canvas.visible_nodes()
    assert hand.steps == 6


def test_a_node_goes_in_after_the_selected_one_and_pushes_the_rest_along(hand):
    hand.click(hand.on("shuffle"))
    hand.type("take\n")
    assert {("shuffle", "take"), ("take", "batch")} <= hand.links
    row = sorted(hand.document.nodes.values(), key=lambda node: node.position)
    assert [node.id for node in row] == ["image_folder", "shuffle", "take", "batch", "output"]
    assert {node.position[1] for node in row} == {0}


def test_making_room_leaves_the_next_row_of_a_wrapped_pipeline_alone(hand):
    hand.open(edits.move(hand.document, {"batch": (0, 300), "output": (280, 300)}))
    hand.click(hand.on("image_folder"))
    hand.type("take\n")
    assert [node.position for node in hand.document.nodes.values()][1:4] == [(520, 0), (0, 300), (280, 300)]


def test_with_an_output_selected_nodes_and_passes_go_in_before_it(hand):
    for kind in ("repeat", default_passes()[0].kind):
        hand.click(hand.on("output"))
        assert (hand.canvas.add_node(kind), "output") in hand.links
    assert ("batch", "repeat") in hand.links


def test_a_second_output_branches_off_below(hand):
    hand.click(hand.on("batch"))
    hand.type("output\n")
    assert {("batch", "output"), ("batch", "output_2")} <= hand.links
    nodes = hand.canvas.graph.nodes
    assert not nodes["output"].box().intersects(nodes["output_2"].box())


def test_the_search_adds_nothing_on_escape_no_match_or_a_click_elsewhere(hand):
    hand.type("zzzz\n")
    hand.key("Escape")
    assert not hand.canvas.search.isVisible()
    hand.key("Tab")
    assert hand.canvas.search.isVisible()
    hand.click(QPointF(-100, -100))
    assert not hand.canvas.search.isVisible()
    assert hand.steps == 0


def test_arrow_keys_choose_among_the_matches(hand):
    hand.double_click(SPACE)
    hand.type("random")
    second = hand.canvas.search.matches[1].kind
    hand.key("Down")
    hand.key("Return")
    assert hand.document.nodes[hand.session.current].type == second


def giving(hand, node, **specs):
    hand.session.update_status(node, schema=Schema(specs))
    hand.session.select([node])


@pytest.mark.parametrize(("typed", "title"), [("token", "BasicTokenizer"), ("normalize", "Normalize")])
def test_the_best_match_is_the_exact_name_or_else_one_that_works_on_the_rows(hand, typed, title):
    giving(hand, "shuffle", text=TensorSpec(np.dtype(str), (), role="text"))
    hand.type(typed)
    assert hand.canvas.search.matches[0].title == title


def test_a_wire_of_images_lists_image_transforms_ahead_of_those_for_labels(hand):
    giving(hand, "shuffle", image=TensorSpec(role="image"), label=TensorSpec(role="label"))
    hand.drag(hand.output("shuffle"), SPACE)
    titles = [kind.title for kind in hand.canvas.search.matches]
    assert titles.index("Resize") < min(titles.index("Lookup"), titles.index("Fill"))


def test_typing_goes_on_from_the_same_node_after_an_undo(hand):
    hand.click(hand.on("shuffle"))
    hand.type("take\n")
    hand.session.undo_stack.undo()
    hand.type("skip\n")
    assert {("shuffle", "skip"), ("skip", "batch")} <= hand.links


def test_a_split_that_is_selected_again_gives_its_free_part(hand):
    hand.open(chain("image_folder", "split"))
    for name in ("take", "skip"):
        hand.click(hand.on("split"))
        hand.type(f"{name}\n")
    assert len({wire.source_port for wire in hand.document.wires_out_of("split")}) == 2


def test_a_vocabulary_for_labels_gets_no_special_tokens(hand):
    hand.open(edits.set_param(chain("csv", "Lookup"), "lookup", "columns", ["label"]))
    text = np.dtype(str)
    giving(hand, "csv", text=TensorSpec(text, (-1,), role="tokens"), label=TensorSpec(text, (), role="label"))
    hand.session.select(["lookup"])
    hand.type("build vocab\n")
    assert hand.document.nodes["build_vocab"].params == {"columns": ["label"]}


def test_a_node_that_is_scrolled_in_from_below_is_clear_of_the_minimap(hand):
    canvas = hand.canvas
    corner = canvas.visible_area().bottomRight()
    hand.open(edits.move(hand.document, {"batch": (corner.x() - 260, corner.y() + 300)}))
    box = canvas.graph.nodes["batch"].box()
    canvas.look_at(box.bottomRight(), 1.0, QPointF(canvas.width() - 50, canvas.height() + 200))
    canvas.bring_into_view(box)
    assert canvas.mapFromScene(box).boundingRect().right() < canvas.minimap.x() + 1


def test_a_double_click_on_a_wire_inserts_there(hand):
    hand.double_click(hand.wire_into("batch"))
    hand.type("take\n")
    assert {("shuffle", "take"), ("take", "batch")} <= hand.links


def test_an_op_dropped_from_the_palette_lands_in_space_or_in_a_wire(hand):
    hand.drop(SPACE, kind="skip")
    hand.drop(hand.wire_into("batch"), kind="take")
    hand.drop(SPACE, kind="no such op")
    assert hand.canvas.graph.nodes["skip"].box().contains(SPACE)
    assert ("take", "batch") in hand.links
    assert hand.steps == 2


def test_one_click_lays_out_the_default_passes(hand):
    hand.choose_from_menu(hand.on("output"), "Show the default passes")
    assert [hand.document.nodes[key].type for key in hand.session.selection] == [
        p.kind for p in default_passes()
    ]
    assert hand.steps == 1


def test_nodes_past_the_limit_are_refused(hand, monkeypatch, qtbot):
    monkeypatch.setattr(limits, "MAX_DOCUMENT_NODES", 4)
    with qtbot.waitSignal(hand.session.message):
        hand.type("take\n")
    assert hand.steps == 0


def test_dropped_files_and_folders_become_their_sources_in_one_step(hand, tmp_path, qtbot):
    for folder in ("phötos/cat", "coco/images"):
        (tmp_path / folder).mkdir(parents=True)
        Image.new("RGB", (4, 4)).save(tmp_path / folder / "a.JPG", "JPEG")
    coco = {"images": [{"id": 1, "file_name": "a.JPG"}], "annotations": [], "categories": []}
    (tmp_path / "coco/instances.json").write_text(json.dumps(coco))
    (tmp_path / "t.csv").write_text("a,b\n1,2\n")
    (tmp_path / "t.jsonl").write_text('{"a": 1}\n')
    (tmp_path / "t.txt").write_text("line\n")
    np.save(tmp_path / "t.npy", np.zeros(3))
    hand.open(Document())
    with qtbot.waitSignal(hand.session.document_changed):
        hand.drop(
            SPACE, *(tmp_path / name for name in ("phötos", "coco", "t.csv", "t.jsonl", "t.txt", "t.npy"))
        )
    assert list(hand.document.nodes) == ["image_folder", "coco", "csv", "jsonl", "text_lines", "arrays"]
    assert hand.document.nodes["image_folder"].params["path"] == str(tmp_path / "phötos")
    assert len({node.position for node in hand.document.nodes.values()}) == 6
    assert hand.steps == 1


def test_files_are_looked_at_off_the_gui_thread_and_a_failure_is_a_message(
    hand, tmp_path, qtbot, monkeypatch
):
    def fail(path):
        raise RuntimeError(threading.current_thread().name)

    monkeypatch.setattr(Arrays, "recognize", fail)
    (tmp_path / "t.npy").touch()
    with qtbot.waitSignal(hand.session.message) as said:
        hand.drop(SPACE, tmp_path / "t.npy")
    assert "feedline-preview" in said.args[0]


@pytest.mark.parametrize(("name", "text"), [("a.feedline", "{}"), ("a.json", '{"op_type": "Batch"}')])
def test_a_dropped_pipeline_is_handed_to_the_window(hand, tmp_path, qtbot, name, text):
    (tmp_path / name).write_text(text)
    with qtbot.waitSignal(hand.canvas.open_requested) as asked:
        hand.drop(SPACE, tmp_path / name)
    assert asked.args == [tmp_path / name]
    assert hand.steps == 0


@pytest.mark.parametrize(("name", "words"), [("film.mov", "No source reads"), ("gone.csv", "cannot be read")])
def test_a_file_that_no_source_reads_gets_a_sentence(hand, tmp_path, qtbot, name, words):
    (tmp_path / "film.mov").write_bytes(b"moov")
    with qtbot.waitSignal(hand.session.message) as said:
        hand.drop(SPACE, tmp_path / name)
    assert words in said.args[0] and name in said.args[0]
