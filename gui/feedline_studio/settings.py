"""What the editor remembers between runs."""

from __future__ import annotations

import os
from pathlib import Path

from PySide6.QtCore import QSettings, QStandardPaths

_RECENT_COUNT = 10


def home() -> Path:
    """The folder of the settings and the autosaves."""
    shared = QStandardPaths.writableLocation(QStandardPaths.StandardLocation.GenericDataLocation)
    return Path(os.environ.get("FEEDLINE_STUDIO_HOME") or Path(shared, "feedline"))


def store() -> QSettings:
    return QSettings(str(home() / "settings.ini"), QSettings.Format.IniFormat)


def _texts(key: str) -> list[str]:
    value = store().value(key) or []
    return [str(each) for each in (value if isinstance(value, list) else [value])]


def recent_files() -> list[Path]:
    return [Path(each) for each in _texts("recent")]


def remember_file(path: Path) -> None:
    paths = [path, *(each for each in recent_files() if each != path)]
    store().setValue("recent", [str(each) for each in paths[:_RECENT_COUNT]])


def forget_file(path: Path) -> None:
    store().setValue("recent", [str(each) for each in recent_files() if each != path])


def trusted_code() -> list[str]:
    """A digest of the path and the code of each file that the user wrote or trusted."""
    return _texts("trusted")


def remember_trust(digest: str) -> None:
    store().setValue("trusted", list(dict.fromkeys([digest, *trusted_code()]))[:200])
