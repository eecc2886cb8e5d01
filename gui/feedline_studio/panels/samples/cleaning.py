"""What can be done with the files behind samples: copy their paths, show them, and leave them out."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path

from PySide6.QtCore import QUrl
from PySide6.QtGui import QDesktopServices, QGuiApplication
from PySide6.QtWidgets import QMenu

from feedline._wording import counted
from feedline.document.model.excluding import past_excludes, with_excluded
from feedline_studio.editing.session import Session


def exclude(session: Session, names: Mapping[str, Sequence[str]]) -> None:
    """As one undo step. `names` are by the node of their source."""
    document = session.document
    names = {source: each for source, each in names.items() if source in document.nodes}
    for source, paths in names.items():
        document = with_excluded(document, source, paths)
    rows = counted(sum(map(len, names.values())), "row")
    session.apply(f"Exclude {rows}", document)
    if session.current in names:  # the rows would stay in sight, and the next node go in ahead of the Exclude
        session.select([past_excludes(document, session.current)])
    later = (document.nodes[key] for source in names for key in document.downstream(source))
    redrawn = any(node.type == "split" and not (node.params.get("by") or node.bypassed) for node in later)
    warning = " The Split is drawn anew: set its By to keep each row on its side." * redrawn
    session.message.emit(f"Excluded {rows}. No file was changed.{warning}")


def add_file_actions(menu: QMenu, session: Session, place: str) -> None:
    if place:
        menu.addAction("Copy its location", lambda: QGuiApplication.clipboard().setText(place))
    # A table's row is named as in "a.csv, row 3". Only a folder is opened, so that nothing can be run.
    if not session.disk.host and (folder := Path(place).parent).is_absolute():
        menu.addAction("Show its folder", lambda: _show(session, folder))


def _show(session: Session, folder: Path) -> None:
    if not (folder.is_dir() and QDesktopServices.openUrl(QUrl.fromLocalFile(folder))):
        session.message.emit(f"{folder} could not be shown.")
