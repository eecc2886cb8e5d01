import pytest
from PySide6.QtCore import QPoint, QPointF, Qt
from PySide6.QtGui import QColor, QHelpEvent, QImage, QNativeGestureEvent, QPointingDevice, QWheelEvent
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QToolTip

from feedline.data import Schema, TensorSpec
from feedline.document.model import edits
from feedline.document.model.graph import DocNode, Document, Wire
from support.canvas import CTRL, LEFT, MIDDLE, PLAIN, chain

AT = QPointF(300, 200)


def scroll(canvas, pixels, angle, phase, held=PLAIN):
    event = QWheelEvent(AT, AT, pixels, angle, Qt.MouseButton.NoButton, held, phase, False)
    QApplication.sendEvent(canvas.viewport(), event)


def pinch(canvas):
    kind, device = Qt.NativeGestureType.ZoomNativeGesture, QPointingDevice.primaryPointingDevice()
    QApplication.sendEvent(
        canvas.viewport(), QNativeGestureEvent(kind, device, 2, AT, AT, AT, 0.2, QPointF())
    )


def picture(hand):
    return hand.canvas.viewport().grab().toImage()


@pytest.mark.parametrize(
    "zoom_in",
    [
        lambda canvas: scroll(canvas, QPoint(), QPoint(0, 120), Qt.ScrollPhase.NoScrollPhase),
        lambda canvas: scroll(canvas, QPoint(0, 40), QPoint(0, 80), Qt.ScrollPhase.ScrollUpdate, CTRL),
        pinch,
    ],
    ids=["wheel", "ctrl and two fingers", "pinch"],
)
def test_zoom_keeps_the_point_under_the_pointer(hand, zoom_in):
    before = hand.canvas.to_scene(AT)
    zoom_in(hand.canvas)
    assert hand.canvas.zoom > 1.1
    assert (hand.canvas.to_scene(AT) - before).manhattanLength() <= 1


def test_two_fingers_pan(hand):
    before = hand.canvas.to_scene(AT)
    scroll(hand.canvas, QPoint(0, 40), QPoint(0, 80), Qt.ScrollPhase.ScrollUpdate)
    assert (hand.canvas.zoom, hand.canvas.to_scene(AT)) == (1, before - QPointF(0, 40))


@pytest.mark.parametrize("button", [MIDDLE, LEFT], ids=["middle", "space"])
def test_dragging_pans_and_edits_nothing(hand, button):
    if button == LEFT:
        QTest.keyPress(hand.canvas, Qt.Key.Key_Space)
    grabbed = hand.on("batch")
    before = hand.canvas.mapFromScene(grabbed)
    hand.press(grabbed, button)
    hand.move(grabbed + QPointF(70, 30), button)
    hand.release(grabbed, button)
    assert hand.canvas.mapFromScene(grabbed) == before + QPoint(70, 30)
    assert (hand.steps, hand.session.selection) == (0, ())


def test_a_drag_past_the_edge_scrolls(hand, qtbot):
    before = hand.canvas.visible_area()
    hand.press(hand.on("batch"))
    hand.move(QPointF(before.right() + 60, 100))
    qtbot.waitUntil(lambda: hand.canvas.visible_area().left() > before.left())
    hand.key("Escape")


def test_the_minimap_moves_the_view_and_hides_when_all_fits(hand):
    hand.open(chain("csv", *["take"] * 30))
    minimap = hand.canvas.minimap
    QTest.mouseClick(minimap, LEFT, PLAIN, QPoint(minimap.width() - 10, minimap.height() // 2))
    assert minimap.isVisible() and "take_30" in hand.canvas.visible_nodes()
    hand.key("Home")
    assert not minimap.isVisible() and len(hand.canvas.visible_nodes()) == 31


def test_reveal_brings_a_node_into_view(hand):
    hand.open(chain("csv", *["take"] * 30))
    hand.session.reveal("take_25")
    assert "take_25" in hand.canvas.visible_nodes()


def test_a_node_shows_its_parameters_shapes_and_size(hand):
    schema = Schema({"image": TensorSpec("float32", (32, 3, -1), batch_dims=1)})
    hand.session.update_status("batch", schema=schema, size=1200)
    face = hand.canvas.graph.nodes["batch"].face
    assert face.params == (("batch_size", "32"),)
    assert face.columns == (("image", "float32[32×3×?]"), ("", "1,200 batches"))


def red_thumbnail():
    image = QImage(8, 8, QImage.Format.Format_RGB32)
    image.fill(QColor("red"))
    return (image,)


@pytest.mark.parametrize("zoom", [1.0, 0.4])
@pytest.mark.parametrize(
    "news",
    [{"thumbnails": red_thumbnail()}, {"error": "Pick one."}, {"findings": ("a",)}, {"time_share": 0.7}],
    ids=lambda news: next(iter(news)),
)
def test_news_from_the_engine_is_painted_near_and_far(hand, news, zoom):
    hand.canvas.look_at(hand.on("batch"), zoom)
    before = [picture(hand) for _ in range(5)][-1]
    hand.session.update_status("batch", **news)
    assert picture(hand) != before


def test_a_large_graph_is_painted_from_afar_and_can_still_be_clicked(hand):
    nodes = [DocNode(f"n{k}", "take", position=(k % 15 * 260, k // 15 * 220)) for k in range(150)]
    hand.session.reset(edits.add(Document(), *nodes))
    before = picture(hand)
    hand.click(hand.on("n77"))
    assert hand.session.selection == ("n77",)
    assert picture(hand) != before


def test_an_unknown_node_is_a_placeholder_with_its_wires(hand):
    odd = DocNode("odd", "FromTheFuture", {"level": [1, {"a": None}]}, (280, 200))
    far = DocNode("far", "take", position=(1e300, -1e300))
    wires = (Wire("image_folder", "out", "odd", "left"), Wire("odd", "right", "batch", "no such port"))
    hand.open(edits.add(hand.document, odd, far).replace(wires=wires))
    face = hand.canvas.graph.nodes["odd"].face
    assert face.placeholder and [socket.label for socket in face.sockets] == ["left", "right"]
    hand.drag(hand.on("odd"), hand.on("odd") + QPointF(0, 50))
    assert hand.document.wires == wires


def test_a_tooltip_has_the_whole_error_as_text(hand):
    hand.session.update_status("batch", error="<img src=x> " + "word " * 80 + "end")
    at = hand.canvas.mapFromScene(hand.on("batch"))
    QApplication.sendEvent(hand.canvas.viewport(), QHelpEvent(QHelpEvent.Type.ToolTip, at, at))
    assert "&lt;img" in QToolTip.text() and "word end" in QToolTip.text()
    QToolTip.hideText()


def test_an_empty_canvas_shows_a_hint(hand):
    hand.open(edits.add(Document(), DocNode("far", "take", position=(9000, 9000))))
    bare = picture(hand)
    hand.open(Document())
    assert picture(hand) != bare
