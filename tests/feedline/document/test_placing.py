import pytest

from feedline.document.model import edits
from feedline.document.model.graph import Document, Note
from feedline.document.model.placing import STEP, free_place, spliced
from support.previews import drawn


@pytest.mark.parametrize("right", [STEP, 2 * STEP])
def test_a_spliced_node_takes_a_gap_or_else_makes_one(right):
    document = edits.move(drawn("shuffle", "output"), {"shuffle": (0, 0), "output": (right, 0)})
    document, added = spliced(document, "cache", document.wires[0])
    assert [document.nodes[each].position for each in (added, "output")] == [(STEP, 0), (2 * STEP, 0)]


def test_a_free_place_is_below_the_notes_in_the_way():
    note = Note("note", position=(0, 0))
    document = edits.add(Document(), note)
    assert free_place(document, (0, 0))[1] > note.size[1]
    assert free_place(document, (1000, 0)) == (1000, 0)
