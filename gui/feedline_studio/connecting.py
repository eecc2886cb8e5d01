"""Choosing where the engine runs, and saying so when it is not there."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import ExitStack
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject, Qt
from PySide6.QtWidgets import QComboBox, QDialog, QDialogButtonBox, QFormLayout, QLineEdit, QWidget

from feedline.errors import FeedlineError
from feedline.service.address import USUAL_COMMAND, Address
from feedline.service.request import NO_DOCUMENT, EngineError
from feedline.service.requests.machine import DescribeMachine, Machine
from feedline_studio import plain, settings
from feedline_studio.banner import Banner
from feedline_studio.preview.bridge import MACHINE_CHANNEL

if TYPE_CHECKING:
    from feedline_studio.window import Window

_WIDTH = 520
_HELP = (
    "Feedline runs your own ssh, with its configuration and keys. The command starts the engine there, "
    "such as ~/venv/bin/feedline serve."
)


class ConnectDialog(QDialog):
    def __init__(self, parent: QWidget, tried: Address | None) -> None:
        super().__init__(parent)
        self.setWindowTitle("Connect to a host")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.address = Address()
        self._known = settings.remote_commands()
        self.host, self.command = QComboBox(editable=True), QLineEdit(placeholderText=USUAL_COMMAND)
        self.host.currentTextChanged.connect(self._follow_host)
        self.host.addItems(list(self._known))
        if edit := self.host.lineEdit():
            edit.setPlaceholderText("user@host, or a name from ~/.ssh/config")
        if tried is not None and tried.host:
            self.host.setEditText(tried.host)
            self.command.setText(tried.command)
        self.problem = plain.label(role="error", wrap=True)
        buttons = QDialogButtonBox()
        buttons.addButton("Cancel", QDialogButtonBox.ButtonRole.RejectRole)
        self.connect_button = buttons.addButton("Connect", QDialogButtonBox.ButtonRole.AcceptRole)
        self.connect_button.setDefault(True)
        buttons.accepted.connect(self._check)
        buttons.rejected.connect(self.reject)
        form = QFormLayout(self)
        form.addRow("Host", self.host)
        form.addRow("Command", self.command)
        for widget in (plain.label(_HELP, role="muted", wrap=True), self.problem, buttons):
            form.addRow(widget)
        self._fit()

    def _fit(self) -> None:
        self.resize(_WIDTH, self.heightForWidth(_WIDTH))

    def _follow_host(self, host: str) -> None:
        if host in self._known:
            self.command.setText(self._known[host])

    def _check(self) -> None:
        try:
            if not (host := self.host.currentText().strip()):
                raise FeedlineError("Name a host.")
            self.address = Address(host, self.command.text().strip() or USUAL_COMMAND)
        except FeedlineError as error:
            self.problem.setText(error.reason)
            self._fit()
        else:
            self.accept()


class Connecting(QObject):
    def __init__(self, window: Window) -> None:
        super().__init__(window)
        self._window, self._session = window, window.session
        self._requests, self._connection = window.session.requests, window.session.requests.connection
        self.local: Address | None = None if self._connection.host else self._connection.address
        """Where the engine runs when it is on this computer."""
        self.banner = Banner()
        self._stand_ins = ExitStack()
        self._on_arrival: Callable[[], object] | None = None
        self._problem = ""
        self._connection.changed.connect(self._follow)
        self._requests.stuck_changed.connect(self._show)

    def when_there(self, action: Callable[[], object]) -> None:
        """Do it once the files of the engine's machine can be reached."""
        if self._session.disk.host == self._connection.host:
            action()
        else:
            self._on_arrival = action
            self._show()

    def ask(self) -> None:
        dialog = ConnectDialog(self._window, self._connection.address)
        dialog.accepted.connect(lambda: self.go_to(dialog.address))
        dialog.open()

    def go_home(self) -> None:
        self.go_to(self.local)

    def go_to(self, address: Address | None) -> None:
        self._window.flush()
        if self._session.disk.host not in ("", address and address.host):
            self._settle("", None)
        self._connection.open(address)
        if not self._connection.host and self._on_arrival:
            self._on_arrival = None
            self._window.files.start(None)

    def shutdown(self) -> None:
        self._stand_ins.close()
        settings.use_host("")

    def _follow(self) -> None:
        self._problem = ""
        if self._connection.state == "ready" and self._connection.host:
            self._requests.submit(
                MACHINE_CHANNEL, NO_DOCUMENT, DescribeMachine(), self._arrive, None, self._fail
            )
        self._show()

    def _fail(self, error: EngineError) -> None:
        if not error.is_lost:
            self._problem = f"{self._connection.host} cannot be used: {error}"
            self._show()

    def _arrive(self, machine: Machine) -> None:
        assert self._connection.address is not None
        settings.remember_remote(self._connection.host, self._connection.address.command)
        self._settle(self._connection.host, machine)
        self._show()
        if action := self._on_arrival:
            self._on_arrival = None
            action()

    def _settle(self, host: str, machine: Machine | None) -> None:
        """From now on the paths and the plugins are this machine's."""
        disk, window = self._session.disk, self._window
        if (disk.host, disk.machine) == (host, machine):
            return
        self._stand_ins.close()
        if machine is not None:
            self._stand_ins.enter_context(machine.plugins.standing_in())
        left, was_example = disk.host, window.files.shows_example
        disk.host, disk.machine = host, machine
        settings.use_host(host)
        window.palette_panel.reload()
        if left != host:
            window.files.follow_move(came_from_host=bool(left), was_example=was_example)

    def _show(self) -> None:
        connection, host, ending = self._connection, self._connection.host, self._connection.ending
        choices: dict[str, Callable[[], object]] = {}
        if ending is not None or self._problem:
            text = self._problem or ending.reason  # type: ignore[union-attr]
            if connection.will_retry or connection.state == "connecting":
                text += " Reconnecting…" if host else " Restarting it…"
            elif ending is not None and ending.may_pass and self._session.disk.host == host:
                text += " It keeps ending on this pipeline, so it stays off until the next edit."
            text += " Your edits are kept." * (self._session.disk.host == host)
            choices["Reconnect" if host else "Restart the engine"] = connection.restart
            if ending is not None and (details := ending.details.strip()):
                choices["Details"] = lambda: plain.tell(
                    self._window, "The last that it printed:", details[-2000:]
                )
            if host:
                choices |= {"Change…": self.ask, "Work on this computer": self.go_home}
        elif host and (connection.state == "connecting" or self._session.disk.host != host):
            text = f"Connecting to {host}… If ssh asks for a password, answer in Feedline's terminal."
            choices["Cancel"] = self.go_home
        elif self._requests.is_stuck:
            text = "The engine is held up by a call that cannot be interrupted. Wait, or restart it."
            choices["Restart the engine"] = connection.restart
        else:
            self.banner.hide()
            return
        self.banner.say(text, choices)
