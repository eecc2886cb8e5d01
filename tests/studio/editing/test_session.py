import pytest
import shiboken6

from feedline.document.model import edits
from feedline_studio.editing.session import Session
from support.canvas import chain


@pytest.fixture
def session(qapp):
    session = Session()
    session.reset(chain("csv", "output", document=chain("arrays", "batch", "output")))
    return session


def resize(session, size, key=None):
    session.apply("Set", edits.set_param(session.document, "batch", "batch_size", size), key)


def test_edits_merge_by_key_and_vanish_if_they_come_back(session):
    for size, key in ((1, "a"), (2, "a"), (3, None), (3, None), (4, "b"), (3, "b")):
        resize(session, size, key)
    assert session.undo_stack.count() == 2


def test_an_edit_does_not_merge_into_a_saved_step(session):
    resize(session, 1, "a")
    session.undo_stack.setClean()
    resize(session, 2, "a")
    assert not session.undo_stack.isClean()


def test_the_output_follows_the_selection_and_survives_deletion(session):
    session.select(["output_2"])
    session.select(["batch"])
    assert session.output == "output_2"
    session.apply("Delete", edits.remove(session.document, ["output_2", "batch"]))
    assert (session.output, session.current, session.selection) == ("output", None, ())


def test_a_port_that_vanishes_is_no_longer_current(session):
    session.reset(edits.set_param(chain("csv", "split"), "split", "fractions", [0.5, 0.3, 0.2]))
    session.select(["split"], "part2")
    session.apply("Set", edits.set_param(session.document, "split", "fractions", [0.5, 0.5]))
    assert (session.current, session.current_port) == ("split", None)


def test_news_of_a_deleted_node_is_dropped(session):
    session.update_status("batch", error="Old.")
    session.apply("Delete", edits.remove(session.document, ["batch"]))
    session.update_status("batch", error="Late.")
    session.undo_stack.undo()
    assert session.status("batch").error == ""


def test_an_untrusted_document_is_never_seen_as_trusted(session):
    seen = []
    session.document_changed.connect(lambda old, new: seen.append(session.trusted))
    session.reset(chain("csv"), trusted=False)
    assert seen == [False]


def test_a_session_that_is_destroyed_says_nothing_of_its_history(qapp):
    session, heard = Session(), []
    session.history_changed.connect(lambda: heard.append(True))
    session.apply("Add", chain("shuffle"))
    assert heard
    heard.clear()
    shiboken6.delete(session)
    assert not heard
