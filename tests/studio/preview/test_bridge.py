import sys
import threading
from dataclasses import dataclass
from types import SimpleNamespace

import numpy as np
import psutil
import pytest

import feedline as fl
from feedline.document.files.saving import write_document
from feedline.document.model import edits
from feedline.service.request import Request
from feedline.service.requests import runs
from support.previews import classification, drawn, editor_parts, job_for, photo_folder, source_of
from support.rows import assert_same_rows


@pytest.fixture
def editor(qtbot):
    with editor_parts(qtbot) as parts:
        yield parts


@pytest.fixture
def photos(tmp_path):
    return photo_folder(tmp_path / "photos")


@pytest.fixture
def numbers(tmp_path):
    np.save(tmp_path / "numbers.npy", np.arange(2))
    return source_of("arrays", tmp_path / "numbers.npy")


def previewed(editor, node):
    return [entry.row() for entry in job_for(editor.bridge).probe(editor.bridge.target(node)).entries(0, 100)]


def test_the_preview_is_the_loaded_pipelines_batches_through_edits_and_undo(editor, photos, tmp_path):
    def check():
        write_document(editor.session.document, tmp_path / "saved.feedline")
        epochs = fl.load(tmp_path / "saved.feedline").epochs(1, start=editor.session.epoch)
        assert_same_rows(previewed(editor, "output"), [batch for epoch in epochs for batch in epoch])

    editor.load(classification(photos, seed=5))
    check()
    for node, name, value in [
        ("random_resized_crop", "size", 20),
        ("output", "seed", 6),
        ("batch", "batch_size", 5),
    ]:
        editor.edit(node, name, value)
        check()
    editor.session.set_epoch(3)
    check()
    editor.session.undo_stack.undo()
    check()


def test_every_node_gets_its_schema_size_and_thumbnails(editor, photos):
    editor.load(classification(photos))
    statuses = {node: editor.session.status(node) for node in editor.session.document.nodes}
    assert all(len(s.thumbnails) == 4 and not s.error and not s.busy for s in statuses.values())
    assert statuses["decode"].size == 36
    assert statuses["batch"].schema["image"].shape[1:] == (3, 24, 24)


def test_a_big_graph_gets_thumbnails_only_where_it_is_seen(editor, photos):
    editor.load(drawn(source_of("image_folder", photos), "Decode", *["HorizontalFlip"] * 60))
    last = editor.session.document.order[-1]
    assert editor.session.status(last).schema and not editor.session.status(last).thumbnails
    editor.bridge.set_visible([last])
    editor.settle()
    assert editor.session.status(last).thumbnails


def test_a_newer_request_cancels_the_older_whose_result_is_dropped(editor, same_process):
    started, release, seen, tokens = threading.Event(), threading.Event(), [], []

    @dataclass(frozen=True)
    class Echo(Request[str]):
        reports = str
        text: str

        def answer(self, job) -> str:
            tokens.append(job)
            if self.text == "old":
                job.report("progress of the old")
                started.set()
                release.wait(30)
            return self.text

    editor.bridge.submit("test", Echo("old"), seen.append, seen.append)
    assert started.wait(30)
    editor.bridge.submit("test", Echo("middle"), seen.append)
    editor.bridge.submit("test", Echo("new"), seen.append)
    release.set()
    editor.settle()
    assert seen == ["new"] and tokens[0].cancelled


def test_moving_a_node_previews_nothing_again(editor, photos, qtbot):
    editor.load(classification(photos))
    with qtbot.assertNotEmitted(editor.bridge.changed):
        editor.session.apply("Move", edits.move(editor.session.document, {"decode": (5.0, 500.0)}))


def test_an_unreadable_image_marks_decode_until_it_is_skipped_or_mended(editor, photos):
    bad = photos / "ant" / "001.jpg"
    good = bad.read_bytes()
    bad.write_bytes(good[:100])
    editor.load(drawn(source_of("image_folder", photos), "Decode", ("batch", {"batch_size": 4}), "output"))
    status = editor.session.status
    assert "001.jpg" in status("decode").error
    assert status("image_folder").thumbnails and not status("image_folder").error
    assert status("batch").blocked and not status("batch").error
    editor.edit("output", "on_error", "skip")
    editor.settle()
    assert not status("decode").error and status("batch").thumbnails and not status("batch").blocked
    editor.session.undo_stack.undo()
    editor.settle()
    assert status("decode").error
    bad.write_bytes(good)
    editor.bridge.refresh()
    editor.settle()
    assert not status("decode").error


def test_a_wrong_parameter_marks_its_node_and_upstream_still_previews(editor, photos):
    editor.load(classification(photos))
    editor.edit("random_resized_crop", "size", -1)
    editor.settle()
    status = editor.session.status
    assert "size" in status("random_resized_crop").error and not status("random_resized_crop").thumbnails
    assert status("decode").thumbnails and status("output").blocked


@pytest.mark.parametrize(
    ("body", "reason", "line"),
    [
        ("raise KeyError('gone')", "gone", 3),
        ("sys.exit(3)", "exit(3)", 3),
        ("os._exit(4)", "exit code 4", None),
        pytest.param(
            "ctypes.string_at(0)",
            "process",
            3,
            marks=pytest.mark.skipif(sys.platform == "win32", reason="ctypes catches the fault"),
        ),
    ],
)
def test_failing_python_code_marks_only_its_node(editor, numbers, body, reason, line):
    code = f"import ctypes, os, sys\ndef broken(x):\n    {body}\n"
    editor.load(drawn(numbers, ("Python", {"function": code})))
    status = editor.session.status("python")
    assert reason in status.error and status.error_line == line
    assert editor.session.status("arrays").sample_text == "0\n1"


@pytest.mark.parametrize("ending", ["stop", "edit"])
@pytest.mark.parametrize("kind", ["Python", "generator"])
def test_an_endless_loop_is_ended(editor, numbers, tmp_path, ending, kind):
    marker = tmp_path / "pid"
    code = (
        f"import os, pathlib\ndef spin(*x):\n    pathlib.Path({str(marker)!r}).write_text(str(os.getpid()))\n"
    )
    code += "    while True: pass\n"
    name, mended = ("function", "lambda x: x + 5") if kind == "Python" else ("source", "lambda: [5, 6]")
    editor.session.reset(drawn(*[numbers] * (kind == "Python"), (kind, {name: code})))
    editor.until(lambda: marker.exists() and marker.read_text())
    spinning = int(marker.read_text())
    if ending == "stop":
        editor.runner.stop()
    else:
        editor.edit(kind.lower(), name, mended)
    editor.settle()
    editor.until(lambda: not psutil.pid_exists(spinning))
    status = editor.session.status(kind.lower())
    assert not status.busy and not status.error
    assert status.sample_text == ("" if ending == "stop" else "5\n6")


def test_untrusted_code_does_not_run_and_the_rest_previews(editor, numbers, tmp_path):
    code = f"lambda x: open({str(tmp_path / 'ran')!r}, 'w').close() or x"
    editor.load(drawn(numbers, ("Python", {"function": code})), trusted=False)
    assert "trust" in editor.session.status("python").error and editor.session.status("arrays").sample_text
    assert not (tmp_path / "ran").exists()
    editor.session.set_trusted(True)
    editor.settle()
    assert (tmp_path / "ran").exists() and not editor.session.status("python").error


def test_with_live_preview_off_thumbnails_wait_for_a_refresh(editor, photos):
    editor.load(classification(photos))
    editor.session.set_live(False)
    editor.edit("random_resized_crop", "size", 16)
    editor.settle()
    status = editor.session.status
    assert editor.bridge.held and status("normalize").thumbnails[0].width() == 24
    assert status("normalize").schema["image"].shape[0] == 16
    editor.bridge.refresh()
    editor.settle()
    assert not editor.bridge.held and status("normalize").thumbnails[0].width() == 16


def hook_chunks(monkeypatch, hook):
    add = runs.RowCounter.add
    monkeypatch.setattr(
        runs.RowCounter, "add", lambda self, chunk, schema: (hook(chunk), add(self, chunk, schema))
    )


def test_the_final_rate_is_that_of_the_whole_run_without_its_pauses(editor, photos, monkeypatch, qtbot):
    clock, rates, gate, entered = SimpleNamespace(now=0.0), [], threading.Event(), threading.Event()
    hook_chunks(monkeypatch, lambda chunk: entered.set() or gate.wait(30))
    monkeypatch.setattr(runs, "time", SimpleNamespace(monotonic=lambda: clock.now))
    editor.load(drawn(source_of("image_folder", photos), ("take", {"count": 6}), "output"))
    editor.runner.progress.connect(lambda rows, total, rate, epoch: rates.append(rate))
    editor.runner.start()
    assert entered.wait(30)
    clock.now = 11
    editor.runner.pause()
    clock.now = 100
    editor.runner.resume()
    clock.now = 101
    with qtbot.waitSignal(editor.runner.finished, timeout=30_000):
        gate.set()
    assert rates[-1] == 6 / 12


def test_a_run_streams_the_outputs_batches_and_lists_skipped_rows(
    editor, photos, tmp_path, qtbot, monkeypatch
):
    (photos / "bee" / "003.jpg").write_bytes(b"junk")
    editor.load(classification(photos, on_error="skip"))
    rows, progress = [], []
    hook_chunks(monkeypatch, lambda chunk: rows.extend(map(chunk.row, range(len(chunk)))))
    editor.runner.progress.connect(lambda *news: progress.append(news))
    with qtbot.waitSignal(editor.runner.finished, timeout=30_000):
        editor.runner.start()
    write_document(editor.session.document, tmp_path / "saved.feedline")
    assert_same_rows(rows, list(fl.load(tmp_path / "saved.feedline")))
    assert progress[-1][:2] == (5, 5) and progress[-1][2] > 0
    assert [row.place.endswith("003.jpg") for row in editor.runner.skipped] == [True]
    assert editor.runner.state == "idle"


def test_a_run_pauses_resumes_and_stops(editor, numbers, qtbot, monkeypatch):
    editor.load(drawn(numbers, ("repeat", {"count": -1}), "output"))
    chunks, runner = [], editor.runner
    hook_chunks(monkeypatch, lambda chunk: chunks.append(len(chunk)))
    runner.start()
    editor.until(lambda: chunks)
    runner.pause()
    paused_at = len(chunks)
    qtbot.wait(60)
    assert runner.state == "paused" and len(chunks) <= paused_at + 1
    runner.start()
    editor.until(lambda: len(chunks) > paused_at + 5)
    runner.stop()
    editor.settle()
    assert runner.state == "idle"


def test_a_run_that_meets_a_bad_row_marks_the_node(editor, photos, qtbot):
    (photos / "cat" / "011.jpg").write_bytes(b"junk")
    editor.load(drawn(source_of("image_folder", photos), "Decode", "output"))
    assert not editor.session.status("decode").error
    with qtbot.waitSignal(editor.runner.failed, timeout=30_000) as failed:
        editor.runner.start()
    assert failed.args[0].origin == "decode" and "011.jpg" in editor.session.status("decode").error
