"""Running scripts under real MindSpore, TensorFlow and PyTorch, each in an environment of its own."""

import os
import subprocess
import sys
from pathlib import Path

import pytest


def peer_python(name):
    """$FEEDLINE_PEERS/NAME/bin/python. PyTorch is installed beside Feedline, since the engine uses it too."""
    if name == "torch":
        pytest.importorskip("torchvision")
        return sys.executable
    python = Path(os.environ.get("FEEDLINE_PEERS", ".venv-peers"), name, "bin", "python").absolute()
    if not python.exists():
        pytest.skip(f"no {name} environment at {python}")
    return str(python)


def run_peer(name, script, *args, env=None):
    """The script's standard output."""
    done = subprocess.run(
        [peer_python(name), "-c", script, *map(str, args)],
        capture_output=True,
        text=True,
        timeout=600,
        env={**os.environ, **(env or {})},
    )
    assert done.returncode == 0, done.stderr[-4000:]
    return done.stdout
