import numpy as np
import pytest

from feedline.checks import check_document
from feedline.checks import row_reader as sampler
from feedline.document.files.loading import read_document
from feedline.document.model import edits
from feedline.notices import notify
from feedline.ops import Transform, param
from feedline.ops.op import DECLARED
from feedline.service.requests.checks import Found
from feedline_studio.preview import checker
from feedline_studio.resources import asset
from support.editor import User, photo_pipeline
from support.previews import classification, drawn, photo_folder, source_of


@pytest.fixture
def user(qtbot, monkeypatch, transport):
    monkeypatch.setattr(checker, "_PAUSE_MS", 1)
    if transport == "threads":  # a child has it set already
        monkeypatch.setattr(sampler, "SECONDS", 600)  # on a busy machine the usual limit drops findings
    user = User(qtbot, monkeypatch)
    user.checker = checker.Checker.of(user.window.bridge, user.window.runner)
    yield user
    user.leave()


def checked(user):
    user.until(lambda: user.checker.sampled)
    user.qtbot.wait(1)


def tab_titles(user):
    return [user.window.tabs.tabText(k) for k in range(user.window.tabs.count())]


def test_findings_reach_the_nodes_and_the_tab_while_the_panel_is_hidden(user):
    document = read_document(asset("examples/mistakes.feedline"))
    user.begin(document)
    checked(user)
    expected = check_document(document)
    assert set(user.checker.findings) == set(map(Found.of, expected))
    assert all(Found.of(each) in user.session.status(each.origin).findings for each in expected)
    assert f"Problems ({len(expected)})" in tab_titles(user)


def test_the_example_is_clicked_clean_with_one_undo_step_for_each_fix(user):
    document = read_document(asset("examples/mistakes.feedline"))
    user.begin(document)
    panel, clicks = user.window.show_panel("Problems"), 0
    checked(user)
    while panel.cards:
        user.click(panel.cards[0].buttons["fix"])
        clicks += 1
        user.until(lambda clicks=clicks: user.session.undo_stack.count() == clicks)
        checked(user)
    assert panel.summary.text() == "No problems found."
    assert "Problems" in tab_titles(user)
    assert not any(user.session.status(node).findings for node in user.session.document.nodes)
    for _ in range(clicks):
        user.window.undo()
    assert user.session.document == document


def test_a_finding_is_revealed_silenced_and_unsilenced(user):
    user.begin(photo_pipeline("shuffle", "cache", "output"))
    panel = user.window.show_panel("Problems")
    checked(user)
    user.click(panel.cards[0])
    assert user.session.current == "cache"
    user.click(panel.cards[0].buttons["silence"])
    assert user.session.document.nodes["cache"].silenced == ("cache-freezes-randomness",)
    assert user.session.status("cache").findings == ()
    checked(user)
    user.click(panel.cards[0].buttons["unsilence"])
    assert len(user.session.status("cache").findings) == 1


def test_an_error_is_listed_as_plain_text_until_it_is_mended(user):
    document = photo_pipeline("project", "output")
    user.begin(edits.set_param(document, "project", "columns", ["<b>gone</b>"]))
    panel = user.window.show_panel("Problems")
    user.until(lambda: panel.cards)
    assert "<b>gone</b>" in panel.cards[0].message.text()
    user.session.apply("Edit", edits.set_param(document, "project", "columns", ["label"]))
    user.until(lambda: not panel.cards)


def test_the_rows_that_a_run_skipped_are_listed_with_file_and_reason(user, tmp_path):
    (photo_folder(tmp_path) / "bee" / "003.jpg").write_bytes(b"")
    user.begin(classification(tmp_path, on_error="skip"))
    panel = user.window.show_panel("Problems")
    user.window.run()
    user.until(panel.skipped.topLevelItemCount)
    item = panel.skipped.topLevelItem(0)
    assert item.text(0).endswith("003.jpg")
    assert item.text(1)
    panel.skipped.itemClicked.emit(item, 0)
    assert user.session.current == "decode"


def test_what_an_op_says_of_its_rows_shows_on_its_node_until_it_is_mended(
    user, tmp_path, request, same_process
):
    request.addfinalizer(lambda: DECLARED.pop("TestGrumble"))

    class Grumble(Transform, kind="TestGrumble"):
        """Gives a notice."""

        loud: bool = param("Whether.", default=True)

        def apply(self, values, draw, specs):
            if self.loud:
                notify("odd", "a value looks odd.")
            return values

    np.save(tmp_path / "numbers.npy", np.arange(3))
    user.begin(drawn(source_of("arrays", tmp_path / "numbers.npy"), "TestGrumble", "output"))
    panel = user.window.show_panel("Problems")
    user.until(
        lambda: (
            [each.message for each in user.session.status("test_grumble").findings] == ["a value looks odd."]
        )
    )
    user.until(lambda: len(panel.cards) == 1)
    user.session.apply("Mend", edits.set_param(user.session.document, "test_grumble", "loud", False))
    user.settle()
    assert not user.checker.findings
