"""`feedline serve`: the process around a Server. It keeps the pipes clean, and leaves nothing running."""

from __future__ import annotations

import faulthandler
import os
import select
import signal
import sys
import time
from contextlib import suppress
from typing import NoReturn

from feedline.service.address import GREETING, build_name

_GRACE_MS = 4000
_M_ARENA_MAX = -8


def share_one_heap() -> None:
    """Call it before any thread starts.

    glibc gives threads heaps of their own, up to eight a core, and what is freed in one serves no other.
    Cached rows outlive the threads that made them, so each heap would grow towards the size of the cache.
    """
    import ctypes

    if sys.platform == "linux" and hasattr(libc := ctypes.CDLL(None), "mallopt"):
        libc.mallopt(_M_ARENA_MAX, 1)


def serve() -> NoReturn:
    """Answer requests from standard input on standard output, until the input ends."""
    requests, replies = os.dup(0), os.dup(1)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)  # what user code prints, even from C, must not mix with the replies
    sys.stdout = sys.stderr
    if sys.platform != "win32":
        faulthandler.enable(all_threads=False)
        _start_janitor(requests, replies)
    share_one_heap()
    from feedline.service.server import Server

    with suppress(OSError), os.fdopen(replies, "wb") as out:
        out.write(GREETING + build_name().encode() + b"\n")
        out.flush()
        Server(os.fdopen(requests, "rb"), out).run()
        os._exit(0)  # a thread may be stuck in a native call, or in a write that nobody reads
    os._exit(0)


def _start_janitor(requests: int, replies: int) -> None:
    """A process that kills this one's group once the pipe closes or this one ends.

    No thread could do that while a native call holds the interpreter's lock, or after a crash.
    """
    with suppress(OSError):  # the leader of a session has its own group already
        os.setpgid(0, 0)
    alive, held = os.pipe()
    if os.fork():
        os.close(alive)
        os.register_at_fork(after_in_child=lambda: _let_go(requests, replies, held))
        return
    try:
        for each in (held, replies, 1, 2):
            os.close(each)
        hung_up, watch = select.POLLHUP | getattr(select, "POLLRDHUP", 0), select.poll()
        watch.register(alive, hung_up)
        watch.register(requests, hung_up)
        while not watch.poll():  # not every system sleeps through the arrival of data
            time.sleep(0.05)
        watch.unregister(requests)
        watch.poll(_GRACE_MS)
        os.killpg(0, signal.SIGKILL)
    finally:
        os._exit(0)


def _let_go(*descriptors: int) -> None:
    """A process that user code forks must not keep the pipes open."""
    nothing = os.open(os.devnull, os.O_RDWR)
    for each in descriptors:
        os.dup2(nothing, each, inheritable=False)
