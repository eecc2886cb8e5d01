"""What the editor remembers between runs."""

from __future__ import annotations

import os
from pathlib import Path

from PySide6.QtCore import QSettings, QStandardPaths

_RECENT_COUNT = 10
_host = ""


def home() -> Path:
    """The folder of the settings and the autosaves."""
    shared = QStandardPaths.writableLocation(QStandardPaths.StandardLocation.GenericDataLocation)
    return Path(os.environ.get("FEEDLINE_STUDIO_HOME") or Path(shared, "feedline"))


def store() -> QSettings:
    return QSettings(str(home() / "settings.ini"), QSettings.Format.IniFormat)


def _texts(key: str) -> list[str]:
    value = store().value(key) or []
    return [str(each) for each in (value if isinstance(value, list) else [value])]


def use_host(host: str) -> None:
    """Each machine has its own recent files."""
    global _host
    _host = host


def _recent_key() -> str:
    return f"recent on {_host.replace('/', ' ')}" if _host else "recent"


def remote_commands() -> dict[str, str]:
    """For each host that has worked, the latest first, the command that started its engine."""
    return dict(each.partition(" ")[::2] for each in _texts("hosts"))


def remember_remote(host: str, command: str) -> None:
    known = {host: command} | {name: each for name, each in remote_commands().items() if name != host}
    store().setValue("hosts", [" ".join(each) for each in known.items()][:50])


def recent_files() -> list[Path]:
    return [Path(each) for each in _texts(_recent_key())]


def remember_file(path: Path) -> None:
    paths = [path, *(each for each in recent_files() if each != path)]
    store().setValue(_recent_key(), [str(each) for each in paths[:_RECENT_COUNT]])


def forget_file(path: Path) -> None:
    store().setValue(_recent_key(), [str(each) for each in recent_files() if each != path])


def trusted_code() -> list[str]:
    """A digest of the path and the code of each file that the user wrote or trusted."""
    return _texts("trusted")


def remember_trust(digest: str) -> None:
    store().setValue("trusted", list(dict.fromkeys([digest, *trusted_code()]))[:200])
