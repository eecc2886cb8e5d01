"""The canvas's actions. None has a bare letter for its shortcut, since typing adds nodes."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject, QPointF, QRectF, Qt
from PySide6.QtGui import QAction, QGuiApplication, QKeySequence

from feedline.document.files.loading import parse_document
from feedline.document.files.saving import document_bytes
from feedline.document.model import edits, folding
from feedline.document.model.catalog import fresh_name
from feedline.document.model.graph import Document, Frame, Note
from feedline.errors import FeedlineError
from feedline_studio import theme
from feedline_studio.canvas import adding, placing
from feedline_studio.canvas.arranging import arranged
from feedline_studio.canvas.camera import GRID
from feedline_studio.canvas.items import FRAME_BAR
from feedline_studio.editing import wiring

if TYPE_CHECKING:
    from feedline_studio.canvas.view import Canvas

_ZOOM_STEP = 1.25


class Commands(QObject):
    def __init__(self, canvas: Canvas) -> None:
        super().__init__(canvas)
        self._canvas, self._graph, self._session = canvas, canvas.graph, canvas.session
        local, anywhere = self._local_action, self._action
        self.cut = local("Cut", "content-cut", self._cut, "Ctrl+X")
        self.copy = local("Copy", "content-copy", self._copy, "Ctrl+C")
        self.paste = local("Paste", "content-paste", lambda: self.paste_at(canvas.pointer()), "Ctrl+V")
        self.duplicate = local("Duplicate", "content-duplicate", self._duplicate, "Ctrl+D")
        self.delete = local("Delete", "delete-outline", self._delete, "Del", "Backspace")
        self.select_all = local("Select all", "select-all", self._select_all, "Ctrl+A")
        self.add = anywhere("Add a node…", "plus", canvas.offer_nodes, "Ctrl+Shift+A")
        self.recipe = anywhere("Add a recipe…", "playlist-plus", canvas.recipes.offer, "Ctrl+Shift+R")
        self.save_recipe = anywhere("Save as a recipe…", "playlist-star", canvas.recipes.save_selection)
        self.bypass = anywhere("Bypass", "debug-step-over", self._bypass, "Ctrl+B")
        self.detach = local("Detach", "link-variant-off", self._detach, "Ctrl+Shift+D")
        self.earlier = local("Move earlier", "arrow-left", lambda: self._swap(later=False), "Ctrl+Left")
        self.later = local("Move later", "arrow-right", lambda: self._swap(later=True), "Ctrl+Right")
        self.fold = anywhere("Fold", "unfold-less-vertical", self._fold, "Ctrl+Shift+G")
        self.rename = local("Rename", "rename-box", self._rename, "F2")
        self.note = anywhere(
            "Add a note", "note-outline", lambda: self.add_note(canvas.pointer()), "Ctrl+Shift+N"
        )
        self.frame = anywhere("Put in a frame", "selection", self._frame_selection, "Ctrl+G")
        self.layout = anywhere("Lay out automatically", "sitemap-outline", self._lay_out, "Ctrl+L")
        self.fit = anywhere("Zoom to fit", "fit-to-screen-outline", canvas.zoom_to_fit, "Ctrl+0", "Home")
        self.focus = anywhere(
            "Zoom to selection", "image-filter-center-focus", self._zoom_to_selection, "Ctrl+9"
        )
        self.zoom_in = anywhere(
            "Zoom in", "magnify-plus-outline", lambda: canvas.zoom_by(_ZOOM_STEP), "Ctrl++", "Ctrl+="
        )
        self.zoom_out = anywhere(
            "Zoom out", "magnify-minus-outline", lambda: canvas.zoom_by(1 / _ZOOM_STEP), "Ctrl+-"
        )
        self.minimap = anywhere("Minimap", "", self._toggle_minimap, "Ctrl+Shift+M")
        self.minimap.setCheckable(True)
        self.minimap.setChecked(True)
        self.rewiring = [self.bypass, self.detach, self.earlier, self.later, self.fold]
        self.by_menu = {
            "Edit": [self.cut, self.copy, self.paste, self.duplicate, self.delete, self.select_all],
            "Node": [
                *(self.add, self.recipe, self.save_recipe),
                *(*self.rewiring, self.rename, self.note, self.frame, self.layout),
            ],
            "View": [self.fit, self.focus, self.zoom_in, self.zoom_out, self.minimap],
        }
        self._session.selection_changed.connect(self._enable)
        self._session.document_changed.connect(self._enable)
        self._graph.wire_selected.connect(self._enable)
        self._enable()

    def _action(self, text: str, icon: str, run: Callable[[], object], *keys: str) -> QAction:
        action = QAction(text, self)
        if icon:
            action.setIcon(theme.icon(icon))
        action.setShortcuts([QKeySequence(key) for key in keys])
        action.triggered.connect(lambda: run())
        self._canvas.addAction(action)
        return action

    def _local_action(self, text: str, icon: str, run: Callable[[], object], *keys: str) -> QAction:
        """Its keys work only while the canvas has the focus: in a form they mean something else."""
        action = self._action(text, icon, run, *keys)
        action.setShortcutContext(Qt.ShortcutContext.WidgetShortcut)
        return action

    def _selected_nodes(self) -> list[str]:
        return [key for key in self._session.selection if key in self._session.document.nodes]

    def _selected_fold(self) -> str | None:
        """Its last node, if nothing else is selected."""
        lasts = {self._graph.fold_of.get(key, [""])[-1] for key in self._session.selection}
        return lasts.pop() or None if len(lasts) == 1 else None

    def _fold(self) -> None:
        document = self._session.document
        if last := self._selected_fold():
            self._session.apply("Unfold", folding.unfolded(document, last))
        elif chain := folding.chain_among(document, self._graph.with_contents(self._session.selection)):
            self._session.apply("Fold", folding.folded(document, chain))
            self._session.select(chain)

    def _enable(self) -> None:
        selection, nodes = self._session.selection, self._selected_nodes()
        for action in (self.cut, self.copy, self.duplicate, self.focus):
            action.setEnabled(bool(selection))
        self.delete.setEnabled(bool(selection) or self._graph.selected_wire is not None)
        self.rename.setEnabled(len(selection) == 1)
        self.detach.setEnabled(bool(nodes))
        self.save_recipe.setEnabled(bool(nodes))
        for action, later in ((self.earlier, False), (self.later, True)):
            action.setEnabled(
                len(nodes) == 1 and bool(wiring.swapped(self._session.document, nodes[0], later))
            )
        chain = folding.chain_among(self._session.document, self._graph.with_contents(nodes))
        self.fold.setEnabled(bool(self._selected_fold() or chain))
        self.fold.setText("Unfold" if self._selected_fold() else "Fold the chain into one node")
        self.bypass.setEnabled(bool(nodes))
        self.bypass.setText("Stop bypassing" if nodes and self._all_bypassed() else "Bypass")

    def _all_bypassed(self) -> bool:
        return all(self._session.document.nodes[key].bypassed for key in self._selected_nodes())

    def _fragment(self) -> Document:
        return edits.extract(self._session.document, self._graph.with_contents(self._session.selection))

    def _copy(self) -> None:
        """As the text of a document, so that it can go to another window, or through a chat."""
        QGuiApplication.clipboard().setText(document_bytes(self._fragment()).decode())

    def _cut(self) -> None:
        self._copy()
        ids = self._graph.with_contents(self._session.selection)
        self._session.apply("Cut", edits.remove(self._session.document, ids))

    def paste_at(self, point: QPointF) -> None:
        """Nodes, files copied in a file manager, or the source text of a recipe."""
        data = QGuiApplication.clipboard().mimeData()
        if data is None or self._canvas.add_files_in(data, point):
            return
        try:
            fragment = parse_document(data.text().encode(errors="replace"))
        except FeedlineError:
            self._canvas.recipes.paste(data.text(), point)
            return
        spots = [
            item.position
            for part in (fragment.nodes, fragment.notes, fragment.frames)
            for item in part.values()
        ]
        if spots:
            corner = QPointF(min(x for x, _ in spots), min(y for _, y in spots))
            self._put("Paste", fragment, point - corner)

    def _duplicate(self) -> None:
        height = self._graph.room(self._session.selection).height()
        self._put("Duplicate", self._fragment(), QPointF(0, height + 2 * GRID))

    def _put(self, text: str, fragment: Document, offset: QPointF) -> None:
        """Never exactly over a node, where the copy would hide it."""
        taken = {node.position for node in self._session.document.nodes.values()}
        x, y = placing.snapped(offset)
        for _ in taken:
            if not any(
                (node.position[0] + x, node.position[1] + y) in taken for node in fragment.nodes.values()
            ):
                break
            x, y = x + GRID, y + GRID
        adding.commit(self._canvas, text, *edits.paste(self._session.document, fragment, (x, y)))

    def _delete(self) -> None:
        document, item = self._session.document, self._graph.selected_wire
        if item is not None:
            self._session.apply("Disconnect", wiring.unplug(document, item.wire))
        else:
            self._session.apply("Delete", edits.remove(document, self._session.selection))

    def _select_all(self) -> None:
        self._session.select(self._graph.boxes())

    def _bypass(self) -> None:
        document = edits.bypass(self._session.document, self._selected_nodes(), not self._all_bypassed())
        self._session.apply(self.bypass.text(), document)

    def _detach(self) -> None:
        self._session.apply("Detach", wiring.detach(self._session.document, self._selected_nodes()))

    def _swap(self, later: bool) -> None:
        if document := wiring.swapped(self._session.document, self._selected_nodes()[0], later):
            self._session.apply("Reorder", document)

    def _rename(self) -> None:
        self._canvas.editor.edit(self._session.selection[0])

    def add_note(self, point: QPointF) -> None:
        document = self._session.document
        note = Note(
            fresh_name("note", document),
            position=placing.free_spot(self._graph, document, placing.snapped(point)),
        )
        adding.commit(self._canvas, "Add note", edits.add(document, note), [note.id])
        self._canvas.editor.edit(note.id)

    def add_frame(self, point: QPointF) -> None:
        self._add_frame(QRectF(*placing.snapped(point), *Frame.size))

    def _frame_selection(self) -> None:
        if self._session.selection:
            margin = 1.5 * GRID
            around = self._graph.room(self._session.selection)
            self._add_frame(around.adjusted(-margin, -margin - FRAME_BAR, margin, margin))
        else:
            self.add_frame(self._canvas.pointer())

    def _add_frame(self, box: QRectF) -> None:
        document = self._session.document
        frame = Frame(fresh_name("frame", document), "Frame", (box.x(), box.y()), (box.width(), box.height()))
        adding.commit(self._canvas, "Add frame", edits.add(document, frame), [frame.id])

    def lay_out_passes(self, output_id: str) -> None:
        document, ids = edits.lay_out_default_passes(self._session.document, output_id)
        adding.commit(self._canvas, "Show the default passes", document, ids)

    def _lay_out(self) -> None:
        """The selection if it is several things, and otherwise everything."""
        chosen = self._graph.with_contents(self._session.selection)
        self._session.apply(
            "Lay out", arranged(self._graph, chosen if len(chosen) > 1 else self._graph.boxes())
        )
        if len(chosen) <= 1:
            self._canvas.zoom_to_fit()

    def _zoom_to_selection(self) -> None:
        self._canvas.frame_area(self._graph.bounds(self._session.selection))

    def _toggle_minimap(self) -> None:
        self._canvas.minimap.set_wanted(self.minimap.isChecked())

    def nudge(self, right: int, down: int) -> None:
        boxes, ids = self._graph.boxes(), self._graph.with_contents(self._session.selection)
        spots = {key: (boxes[key].x() + right * GRID / 2, boxes[key].y() + down * GRID / 2) for key in ids}
        self._session.apply(
            "Move", edits.move(self._session.document, spots), ("nudge", self._session.selection)
        )

    def step(self, right: int, down: int) -> None:
        """Select the next node: sideways along the wires, and up or down the nearest."""
        document, current, nodes = self._session.document, self._session.current, self._graph.nodes
        if current is None:
            candidates = document.order[:1]
        elif right > 0:
            candidates = [wire.target for wire in document.wires_out_of(current)]
        elif right < 0:
            candidates = [wire.source for wire in document.wires_into(current)]
        else:
            here = nodes[current].pos()
            candidates = [key for key, item in nodes.items() if (item.y() - here.y()) * down > 0]
            candidates.sort(key=lambda key: (nodes[key].pos() - here).manhattanLength())
        if candidates:
            self._session.select(candidates[:1])
            self._canvas.bring_into_view(nodes[candidates[0]].box())
