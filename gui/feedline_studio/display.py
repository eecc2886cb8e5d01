"""Finding out why a window cannot open, before Qt aborts the process with a message that misleads."""

from __future__ import annotations

import ctypes
import importlib
import os
import re
import shutil
import socket
import subprocess
import sys
import threading
from pathlib import Path

_HEADLESS = (
    "Without a display, `feedline run`, `export`, `check`, `explain`, `profile` and `preview` all work."
)
_PATIENCE_SECONDS = 5
_RENAMED_PACKAGES = {"libglib-2.0.so.0": "libglib2.0-0", "libgthread-2.0.so.0": "libglib2.0-0"}


def why_no_window() -> str | None:
    """What keeps the editor from opening and what to do about it, or None if nothing does."""
    on_linux = sys.platform.startswith("linux")
    platforms = _platforms()
    if on_linux and not platforms:
        return f"there is no display (no DISPLAY or WAYLAND_DISPLAY). Over SSH, use `ssh -X`.\n{_HEADLESS}"
    try:
        importlib.import_module("PySide6.QtWidgets")
    except ModuleNotFoundError as error:
        return f"{error.name} is not installed. Install it with `pip install PySide6-Essentials`."
    except ImportError as error:
        return _explain_library(str(error), error.path)
    if not on_linux:
        return None
    problems = []
    for platform in platforms:
        problem = _platform_problem(platform)
        if problem is None:
            return None
        problems.append(problem)
    return "\n".join(problems)


def _platforms() -> list[str]:
    """The platform plugins that Qt will try."""
    if chosen := os.environ.get("QT_QPA_PLATFORM"):
        return [each.partition(":")[0].lower() for each in chosen.split(";") if each]
    variables = {"wayland": "WAYLAND_DISPLAY", "xcb": "DISPLAY"}
    return [platform for platform, variable in variables.items() if os.environ.get(variable)]


def _platform_problem(platform: str) -> str | None:
    from PySide6.QtCore import QLibraryInfo

    folder = Path(QLibraryInfo.path(QLibraryInfo.LibraryPath.PluginsPath), "platforms")
    family = platform.partition("-")[0]
    plugin = min(folder.glob(f"libq{family}*.so"), key=lambda path: len(path.name), default=None)
    if plugin is None:
        return f"Qt has no platform plugin {platform!r} in {folder}. Unset QT_QPA_PLATFORM."
    try:
        ctypes.CDLL(str(plugin))
    except OSError as error:
        return _explain_library(str(error), str(plugin))
    if family == "xcb" and not _x_server_answers():
        return _explain_silence("DISPLAY")
    if family == "wayland" and not _compositor_answers():
        return _explain_silence("WAYLAND_DISPLAY")
    return None


def _explain_silence(variable: str) -> str:
    if not os.environ.get(variable):
        return f"there is no display: {variable} is not set.\n{_HEADLESS}"
    return (
        f"the display {os.environ[variable]!r} does not answer. "
        f"Check {variable}, and that its server is running and lets you in.\n{_HEADLESS}"
    )


def _explain_library(complaint: str, needed_by: str | None) -> str:
    """The loader names only the first library that it lacks; ldd names the others."""
    named = re.match(r"(?:[^:]*/)?(lib[\w.+-]+\.so[\d.]*): ", complaint)
    if named is None or named[1].startswith(("libQt6", "libq")):
        return f"Qt cannot be loaded: {complaint}"
    missing = [named[1]]
    if needed_by and shutil.which("ldd"):
        listing = subprocess.run(["ldd", needed_by], capture_output=True, text=True, check=False).stdout
        missing = list(dict.fromkeys(missing + re.findall(r"(\S+) => not found", listing)))
    return (
        f"Qt needs the system librar{'ies' if missing[1:] else 'y'} {', '.join(missing)} ({complaint}).\n"
        f"On Debian or Ubuntu: sudo apt install {' '.join(map(_debian_package, missing))}\n"
        f"On Fedora: sudo dnf install {' '.join(f'/usr/lib64/{name}' for name in missing)}"
    )


def _debian_package(library: str) -> str:
    stem, _, version = library.lower().partition(".so")
    dash = "-" if stem[-1].isdigit() else ""
    return _RENAMED_PACKAGES.get(library, stem + dash + version.lstrip("."))


def _x_server_answers() -> bool:
    """The connection stays open, since an X server resets when its last client leaves."""
    xcb = ctypes.CDLL("libxcb.so.1")
    xcb.xcb_connect.restype = ctypes.c_void_p
    xcb.xcb_connection_has_error.argtypes = [ctypes.c_void_p]
    errors: list[int] = []

    def connect() -> None:
        errors.append(xcb.xcb_connection_has_error(xcb.xcb_connect(None, None)))

    attempt = threading.Thread(target=connect, name="feedline-display", daemon=True)
    attempt.start()
    attempt.join(_PATIENCE_SECONDS)
    return errors == [0]


def _compositor_answers() -> bool:
    address = Path(os.environ.get("XDG_RUNTIME_DIR", ""), os.environ.get("WAYLAND_DISPLAY", "wayland-0"))
    with socket.socket(socket.AF_UNIX) as connection:
        connection.settimeout(_PATIENCE_SECONDS)
        try:
            connection.connect(str(address))
        except OSError:
            return False
    return True
