import sys

import numpy as np
import pytest

from feedline.service.address import Address
from support import hosts, transports
from support.previews import source_of

collect_ignore_glob = ["test_*.py"] * (sys.platform != "linux")


@pytest.fixture
def home(tmp_path):
    (tmp_path / "home").mkdir()
    return tmp_path / "home"


@pytest.fixture
def numbers(home):
    np.save(home / "numbers.npy", np.arange(2))
    return source_of("arrays", home / "numbers.npy")


@pytest.fixture
def ssh(monkeypatch, tmp_path):
    """Stands in for ssh: it notes its arguments, and hands the last to a shell here."""
    log = tmp_path / "arguments"
    script = f'printf "%s\\n" "$@" > "{log}"\nfor last; do :; done\nexec sh -c "$last"'
    hosts.put_ssh_on_path(monkeypatch, tmp_path / "bin", script)
    return log


@pytest.fixture
def quick_engines(monkeypatch, fork_server):
    """Every address gets an engine on this machine, in milliseconds."""
    monkeypatch.setattr(Address, "start", lambda self, may_ask=True: transports.Forked(fork_server))
