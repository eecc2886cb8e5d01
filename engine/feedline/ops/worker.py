"""A Python process that runs users' code, so that a crash or an endless loop stays in it."""

from __future__ import annotations

import faulthandler
import os
import pickle
import re
import signal
import subprocess
import sys
import threading
import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from io import BufferedReader
from typing import Any, cast

from feedline.errors import DataError, FeedlineError
from feedline.ops.stopping import STOP_WANTED
from feedline.ops.transform import failure_from

_START = (
    "import sys; sys.path[:] = sys.argv[2:]; "
    "import signal; signal.signal(signal.SIGINT, signal.SIG_IGN); "  # Ctrl-C is for the parent to act on
    "from feedline.ops.worker import serve; serve(int(sys.argv[1]))"
)
_READY = b"feedline: replies follow\n"
"""What comes before it was printed while Python started, by a sitecustomize or a debugger."""
_WINDOWS_CRASHES = 0xC0000000
"""Exit codes from here on are the system's own, such as for an access violation."""


_SERVING = threading.Event()


def is_worker() -> bool:
    """Whether this process is one, and so runs one call at a time."""
    return _SERVING.is_set()


class WorkerTraceback(Exception):
    """The cause of an error in a worker process. `frames` has the file name and line of each call."""

    def __init__(self, text: str, frames: list[tuple[str, int]]) -> None:
        super().__init__(text, frames)
        self.frames = frames

    def __str__(self) -> str:
        return f"\n{self.args[0]}"


class Worker:
    """A plain subprocess: multiprocessing would run the user's script again in it."""

    def __init__(self) -> None:
        self._process = subprocess.Popen(
            [sys.executable, "-c", _START, str(os.getpid()), *map(str, sys.path)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL if sys.__stderr__ is None else None,  # pythonw has none to inherit
        )
        self._defined: set[int] = set()
        self._timed_out = self._is_ready = False

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    def define(self, key: int, packed: bytes) -> None:
        """Send a function, made by `pack`, unless it is there already."""
        if key not in self._defined:
            if forget := len(self._defined) >= 64:
                self._defined.clear()
            self._ask(("define", key, packed, forget), None)
            self._defined.add(key)

    def call(self, key: int, arguments: tuple[Any, ...], timeout: float | None = None) -> Any:
        return self._ask(("call", key, arguments, False), timeout)

    def kill(self) -> None:
        """Safe from any thread. A call under way ends with an error."""
        self._process.kill()
        self._process.wait()

    def close(self) -> None:
        self.kill()
        with suppress(OSError), self._process:  # closes the pipes
            pass

    def _time_out(self) -> None:
        self._timed_out = True
        self.kill()

    def _ask(self, request: tuple[Any, ...], timeout: float | None) -> Any:
        assert self._process.stdin is not None and self._process.stdout is not None
        replies, crash = cast(BufferedReader, self._process.stdout), None
        timer = None if timeout is None else threading.Timer(timeout, self._time_out)
        try:
            if timer is not None:
                timer.name, timer.daemon = "feedline-timeout", True
                timer.start()
            self._is_ready = self._is_ready or any(line.endswith(_READY) for line in replies)
            pickle.dump(request, self._process.stdin, protocol=5)
            self._process.stdin.flush()
            if replies.peek(1)[:1] not in (pickle.PROTO, b""):
                crash = _crash_report(replies.read().decode(errors="replace"))
            result, problem = pickle.load(replies)
        except (OSError, EOFError, ValueError, pickle.UnpicklingError):
            with suppress(subprocess.TimeoutExpired):
                self._process.wait(1)
            self.kill()
            raise DataError(self._cause_of_death(timeout)) from crash
        finally:
            if timer is not None:
                timer.cancel()
                timer.join()
        if problem is not None:
            reason, node, cause = problem
            raise DataError(reason, node=node) from cause
        return result

    def _cause_of_death(self, timeout: float | None) -> str:
        code = self._process.returncode
        if self._timed_out:
            return f"the function did not return within the timeout of {timeout:g} s."
        if code < 0:
            return f"the function crashed its process ({signal.strsignal(-code)})."
        if code >= _WINDOWS_CRASHES:
            return f"the function crashed its process (status {code:#x})."
        return f"the function ended its process with exit code {code}."


def _crash_report(text: str) -> WorkerTraceback:
    """From what faulthandler wrote in place of a reply. It lists the latest call first."""
    frames = re.findall(r'File "(.*)", line (\d+) in', text)
    return WorkerTraceback(text, [(filename, int(line)) for filename, line in reversed(frames)])


@contextmanager
def watched_worker() -> Iterator[Worker]:
    """A worker that is killed as soon as this thread's work is cancelled."""
    worker, stop_wanted, finished = Worker(), STOP_WANTED.get(), threading.Event()

    def watch() -> None:
        while not finished.wait(0.02):
            if stop_wanted():
                worker.kill()

    watcher = threading.Thread(target=watch, name="feedline-watcher", daemon=True)
    watcher.start()
    try:
        yield worker
    finally:
        finished.set()
        watcher.join()
        worker.close()


def pack(function: Callable[..., Any]) -> bytes:
    import cloudpickle

    try:
        return bytes(cloudpickle.dumps(function))
    except Exception as error:
        raise DataError(
            f"the function cannot be sent to a worker process ({error}). Run it in threads, "
            "or have it open what it needs when it is called."
        ) from error


def serve(parent: int) -> None:
    _SERVING.set()
    os.environ.setdefault("NO_ALBUMENTATIONS_UPDATE", "1")  # or each worker that imports it asks a server
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    if sys.platform != "win32":  # there it also reports faults that are handled, and a reply would follow
        faulthandler.enable(replies, all_threads=False)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)  # what the function prints must not mix with the replies
    if hasattr(sys.stdout, "reconfigure"):
        sys.stdout.reconfigure(line_buffering=True, errors="backslashreplace")
    threading.Thread(target=_exit_with_parent, args=[parent], daemon=True).start()
    functions: dict[int, Callable[..., Any]] = {}
    with suppress(EOFError, BrokenPipeError):
        replies.write(_READY)
        replies.flush()
        while True:
            verb, key, payload, forget = pickle.load(requests)
            try:
                if forget:
                    functions.clear()
                if verb == "define":
                    functions[key] = pickle.loads(payload)
                reply = pickle.dumps((functions[key](*payload) if verb == "call" else None, None), protocol=5)
            except BaseException as error:
                reply = pickle.dumps((None, _describe(error)))
            replies.write(reply)
            replies.flush()


def _describe(error: BaseException) -> tuple[str, str, WorkerTraceback]:
    failure = failure_from(error)
    raised = error.__cause__ or error if isinstance(error, FeedlineError) else error
    frames = [(frame.filename, frame.lineno or 0) for frame in traceback.extract_tb(raised.__traceback__)]
    if isinstance(raised, SyntaxError):
        frames.append((raised.filename or "", raised.lineno or 0))
    return failure.reason, failure.node, WorkerTraceback("".join(traceback.format_exception(raised)), frames)


def _exit_with_parent(parent: int) -> None:
    if sys.platform == "win32":  # where getppid never changes, and names a virtual environment's launcher
        import _winapi

        with suppress(OSError):
            handle = _winapi.OpenProcess(_winapi.SYNCHRONIZE, False, parent)
            _winapi.WaitForSingleObject(handle, _winapi.INFINITE)
    else:
        first = os.getppid()
        while os.getppid() == first:
            time.sleep(0.5)
    os._exit(1)
