import random

import pytest
from PySide6.QtCore import QPointF
from PySide6.QtGui import QGuiApplication

from feedline.document.model import edits
from feedline.document.model.graph import Frame, Note
from support.canvas import ALT, CTRL, RIGHT, SHIFT

SPACE = QPointF(500, 350)


def test_clicks_select_extend_and_clear(hand):
    hand.click(hand.on("shuffle"))
    hand.click(hand.on("batch"), SHIFT)
    assert hand.session.selection == ("shuffle", "batch")
    hand.click(hand.on("shuffle"), CTRL)
    assert hand.session.selection == ("batch",)
    hand.click(SPACE)
    assert (hand.session.selection, hand.session.current) == ((), "batch")


def test_a_box_selects_and_the_selection_moves_as_one_step(hand):
    hand.drag(QPointF(250, 200), QPointF(700, -40))
    assert hand.session.selection == ("shuffle", "batch")
    hand.drag(hand.on("batch"), hand.on("batch") + QPointF(20, 200))
    assert [node.position for node in hand.document.nodes.values()] == [
        (0, 0),
        (300, 200),
        (580, 200),
        (840, 0),
    ]
    assert hand.steps == 1


def test_escape_cancels_a_drag(hand):
    hand.press(hand.on("batch"))
    hand.move(SPACE)
    hand.key("Escape")
    hand.release(SPACE)
    assert hand.canvas.graph.nodes["batch"].pos() == QPointF(560, 0)
    assert hand.steps == 0


def test_undoing_a_node_in_the_middle_of_its_drag_ends_the_drag(hand):
    hand.drop(SPACE, kind="take")
    hand.press(hand.on("take"))
    hand.move(QPointF(100, 300))
    hand.session.undo_stack.undo()
    hand.release(QPointF(100, 200))
    assert "take" not in hand.document and "take" not in hand.canvas.graph.nodes


def test_arrows_walk_the_wires_and_nudges_merge(hand):
    hand.click(hand.on("shuffle"))
    hand.key("Right")
    for _ in range(3):
        hand.key("Down", SHIFT)
    assert hand.document.nodes["batch"].position == (560, 30)
    assert hand.steps == 1


def test_bypass_toggles(hand):
    hand.click(hand.on("shuffle"))
    hand.key("B", CTRL)
    assert hand.canvas.graph.nodes["shuffle"].face.bypassed
    hand.choose_from_menu(hand.on("shuffle"), "Stop bypassing")
    assert not hand.document.nodes["shuffle"].bypassed


def test_copies_keep_the_wires_among_them_and_never_hide_each_other(hand):
    hand.drag(QPointF(250, 200), QPointF(700, -40))
    hand.key("C", CTRL)
    hand.move(SPACE)
    hand.key("V", CTRL)
    hand.key("V", CTRL)
    hand.key("D", CTRL)
    assert {(f"shuffle_{n}", f"batch_{n}") for n in (2, 3, 4)} <= hand.links
    assert len({node.position for node in hand.document.nodes.values()}) == 10
    assert hand.session.selection == ("shuffle_4", "batch_4")
    assert hand.steps == 3


def test_cut_heals_and_can_be_pasted(hand):
    hand.click(hand.on("shuffle"))
    hand.key("X", CTRL)
    assert ("image_folder", "batch") in hand.links
    hand.choose_from_menu(SPACE, "Paste")
    assert hand.document.nodes["shuffle"].position == (500, 350)


@pytest.mark.parametrize("text", ["", "some words", "[1, 2]", '{"nodes": 3}'])
def test_pasting_other_text_changes_nothing(hand, qtbot, text):
    QGuiApplication.clipboard().setText(text)
    with qtbot.waitSignal(hand.session.message):
        hand.key("V", CTRL)
    assert hand.steps == 0


def test_a_note_is_written_in_one_step_and_resized(hand):
    hand.choose_from_menu(SPACE, "Add a note")
    hand.canvas.activateWindow()
    hand.type("<b>one\ntwo")
    hand.click(QPointF(0, 400))
    assert hand.document.notes["note"].text == "<b>one\ntwo"
    grip = hand.canvas.graph.notes["note"].grip().center()
    hand.drag(grip, grip + QPointF(80, 30))
    assert hand.document.notes["note"].size == (300, 150)
    assert hand.steps == 3


def test_a_node_is_renamed_in_place_and_escape_takes_it_back(hand):
    hand.double_click(hand.on("batch"))
    hand.type("Big\n")
    hand.key("F2")
    hand.type("Oops")
    hand.key("Escape")
    assert hand.document.nodes["batch"].title == "Big"
    assert hand.steps == 1


def test_a_frame_takes_a_title_and_moves_its_nodes_but_is_deleted_alone(hand):
    hand.drag(QPointF(250, 200), QPointF(700, -40))
    hand.key("G", CTRL)
    hand.double_click(hand.on("frame"))
    hand.type("Order\n")
    assert hand.document.frames["frame"].title == "Order"
    hand.drag(hand.on("frame"), hand.on("frame") + QPointF(0, 204))
    assert [node.position[1] for node in hand.document.nodes.values()] == [0, 204, 204, 0]
    hand.key("Delete")
    assert (len(hand.document.nodes), len(hand.document.frames)) == (4, 0)


def test_auto_layout_leaves_no_overlap_and_frames_keep_their_nodes(hand):
    piled = edits.move(hand.document, {"image_folder": (600, 300), "output": (600, 310), "batch": (290, 10)})
    hand.open(edits.add(piled, Frame("frame", "", (250, -60), (300, 200)), Note("note", "", (600, 290))))
    hand.key("L", CTRL)
    graph = hand.canvas.graph
    boxes = [item.box() for item in (*graph.nodes.values(), *graph.notes.values())]
    assert not any(a.intersects(b) for a in boxes for b in boxes if a is not b)
    assert set(graph.with_contents(["frame"])) == {"frame", "shuffle", "batch"}
    assert len(hand.canvas.visible_nodes()) == 4
    assert hand.steps == 1


def random_gesture(hand, rng):
    graph = hand.canvas.graph
    space = hand.canvas.visible_area().center() + QPointF(rng.uniform(-400, 400), rng.uniform(-250, 250))
    ports = [graph.anchor(socket.end) for item in graph.nodes.values() for socket in item.face.sockets]
    wires = [item.path.pointAtPercent(0.5) for item in graph.wires.values()]
    grips = [item.grip().center() for item in (*graph.notes.values(), *graph.frames.values())]
    box, port, other_port, wire, grip = (
        rng.choice(points or [space])
        for points in (list(map(hand.on, graph.boxes())), ports, ports, wires, grips)
    )
    kind = rng.choice(["take", "zip", "split", "output", "csv", "RandomCrop", "build_vocab", "Lookup"])
    rng.choice(
        [
            lambda: hand.click(box, rng.choice([SHIFT, ALT])),
            lambda: hand.drag(box, rng.choice([space, wire])),
            lambda: hand.drag(box, wire, held=ALT),
            lambda: hand.drag(port, other_port),
            lambda: hand.drag(port, box),
            lambda: hand.drag(grip, space),
            lambda: hand.drag(space, wire, RIGHT, CTRL),
            lambda: (hand.drag(port, space), hand.key("Return")),
            lambda: hand.canvas.add_node(kind),
            lambda: hand.drop(wire, kind=kind),
            lambda: hand.key(rng.choice("BDGLXCV"), CTRL),
            lambda: hand.key(rng.choice("BDGLXCV"), CTRL),
            lambda: hand.key("Delete"),
            lambda: hand.key(rng.choice(["Left", "Right"]), CTRL),
            lambda: (hand.key("N", CTRL | SHIFT), hand.key("Escape")),
            lambda: (hand.key("F2"), hand.type("ab"), hand.click(space)),
        ]
    )()
    hand.canvas.search.dismiss()


def assert_scene_shows(hand, document):
    graph = hand.canvas.graph
    assert hand.document == document
    items = {**document.nodes, **document.notes, **document.frames}
    assert {key: item.pos().toTuple() for key, item in graph.boxes().items()} == {
        key: item.position for key, item in items.items()
    }
    assert len(graph.items()) == len(items) + len(document.wires)
    for (wire, slot), item in graph.wires.items():
        assert item.isVisible() and document.wires_into(wire.target, wire.target_port)[slot] == wire
        assert item.path.currentPosition() == hand.input(wire.target, wire.target_port, slot)


@pytest.mark.parametrize("seed", range(4))
def test_any_gestures_undone_and_redone_restore_each_document(hand, seed):
    rng, stack, history = random.Random(seed), hand.session.undo_stack, [hand.document]
    for _ in range(60):
        random_gesture(hand, rng)
        if hand.document != history[-1]:
            history.append(hand.document)
        assert stack.count() == len(history) - 1
        assert_scene_shows(hand, history[-1])
    assert len(history) > 15
    for document in reversed(history[:-1]):
        stack.undo()
        assert_scene_shows(hand, document)
    for document in history[1:]:
        stack.redo()
        assert_scene_shows(hand, document)
