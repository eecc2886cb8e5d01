import pytest
from PySide6.QtCore import QPointF

from feedline.data import Schema, TensorSpec
from feedline.document.model import edits
from feedline.document.model.catalog import new_node, ports_of
from feedline.document.model.graph import Wire
from feedline.passes.order import default_passes
from support.canvas import ALT, CTRL, RIGHT, chain

CHAIN = {("image_folder", "shuffle"), ("shuffle", "batch"), ("batch", "output")}
SPACE = QPointF(500, 350)


def with_loose(hand, kind):
    node = new_node(hand.document, kind, (280, 250))
    hand.open(edits.add(hand.document, node))
    return node.id


def test_a_wire_is_drawn_from_either_end(hand):
    with_loose(hand, "take")
    hand.drag(hand.input("take"), hand.output("image_folder"))
    hand.drag(hand.output("take"), hand.input("batch"))
    assert hand.links == CHAIN - {("shuffle", "batch")} | {("image_folder", "take"), ("take", "batch")}
    assert hand.steps == 2


def test_a_wire_dropped_on_a_node_finds_the_port_of_its_type(hand):
    step = with_loose(hand, default_passes()[0].kind)
    hand.drag(hand.output(step), hand.on("output"))
    assert Wire(step, "out", "output", "passes") in hand.document.wires


def test_a_wire_of_the_wrong_type_or_a_cycle_is_refused_with_the_reason(hand):
    messages = []
    hand.session.message.connect(messages.append)
    hand.drag(hand.output("batch"), hand.input("output", "passes"))
    hand.drag(hand.output("batch"), hand.input("shuffle"))
    assert "takes passes" in messages[0] and "cycle" in messages[1]
    assert hand.steps == 0


def test_a_wire_let_go_in_space_offers_what_fits_and_wires_the_choice(hand):
    hand.session.update_status("shuffle", schema=Schema({"image": TensorSpec(role="encoded_image")}))
    hand.drag(hand.output("shuffle"), SPACE)
    offered = {kind.kind for kind in hand.canvas.search.matches}
    assert {"Decode", "take", "output"} <= offered
    assert not offered & {"image_folder", "Ngram", "Normalize", default_passes()[0].kind}
    hand.type("decode\n")
    assert hand.links == CHAIN | {("shuffle", "decode")}
    assert (hand.input("decode") - SPACE).manhattanLength() < 10
    assert hand.steps == 1


def test_the_passes_port_offers_only_passes(hand):
    hand.drag(hand.input("output", "passes"), SPACE)
    assert {kind.category for kind in hand.canvas.search.matches} == {"Passes"}
    hand.key("Return")
    assert hand.document.wires_into("output", "passes")


def test_a_wire_is_moved_by_its_end(hand):
    with_loose(hand, "take")
    hand.drag(hand.input("batch"), hand.input("take"))
    assert hand.links == CHAIN - {("shuffle", "batch")} | {("shuffle", "take")}
    assert hand.steps == 1


def test_a_wire_put_back_makes_no_undo_step(hand):
    hand.press(hand.input("batch"))
    hand.move(SPACE)
    hand.release(hand.input("batch"))
    assert hand.steps == 0
    assert all(item.isVisible() for item in hand.canvas.graph.wires.values())


def test_a_wire_is_removed_by_pulling_it_off_or_by_delete(hand):
    hand.drag(hand.wire_into("batch"), SPACE)
    hand.click(hand.wire_into("shuffle"))
    hand.key("Delete")
    assert hand.links == {("batch", "output")}
    assert len(hand.document.nodes) == 4


def test_a_stroke_cuts_the_wires_it_crosses(hand):
    hand.press(QPointF(240, -40), RIGHT, CTRL)
    for point in (QPointF(240, 150), QPointF(520, 150), QPointF(520, -40)):
        hand.move(point, RIGHT, CTRL)
    hand.release(point, RIGHT, CTRL)
    assert hand.links == {("batch", "output")}
    assert hand.steps == 1


def test_a_node_dropped_on_a_wire_is_inserted_and_gets_room(hand):
    with_loose(hand, "take")
    hand.drag(hand.on("take"), hand.wire_into("batch"))
    assert hand.links == CHAIN - {("shuffle", "batch")} | {("shuffle", "take"), ("take", "batch")}
    boxes = [item.box() for item in hand.canvas.graph.nodes.values()]
    assert not any(a.intersects(b) for a in boxes for b in boxes if a is not b)
    assert hand.steps == 1


def test_a_node_that_does_not_fit_a_wire_is_only_moved(hand):
    step = with_loose(hand, default_passes()[0].kind)
    hand.drag(hand.on(step), hand.wire_into("batch"))
    assert hand.links == CHAIN


def test_alt_drag_lifts_a_node_out_and_into_another_wire(hand):
    hand.drag(hand.on("shuffle"), hand.wire_into("output"), held=ALT)
    assert hand.links == {("image_folder", "batch"), ("batch", "shuffle"), ("shuffle", "output")}
    assert hand.steps == 1


def test_passes_change_places_in_their_chain(hand):
    document, ids = edits.lay_out_default_passes(hand.document, "output")
    hand.open(document)
    hand.session.select(ids[:1])
    for _ in ids:
        hand.key("Right", CTRL)
    assert [key for key in hand.document.upstream("output") if key in ids] == [ids[0], *ids[:0:-1]]
    assert hand.steps == len(ids) - 1


def test_a_node_keeps_its_vocabulary_when_it_is_moved_in_the_chain(hand):
    document = chain("build_vocab", document=chain("csv", "take", "Lookup", "output"), y=250)
    port = ports_of(document, "lookup").inputs[1].name
    hand.open(edits.connect(document, Wire("build_vocab", "out", "lookup", port)))
    hand.click(hand.on("take"))
    hand.key("Right", CTRL)
    hand.key("Left", CTRL)
    assert hand.links == {
        ("csv", "take"),
        ("take", "lookup"),
        ("lookup", "output"),
        ("build_vocab", "lookup"),
    }
    assert hand.steps == 2


def test_delete_heals_the_wire(hand):
    hand.click(hand.on("shuffle"))
    hand.key("Delete")
    assert hand.links == {("image_folder", "batch"), ("batch", "output")}


def test_the_inputs_of_a_zip_are_reordered_by_drag_and_by_menu(hand):
    hand.open(chain("csv", document=chain("arrays", "zip"), y=200))

    def order():
        return [wire.source for wire in hand.document.wires_into("zip")]

    hand.drag(hand.output("csv"), hand.on("zip"))
    assert order() == ["arrays", "csv"]
    hand.drag(hand.input("zip", slot=1), hand.input("zip", slot=0))
    assert order() == ["csv", "arrays"]
    hand.choose_from_menu(hand.on("zip"), "Reorder", "Move 2")
    assert order() == ["arrays", "csv"]
    assert hand.steps == 3


def test_a_click_on_an_output_port_chooses_it_for_the_panels_and_the_next_node(hand):
    hand.open(chain("arrays", "split"))
    hand.click(hand.output("split", "part1"))
    assert (hand.session.current, hand.session.current_port) == ("split", "part1")
    hand.type("batch\n")
    assert Wire("split", "part1", "batch", "in") in hand.document.wires


def test_the_weights_of_a_mix_follow_its_inputs(hand):
    document = chain("csv", document=chain("arrays", "mix"), y=200)
    hand.open(edits.set_param(document, "mix", "weights", [9, 1]))
    hand.drag(hand.output("csv"), hand.on("mix"))
    hand.drag(hand.input("mix", slot=1), hand.input("mix", slot=0))
    assert hand.document.nodes["mix"].params["weights"] == [1, 9]
    hand.choose_from_menu(hand.on("mix"), "Reorder", "Move 2")
    assert hand.document.nodes["mix"].params["weights"] == [9, 1]


@pytest.mark.parametrize(("first", "second"), [("Lookup", "build_vocab"), ("build_vocab", "Lookup")])
def test_a_vocabulary_and_its_user_are_wired_to_the_same_rows_in_either_order(hand, first, second):
    hand.open(chain("csv", first))
    hand.click(hand.on(first.lower()))
    hand.canvas.add_node(second)
    wires = {(wire.source, wire.target, wire.target_port) for wire in hand.document.wires}
    assert wires == {
        ("csv", "lookup", "in"),
        ("csv", "build_vocab", "in"),
        ("build_vocab", "lookup", "vocab"),
    }
    assert hand.document.nodes["lookup"].position[1] != hand.document.nodes["build_vocab"].position[1]
