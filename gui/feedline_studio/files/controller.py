"""New, Open, Save and Close, and never losing work between them."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from pathlib import Path

from PySide6.QtCore import QDateTime, QLocale, QObject, Signal
from PySide6.QtWidgets import QFileDialog, QWidget

from feedline.document.files.loading import read_document
from feedline.document.files.saving import write_document
from feedline.document.model.graph import Document
from feedline.errors import FeedlineError
from feedline_studio import examples, plain, settings
from feedline_studio.banner import Banner
from feedline_studio.editing.session import Session
from feedline_studio.files.autosave import Autosave, Draft, Orphan, claim_orphans
from feedline_studio.files.trust import Trust
from feedline_studio.files.watching import DiskWatch

SUFFIX = ".feedline"
_UNTITLED = "Untitled"
_OPEN_FILTER = "Pipelines (*.feedline *.json);;All files (*)"


class Files(QObject):
    changed = Signal()
    """The name, or whether there is unsaved work."""

    def __init__(self, window: QWidget, session: Session, trust: Trust, flush: Callable[[], None]) -> None:
        """`flush` puts half-typed edits into the document."""
        super().__init__(window)
        self._window, self._session, self._trust, self._flush = window, session, trust, flush
        self.name = _UNTITLED
        self.disk_banner, self.recovery_banner = Banner(), Banner()
        self.autosave = Autosave(self)
        self.watch = DiskWatch(self)
        self._orphans: list[Orphan] = []
        self._kept = False
        session.history_changed.connect(self._keep_draft)
        self.autosave.failed.connect(session.message)
        self.watch.touched.connect(self._compare_with_disk)

    @property
    def unsaved(self) -> bool:
        return not self._session.undo_stack.isClean()

    def start(self, path: Path | None, trusted: bool = False) -> None:
        """Open the file. Without one, restore the work left by a crash, or else open the first example."""
        self._orphans = claim_orphans()
        if path is None and self._orphans:
            self._restore(self._orphans[0])
        elif not self.open(path or examples.FIRST, trusted):
            self.new()

    def new(self) -> None:
        if self.may_leave():
            self._show(Document(), None, _UNTITLED)

    def browse(self) -> None:
        chosen = QFileDialog.getOpenFileName(
            self._window, "Open a pipeline", str(working_folder(self._session)), _OPEN_FILTER
        )[0]
        if chosen:
            self.open(Path(chosen))

    def open(self, path: Path, trusted: bool = False) -> bool:
        """Examples and MindSpore's files open untitled, so that Save never writes over them."""
        path = path.absolute()
        document = self._read(path)
        if document is None or not self.may_leave():
            return False
        if orphan := next((each for each in self._orphans if each.draft.path == path), None):
            self._restore(orphan)
            return True
        if path == self._session.path:
            document = self._read(path) or document  # leaving may have saved to this very file
        bundled = examples.is_example(path)
        own = path if path.suffix.lower() == SUFFIX and not bundled else None
        self._show(document, own, path.stem, trusted or bundled)
        if not bundled:
            settings.remember_file(path)
        return True

    def save(self) -> bool:
        path = self._session.path
        if path is None:
            return self.save_as()
        if self.watch.differs() and path.exists():
            question = f"{path.name} was changed by another program."
            choice = plain.ask(
                self._window, question, "Saving replaces those changes.", ["Save As…", "Replace", "Cancel"]
            )
            if choice != "Replace":
                return choice != "Cancel" and self.save_as()
        return self._write(path)

    def save_as(self) -> bool:
        suggested = str(working_folder(self._session) / f"{self.name}{SUFFIX}")
        chosen = QFileDialog.getSaveFileName(
            self._window, "Save the pipeline", suggested, f"Pipelines (*{SUFFIX})"
        )[0]
        if not chosen:
            return False
        path = Path(chosen if chosen.lower().endswith(SUFFIX) else chosen + SUFFIX)
        # The dialog has asked only about the name as it was typed.
        return (path == Path(chosen) or may_replace(self._window, path)) and self._write(path)

    def may_leave(self) -> bool:
        """Ask about unsaved work."""
        self._flush()
        if not self.unsaved:
            return True
        question, warning = f"Save the changes to {self.name}?", "They are lost if you do not."
        choice = plain.ask(self._window, question, warning, ["Save", "Discard", "Cancel"])
        return choice == "Discard" or (choice == "Save" and self.save())

    def shutdown(self) -> None:
        self._session.history_changed.disconnect(self._keep_draft)
        self.autosave.keep(None)
        self.autosave.wait()
        for orphan in self._orphans:
            orphan.lock.unlock()

    def _read(self, path: Path) -> Document | None:
        try:
            return read_document(path)
        except FeedlineError as error:
            settings.forget_file(path)
            plain.warn(self._window, f"{path.name} cannot be opened.", str(error))
            return None

    def _write(self, path: Path) -> bool:
        self._flush()
        try:
            write_document(self._session.document, path)
        except FeedlineError as error:
            plain.warn(self._window, f"{path.name} was not saved.", str(error))
            return False
        self.name = path.stem
        self._session.set_path(path)
        self._session.undo_stack.setClean()
        self._trust.remember()
        self.watch.follow(path)
        settings.remember_file(path)
        self._offer_orphan()
        self._session.message.emit(f"Saved {path}")
        self.changed.emit()
        return True

    def _show(self, document: Document, path: Path | None, name: str, trusted: bool = False) -> None:
        self.name = name
        self._trust.open(document, path, trusted)
        self._session.undo_stack.setClean()
        self.watch.follow(path)
        self._offer_orphan()
        self.changed.emit()

    def _keep_draft(self) -> None:
        if self.unsaved:
            self.autosave.keep(
                Draft(self._session.document, self.name, self._session.path, self.watch.digest)
            )
        elif self._kept:
            self.autosave.keep(None)
        self._kept = self.unsaved
        self.changed.emit()

    def _compare_with_disk(self) -> None:
        path = self._session.path
        if path is None or not self.watch.differs():
            self.disk_banner.hide()
        elif path.exists():
            news = f"{path.name} was changed by another program."
            self.disk_banner.say(news, {"Reload": partial(self._reload, path), "Keep mine": self._keep_mine})
        else:
            self._session.undo_stack.resetClean()
            self.disk_banner.say(
                f"{path.name} was moved or deleted.", {"Save": self.save, "Dismiss": self._keep_mine}
            )

    def _reload(self, path: Path) -> None:
        """As an undo step, so that nothing is lost by it."""
        self._flush()
        if (document := self._read(path)) is not None:
            self._session.apply("Reload", document)
            self._session.undo_stack.setClean()
            self.watch.follow(path)

    def _keep_mine(self) -> None:
        self.watch.follow(self._session.path)
        self._session.undo_stack.resetClean()

    def _offer_orphan(self) -> None:
        self.recovery_banner.hide()
        for orphan in self._orphans[:1]:
            self.recovery_banner.say(
                f"{orphan.draft.name} has unsaved work from {_when(orphan)}, when Feedline did not close.",
                {
                    "Restore": partial(self._restore_if_free, orphan),
                    "Discard": partial(self._discard, orphan),
                },
            )

    def _restore_if_free(self, orphan: Orphan) -> None:
        if self.may_leave():
            self._restore(orphan)

    def _discard(self, orphan: Orphan) -> None:
        self._orphans.remove(orphan)
        orphan.discard()
        self._offer_orphan()

    def _restore(self, orphan: Orphan) -> None:
        draft = orphan.draft
        self._orphans.remove(orphan)
        self._show(draft.document, draft.path, draft.name)
        self.watch.follow(draft.path, draft.disk_digest)
        self._session.undo_stack.resetClean()
        if self.autosave.wait():
            orphan.discard()
        choices: dict[str, Callable[[], object]] = {"Keep": self._offer_orphan}
        if draft.path is not None and draft.path.exists():
            choices["Back to the saved file"] = partial(self._revert, draft.path)
        self.recovery_banner.say(f"Your unsaved work from {_when(orphan)} is restored.", choices)

    def _revert(self, path: Path) -> None:
        self._reload(path)
        self._offer_orphan()


def working_folder(session: Session) -> Path:
    """Where dialogs and relative paths start."""
    own = session.path.parent if session.path else session.document.folder
    return Path.cwd() if own is None or own == examples.FIRST.parent else own


def may_replace(parent: QWidget, path: Path) -> bool:
    question = f"{path.name} exists already."
    return not path.exists() or plain.ask(parent, question, str(path), ["Replace", "Cancel"]) == "Replace"


def _when(orphan: Orphan) -> str:
    return QLocale().toString(QDateTime.fromSecsSinceEpoch(int(orphan.modified)), "d MMM, HH:mm")
