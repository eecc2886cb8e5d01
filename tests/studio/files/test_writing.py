import numpy as np
import pytest

import feedline as fl
from feedline_studio.files.writing import WriteDialog
from support.documents import dataset_of
from support.previews import drawn
from support.rows import assert_same_rows


@pytest.fixture
def numbers(tmp_path):
    np.savez(tmp_path / "table.npz", x=np.arange(10))
    return "arrays", {"data": str(tmp_path / "table.npz")}


@pytest.fixture
def out(tmp_path):
    (tmp_path / "out").mkdir()
    return tmp_path / "out"


def dialog_for(user, document, path):
    user.begin(document)
    user.press("Ctrl+Shift+E")
    dialog = next(each for each in user.window.findChildren(WriteDialog) if each.isVisible())
    dialog.file.setText(str(path))
    return dialog


def said(user):
    messages = []
    user.session.message.connect(messages.append)
    return messages


@pytest.mark.parametrize("kind", ["mindrecord", "tfrecord", "parquet"])
def test_the_outputs_batches_are_written_in_the_format_that_the_name_gives(user, numbers, out, kind):
    document = drawn(numbers, "shuffle", ("batch", {"batch_size": 4}), "output")
    dialog, messages = dialog_for(user, document, out / f"rows.{kind}"), said(user)
    assert dialog.format.currentData() == f".{kind}"
    user.click(dialog.write_button)
    user.until(lambda: messages)
    assert messages[0].startswith("Wrote 3 batches")
    assert_same_rows(list(getattr(fl, kind)(out / f"rows.{kind}")), list(dataset_of(document)))


def test_a_cancel_in_the_middle_leaves_no_file(user, numbers, out):
    dialog = dialog_for(user, drawn(numbers, ("repeat", {"count": 10**9}), "output"), out / "rows.tfrecord")
    user.click(dialog.write_button)
    user.until(lambda: "of 10,000,000,000" in dialog.news.text())
    user.click(dialog.cancel_button)
    user.settle()
    assert not list(out.iterdir())


def test_endless_rows_are_refused_with_what_to_do(user, numbers, out):
    dialog = dialog_for(user, drawn(numbers, ("repeat", {"count": -1}), "output"), out / "rows")
    user.click(dialog.write_button)
    user.until(lambda: "never end" in dialog.problem.text())
    assert dialog.write_button.isEnabled()
    assert not list(out.iterdir())


def test_it_asks_before_it_replaces_a_shard(user, numbers, out):
    (out / "rows.mindrecord1").write_text("mine")
    dialog = dialog_for(user, drawn(numbers, "output"), out / "rows")
    dialog.shards.setValue(2)
    user.click(dialog.write_button)
    user.settle()
    assert "rows.mindrecord1 exists already" in user.told[0]
    assert (out / "rows.mindrecord1").read_text() == "mine"


def test_shards_of_an_earlier_count_go_once_the_user_agrees(user, numbers, out):
    (out / "rows-00002-of-00003.parquet").write_text("earlier")
    dialog, messages = dialog_for(user, drawn(numbers, "output"), out / "rows.parquet"), said(user)
    user.answers.append("Replace")
    user.click(dialog.write_button)
    user.until(lambda: messages)
    assert "rows-00002-of-00003.parquet exists already" in user.told[0]
    assert [file.name for file in out.iterdir()] == ["rows.parquet"]


def test_an_empty_document_has_nothing_to_write(user):
    messages = said(user)
    user.press("Ctrl+Shift+E")
    assert "nothing to write" in messages[0]


def test_a_cancel_ends_a_python_node_that_never_returns(user, numbers, out, tmp_path):
    begun = tmp_path / "begun"
    spin = f"def spin(value):\n    open({str(begun)!r}, 'w').close()\n    while True:\n        pass\n"
    dialog = dialog_for(user, drawn(numbers, ("Python", {"function": spin}), "output"), out / "rows")
    user.until(begun.exists)
    user.window.runner.stop()
    user.settle()
    begun.unlink()
    user.click(dialog.write_button)
    user.until(begun.exists)
    user.click(dialog.cancel_button)
    user.settle()
    assert not list(out.iterdir())
