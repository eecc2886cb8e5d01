"""Where an engine runs: how to start it, and what to tell the user when it ends. It is quick to import."""

from __future__ import annotations

import re
import signal
import subprocess
import sys
import zlib
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import feedline
from feedline.errors import FeedlineError

GREETING = b"feedline serve: messages follow, from version "
"""What comes before it was printed by a login script or while Python started."""
USUAL_COMMAND = "feedline serve"
_INSTALL = "pip install ./engine"
_CHILD = "import sys; sys.path[:] = sys.argv[1:]; from feedline.service.serving import serve; serve()"
_SSH_OPTIONS = (
    "RemoteCommand=none",
    "ClearAllForwardings=yes",
    "ServerAliveInterval=5",
    "ControlMaster=no",  # or ending it would end the user's other sessions; it still joins a master
    "LogLevel=INFO",  # why it failed is told from what it prints
)
_UNATTENDED = ("BatchMode=yes", "ConnectTimeout=20")
"""The timeout would also run while somebody types a jump host's password."""
_SSH_FAILED, _NOT_FOUND = 255, (126, 127)


@cache
def build_name() -> str:
    """The version and a checksum of the source, since two commits may differ in what they send."""
    checksum = 0
    for path in sorted(Path(feedline.__file__).parent.rglob("*.py"), key=Path.as_posix):
        checksum = zlib.crc32(path.read_bytes().replace(b"\r", b""), checksum)
    return f"{feedline.__version__} (build {checksum:08x})"


@dataclass(frozen=True)
class Ending:
    reason: str
    """What happened, and what to do."""
    may_pass: bool = True
    """Trying again may be all that it takes."""
    details: str = ""
    """The last of what the process printed."""


@dataclass(frozen=True)
class Address:
    """An ssh host, or without one a child process of the editor."""

    host: str = ""
    command: str = USUAL_COMMAND
    """For the shell on that host."""

    def __post_init__(self) -> None:
        if self.host and not re.fullmatch(r"[\w\[][\w.@:%/\[\]+-]*", self.host):
            raise FeedlineError(
                f"{self.host!r} is no host. Write it as for ssh: a name from ~/.ssh/config, user@host, "
                "or ssh://user@host:port."
            )
        if not self.command.strip() or "\0" in self.command:
            raise FeedlineError(f"the remote command must start the engine, as {USUAL_COMMAND!r} does.")

    def arguments(self, may_ask: bool = True) -> list[str]:
        """Without `may_ask`, ssh fails where it would ask for a password."""
        if not self.host:
            return [sys.executable, "-c", _CHILD, *map(str, sys.path)]
        options = [*_SSH_OPTIONS, *_UNATTENDED * (not may_ask)]
        return ["ssh", "-T", *(f"-o{each}" for each in options), "--", self.host, self.command]

    def start(self, may_ask: bool = True) -> subprocess.Popen[bytes]:
        pipe = subprocess.PIPE
        return subprocess.Popen(self.arguments(may_ask), stdin=pipe, stdout=pipe, stderr=pipe)

    def not_started(self, error: OSError) -> Ending:
        if self.host:
            return Ending(f"ssh cannot be run: {error.strerror}. Install the OpenSSH client.", False)
        return Ending(f"The engine cannot be started: {error.strerror}. Try feedline --in-process.", False)

    def other_build(self, theirs: str) -> Ending:
        return Ending(
            f"{self.host} has Feedline {theirs}, and this editor is {build_name()}. Install the same in both "
            f"places: on {self.host}, run '{_INSTALL}' in a checkout of this editor's version.",
            False,
        )

    def ended(self, code: int | None, printed: str, had_greeted: bool) -> Ending:
        """Why the pipe closed, told from the exit code and standard error."""
        host, last = self.host, printed.strip().rpartition("\n")[2].strip()[:300]
        said = f" ({last})" if last else ""
        if had_greeted and host and code in (_SSH_FAILED, None):
            # ssh gives that code for a command that a signal has ended, too.
            return Ending(f"The connection to {host} was lost, or the engine there crashed.", True, printed)
        if had_greeted or not host:
            how = (
                f"crashed ({signal.strsignal(-code)})"
                if code and code < 0
                else f"ended with exit code {code}"
            )
            return Ending(f"The engine{f' on {host}' * bool(host)} {how}.", had_greeted, printed)
        if code == _SSH_FAILED and "Host key verification failed" in printed:
            reason = f"ssh does not trust the key of {host}. Run 'ssh {host}' in a terminal to see why."
        elif code == _SSH_FAILED and re.search(
            "Permission denied|authentication fail", printed, re.IGNORECASE
        ):
            reason = (
                f"{host} refused the login{said}. Check that 'ssh {host}' works in a terminal, "
                "and add your key with ssh-add."
            )
        elif code == _SSH_FAILED:
            return Ending(f"{host} cannot be reached{said}. Check its name and your network.", True, printed)
        elif code in _NOT_FOUND or "No module named feedline" in printed:
            reason = (
                f"Feedline was not found on {host}{said}. Install it there with '{_INSTALL}' in a checkout, "
                "or give its full path as the remote command, such as '~/venv/bin/feedline serve'."
            )
        elif "No such command" in printed:
            return self.other_build("from before 'feedline serve'")
        else:
            reason = (
                f"'{self.command}' ended on {host} with exit code {code}{said}. The remote command must run "
                f"'{USUAL_COMMAND}' and pass its input and output through."
            )
        return Ending(reason, False, printed)
