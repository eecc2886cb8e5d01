import os
import sys

import pytest
from PySide6.QtWidgets import QApplication

from feedline.document.model import edits
from feedline.document.model.catalog import node_type, node_types
from feedline.errors import FeedlineError
from feedline.service.address import GREETING, Address
from feedline_studio import settings
from support.hosts import connect, serve_command
from support.previews import drawn


def test_the_menu_connects_and_the_hosts_plugin_has_a_palette_entry_a_form_and_previews(
    user, ssh, home, numbers, capsys
):
    command = f"echo Welcome; printf 'no newline'; {serve_command(home)}"
    user.window.menus.connect_to.trigger()
    dialog = QApplication.activeModalWidget()
    dialog.host.setEditText("me@gpu-box")
    dialog.command.setText(command)
    user.click(dialog.connect_button)
    user.until(lambda: user.session.disk.host)
    assert ssh.read_text().splitlines()[-3:] == ["--", "me@gpu-box", command]
    assert user.window.windowTitle().endswith("Feedline on me@gpu-box")
    assert settings.remote_commands() == {"me@gpu-box": command}

    user.begin(drawn(numbers), "arrays")
    user.add("moody")
    assert (node_type("Moody").category, "moody" in sys.modules) == ("On the host", False)
    user.set("amount", "5")
    user.until(lambda: user.session.status("moody").sample_text == "5\n6")
    user.set("marker", "~/here")
    assert user.params("moody")["marker"] == str(home / "here")
    assert user.row("mood").field.box.count() == 4

    user.session.apply("Edit", edits.set_param(user.session.document, "moody", "mood", "loud"))
    user.set("amount", "7")
    user.until(lambda: user.session.status("moody").sample_text == "7\n8")
    printed = []
    user.until(
        lambda: (
            printed.append(capsys.readouterr().err)
            or {"from Python", "from C"} <= set("".join(printed).split("\n"))
        )
    )

    user.window.menus.leave_host.trigger()
    assert "Moody" not in node_types() and user.window.windowTitle().endswith("Feedline")
    assert user.params("moody")["amount"] == 7 and user.window.files.unsaved


@pytest.mark.parametrize(
    ("command", "advice"),
    [
        ("no-such-feedline serve", "was not found on gpu-box"),
        ("echo 'me@gpu-box: Permission denied (publickey).' >&2; exit 255", "ssh-add"),
        ("echo 'Host key verification failed.' >&2; exit 255", "does not trust the key"),
        ("echo 'ssh: Could not resolve hostname' >&2; exit 255", "Check its name"),
        (f"echo '{GREETING.decode()}0.0.9'; cat >/dev/null", "has Feedline 0.0.9"),
        ("echo \"No such command 'serve'.\" >&2; exit 2", "Install the same in both"),
        ("echo 'srun: error: no such partition' >&2; exit 1", "no such partition"),
        ("yes", "is not 'feedline serve'"),
    ],
    ids=range(8),
)
def test_a_failed_connection_says_what_to_do_and_leaves_the_way_back(user, ssh, numbers, command, advice):
    user.begin(document := drawn(numbers))
    connecting = user.window.connecting
    connecting.go_to(Address("gpu-box", command))
    user.until(lambda: advice in connecting.banner.label.text())
    assert "not connected" in user.window.windowTitle() and not user.session.requests.connection.will_retry
    user.click(connecting.banner.buttons["Change…"])
    dialog = QApplication.activeModalWidget()
    assert (dialog.host.currentText(), dialog.command.text()) == ("gpu-box", command)
    dialog.reject()
    user.click(connecting.banner.buttons["Work on this computer"])
    user.settle()
    assert user.session.document is document and user.session.status("arrays").sample_text == "0\n1"
    assert connecting.banner.isHidden() and not settings.remote_commands()


def test_a_missing_ssh_is_named(user, monkeypatch):
    monkeypatch.setenv("PATH", os.devnull)
    user.window.toggle_start_page()
    user.window.connecting.go_to(Address("gpu-box"))
    banner = user.window.connecting.banner
    assert banner.isVisible() and "Install the OpenSSH client" in banner.label.text()


@pytest.mark.parametrize("host", ["-v", "a b", "a;b", "a\nb", "$(a)"])
def test_a_host_that_could_pass_for_something_else_is_refused(host):
    with pytest.raises(FeedlineError, match="is no host"):
        Address(host)


def test_code_that_was_trusted_on_a_host_does_not_run_here_unasked(user, quick_engines, numbers, home):
    code = f"lambda x: open({str(home / 'ran')!r}, 'w').close() or x"
    connect(user)
    user.window.trust.open(drawn(numbers, ("Python", {"function": code})), None, trusted=True)
    user.until((home / "ran").exists)
    user.settle()
    (home / "ran").unlink()
    user.window.connecting.go_home()
    user.until(lambda: "trust" in user.session.status("python").error and user.window.bridge.idle)
    assert not (home / "ran").exists()
