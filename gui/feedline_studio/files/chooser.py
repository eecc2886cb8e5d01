"""A file dialog for another machine, whose folders the engine lists."""

from __future__ import annotations

from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtWidgets import (
    QDialog,
    QHBoxLayout,
    QLineEdit,
    QListWidget,
    QListWidgetItem,
    QPushButton,
    QToolButton,
    QVBoxLayout,
    QWidget,
)

from feedline.errors import FeedlineError
from feedline.service.requests.files import MOST_LISTED, Exists, ListFolder, Listing
from feedline_studio import plain, theme
from feedline_studio.files.disk import Disk, Wanted

_CHANNEL = "chooser"
_IS_FOLDER = Qt.ItemDataRole.UserRole


class Chooser(QDialog):
    def __init__(
        self, parent: QWidget, disk: Disk, wanted: Wanted, caption: str, start: Path, endings: tuple[str, ...]
    ) -> None:
        super().__init__(parent)
        self.setWindowTitle(f"{caption} — {disk.host}")
        self.resize(640, 460)
        self._disk, self._wanted, self._endings = disk, wanted, endings
        self._is_new = wanted in ("save", "name")
        self._chosen: list[str] = []
        self.folder = start
        self.up_button, home = QToolButton(), QToolButton()
        for button, icon, tip in ((self.up_button, "arrow-up", "Up"), (home, "home-outline", "Home")):
            button.setIcon(theme.icon(icon))
            button.setToolTip(tip)
        self.place = plain.label(role="strong", wrap=True, selectable=True)
        self.list = QListWidget()
        self.list.setUniformItemSizes(True)
        if wanted == "files":
            self.list.setSelectionMode(QListWidget.SelectionMode.ExtendedSelection)
        self.remark = plain.label(role="muted", wrap=True)
        self.name = QLineEdit(start.name if self._is_new else "", placeholderText="A name, or a whole path")
        self.choose_button = QPushButton("Save" if self._is_new else "Choose", default=True)
        cancel = QPushButton("Cancel", autoDefault=False)
        top, bottom, layout = QHBoxLayout(), QHBoxLayout(), QVBoxLayout(self)
        for widget in (self.up_button, home, self.place):
            top.addWidget(widget, widget is self.place)
        for control in (self.name, cancel, self.choose_button):
            bottom.addWidget(control)
        layout.addLayout(top)
        layout.addWidget(self.list, 1)
        layout.addWidget(self.remark)
        layout.addLayout(bottom)

        self.up_button.clicked.connect(lambda: self._go(self.folder.parent))
        home.clicked.connect(lambda: self._go(self._resolved("~")))
        self.list.itemSelectionChanged.connect(self._follow_selection)
        self.list.itemDoubleClicked.connect(self._enter)
        self.choose_button.clicked.connect(self._choose)
        cancel.clicked.connect(self.reject)
        self.name.setFocus()
        self._go(start if start.root else disk.working_folder)

    def run(self) -> list[str]:
        self.exec()
        self._disk.cancel(_CHANNEL)
        self.deleteLater()
        return self._chosen

    def _resolved(self, typed: str) -> Path:
        return Path(self._disk.resolve(typed, self.folder))

    def _go(self, path: Path) -> None:
        self.remark.setText("Listing…")
        request = ListFolder(path, self._endings)
        self._disk.ask_later(_CHANNEL, request, self._show, lambda error: self.remark.setText(str(error)))

    def _show(self, listing: Listing) -> None:
        self.folder = listing.folder
        self.place.setText(f"{self._disk.host}:{listing.folder.as_posix()}")
        self.list.clear()
        for names, is_folder in ((listing.folders, True), (listing.files, False)):
            icon = (
                theme.icon("folder-outline", "accent") if is_folder else theme.icon("file-outline", "muted")
            )
            for name in names:
                item = QListWidgetItem(icon, name, self.list)
                item.setData(_IS_FOLDER, is_folder)
                if self._wanted == "folder" and not is_folder:
                    item.setFlags(Qt.ItemFlag.NoItemFlags)
        cut = f"Only the first {MOST_LISTED:,} are listed. Type the name of another."
        self.remark.setText("" if listing.is_whole else cut)

    def _follow_selection(self) -> None:
        items = self.list.selectedItems()
        if not self._is_new or (items and not items[0].data(_IS_FOLDER)):
            self.name.setText(items[0].text() if len(items) == 1 else "")

    def _enter(self, item: QListWidgetItem) -> None:
        if item.data(_IS_FOLDER):
            self._go(self.folder / item.text())
        elif self._wanted != "folder":
            self._choose()

    def _choose(self) -> None:
        several = [each.text() for each in self.list.selectedItems() if not each.data(_IS_FOLDER)]
        if len(several) > 1 and not self.name.text():
            self._accept([self.folder / name for name in sorted(several)])
            return
        path = self._resolved(self.name.text())
        try:
            listing = self._disk.ask(ListFolder(path, self._endings))
            if listing.folder == path and self._wanted == "folder":
                self._accept([path])
            elif listing.folder == path:
                self.name.clear()
                self._show(listing)
            elif self._is_new:
                if self._wanted == "name" or self._disk.may_replace(self, path):
                    self._accept([path])
            elif self._wanted != "folder" and self._disk.ask(Exists(path)):
                self._accept([path])
            else:
                self.remark.setText(f"There is no such {self._wanted.removesuffix('s')}: {path.as_posix()}")
        except FeedlineError as error:
            self.remark.setText(str(error))

    def _accept(self, paths: list[Path]) -> None:
        self._chosen = [path.as_posix() for path in paths]
        self.accept()
