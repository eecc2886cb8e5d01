"""Offering and pasting recipes for the selected node, and saving a selection as one."""

from __future__ import annotations

import re
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtCore import QPointF
from PySide6.QtWidgets import QInputDialog

from feedline.document.building.recipes import Rows, attach, missing_roles
from feedline.document.files.loading import read_document
from feedline.document.files.saving import write_document
from feedline.document.model import edits
from feedline.document.model.catalog import NodeType, Port, PortType, ports_of
from feedline.document.model.excluding import before_excludes, past_excludes
from feedline.document.model.graph import IN, OUT, Document
from feedline.errors import FeedlineError
from feedline.roles import role_of
from feedline.service.request import Snapshot, sentence
from feedline.service.requests.recipes import DescribeRows
from feedline_studio import settings
from feedline_studio.canvas import adding, placing
from feedline_studio.editing.recipes import After, as_branches, pasted, recipes_of
from feedline_studio.files.disk import confirm_replacing
from feedline_studio.resources import asset

if TYPE_CHECKING:
    from feedline_studio.canvas.view import Canvas

_TITLE = "recipe_title"


@dataclass(frozen=True)
class Recipe:
    path: Path
    document: Document

    @property
    def title(self) -> str:
        return f"{self.document.extra.get(_TITLE) or self.path.stem} recipe"

    @property
    def entry(self) -> NodeType:
        """For the search box. Its first note describes it."""
        note = next((note.text for note in self.document.notes.values()), "") or f"From {self.path}."
        category = "My recipes" if self.path.parent == own_folder() else "Recipes"
        return NodeType(str(self.path), self.title, category, note.partition("\n")[0], inputs=(Port(IN),))


def own_folder() -> Path:
    return settings.home() / "recipes"


class Recipes:
    def __init__(self, canvas: Canvas) -> None:
        self._canvas, self._session = canvas, canvas.session
        self._offered: dict[str, Recipe] = {}

    def __contains__(self, kind: str) -> bool:
        return kind in self._offered

    def entries(self) -> list[NodeType]:
        """Those that suit the selected node, the user's own first."""
        self._offered = {}
        if (end := self._end()) is None:
            return []
        schema = self._session.status(end[0]).schema
        for path in [*sorted(own_folder().glob("*.feedline")), *sorted(asset("recipes").glob("*.feedline"))]:
            try:
                recipe = Recipe(path, read_document(path))
            except FeedlineError as error:
                self._session.message.emit(f"A recipe cannot be read. {sentence(error)}")
                continue
            if schema is None or not missing_roles(recipe.document, schema):
                self._offered[str(path)] = recipe
        return [recipe.entry for recipe in self._offered.values()]

    def _end(self) -> tuple[str, str] | None:
        """Where the selected node's rows leave, without those that are excluded."""
        session = self._session
        if session.current is None or session.current not in session.selection:
            return None
        if (cleaned := past_excludes(session.document, session.current)) != session.current:
            return cleaned, OUT
        ports = [
            p.name for p in ports_of(session.document, session.current).outputs if p.type is PortType.DATASET
        ]
        return (session.current, session.current_port or ports[0]) if ports else None

    def offer(self) -> None:
        canvas = self._canvas
        if entries := self.entries():
            canvas.search.open(canvas.mapFromScene(canvas.pointer()), entries, None, self.add, "")
        elif self._end():
            needs = "an image with a label, boxes, a mask or keypoints"
            self._session.message.emit(f"No recipe suits these rows. The ready ones need {needs}.")
        else:
            self._session.message.emit("Select the source that the recipe is for.")

    def add(self, kind: str) -> None:
        if end := self._end():
            self._attach(self._offered[kind].document, self._offered[kind].title, end)

    def paste(self, text: str, point: QPointF) -> None:
        """Source text, such as a torchvision Compose. It goes after the selected node, if there is one."""
        session, graph, found, end = self._session, self._canvas.graph, recipes_of(text), self._end()
        if end and not session.document.outputs_of(end[0]) and (pair := as_branches(found)):
            self._attach(pair.document, "pasted recipe", end, pair.message)
            return
        anchor = end[0] if end else session.current if session.current in session.selection else None
        decode = any(role_of(spec).is_file for spec in (session.status(anchor or "").schema or {}).values())
        after = After(anchor, session.current_port, decode, partial(placing.beside_its_neighbour, graph))
        corner = placing.free_spot(graph, session.document, placing.snapped(point))
        made = pasted(session.document, found, corner, after)
        if made.nodes:
            adding.commit(self._canvas, "Paste a recipe", made.document, [*made.frames, *made.nodes])
        session.message.emit(
            made.message or "The clipboard holds no nodes, and no transforms as Python code."
        )

    def _attach(self, recipe: Document, title: str, end: tuple[str, str], remark: str = "") -> None:
        session = self._session
        node = session.document.nodes[end[0]]

        def refuse(error: FeedlineError) -> None:
            session.message.emit(f"The {title} was not added: {sentence(error)}")

        def finish(rows: Rows) -> None:
            now = session.document.nodes.get(node.id)
            if now is None or now.params != node.params:
                session.message.emit(f"The {title} was not added, since its node has changed.")
                return
            try:
                document, ids = attach(session.document, recipe, end, rows)
            except FeedlineError as error:
                refuse(error)
                return
            adding.commit(self._canvas, f"Add {title}", document, ids)
            if shown := [output.id for output in session.document.outputs if output.id in ids][:1]:
                session.select(shown)
                self._canvas.frame_area(self._canvas.graph.room([before_excludes(document, node.id), *ids]))
            if remark:
                session.message.emit(remark)

        snapshot = Snapshot(session.document, session.trusted)
        session.requests.submit("recipe", snapshot, DescribeRows(*end), finish, None, refuse)

    def save_selection(self) -> None:
        fragment = edits.extract(
            self._session.document, self._canvas.graph.with_contents(self._session.selection)
        )
        dialog = QInputDialog(self._canvas)
        dialog.setWindowTitle("Save as a recipe")
        dialog.setLabelText("Name of the recipe:")
        dialog.setOkButtonText("Save")
        dialog.textValueSelected.connect(lambda name: self._save(fragment, " ".join(name.split())))
        dialog.finished.connect(dialog.deleteLater)
        dialog.open()

    def _save(self, fragment: Document, name: str) -> None:
        if not (stem := re.sub(r"[^\w-]+", "_", name).strip("_")[:60].lower()):
            self._session.message.emit("The recipe was not saved. Give it a name with a letter or a digit.")
            return
        path = own_folder() / f"{stem}.feedline"
        if path.exists() and not confirm_replacing(self._canvas, path):
            return
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            write_document(fragment.replace(extra={_TITLE: name}), path)
        except (OSError, FeedlineError) as error:
            self._session.message.emit(f"The recipe was not saved: {error}")
        else:
            self._session.message.emit(f"Saved the recipe to {path}. Type its name to add it.")
