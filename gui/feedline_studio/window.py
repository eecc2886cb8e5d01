"""The main window, which puts the parts together."""

from __future__ import annotations

import subprocess
from pathlib import Path

from PySide6.QtCore import QByteArray, QEvent, Qt, QTimer
from PySide6.QtGui import QCloseEvent
from PySide6.QtWidgets import QMainWindow, QSplitter, QStackedWidget, QVBoxLayout, QWidget

from feedline.service.address import Address
from feedline_studio import plain, settings, theme
from feedline_studio.canvas.view import Canvas
from feedline_studio.connecting import Connecting
from feedline_studio.editing.session import Session
from feedline_studio.files.controller import Files, working_folder
from feedline_studio.files.disk import Wanted
from feedline_studio.files.trust import Trust, TrustBanner
from feedline_studio.keys import LocalKeys
from feedline_studio.menus import Menus
from feedline_studio.panels.code import ExportDialog
from feedline_studio.panels.inspector.panel import Inspector
from feedline_studio.panels.palette import Palette
from feedline_studio.panels.profile.feed import ProfileFeed
from feedline_studio.panels.tabs import PanelTabs
from feedline_studio.preview.bridge import Bridge
from feedline_studio.preview.runner import Runner
from feedline_studio.shortcuts import ShortcutsDialog
from feedline_studio.start_page import StartPage
from feedline_studio.status_bar import StatusBar
from feedline_studio.toolbar import Toolbar

_LARGEST_FIRST_SIZE = (1680, 1020)
_PALETTE_WIDTH, _INSPECTOR_WIDTH, _PANELS_SHARE = 205, 315, 0.41


class Window(QMainWindow):
    """It starts empty: `files.start` or `files.open` gives it a document."""

    def __init__(self, engine: Address | None = None, started: subprocess.Popen[bytes] | None = None) -> None:
        """Without an address, the engine runs in threads. `started` is its process, if that runs already."""
        super().__init__()
        chosen = settings.store().value("theme")
        theme.set_theme(chosen if chosen in theme.NAMES else theme.NAMES[0])
        self.session = Session(self)
        if engine is not None:
            self.session.requests.connection.open(engine, started)
        self.connecting = Connecting(self)
        self.trust = Trust(self.session)
        self.bridge = Bridge(self.session, self)
        self.runner = Runner(self.bridge, self)
        self.profile_feed = ProfileFeed(self.bridge, self.runner)
        self.files = Files(self, self.session, self.trust, self.flush)
        self.canvas = Canvas(self.session)
        self.palette_panel = Palette(self.session)
        self.inspector = Inspector(self.session, self.bridge, self.trust)
        self.tabs = PanelTabs(self.session, self.bridge, self.runner)
        self.trust_banner = TrustBanner(self.session, self.trust)
        self.start_page = StartPage()
        self.status = StatusBar(self.session, self.bridge, self.runner)
        self.menus = menus = Menus(self)
        self.toolbar = Toolbar(
            self.session,
            [menus.start, menus.open, menus.save, menus.undo, menus.redo],
            [menus.live, menus.refresh, menus.run, menus.pause, menus.stop],
            menus.write,
            menus.export,
        )
        self._closed = False
        self._arrange()
        self._connect()
        self._restore_layout()
        self._show_title()

    def _arrange(self) -> None:
        self._splitters: dict[str, QSplitter] = {}
        across, down = Qt.Orientation.Horizontal, Qt.Orientation.Vertical
        top = self._split("top", across, self.palette_panel, self.canvas, grows=1)
        left = self._split("left", down, top, self.tabs, grows=0)
        self._editor = QWidget()
        layout = QVBoxLayout(self._editor)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(0)
        for banner in (self.files.recovery_banner, self.files.disk_banner, self.trust_banner):
            layout.addWidget(banner)
        layout.addWidget(self._split("whole", across, left, self.inspector, grows=0), 1)
        self._pages = QStackedWidget()
        self._pages.addWidget(self._editor)
        self._pages.addWidget(self.start_page)
        self.setCentralWidget(whole := QWidget())
        layout = QVBoxLayout(whole)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(0)
        layout.addWidget(self.connecting.banner)  # it concerns the start page too
        layout.addWidget(self._pages, 1)
        self.addToolBar(self.toolbar)
        self.setStatusBar(self.status)
        self.setContextMenuPolicy(Qt.ContextMenuPolicy.NoContextMenu)

    def _split(self, name: str, direction: Qt.Orientation, *panes: QWidget, grows: int) -> QSplitter:
        self._splitters[name] = splitter = QSplitter(direction, childrenCollapsible=False, handleWidth=1)
        for pane in panes:
            splitter.addWidget(pane)
        splitter.setStretchFactor(grows, 1)
        return splitter

    def _connect(self) -> None:
        LocalKeys(self, self.canvas)
        self._view_settled = QTimer(self, singleShot=True, interval=100)
        self._view_settled.timeout.connect(self._report_view)
        self.canvas.moved.connect(self._view_settled.start)
        self.canvas.open_requested.connect(self.files.open)
        self.palette_panel.chosen.connect(self.canvas.add_node)
        self.tabs.tabBarDoubleClicked.connect(self.toggle_large_panel)
        self.files.changed.connect(self._show_title)
        self.session.requests.connection.changed.connect(self._show_title)
        self.session.was_reset.connect(self._show_editor)
        self.start_page.new_requested.connect(self.files.new)
        self.start_page.browse_requested.connect(self.files.browse)
        self.start_page.open_requested.connect(self.files.open)
        self.start_page.back_requested.connect(self._show_editor)

    def flush(self) -> None:
        """Put half-typed edits into the document."""
        self.inspector.flush()
        self.toolbar.seed.flush()

    def undo(self) -> None:
        self.flush()
        self.session.undo_stack.undo()

    def run(self) -> None:
        self.flush()
        self.runner.start()

    def add_data(self, wanted: Wanted) -> None:
        """As a drop does. What lies on a host cannot be dragged here."""
        start = working_folder(self.session)
        if chosen := self.session.disk.choose(self, wanted, "Add data", start):
            self._show_editor()
            self.canvas.add_paths([Path(each) for each in chosen])

    def export(self) -> None:
        self.flush()
        ExportDialog(self, self.session, self.bridge).open()

    def write_data(self) -> None:
        from feedline_studio.files.writing import WriteDialog

        self.flush()
        if self.session.output or self.session.current:
            WriteDialog(self, self.session, self.bridge).open()
        else:
            self.session.message.emit("There is nothing to write. Add a source and wire it to an Output.")

    def show_panel(self, title: str) -> QWidget:
        self.tabs.show()
        self.menus.follow()
        return self.tabs.select(title)

    def search_palette(self) -> None:
        self.palette_panel.show()
        self.menus.follow()
        self.palette_panel.begin_search()

    def toggle_pane(self, pane: QWidget) -> None:
        pane.setVisible(pane.isHidden())

    def toggle_large_panel(self) -> None:
        """The bottom panel takes all the room that the canvas can spare, or gives it back."""
        self.tabs.show()
        self.menus.follow()
        splitter = self._splitters["left"]
        before = splitter.sizes()
        splitter.setSizes([1, sum(before)])
        if splitter.sizes() == before:
            splitter.setSizes([round(sum(before) * share) for share in (1 - _PANELS_SHARE, _PANELS_SHARE)])
        if self.session.selection:
            self.canvas.bring_into_view(self.canvas.graph.bounds(self.session.selection))

    def toggle_theme(self) -> None:
        theme.set_theme("light" if theme.current().dark else "dark")
        settings.store().setValue("theme", theme.current().name)

    def toggle_start_page(self) -> None:
        if self.start_page.isVisible():
            self._show_editor()
        else:
            self._pages.setCurrentWidget(self.start_page)

    def show_shortcuts(self) -> None:
        ShortcutsDialog(self, self.menus.by_title).show()

    def about(self) -> None:
        from importlib.metadata import version

        promise = "The batch in the preview is, bit for bit, the batch in training."
        plain.tell(self, f"Feedline {version('feedline')}", promise)

    def reset_layout(self) -> None:
        for pane in self.menus.panes:
            pane.show()
        width, height = self.width(), self.height() - 90
        self._splitters["whole"].setSizes([width - _INSPECTOR_WIDTH, _INSPECTOR_WIDTH])
        self._splitters["top"].setSizes([_PALETTE_WIDTH, width - _INSPECTOR_WIDTH - _PALETTE_WIDTH])
        self._splitters["left"].setSizes([round(height * (1 - _PANELS_SHARE)), round(height * _PANELS_SHARE)])
        self.menus.follow()

    def _restore_layout(self) -> None:
        store, room = settings.store(), self.screen().availableSize()
        self.resize(
            min(room.width(), _LARGEST_FIRST_SIZE[0]), min(room.height() - 30, _LARGEST_FIRST_SIZE[1])
        )
        if isinstance(geometry := store.value("layout/geometry"), QByteArray):
            self.restoreGeometry(geometry)
        self.reset_layout()
        for name, splitter in self._splitters.items():
            if isinstance(state := store.value(f"layout/{name}"), QByteArray):
                splitter.restoreState(state)
        for pane, action in self.menus.panes.items():
            pane.setHidden(bool(store.value(f"hidden/{action.text()}", False, bool)))
        self.menus.follow()

    def _remember_layout(self) -> None:
        store = settings.store()
        store.setValue("layout/geometry", self.saveGeometry())
        for name, splitter in self._splitters.items():
            store.setValue(f"layout/{name}", splitter.saveState())
        for pane, action in self.menus.panes.items():
            store.setValue(f"hidden/{action.text()}", pane.isHidden())

    def _show_editor(self) -> None:
        self._pages.setCurrentWidget(self._editor)
        self.canvas.setFocus()

    def _show_title(self) -> None:
        name = self.files.name.replace("[*]", "[*][*]")
        copy = " (copy)" if self.session.path is None and self.session.document.folder else ""
        connection = self.session.requests.connection
        where = f" on {connection.host}" + " (not connected)" * (connection.state != "ready")
        self.setWindowTitle(f"{name}{copy}[*] — Feedline{where if connection.host else ''}")
        self.setWindowModified(self.files.unsaved)

    def _report_view(self) -> None:
        self.bridge.set_visible(self.canvas.visible_nodes())

    def changeEvent(self, event: QEvent) -> None:
        if event.type() == QEvent.Type.ActivationChange and self.isActiveWindow():
            self.files.watch.look_soon()  # network drives send no notice of a change
        super().changeEvent(event)

    def closeEvent(self, event: QCloseEvent) -> None:
        if not self._closed and not self.files.may_leave():
            event.ignore()
        elif not self._closed:
            self._closed = True
            self._remember_layout()
            self._view_settled.stop()
            self.runner.stop()
            self.bridge.shutdown()
            self.files.shutdown()
            self.connecting.shutdown()
