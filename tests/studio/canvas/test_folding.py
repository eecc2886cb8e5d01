"""Chains of transforms as one node, and finding nodes by other names."""

import pytest
from PySide6.QtCore import QPointF

from feedline.document.files.loading import parse_document
from feedline.document.files.saving import document_bytes
from feedline.document.model import edits, folding
from feedline.document.model.catalog import node_types
from feedline.document.model.graph import Wire
from feedline_studio.editing import choices
from feedline_studio.editing.other_names import OTHER_NAMES
from support.canvas import chain

CHAIN = ["decode", "resize", "to_tensor"]


def visible(hand):
    return [key for key in hand.document.nodes if hand.canvas.graph.nodes[key].isVisible()]


@pytest.fixture
def folded(hand):
    hand.open(chain("image_folder", "Decode", "Resize", "ToTensor", "batch"))
    hand.choose_from_menu(hand.on("resize"), "Fold")
    return hand


def test_a_fold_is_one_node_with_the_same_wires_and_opens_again(folded):
    hand, before = folded, chain("image_folder", "Decode", "Resize", "ToTensor", "batch")
    assert visible(hand) == ["image_folder", "to_tensor", "batch"] and hand.steps == 1
    assert hand.document.wires == before.wires and hand.document.nodes["batch"].position == (560, 0)
    assert [title for title, _ in hand.canvas.graph.nodes["to_tensor"].face.params] == [
        "Decode",
        "Resize",
        "ToTensor",
    ]
    assert folding.folds(parse_document(document_bytes(hand.document))) == {"to_tensor": CHAIN}
    hand.double_click(hand.on("to_tensor"))
    lefts = [node.position[0] for node in hand.document.nodes.values()]
    assert len(visible(hand)) == 5 and lefts == sorted(set(lefts))


def test_a_line_selects_its_node_and_the_title_all_of_them(folded):
    folded.click(folded.on("to_tensor") + QPointF(0, 50))
    assert folded.session.selection == ("resize",)
    folded.canvas.commands.delete.trigger()
    assert folding.folds(folded.document) == {"to_tensor": ["decode", "to_tensor"]}
    folded.drag(folded.on("to_tensor"), folded.on("to_tensor") + QPointF(0, 200))
    assert {folded.document.nodes[key].position for key in ("decode", "to_tensor")} == {(280, 200)}
    folded.canvas.commands.delete.trigger()
    assert folded.links == {("image_folder", "batch")}


def test_a_wire_into_a_fold_goes_to_its_first_node(folded):
    folded.session.apply("Add", chain("shuffle", document=folded.document, y=300))
    folded.drag(folded.output("shuffle"), folded.input("to_tensor"))
    assert {("shuffle", "decode"), ("resize", "to_tensor")} <= folded.links


def test_a_fork_ends_a_fold_and_a_layout_gives_it_one_place(folded):
    folded.session.select([])
    folded.canvas.commands.layout.trigger()
    assert len({node.position for node in folded.document.nodes.values()}) == 3
    document = chain("shuffle", document=folded.document, y=300)
    folded.session.apply("Fork", edits.connect(document, Wire("decode", "out", "shuffle", "in")))
    assert "decode" in visible(folded) and "resize" not in visible(folded)


@pytest.mark.parametrize(
    ("query", "kind"),
    [
        ("ColorJitter", "RandomColorAdjust"),
        ("A.CoarseDropout(p=0.5)", "CutOut"),
        ("tf.image.random_flip_left_right", "RandomHorizontalFlip"),
        ("sample_from_datasets", "mix"),
        ("ImageFolderDataset", "image_folder"),
        ("black and white", "Grayscale"),
        ("oneof", "RandomChoice"),
        ("rotate", "Rotate"),
    ],
)
def test_a_node_is_found_by_another_name(query, kind):
    assert choices.search(query, node_types().values())[0].kind == kind


def test_every_other_name_is_of_a_node_that_exists():
    assert set(OTHER_NAMES) <= set(node_types())
