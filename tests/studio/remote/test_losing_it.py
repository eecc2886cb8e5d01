import os
import random
import signal

import psutil
import pytest

from feedline.document.model import edits
from feedline.service.address import Address
from feedline_studio.preview import connection as connections
from feedline_studio.preview import requests
from support.hosts import are_gone, connect, serve_command
from support.previews import classification, drawn, photo_folder

CROP = "random_resized_crop"


def edit(user, node, name, value):
    user.session.apply("Edit", edits.set_param(user.session.document, node, name, value))


def family(pid):
    return [psutil.Process(pid), *psutil.Process(pid).children(recursive=True)]


def shows(user, side):
    cell = user.window.show_panel("Samples").grid.cells.get((0, 0))
    return cell and cell.sample.pictures[0].size == (side, side) and user.window.bridge.idle


@pytest.mark.parametrize("host", ["", "gpu-box"])
def test_kills_and_cuts_at_random_moments_lose_no_edit_and_leave_no_process(
    user, quick_engines, home, host, monkeypatch
):
    monkeypatch.setattr(connections, "_RETRY_MS", (0,))
    rng, connection, seen = random.Random(host), user.session.requests.connection, []
    connect(user, host=host)
    user.begin(classification(photo_folder(home / "photos", per_class=3)), "output")
    for side in range(15, 22):
        user.until(lambda: connection.state == "ready")
        edit(user, CROP, "size", side)
        user.window.show_panel(rng.choice(["Samples", "Samples", "Passes", "Code", "Profile"]))
        if rng.random() < 0.3:
            user.window.run()
        user.qtbot.wait(rng.randrange(1, 60))
        link = connection.transport
        seen += family(link.process.pid)
        if rng.random() < 0.5:
            link.process.kill()
        else:
            link.process.stdin.close()
        edit(user, "output", "seed", side)
        user.until(lambda link=link: connection.transport is not link)
    user.until(lambda: shows(user, 21))
    assert user.session.undo_stack.count() == 14 and user.params("output")["seed"] == 21
    assert not any(
        user.session.status(node).error or user.session.status(node).busy
        for node in user.session.document.nodes
    )
    assert user.window.connecting.banner.isHidden() and not user.window.runner.active and not user.told
    user.until(lambda: are_gone(seen))


def test_a_frozen_engine_holds_up_neither_edits_nor_closing(user, quick_engines, numbers):
    connect(user, host="")
    user.until(lambda: user.session.requests.connection.state == "ready")
    processes = family(pid := user.session.requests.connection.transport.process.pid)
    os.kill(pid, signal.SIGSTOP)
    user.begin(drawn(numbers, "batch"))
    for size in range(3):
        user.session.apply(
            "Edit", edits.update(user.session.document, "batch", extra={"filler": str(size) * 10**6})
        )
    user.answers.append("Discard")
    assert user.window.close()
    user.until(lambda: are_gone(processes))


def test_a_crash_or_a_stuck_call_in_a_plugin_costs_the_engine_and_not_the_window(
    user, ssh, home, numbers, monkeypatch
):
    monkeypatch.setattr(requests, "_STUCK_SECONDS", 0.1)
    monkeypatch.setattr(connections, "_MOST_ENDS", 1)
    banner, connection = user.window.connecting.banner, user.session.requests.connection
    connect(user, serve_command(home))
    user.begin(drawn(numbers, ("Moody", {"mood": "crash", "marker": str(home / "stuck")})))
    user.until(lambda: "stays off until the next edit" in banner.label.text())
    assert "Segmentation fault" in banner.label.text() and "moody.py" in connection.ending.details

    edit(user, "moody", "mood", "stuck")
    user.until((home / "stuck").exists)
    stuck = family(connection.transport.process.pid)
    user.window.menus.stop.trigger()
    user.until(lambda: are_gone(stuck))
    edit(user, "moody", "mood", "fine")
    user.until(lambda: user.session.status("moody").sample_text == "1\n2" and banner.isHidden())


def test_when_its_input_ends_the_engine_and_all_that_user_code_started_end_too(user, numbers, home):
    code = (
        "import pathlib, subprocess\ndef spin(x):\n    subprocess.Popen(['sleep', '600'])\n"
        f"    pathlib.Path({str(home / 'spinning')!r}).touch()\n    while True: pass\n"
    )
    user.window.connecting.go_to(Address())
    user.begin(drawn(numbers, ("Python", {"function": code})))
    user.until((home / "spinning").exists)
    process = user.session.requests.connection.transport.process
    processes = family(process.pid)
    assert "sleep" in [each.name() for each in processes]
    assert not [each for each in processes if each.net_connections("all")]
    user.window.bridge.shutdown()
    user.until(lambda: are_gone(processes))
