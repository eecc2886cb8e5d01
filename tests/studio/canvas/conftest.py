import pytest

from feedline_studio.canvas.view import Canvas
from feedline_studio.editing.session import Session
from support.canvas import Hand, chain


@pytest.fixture
def hand(qtbot):
    """On a canvas that shows image_folder, shuffle, batch and output in a row."""
    canvas = Canvas(Session())
    qtbot.addWidget(canvas)
    canvas.resize(1300, 700)
    with qtbot.waitActive(canvas):
        canvas.show()
        canvas.activateWindow()
    hand = Hand(canvas)
    hand.open(chain("image_folder", "shuffle", "batch", "output"))
    return hand
