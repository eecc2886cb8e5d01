"""The ways in which the editor's tests reach the engine."""

import multiprocessing
import os
import subprocess
import sys
from multiprocessing import forkserver

import pytest

from feedline.ops import Op
from feedline.service import address, codec
from feedline.service.engine import Engine
from feedline.service.request import Request, Snapshot
from feedline_studio.preview import connection, requests


def in_threads(monkeypatch):
    """Every request and reply is written and read back, so one that could not cross a pipe fails its test."""
    refused = []

    def crossed(value, annotation):
        try:
            return codec.decode(codec.encode(value), annotation)
        except Exception as error:
            refused.append(f"{type(value).__name__} as {annotation}: {error}")
            return value

    class CheckedEngine(Engine):
        def __init__(self, deliver):
            def check(number, outcome, value):
                deliver(number, outcome, crossed(value, self.kinds[number].outcome_types()[outcome]))

            super().__init__(check)
            self.kinds, self.checked = {}, 0

        def submit(self, channel, number, snapshot, request):
            self.kinds[number] = type(request)
            if snapshot.number > self.checked:
                self.checked = crossed(snapshot, Snapshot).number
            super().submit(channel, number, snapshot, crossed(request, Request))

    monkeypatch.setattr(connection, "Engine", CheckedEngine)
    yield "threads"
    assert not refused


def in_a_child(monkeypatch, context):
    """A test that patches the engine, or declares an op, skips itself: a child would not see that."""
    init, patch = requests.Requests.__init__, monkeypatch.setattr

    def connected(self, parent=None):
        init(self, parent)
        self.connection.open(address.Address())

    def patch_editor_only(target, *arguments, **options):
        name = target if isinstance(target, str) else getattr(target, "__module__", None) or target.__name__
        if name.startswith("feedline."):
            pytest.skip("it patches the engine")
        patch(target, *arguments, **options)

    def declared(cls, **options):
        if not cls.__module__.startswith("feedline."):
            pytest.skip("it declares an op")
        subclassed.__func__(cls, **options)

    subclassed = vars(Op)["__init_subclass__"]
    patch(Op, "__init_subclass__", classmethod(declared))
    patch(requests.Requests, "__init__", connected)
    if context is not None:
        patch(address.Address, "start", lambda self, may_ask=True: Forked(context))
    patch(monkeypatch, "setattr", patch_editor_only)
    yield "child"


def fork_server():
    """A process that has imported the engine, so that a test's child starts in milliseconds."""
    if sys.platform != "linux":
        yield None
        return
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["support.warm_engine"])
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTHONPATH", os.pathsep.join(sys.path))
        forkserver.ensure_running()
    yield context
    forkserver._forkserver._stop()


class Forked:
    """As much of a Popen as a Link uses."""

    def __init__(self, context):
        from support.warm_engine import serve_on

        pipes = [context.Pipe(duplex=False) for _ in range(3)]
        theirs, ours = [pipes[0][0], pipes[1][1], pipes[2][1]], [pipes[0][1], pipes[1][0], pipes[2][0]]
        self._process = context.Process(target=serve_on, args=(theirs, dict(os.environ)))
        self._process.start()
        self.pid, self.kill = self._process.pid, self._process.kill
        modes = zip(ours, ("wb", "rb", "rb"), strict=True)
        self.stdin, self.stdout, self.stderr = (os.fdopen(os.dup(end.fileno()), mode) for end, mode in modes)
        for end in (*theirs, *ours):
            end.close()

    def wait(self, timeout=None):
        self._process.join(timeout)
        if self._process.exitcode is None:
            raise subprocess.TimeoutExpired("engine", timeout)
        return self._process.exitcode
