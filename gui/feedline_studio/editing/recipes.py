"""Pasted source text, such as a torchvision Compose, as chains of nodes."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from feedline._wording import counted
from feedline.document.building.recipes import NEEDS
from feedline.document.model import edits
from feedline.document.model.catalog import fresh_name, new_node
from feedline.document.model.graph import OUTPUT, DocNode, Document, Frame, Point
from feedline.document.model.placing import STEP, USUAL_HEIGHT
from feedline.document.model.values import to_json
from feedline.errors import FeedlineError
from feedline_studio.editing import wiring

if TYPE_CHECKING:
    from feedline.document.importers.recipes.importing import Imported

_MARGIN, _TITLE = 20, 30
_IN_A_ROW, _ROW = 7, 290
_DECODE: dict[str, Any] = {"type": "Decode", "params": {}}
_SHUFFLE: dict[str, Any] = {"type": "shuffle", "params": {}}
_BATCH: dict[str, Any] = {"type": "batch", "params": {"batch_size": 32}}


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


def recipes_of(text: str) -> dict[str, Imported]:
    from feedline.document.importers.recipes.importing import recipes_in

    try:
        return recipes_in(text)
    except FeedlineError:
        return {}


def as_branches(recipes: Mapping[str, Imported]) -> Pasted | None:
    """Like a ready recipe, from Shuffle to Outputs, if one is for training and the rest for evaluation."""
    training = [name for name, recipe in recipes.items() if _trains(name, recipe)]
    others = sorted((name for name in recipes if name not in training), key=lambda n: "val" not in n.lower())
    if len(training) != 1 or not others or recipes[training[0]].unknown or recipes[others[0]].unknown:
        return None
    document, result, row = Document(extra={NEEDS: ["image"]}), Pasted(Document()), 0
    for name, first, output in (
        (training[0], [_SHUFFLE], {"name": "train"}),
        (others[0], [], {"name": "validation", "purpose": "eval"}),
    ):
        chain: list[str] = []
        for step in [*first, _DECODE, *_steps(recipes[name]), _BATCH, {"type": OUTPUT, "params": output}]:
            down, across = divmod(len(chain), _IN_A_ROW)
            node = _node(document, step, (STEP * across, _ROW * (row + down)))
            document = edits.add(document, node)
            document = wiring.attach(document, node.id, chain[-1]) if chain else document
            chain.append(node.id)
        row += math.ceil(len(chain) / _IN_A_ROW)
        result.remarks += [each for each in _remarks("", recipes[name]) if each not in result.remarks]
    left_out = f" Not pasted: {', '.join(others[1:])}." if others[1:] else ""
    result.remarks.insert(0, f"Training uses {training[0]}, and validation {others[0]}.{left_out}")
    result.document = document
    return result


def _trains(name: str, recipe: Imported) -> bool:
    """By its name, or else by whether it draws."""
    if "train" in name.lower():
        return True
    return not re.search("val|test", name.lower()) and any(each.is_random for each in recipe.transforms)


def _steps(recipe: Imported) -> list[dict[str, Any]]:
    return [{**to_json(each), "title": getattr(each, "step_names", "")} for each in recipe.transforms]


def _node(document: Document, step: Mapping[str, Any], place: Point) -> DocNode:
    node = new_node(document, step["type"], place)
    # A new node's own first values would stand in for the recipe's defaults.
    stream = {key: value for key, value in node.params.items() if key == "stream"}
    return node.replace(params={**stream, **step["params"]}, title=step.get("title", ""))


def _remarks(lead: str, recipe: Imported) -> list[str]:
    foreign = recipe.foreign and f"With no counterpart, these stay foreign: {'; '.join(recipe.foreign)}."
    return [f"{lead}{each}" for each in (foreign, recipe.assumption) if each]


def pasted(document: Document, recipes: Mapping[str, Imported], corner: Point, after: After) -> Pasted:
    """Several recipes stay loose, each in a frame."""
    from feedline.document.importers.recipes.importing import no_value

    result = Pasted(document)
    x, y = corner
    for name, recipe in recipes.items():
        lead = f"{name}: " if len(recipes) > 1 else ""
        if recipe.unknown:
            result.remarks.append(f"{lead}Not pasted, since {no_value(recipe.unknown)}")
            continue
        is_wired = after.node is not None and len(recipes) == 1
        last = (after.node or "", after.port) if is_wired else None
        chain: list[str] = []
        for step in [_DECODE] * (is_wired and after.needs_decode) + _steps(recipe):
            node = _node(document, step, (x + STEP * len(chain), y))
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
        result.remarks += _remarks(lead, recipe)
    result.document = document
    return result
