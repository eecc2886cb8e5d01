"""What the panels under the canvas share: which node they show, and refreshing only while seen."""

from __future__ import annotations

from typing import ClassVar

from PySide6.QtCore import Qt
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QApplication, QHBoxLayout, QSizePolicy, QToolButton, QVBoxLayout, QWidget

from feedline.service.request import Target
from feedline_studio import plain, theme
from feedline_studio.editing.naming import node_caption
from feedline_studio.editing.session import Session
from feedline_studio.preview.bridge import Bridge
from feedline_studio.preview.runner import Runner


class Panel(QWidget):
    """Write `refresh`. Put `pin_button` into the layout if the panel is about one node."""

    title: ClassVar[str] = ""
    follows_node: ClassVar[bool] = True
    """Whether choosing another node refreshes it."""

    def __init__(self, session: Session, bridge: Bridge, runner: Runner) -> None:
        super().__init__()
        self.session, self.bridge, self.runner = session, bridge, runner
        self._pinned: tuple[str, str | None] | None = None
        self._followed = self._selected()
        self._stale = True

        self.pin_button = QToolButton()
        self.pin_button.setCheckable(True)
        self.pin_button.setAutoRaise(True)
        self.pin_button.setIcon(theme.icon("pin-outline"))
        self.pin_button.setToolTip("Stay on this node while others are selected")
        self.pin_button.toggled.connect(self._pin)

        bridge.changed.connect(self._follow)  # first, since the edit may have removed the node
        bridge.changed.connect(self.invalidate)
        session.selection_changed.connect(self._follow)
        session.document_changed.connect(self._follow)
        session.was_reset.connect(self._unpin)

    @property
    def node(self) -> str | None:
        """The pinned node, or else the current one, or else the Output."""
        return self._followed[0]

    @property
    def node_title(self) -> str:
        node = self.session.document.nodes.get(self.node or "")
        return "" if node is None else node_caption(node)

    @property
    def target(self) -> Target | None:
        """What to put in a request, which gets the node's pipeline with `job.pipeline(target)`."""
        return None if self.node is None else self.bridge.target(self.node, self._followed[1])

    def refresh(self) -> None:
        """Show `node` as it is now. It is called only while the panel is visible."""

    def invalidate(self) -> None:
        """Refresh now, or when next shown."""
        self._stale = not self.isVisible()
        if not self._stale:
            self.refresh()

    def showEvent(self, event: QShowEvent) -> None:
        super().showEvent(event)
        if self._stale:
            self.invalidate()

    def _selected(self) -> tuple[str | None, str | None]:
        return self._pinned or (self.session.current or self.session.output, self.session.current_port)

    def _follow(self) -> None:
        if self._pinned is not None and self._pinned[0] not in self.session.document.nodes:
            self._unpin()
        if self._followed != self._selected():
            self._followed = self._selected()
            if self.follows_node:
                self.invalidate()

    def _pin(self, pinned: bool) -> None:
        self._pinned = (self.node, self._followed[1]) if pinned and self.node is not None else None
        self.pin_button.setIcon(theme.icon("pin", "accent") if pinned else theme.icon("pin-outline"))
        self._follow()

    def _unpin(self) -> None:
        self.pin_button.setChecked(False)

    def keep_keys_from(self, widget: QWidget) -> None:
        """Call it before hiding or disabling a widget, or Qt hands the focus to the inspector's form."""
        if (focused := QApplication.focusWidget()) is not None and widget.isAncestorOf(focused):
            self.setFocus()


class ReportPanel(Panel):
    """A bar with a heading and a remark, over a body or else a hint. It is about an Output, not a node."""

    follows_node = False

    def __init__(self, session: Session, bridge: Bridge, runner: Runner) -> None:
        super().__init__(session, bridge, runner)
        self.heading, self.remark = plain.label(role="strong"), plain.label(role="muted")
        self.heading.setMaximumWidth(220)
        self.remark.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        self.bar = QHBoxLayout()
        self.bar.setContentsMargins(8, 2, 6, 2)
        self.bar.setSpacing(6)
        self.bar.addWidget(self.heading)
        self.bar.addWidget(self.remark, 1)
        self.body, self.hint = QWidget(), plain.label(role="muted", wrap=True)
        self.hint.setAlignment(Qt.AlignmentFlag.AlignCenter)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(0)
        layout.addLayout(self.bar)
        layout.addWidget(self.body, 1)
        layout.addWidget(self.hint, 1)
        self.body.hide()

    def show_body(self) -> None:
        self.hint.hide()
        self.body.show()

    def show_hint(self, text: str) -> None:
        self.keep_keys_from(self.body)
        self.body.hide()
        self.hint.setText(text)
        self.hint.show()

    def enable(self, button: QWidget, enabled: bool) -> None:
        if not enabled:
            self.keep_keys_from(button)
        button.setEnabled(enabled)
