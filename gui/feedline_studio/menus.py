"""The window's actions, and the menus that hold them."""

from __future__ import annotations

import sys
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject
from PySide6.QtGui import QAction, QKeySequence
from PySide6.QtWidgets import QMenu, QMenuBar

from feedline_studio import plain, settings, theme
from feedline_studio.examples import examples
from feedline_studio.keys import EXPORT

if TYPE_CHECKING:
    from feedline_studio.window import Window


class Menus(QObject):
    def __init__(self, window: Window) -> None:
        super().__init__(window)
        self._window = window
        session, files, runner, make = window.session, window.files, window.runner, self._action
        self.start = make("Start page", "home-outline", window.toggle_start_page, "Ctrl+Shift+H")
        self.new = make("New", "file-outline", files.new, "Ctrl+N")
        self.open = make("Open…", "folder-open-outline", files.browse, "Ctrl+O")
        self.add_folder = make(
            "Add a data folder…", "folder-plus-outline", partial(window.add_data, "folder"), "Ctrl+Shift+O"
        )
        self.add_files = make("Add data files…", "", partial(window.add_data, "files"))
        self.save = make("Save", "content-save-outline", files.save, "Ctrl+S")
        self.save_as = make("Save as…", "", files.save_as, "Ctrl+Shift+S")
        self.export = make("Export a script…", "export-variant", window.export, EXPORT)
        self.write = make(
            "Write data…",
            "database-export-outline",
            window.write_data,
            "Ctrl+Shift+E",
            tip="Write the rows as MindRecord, TFRecord or Parquet",
        )
        self.connect_to = make(
            "Connect…", "server-network", window.connecting.ask, tip="Run the engine on a host"
        )
        self.leave_host = make("Disconnect", "", window.connecting.go_home)
        self.restart = make("Restart the engine", "", session.requests.connection.restart)
        self.quit = make("Quit", "", window.close, "Ctrl+Q")
        self.undo = make("Undo", "undo", window.undo, "Ctrl+Z")
        redo_keys = ("Ctrl+Y", "Ctrl+Shift+Z") if sys.platform == "win32" else ("Ctrl+Shift+Z", "Ctrl+Y")
        self.redo = make("Redo", "redo", session.undo_stack.redo, *redo_keys)
        self.find = make("Search the palette", "magnify", window.search_palette, "Ctrl+F")
        self.live = make("Live preview", "flash", lambda: session.set_live(not session.live), "Ctrl+Shift+L")
        self.refresh = make("Refresh", "refresh", window.bridge.refresh, "Ctrl+R", tip="Read the data afresh")
        self.run = make("Run", "", window.run, "F5", tip="Run an epoch of the Output")
        self.pause = make("Pause", "pause", runner.pause, "F6")
        self.stop = make("Stop", "stop", runner.stop, "Shift+F5", "Ctrl+.", tip="End the run and any preview")
        self.dark = make("Dark theme", "", window.toggle_theme, "Ctrl+Shift+T")
        self.panes = {
            pane: make(title, "", partial(window.toggle_pane, pane), key)
            for pane, title, key in (
                (window.palette_panel, "Palette", "Ctrl+["),
                (window.inspector, "Inspector", "Ctrl+]"),
                (window.tabs, "Bottom panels", "Ctrl+J"),
            )
        }
        tabs = [
            make(
                window.tabs.tabText(k),
                "",
                partial(window.show_panel, window.tabs.tabText(k)),
                f"Ctrl+{k + 1}",
            )
            for k in range(min(window.tabs.count(), 8))
        ]
        self.enlarge = make(
            "Enlarge the panel", "arrow-expand-vertical", window.toggle_large_panel, "Ctrl+Up"
        )
        self.reset_layout = make("Reset the layout", "", window.reset_layout)
        self.shortcuts = make("Shortcuts and gestures", "keyboard-outline", window.show_shortcuts, "F1")
        about = make("About Feedline", "", window.about)
        self.quit.setMenuRole(QAction.MenuRole.QuitRole)
        about.setMenuRole(QAction.MenuRole.AboutRole)
        self.recent, self.examples = QMenu("Open recent", window), QMenu("Open an example", window)
        self.run.setIcon(theme.icon("play", "ok"))
        for action in (self.live, self.dark, *self.panes.values()):
            action.setCheckable(True)

        canvas = window.canvas.actions_by_menu()
        opening = [self.new, self.open, self.recent.menuAction(), self.examples.menuAction(), self.start]
        groups = {
            "File": [
                opening,
                [self.add_folder, self.add_files],
                [self.save, self.save_as],
                [self.export, self.write],
                [self.connect_to, self.leave_host],
                [self.quit],
            ],
            "Edit": [[self.undo, self.redo], canvas["Edit"]],
            "Node": [[self.find], canvas["Node"]],
            "Run": [[self.run, self.pause, self.stop], [self.live, self.refresh, self.restart]],
            "View": [
                canvas["View"],
                tabs,
                [*self.panes.values(), self.enlarge, self.reset_layout],
                [self.dark],
            ],
            "Help": [[self.shortcuts, about]],
        }
        self.by_title = {
            title: [each for group in parts for each in group] for title, parts in groups.items()
        }
        self._fill(window.menuBar(), groups)

        self.recent.aboutToShow.connect(self._list_recent)
        self.examples.aboutToShow.connect(self._list_examples)
        for signal in (
            session.history_changed,
            session.live_changed,
            runner.state_changed,
            session.requests.connection.changed,
            theme.themes.changed,
        ):
            signal.connect(self.follow)
        self.follow()

    def _action(self, text: str, icon: str, run: Callable[[], object], *keys: str, tip: str = "") -> QAction:
        action = QAction(text, self)
        # By default macOS moves items by their text, and would take "Undo Add about" for its About.
        action.setMenuRole(QAction.MenuRole.NoRole)
        if icon:
            action.setIcon(theme.icon(icon))
        action.setIconText(text.removesuffix("…"))
        action.setShortcuts([QKeySequence(key) for key in keys])
        key = action.shortcut().toString(QKeySequence.SequenceFormat.NativeText)
        action.setToolTip(f"{tip or action.iconText()}  ({key})")
        action.triggered.connect(lambda: run())
        return action

    @staticmethod
    def _fill(bar: QMenuBar, groups: dict[str, list[list[QAction]]]) -> None:
        for title, parts in groups.items():
            menu = bar.addMenu(f"&{title}")
            for group in parts:
                menu.addSeparator()
                menu.addActions(group)

    def follow(self) -> None:
        """Enable, tick and name the actions as things now stand."""
        window = self._window
        history, state = window.session.undo_stack, window.runner.state
        self.undo.setEnabled(history.canUndo())
        self.undo.setText(plain.caption(f"Undo {history.undoText()}".strip()))
        self.redo.setEnabled(history.canRedo())
        self.redo.setText(plain.caption(f"Redo {history.redoText()}".strip()))
        self.run.setEnabled(state != "running")
        self.run.setIconText("Resume" if state == "paused" else "Run")
        self.pause.setEnabled(state == "running")
        connection = window.session.requests.connection
        self.leave_host.setEnabled(bool(connection.host))
        self.restart.setEnabled(connection.address is not None)
        self.live.setChecked(window.session.live)
        self.dark.setChecked(theme.current().dark)
        for pane, action in self.panes.items():
            action.setChecked(not pane.isHidden())

    def _list_recent(self) -> None:
        self.recent.clear()
        for path in settings.recent_files():
            self.recent.addAction(plain.caption(str(path)), partial(self._window.files.open, path))
        if self.recent.isEmpty():
            self.recent.addAction("None yet").setEnabled(False)

    def _list_examples(self) -> None:
        self.examples.clear()
        for example in examples():
            self.examples.addAction(
                plain.caption(example.title), partial(self._window.files.open, example.path)
            )
