"""New, Open, Save and Close, and never losing work between them."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from pathlib import Path

from PySide6.QtCore import QDateTime, QLocale, QObject, QTimer, Signal
from PySide6.QtWidgets import QFileDialog, QWidget

from feedline.document.files.saving import document_bytes
from feedline.document.model.graph import Document
from feedline.errors import FeedlineError
from feedline.service.request import EngineError
from feedline.service.requests.files import Digest, ReadDocument, WriteDocument, WriteFile
from feedline_studio import examples, plain, settings
from feedline_studio.banner import Banner
from feedline_studio.editing.session import Session
from feedline_studio.files.autosave import Autosave, Draft, Orphan, claim_orphans
from feedline_studio.files.trust import Trust
from feedline_studio.files.watching import DiskWatch

SUFFIX = ".feedline"
_UNTITLED = "Untitled"
_SAVE_FILTER = f"Pipelines (*{SUFFIX})"
_OPEN_FILTER = "Pipelines (*.feedline *.json);;All files (*)"


class Files(QObject):
    changed = Signal()
    """The name, or whether there is unsaved work."""

    def __init__(self, window: QWidget, session: Session, trust: Trust, flush: Callable[[], None]) -> None:
        """`flush` puts half-typed edits into the document."""
        super().__init__(window)
        self._window, self._session, self._trust, self._flush = window, session, trust, flush
        self._disk = session.disk
        self.name = _UNTITLED
        self.disk_banner, self.recovery_banner = Banner(), Banner()
        self.autosave = Autosave(self)
        self.watch = DiskWatch(self, self._disk)
        self._orphans: list[Orphan] = []
        self._kept = False
        session.history_changed.connect(self._keep_draft)
        self.autosave.failed.connect(session.message)
        self.watch.touched.connect(self._compare_with_disk)

    @property
    def unsaved(self) -> bool:
        return not self._session.undo_stack.isClean()

    @property
    def shows_example(self) -> bool:
        """An example, as it came."""
        folder = self._session.document.folder
        return folder is not None and folder == self._disk.examples and not self.unsaved

    def start(self, path: Path | None, trusted: bool = False) -> None:
        """Open the file. Without one, restore the work left by a crash, or else open the first example."""
        self._orphans = claim_orphans()
        own = [each for each in self._orphans if each.draft.host == self._disk.host]
        if path is None and own:
            self._restore(own[0])
        elif (path is None and self._disk.examples is None) or not self.open(path or examples.FIRST, trusted):
            self.new()

    def follow_move(self, came_from_host: bool, was_example: bool) -> None:
        """The engine is on another machine now. The document stays, but its file is not there.

        Code that was trusted on a host must be trusted anew before it runs anywhere else.
        """
        session, unsaved = self._session, self.unsaved
        example = session.document.folder and examples.FIRST.with_stem(self.name)
        self._show(
            session.document.replace(folder=None), None, self.name, session.trusted and not came_from_host
        )
        if unsaved:
            session.undo_stack.resetClean()
        elif was_example and example and self._disk.examples is not None:
            QTimer.singleShot(0, self, partial(self._reopen, session.document, example))

    def _reopen(self, shown: Document, example: Path) -> None:
        if self._session.document is shown and self._disk.host == self._session.requests.connection.host:
            self.open(example)

    def new(self) -> None:
        if self.may_leave():
            self._show(Document(), None, _UNTITLED)

    def browse(self) -> None:
        start = working_folder(self._session)
        for chosen in self._disk.choose(self._window, "file", "Open a pipeline", start, _OPEN_FILTER):
            self.open(Path(chosen))

    def open(self, path: Path, trusted: bool = False) -> bool:
        """Examples and MindSpore's files open untitled, so that Save never writes over them."""
        disk = self._disk
        if (bundled := examples.is_example(path.absolute())) and disk.examples is not None:
            path = disk.examples / path.name
        path = Path(disk.resolve(path.as_posix(), disk.working_folder)) if disk.host else path.absolute()
        bundled = bundled or path.parent == disk.examples
        read = self._read(path)
        if read is None or not self.may_leave():
            return False
        drafts = (each for each in self._orphans if (each.draft.path, each.draft.host) == (path, disk.host))
        if orphan := next(drafts, None):
            self._restore(orphan)
            return True
        if path == self._session.path:
            read = self._read(path) or read  # leaving may have saved to this very file
        own = path if path.suffix.lower() == SUFFIX and not bundled else None
        self._show(read[0], own, path.stem, trusted or bundled, read[1])
        if not bundled:
            settings.remember_file(path)
        return True

    def save(self) -> bool:
        return self._saving(self._session.path)

    def save_as(self) -> bool:
        return self._saving(None)

    def _saving(self, path: Path | None) -> bool:
        try:
            if self._disk.host and self._session.requests.connection.state != "ready":
                raise EngineError(f"There is no connection to {self._disk.host}.", is_lost=True)
            if path is not None and self._disk.ask(Digest(path)) not in ("", self.watch.digest):
                question, choices = (
                    f"{path.name} was changed by another program.",
                    ["Save As…", "Replace", "Cancel"],
                )
                choice = plain.ask(self._window, question, "Saving replaces those changes.", choices)
                if choice == "Cancel":
                    return False
                path = path if choice == "Replace" else None
            path = path or self._choose_target()
            return path is not None and self._write(path)
        except FeedlineError as error:
            headline = f"{path.name if path else self.name} was not saved."
            if not (isinstance(error, EngineError) and error.is_lost):
                plain.warn(self._window, headline, str(error))
                return False
            choices = ["Save a copy on this computer…", "Cancel"]
            return plain.ask(self._window, headline, str(error), choices) != "Cancel" and self._save_copy()

    def _choose_target(self) -> Path | None:
        suggested = working_folder(self._session) / f"{self.name}{SUFFIX}"
        for chosen in self._disk.choose(self._window, "save", "Save the pipeline", suggested, _SAVE_FILTER):
            path = Path(chosen if chosen.lower().endswith(SUFFIX) else chosen + SUFFIX)
            # The dialog has asked only about the name as it was typed.
            if path == Path(chosen) or self._disk.may_replace(self._window, path):
                return path
        return None

    def _save_copy(self) -> bool:
        """Its paths stay absolute, so that it works again once it is copied to the host."""
        self._flush()
        chosen = QFileDialog.getSaveFileName(
            self._window, "Save a copy", f"{self.name}{SUFFIX}", _SAVE_FILTER
        )[0]
        try:
            if chosen:
                WriteFile(Path(chosen), document_bytes(self._session.document)).perform()
        except FeedlineError as error:
            plain.warn(self._window, "The copy was not saved.", str(error))
            return False
        return bool(chosen)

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

    def _read(self, path: Path) -> tuple[Document, str] | None:
        """With its file's digest."""
        try:
            return self._disk.ask(ReadDocument(path))
        except FeedlineError as error:
            if not (isinstance(error, EngineError) and error.is_lost):
                settings.forget_file(path)
            where = f" on {self._disk.host}" * bool(self._disk.host)
            plain.warn(self._window, f"{path.name} cannot be opened{where}.", str(error))
            return None

    def _write(self, path: Path) -> bool:
        self._flush()
        document = self._session.document
        digest = self._disk.ask(WriteDocument(document, path))
        self.name = path.stem
        self._session.set_path(path)
        if self._session.document is document:  # a fix or a drop may have arrived while the host wrote
            self._session.undo_stack.setClean()
            self._trust.remember()
        self.watch.follow(path, digest)
        settings.remember_file(path)
        self._offer_orphan()
        self._session.message.emit(f"Saved {path}")
        self.changed.emit()
        return True

    def _show(
        self, document: Document, path: Path | None, name: str, trusted: bool = False, digest: str = ""
    ) -> None:
        self.name = name
        self._trust.open(document, path, trusted)
        self._session.undo_stack.setClean()
        self.watch.follow(path, digest)
        self._offer_orphan()
        self.changed.emit()

    def _keep_draft(self) -> None:
        if self.unsaved:
            self.autosave.keep(
                Draft(
                    self._session.document, self.name, self._session.path, self.watch.digest, self._disk.host
                )
            )
        elif self._kept:
            self.autosave.keep(None)
        self._kept = self.unsaved
        self.changed.emit()

    def _compare_with_disk(self, digest: str) -> None:
        path, keep = self._session.path, partial(self._keep_mine, digest)
        if path is None or digest == self.watch.digest:
            self.disk_banner.hide()
        elif digest:
            news = f"{path.name} was changed by another program."
            self.disk_banner.say(news, {"Reload": partial(self._reload, path), "Keep mine": keep})
        else:
            self._session.undo_stack.resetClean()
            self.disk_banner.say(f"{path.name} was moved or deleted.", {"Save": self.save, "Dismiss": keep})

    def _reload(self, path: Path) -> None:
        """As an undo step, so that nothing is lost by it."""
        self._flush()
        if (read := self._read(path)) is not None:
            self._session.apply("Reload", read[0])
            self._session.undo_stack.setClean()
            self.watch.follow(path, read[1])

    def _keep_mine(self, digest: str) -> None:
        self.watch.follow(self._session.path, digest)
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
        path = draft.path if draft.host == self._disk.host else None
        self._show(draft.document, path, draft.name, digest=draft.disk_digest)
        self._session.undo_stack.resetClean()
        if self.autosave.wait():
            orphan.discard()
        choices: dict[str, Callable[[], object]] = {"Keep": self._offer_orphan}
        if path is not None and (self._disk.host or path.exists()):
            choices["Back to the saved file"] = partial(self._revert, path)
        self.recovery_banner.say(f"Your unsaved work from {_when(orphan)} is restored.", choices)

    def _revert(self, path: Path) -> None:
        self._reload(path)
        self._offer_orphan()


def working_folder(session: Session) -> Path:
    """Where dialogs and relative paths start."""
    own = session.path.parent if session.path else session.document.folder
    return session.disk.working_folder if own is None or own == session.disk.examples else own


def _when(orphan: Orphan) -> str:
    return QLocale().toString(QDateTime.fromSecsSinceEpoch(int(orphan.modified)), "d MMM, HH:mm")
