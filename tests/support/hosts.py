"""A host for the editor to connect to, and a plugin that only it has."""

import os
import shlex
import shutil
import sys
from contextlib import suppress

import psutil

from feedline.service.address import Address

PLUGIN = '''
import ctypes, enum, os, pathlib
from feedline.ops import Transform, param

class Mood(enum.Enum):
    FINE = "fine"
    LOUD = "loud"
    CRASH = "crash"
    STUCK = "stuck"

class Moody(Transform):
    """Adds a number, as the mood takes it."""

    category = "On the host"
    amount: int = param("How much.", default=1, minimum=0)
    mood: Mood = param("What else it does.", default=Mood.FINE)
    marker: str | pathlib.Path | None = param("Made once it is stuck.", default=None)

    def apply(self, values, draw, specs):
        if self.mood is Mood.LOUD:
            print("from Python")
            os.write(1, b"from C\\n")
        if self.mood is Mood.CRASH:
            ctypes.string_at(0)
        if self.mood is Mood.STUCK:
            self.marker.touch()
            ctypes.PyDLL(None).sleep(600)  # it keeps the interpreter's lock
        return [each + self.amount for each in values]
'''


def serve_command(home, *plugins):
    """For a shell: an engine that lives in `home`, with Moody and these files as plugins."""
    site, names = home / ".site", ["moody", *(each.stem for each in plugins)]
    (info := site / "moody-1.dist-info").mkdir(parents=True, exist_ok=True)
    (info / "METADATA").write_text("Name: moody\nVersion: 1\n")
    (info / "entry_points.txt").write_text(
        "[feedline.plugins]\n" + "".join(f"{each} = {each}\n" for each in names)
    )
    for each in plugins:
        shutil.copy(each, site)
    (site / "moody.py").write_text(PLUGIN)
    path = os.pathsep.join([str(site), *map(os.path.abspath, sys.path)])
    words = ["env", f"HOME={home}", f"PYTHONPATH={path}", sys.executable, "-m", "feedline", "serve"]
    return f"cd {shlex.quote(str(home))} && exec {shlex.join(words)}"


def put_ssh_on_path(monkeypatch, folder, script):
    folder.mkdir(exist_ok=True)
    (folder / "ssh").write_text(f"#!/bin/sh\n{script}\n")
    (folder / "ssh").chmod(0o755)
    monkeypatch.setenv("PATH", f"{folder}{os.pathsep}{os.environ['PATH']}")


def connect(user, command="feedline serve", host="gpu-box"):
    user.window.connecting.go_to(Address(host, command))
    user.until(lambda: user.session.disk.host == host)


def are_gone(processes):
    for each in processes:
        with suppress(psutil.NoSuchProcess):
            if each.status() != psutil.STATUS_ZOMBIE:
                return False
    return True
