"""Through OpenSSH's own client and server, on loopback, with keys and configuration made for the test."""

import getpass
import os
import shutil
import socket
import subprocess
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import psutil
import pytest

import feedline as fl
from feedline.document.files.saving import write_document
from feedline.document.model import edits
from feedline.service.address import Address
from feedline.service.requests.closer_looks import Picked, Zoom
from support.hosts import are_gone, connect, put_ssh_on_path, serve_command
from support.previews import classification, photo_folder

SSHD = shutil.which("sshd", path=f"{os.environ.get('PATH', '')}:/usr/sbin")
pytestmark = [pytest.mark.peers, pytest.mark.skipif(SSHD is None, reason="it needs openssh-server")]


@pytest.fixture
def sshd(tmp_path, monkeypatch, qtbot):
    for name in ("host", "user", "stranger"):
        subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", tmp_path / name], check=True)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    (tmp_path / "sshd_config").write_text(
        f"ListenAddress 127.0.0.1:{port}\nHostKey {tmp_path}/host\nAuthorizedKeysFile {tmp_path}/user.pub\n"
        "PidFile none\nStrictModes no\nUsePAM no\nPasswordAuthentication no\n"
        f"KbdInteractiveAuthentication no\nPermitUserRC no\nSetEnv HOME={tmp_path}\n"
    )
    (tmp_path / "known_hosts").write_text(f"[127.0.0.1]:{port} {(tmp_path / 'host.pub').read_text()}")
    (tmp_path / "ssh_config").write_text(
        f"Host gpu-box unknown\n IdentityFile {tmp_path}/user\n"
        f"Host stranger\n IdentityFile {tmp_path}/stranger\n"
        "Host unknown\n UserKnownHostsFile /dev/null\n"
        f"Host *\n HostName 127.0.0.1\n Port {port}\n User {getpass.getuser()}\n IdentitiesOnly yes\n"
        f" IdentityAgent none\n UserKnownHostsFile {tmp_path}/known_hosts\n GlobalKnownHostsFile /dev/null\n"
        " StrictHostKeyChecking yes\n RequestTTY force\n LogLevel QUIET\n"
    )
    put_ssh_on_path(
        monkeypatch, tmp_path / "bin", f'exec {shutil.which("ssh")} -F "{tmp_path}/ssh_config" "$@"'
    )
    if os.getuid() == 0:
        Path("/run/sshd").mkdir(exist_ok=True)  # as its service would; it refuses to start as root without
    log = tmp_path / "sshd.log"
    with subprocess.Popen([SSHD, "-D", "-f", tmp_path / "sshd_config", "-E", log]) as server:
        try:
            qtbot.waitUntil(lambda: log.exists() and "Server listening" in log.read_text(), timeout=30_000)
            yield SimpleNamespace(sessions=lambda: psutil.Process(server.pid).children(recursive=True))
        finally:
            server.terminate()


def test_the_preview_over_ssh_is_the_batch_and_a_cut_connection_comes_back(sshd, user, home):
    write_document(classification(photo_folder(home / "photos")), home / "train.feedline")
    connect(user, serve_command(home))
    assert user.window.files.open(Path("~/train.feedline"))
    user.until(lambda: user.session.status("output").thumbnails)

    before = sshd.sessions()
    user.session.requests.connection.transport.process.kill()
    user.session.apply("Edit", edits.set_param(user.session.document, "random_resized_crop", "size", 17))
    user.until(lambda: are_gone(before))
    user.until(lambda: [each.width() for each in user.session.status("output").thumbnails] == [17] * 4)

    assert user.window.files.save()
    zoomed, bridge = [], user.window.bridge
    bridge.submit("test", Zoom(Picked(bridge.target("output"), False, (0, 3))), zoomed.append)
    user.until(lambda: zoomed)
    batch = next(iter(fl.load(home / "train.feedline")))
    np.testing.assert_array_equal(
        zoomed[0][0].pictures[0].values, batch["image"][3].transpose(1, 2, 0), strict=True
    )

    after = sshd.sessions()
    assert after and user.window.close()
    user.until(lambda: are_gone(after))


@pytest.mark.parametrize(
    ("host", "advice"),
    [
        ("stranger", "refused the login"),
        ("unknown", "does not trust the key"),
        ("gpu-box", "was not found on"),
    ],
)
def test_what_ssh_really_says_is_understood(sshd, user, host, advice):
    user.window.connecting.go_to(Address(host, "/nowhere/bin/feedline serve"))
    user.until(lambda: advice in user.window.connecting.banner.label.text())


def test_a_crash_on_the_host_is_not_put_down_to_the_network_alone(sshd):
    address = Address("gpu-box", "kill -KILL $$")
    done = subprocess.run(address.arguments(), capture_output=True, text=True, stdin=subprocess.DEVNULL)
    assert "crashed" in address.ended(done.returncode, done.stderr, had_greeted=True).reason


def test_ssh_leads_no_other_sessions_and_an_unattended_attempt_gives_up(tmp_path):
    (config := tmp_path / "config").write_text("ControlMaster auto\n")
    ssh, *arguments = Address("gpu-box").arguments(may_ask=False)
    settings = subprocess.check_output([ssh, "-G", "-F", config, *arguments], text=True).splitlines()
    assert "controlmaster false" in settings and "connecttimeout none" not in settings
