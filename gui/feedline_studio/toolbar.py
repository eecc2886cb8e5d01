"""The toolbar: files and history on the left, what runs in the middle, Export on the right."""

from __future__ import annotations

from collections.abc import Sequence

from PySide6.QtCore import QSize, Qt
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QComboBox, QSizePolicy, QSpinBox, QToolBar, QToolButton, QWidget

from feedline.document.model import edits
from feedline.document.model.graph import output_name
from feedline.ops.params import UNSET
from feedline.plan.options import Options
from feedline_studio import plain, theme
from feedline_studio.editing.session import Session
from feedline_studio.keys import WindowKeys
from feedline_studio.panels.inspector.fields import TextField, small_button


class Toolbar(QToolBar):
    def __init__(
        self,
        session: Session,
        quiet: Sequence[QAction],
        captioned: Sequence[QAction],
        write: QAction,
        export: QAction,
    ) -> None:
        """The `quiet` actions show only their icons."""
        super().__init__("Toolbar")
        self._session = session
        self._gestures = 0
        self.setMovable(False)
        self.setIconSize(QSize(18, 18))
        self.toggleViewAction().setVisible(False)
        self.addActions(list(quiet))
        self.addSeparator()
        for action in captioned:
            self.addAction(action)
            if isinstance(button := self.widgetForAction(action), QToolButton):
                button.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
        self.addSeparator()

        self.output = QComboBox(placeholderText="none yet", minimumContentsLength=10)
        self.output.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self.output.setToolTip("The Output that runs, and whose seed and passes the previews use")
        self.seed = TextField(next(each for each in Options.params() if each.name == "seed"))
        self.seed.setFixedWidth(76)
        self.seed.edit.setToolTip("The seed of this Output. The same seed gives the same epochs.")
        self.next_seed = small_button("dice-5-outline", "Try the next seed")
        self.epoch = QSpinBox(maximum=999_999)
        self.epoch.setFixedWidth(66)
        WindowKeys(self.epoch)
        self.epoch.setToolTip("The epoch to preview and run")
        for caption, widget in (("Output", self.output), ("Seed", self.seed), ("Epoch", self.epoch)):
            label = plain.label(caption, role="muted")
            label.setContentsMargins(7, 0, 2, 0)
            widget.setAccessibleName(caption)
            self.addWidget(label)
            self.addWidget(widget)
            if widget is self.seed:
                self.addWidget(self.next_seed)
        gap = QWidget()
        gap.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Preferred)
        self.addWidget(gap)
        self.addAction(write)
        self.export_button = plain.button("Export", theme.icon("export-variant", "on_accent"))
        self.export_button.setProperty("role", "primary")
        self.export_button.setToolTip(export.toolTip())
        self.addWidget(self.export_button)

        self.export_button.clicked.connect(export.trigger)
        self.output.activated.connect(self._choose_output)
        self.seed.edited.connect(self._set_seed)
        self.seed.finished.connect(self._end_gesture)
        self.next_seed.clicked.connect(self._try_next_seed)
        self.epoch.valueChanged.connect(session.set_epoch)
        session.epoch_changed.connect(self.epoch.setValue)
        session.document_changed.connect(self._follow)
        session.output_changed.connect(self._follow)
        self._follow()

    def _follow(self) -> None:
        outputs = [(output_name(node), node.id) for node in self._session.document.outputs]
        if outputs != [
            (self.output.itemText(k), self.output.itemData(k)) for k in range(self.output.count())
        ]:
            self.output.clear()
            for name, node_id in outputs:
                self.output.addItem(name, node_id)
        self.output.setCurrentIndex(self.output.findData(self._session.output))
        node = self._session.document.nodes.get(self._session.output or "")
        for widget in (self.output, self.seed, self.next_seed):
            widget.setEnabled(node is not None)
        self.seed.show_value(node.params.get("seed", 0) if node else 0)

    def _choose_output(self) -> None:
        self._session.select([self.output.currentData()])

    def _set_seed(self, seed: object) -> None:
        if problem := self.seed.problem():
            self._session.message.emit(f"The {problem}")
        elif (output := self._session.output) is not None:
            document = edits.set_param(self._session.document, output, "seed", seed or UNSET)
            self._session.apply("Change seed", document, merge_key=("seed", output, self._gestures))

    def _end_gesture(self) -> None:
        self._gestures += 1
        self._follow()

    def _try_next_seed(self) -> None:
        self.seed.show_value(0 if self.seed.problem() else self.seed.value + 1)
        self.seed.give(self.seed.value, finished=True)
