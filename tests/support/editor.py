"""Works the whole editor with the mouse and keys. Only the system's file dialogs are stood in for."""

from PySide6.QtCore import QEvent, Qt, QTimer
from PySide6.QtGui import QKeySequence
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QFileDialog, QMessageBox

from feedline.document.model import edits
from feedline.document.model.catalog import node_type
from feedline_studio.resources import asset
from feedline_studio.window import Window
from support.canvas import LEFT, Hand, chain

PHOTOS = asset("examples/data/photos")


def photo_pipeline(*kinds, folder=PHOTOS):
    document = chain("image_folder", *kinds)
    return edits.set_param(document, "image_folder", node_type("image_folder").params[0].name, str(folder))


class User:
    def __init__(self, qtbot, monkeypatch):
        self.qtbot, self._monkeypatch = qtbot, monkeypatch
        self.answers = []
        """The buttons to click in the next message boxes. Any other box is escaped from."""
        self.told = []
        """The text of every message box so far."""
        self._watch = QTimer(interval=5)
        self._watch.timeout.connect(self._answer)
        self._watch.start()
        self._windows = []
        self.open_window()

    def open_window(self):
        self.window = window = Window()
        self._windows.append(window)
        self.session, self.hand = window.session, Hand(window.canvas)
        window.resize(1366, 740)
        window.show()
        self.activate()

    def activate(self):
        self.window.activateWindow()
        self.until(self.window.isActiveWindow)

    def leave(self):
        for window in self._windows:
            self.answers[:] = ["Discard"]
            window.close()
            window.deleteLater()
        self._watch.stop()
        QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)

    def _answer(self):
        if isinstance(box := QApplication.activeModalWidget(), QMessageBox):
            self.told.append(box.text())
            buttons = {button.text(): button for button in box.buttons()}
            if self.answers and self.answers[0] in buttons:
                QTest.mouseClick(buttons[self.answers.pop(0)], LEFT)
            else:
                QTest.keyClick(box, Qt.Key.Key_Escape)

    def will_choose(self, path):
        """In whichever file dialog opens next."""
        for name in ("getOpenFileName", "getSaveFileName"):
            self._monkeypatch.setattr(QFileDialog, name, lambda *_: (str(path), ""))
        self._monkeypatch.setattr(QFileDialog, "getOpenFileNames", lambda *_: ([str(path)], ""))
        self._monkeypatch.setattr(QFileDialog, "getExistingDirectory", lambda *_: str(path))

    def until(self, condition):
        self.qtbot.waitUntil(lambda: bool(condition()), timeout=30_000)

    def settle(self):
        self.until(lambda: self.window.bridge.idle)

    def press(self, keys):
        self.activate()
        QTest.keySequence(QApplication.focusWidget() or self.window, QKeySequence(keys))

    def click(self, widget):
        assert widget.isVisible()
        assert widget.isEnabled()
        QTest.mouseClick(widget, LEFT)

    def begin(self, document, select=None):
        self.window.trust.open(document, None, trusted=True)
        self.session.select([select] if select else [])
        QApplication.processEvents()

    def open(self, path):
        self.will_choose(path)
        self.press("Ctrl+O")

    def save_as(self, path):
        self.will_choose(path)
        self.press("Ctrl+Shift+S")

    def add(self, name):
        self.press("Ctrl+F")
        QTest.keyClicks(QApplication.focusWidget(), name)
        self.press("Return")

    def row(self, name):
        QApplication.processEvents()
        return self.window.inspector.form.rows[name]

    def type_into(self, edit, text, enter=True):
        self.activate()
        edit.setFocus()
        self.press("Ctrl+A")
        self.press("Backspace")
        for number, line in enumerate(text.split("\n")):
            if number:
                self.press("Return")
            QTest.keyClicks(edit, line)
        if enter:
            self.press("Return")

    def set(self, name, text):
        self.type_into(self.row(name).field.edit, text)

    def params(self, node_id):
        return self.session.document.nodes[node_id].params
