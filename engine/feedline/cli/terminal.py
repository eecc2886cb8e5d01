"""What the commands print, and how they end. Results go to stdout, and all else to stderr."""

from __future__ import annotations

import errno
import json
import os
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout
from contextvars import ContextVar
from enum import IntEnum
from typing import Any, TextIO

import typer

from feedline.errors import DataError, FeedlineError, MissingExtraError

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_JSON_OUT: ContextVar[TextIO] = ContextVar("json_out")


class Exit(IntEnum):
    FINDINGS = 1
    USAGE = 2
    PIPELINE = 3
    DATA = 4
    UNAVAILABLE = 5
    INTERRUPTED = 130
    CLOSED_PIPE = 141


class UnavailableError(FeedlineError):
    """The editor or a cluster cannot be used."""


def plain(text: object) -> str:
    """Text that any terminal can print, and that cannot steer it: a file's name may hold escape codes."""
    encoding = sys.stdout.encoding or "utf-8"
    visible = _CONTROL.sub(lambda found: ascii(found[0])[1:-1], str(text))
    return visible.encode(encoding, "backslashreplace").decode(encoding)


def say(*lines: object) -> None:
    print(*map(plain, lines), sep="\n")


def say_json(result: object) -> None:
    print(json.dumps(result, indent=2), file=_JSON_OUT.get())


@contextmanager
def progress(title: str, total: int | None) -> Iterator[Callable[[int], None]]:
    """A bar, on a terminal only. Call what it gives with how much more is done."""
    if not sys.stderr.isatty():
        yield lambda amount: None
        return
    from rich import progress as bars
    from rich.console import Console

    with bars.Progress(
        bars.TextColumn("{task.description}", markup=False),
        bars.BarColumn(),
        bars.MofNCompleteColumn(),
        bars.TimeElapsedColumn(),
        bars.TimeRemainingColumn(),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
    ) as bar:
        task = bar.add_task(plain(title), total=total)
        yield lambda amount: bar.advance(task, amount)


@contextmanager
def ending_cleanly(as_json: bool = False) -> Iterator[None]:
    """Turn what can go wrong in a command into a sentence and an exit code."""
    _JSON_OUT.set(sys.stdout)
    try:
        try:
            with redirect_stdout(sys.stderr if as_json else sys.stdout):  # users' functions may print
                yield
        except OSError as error:
            if _is_closed_pipe(error):
                raise
            reason = f"{error.strerror or error}. Check the path, its permissions and the free space."
            _fail(DataError(reason, place=str(error.filename or "")), as_json)
        except FeedlineError as error:
            _fail(error, as_json)
        finally:
            sys.stdout.flush()
    except KeyboardInterrupt:
        print("feedline: interrupted.", file=sys.stderr)
        raise typer.Exit(Exit.INTERRUPTED) from None
    except OSError as error:
        if not _is_closed_pipe(error):
            raise
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Python flushes again at exit
        raise typer.Exit(Exit.CLOSED_PIPE) from None


def _is_closed_pipe(error: OSError) -> bool:
    """Windows reports it as an invalid argument. So it does a bad path, but then it names the path."""
    on_windows = sys.platform == "win32" and error.errno == errno.EINVAL and error.filename is None
    return on_windows or isinstance(error, BrokenPipeError)


def _fail(error: FeedlineError, as_json: bool) -> None:
    code = Exit.DATA if isinstance(error, DataError) else Exit.PIPELINE
    if isinstance(error, MissingExtraError | UnavailableError):
        code = Exit.UNAVAILABLE
    node = f" (node {error.origin})" if error.origin and error.origin != error.node else ""
    print(plain(f"feedline: {error}{node}"), file=sys.stderr)
    if as_json:
        say_json({"error": {"type": type(error).__name__, **located(error)}})
    raise typer.Exit(code)


def located(fault: Any) -> dict[str, str]:
    """An error or a skipped row, for JSON."""
    return {name: getattr(fault, name) for name in ("node", "origin", "place", "reason")}
