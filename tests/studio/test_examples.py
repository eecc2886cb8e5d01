from itertools import combinations

import pytest

from feedline_studio.examples import examples


@pytest.mark.parametrize("example", examples(), ids=lambda example: example.title)
def test_every_example_opens_and_previews_with_nothing_overlapping(user, example):
    assert user.window.files.open(example.path)
    grid = user.window.show_panel("Samples").grid
    for output in user.session.document.outputs:
        user.session.select([output.id])
        user.settle()
        assert grid.cells
        assert not any(cell.sample.failure for cell in grid.cells.values())
    for node in user.session.document.nodes:
        status = user.session.status(node)
        assert not status.error
        assert status.thumbnails or status.sample_text
    canvas = user.window.canvas
    boxes = {key: item.box() for key, item in canvas.graph.boxes().items()}
    assert not [(a, b) for a, b in combinations(boxes, 2) if boxes[a].intersects(boxes[b])]
    assert all(canvas.visible_area().contains(box) for box in boxes.values())
