"""Random edits, undos, runs, stops and clicks. Any exception, in a slot too, or leaked thread fails it.

FEEDLINE_MONKEY_SEEDS=200 tries more seeds.
"""

import os
import random

import pytest
from PySide6.QtCore import QPoint, QPointF, Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QAbstractButton, QApplication

from feedline.document.files.loading import read_document
from feedline.document.model import edits
from feedline.document.model.catalog import node_type
from feedline_studio.panels.bottom import PANELS
from feedline_studio.resources import asset
from support.canvas import CTRL, LEFT, PLAIN, SHIFT

STEPS = 150
KINDS = [
    "shuffle",
    "take",
    "batch",
    "Decode",
    "Resize",
    "Normalize",
    "exclude",
    "split",
    "zip",
    "output",
    "repeat",
]
KEYS = ["Delete", "Left", "Right", "Down", "End", "Escape"]


class Monkey:
    def __init__(self, user, seed):
        self.user, self.window, self.session, self.rng = user, user.window, user.session, random.Random(seed)

    def node(self):
        return self.rng.choice(list(self.session.document.nodes))

    def panel(self, *titles):
        return self.window.show_panel(self.rng.choice(titles))

    def point(self, widget):
        return QPoint(self.rng.randrange(max(widget.width(), 1)), self.rng.randrange(max(widget.height(), 1)))

    def do_select(self):
        self.user.hand.click(self.user.hand.on(self.node()), self.rng.choice([PLAIN, PLAIN, PLAIN, SHIFT]))

    def do_add(self):
        self.window.canvas.add_node(self.rng.choice(KINDS))

    def do_edit(self):
        node = self.session.document.nodes[self.node()]
        if names := [each.name for each in node_type(node.type).params if each.annotation in (int, float)]:
            value = self.rng.choice([0, 1, 3, 40, -1, 0.5])
            self.session.apply(
                "Edit", edits.set_param(self.session.document, node.id, self.rng.choice(names), value)
            )

    def do_wire(self):
        hand = self.user.hand
        hand.drag(hand.output(self.node()), hand.input(self.node()))

    def do_move(self):
        start = self.user.hand.on(self.node())
        self.user.hand.drag(start, start + QPointF(self.rng.randint(-200, 200), self.rng.randint(-200, 200)))

    def do_command(self):
        commands = self.window.canvas.commands
        rare = [commands.delete, commands.duplicate, commands.layout, commands.frame, commands.fit]
        self.rng.choice([*commands.rewiring, commands.fold, commands.fold, *rare]).trigger()

    def do_undo(self):
        for _ in range(self.rng.randint(1, 4)):
            self.window.menus.undo.trigger()

    def do_menu(self):
        menus = self.window.menus
        self.rng.choice([menus.redo, menus.run, menus.run, menus.pause, menus.stop, menus.refresh]).trigger()

    def do_button(self):
        panel = self.panel(*PANELS, *["Samples", "Stats", "Audit"] * 3)
        buttons = [
            each for each in panel.findChildren(QAbstractButton) if each.isVisible() and each.isEnabled()
        ]
        if buttons := [each for each in buttons if "…" not in each.text()]:  # those open dialogs
            QTest.mouseClick(self.rng.choice(buttons), LEFT)

    def do_plot(self):
        view = self.panel("Stats").board.viewport()
        self.do_wait()
        QTest.mousePress(view, LEFT, PLAIN, self.point(view))
        QTest.mouseMove(view, end := self.point(view))
        QTest.mouseRelease(view, LEFT, self.rng.choice([PLAIN, CTRL]), end)

    def do_grid(self):
        grid = self.panel("Samples", "Samples", "Audit").grid
        self.do_wait()
        QTest.mouseClick(
            grid.viewport(), LEFT, self.rng.choice([PLAIN, CTRL, SHIFT]), self.point(grid.viewport())
        )
        QTest.keyClick(grid, getattr(Qt.Key, f"Key_{self.rng.choice(KEYS)}"))

    def do_type(self):
        finder = self.panel("Samples").finder
        field = self.rng.choice([finder.search, finder.jump])
        field.setText(self.rng.choice(["", "1", "70", "999999999999"]))
        QTest.keyClick(field, Qt.Key.Key_Return)

    def do_wait(self):
        QTest.qWait(self.rng.choice([1, 10, 60]))

    def step(self):
        name = self.rng.choice([name for name in dir(self) if name.startswith("do_")])
        (getattr(self, name) if self.session.document.nodes else self.do_add)()
        QApplication.processEvents()
        if (menu := QApplication.activePopupWidget()) is not None:
            self.rng.choice(menu.actions()).trigger()
            menu.close()
        self.window.canvas.search.dismiss()


@pytest.mark.parametrize("seed", range(int(os.environ.get("FEEDLINE_MONKEY_SEEDS", "2"))))
def test_a_monkey_breaks_nothing(user, tmp_path, monkeypatch, capfd, seed):
    monkeypatch.setenv("FEEDLINE_CACHE", str(tmp_path / "cache"))
    user.window.files.open(asset(f"examples/{('classification', 'text')[seed % 2]}.feedline"))
    user.until(lambda: user.session.document.nodes)
    monkey = Monkey(user, seed)
    for _ in range(STEPS):
        monkey.step()
    user.window.menus.stop.trigger()
    user.settle()
    user.save_as(path := tmp_path / "monkey.feedline")
    user.until(lambda: user.session.path == path and not user.window.files.unsaved)
    assert read_document(path) == user.session.document
    assert "Traceback" not in capfd.readouterr().err  # the engine prints its own bugs, and goes on
