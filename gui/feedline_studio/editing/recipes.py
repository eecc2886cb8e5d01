"""Pasted source text, such as a torchvision Compose, as chains of nodes."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from feedline._wording import counted
from feedline.document.model import edits
from feedline.document.model.catalog import fresh_name, new_node
from feedline.document.model.graph import Document, Frame, Point
from feedline.document.model.placing import STEP, USUAL_HEIGHT
from feedline.document.model.values import to_json
from feedline.errors import FeedlineError
from feedline_studio.editing import wiring

_MARGIN, _TITLE = 20, 30
_DECODE: dict[str, Any] = {"type": "Decode", "params": {}}


@dataclass
class Pasted:
    document: Document
    chains: list[list[str]] = field(default_factory=list)
    frames: list[str] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)

    @property
    def nodes(self) -> list[str]:
        return [key for chain in self.chains for key in chain]

    @property
    def message(self) -> str:
        made = [f"Made {counted(len(self.nodes), 'node')} of the recipe."] if self.nodes else []
        return " ".join(made + self.remarks)


@dataclass(frozen=True)
class After:
    """Where a single recipe is wired in, if anywhere."""

    node: str | None
    port: str | None
    needs_decode: bool
    place: Callable[[Document, str], Document]


def pasted(document: Document, text: str, corner: Point, after: After) -> Pasted:
    """Several recipes stay loose, each in a frame."""
    from feedline.document.importers.recipes.importing import no_value, recipes_in

    result = Pasted(document)
    try:
        recipes = recipes_in(text)
    except FeedlineError:
        return result
    x, y = corner
    for name, recipe in recipes.items():
        lead = f"{name}: " if len(recipes) > 1 else ""
        if recipe.unknown:
            result.remarks.append(f"{lead}Not pasted, since {no_value(recipe.unknown)}")
            continue
        is_wired = after.node is not None and len(recipes) == 1
        last = (after.node or "", after.port) if is_wired else None
        steps = [{**to_json(each), "title": getattr(each, "step_names", "")} for each in recipe.transforms]
        chain: list[str] = []
        for step in [_DECODE] * (is_wired and after.needs_decode) + steps:
            node = new_node(document, step["type"], (x + STEP * len(chain), y))
            # A new node's own first values would stand in for the recipe's defaults.
            stream = {key: value for key, value in node.params.items() if key == "stream"}
            node = node.replace(params={**stream, **step["params"]}, title=step.get("title", ""))
            document = edits.add(document, node)
            document = wiring.attach(document, node.id, *last) if last else document
            document = after.place(document, node.id) if is_wired else document
            last = node.id, None
            chain.append(node.id)
        if lead and chain:
            size = STEP * len(chain) + _MARGIN, USUAL_HEIGHT + _TITLE + 2 * _MARGIN
            frame = Frame(fresh_name("frame", document), name, (x - _MARGIN, y - _TITLE - _MARGIN), size)
            document, y = edits.add(document, frame), y + size[1] + _MARGIN
            result.frames.append(frame.id)
        result.chains.append(chain)
        if recipe.foreign:
            result.remarks.append(
                f"{lead}With no counterpart, these stay foreign: {'; '.join(recipe.foreign)}."
            )
        if recipe.assumed:
            result.remarks.append(lead + recipe.assumption)
    result.document = document
    return result
