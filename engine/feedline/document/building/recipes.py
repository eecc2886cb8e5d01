"""Attaching the branches of one document, a recipe, to a node of another.

Any document is a recipe. Its source, and a split right after that, only stand in for the rows that it gets.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from feedline.data import Schema
from feedline.document.building.stable_splits import split_by_path
from feedline.document.model import edits
from feedline.document.model.catalog import PortType, new_node, node_type, part_port, title_of
from feedline.document.model.excluding import before_excludes, past_excludes
from feedline.document.model.graph import IN, OUT, DocNode, Document, Point, Wire
from feedline.document.model.placing import GAP, NODE_WIDTH, STEP, USUAL_HEIGHT, free_place
from feedline.errors import PlanError
from feedline.ops import Transform
from feedline.plan import Shuffle, Source, Split
from feedline.roles import role_of
from feedline.roles.annotations import annotation_columns

NEEDS = "recipe_needs"
"""The key in a file that lists the roles which its branches need."""
_DECODE, _ONE_HOT, _CONVERT = "Decode", "OneHot", "ConvertBoxes"
_SHARES = [0.9, 0.1]
_STREAM_BUFFER = 10_000
End = tuple[str, str]


@dataclass(frozen=True)
class Rows:
    """What the engine knows of those that a recipe is to get."""

    schema: Schema
    is_stream: bool = False
    validation: dict[str, Any] | None = None
    """If they are a set's training split: the parameters with which their source reads its validation."""


def missing_roles(recipe: Document, schema: Schema) -> list[str]:
    """An image may still be encoded, and "label" means that of the whole row."""
    of_objects = annotation_columns(schema)
    roles = {
        spec.role for name, spec in schema.items() if not (role_of(spec).is_label and name in of_objects)
    }
    roles |= {"image"} if any(role_of(spec).is_image_file for spec in schema.values()) else set()
    needs = recipe.extra.get(NEEDS)
    return [str(role) for role in needs if str(role) not in roles] if isinstance(needs, list) else []


def attach(document: Document, recipe: Document, end: End, rows: Rows) -> tuple[Document, list[str]]:
    """Also returns the new ids. Evaluation gets the set's own split if it has one, or else a tenth."""
    if missing := missing_roles(recipe, rows.schema):
        raise PlanError(f"it needs rows with {' and '.join(missing)}, and these have none.")
    origin, split, branches = _without_stand_ins(recipe)
    branches = _fitted(branches, rows)
    if not (entries := _entries(branches)):
        raise PlanError("none of its nodes has a free input for rows.")
    evaluating = [key for key in entries if _only_evaluates(branches, key)]
    x, y = document.nodes[end[0]].position
    offset = _below_the_rest(document, branches, (x - origin[0], y - origin[1]), end[0])
    before, (document, pasted) = document, edits.paste(document, branches, offset)
    ids, training = dict(zip(branches.nodes, pasted, strict=False)), end
    evaluation = end
    if evaluating and len(evaluating) < len(entries):
        level = document.nodes[ids[evaluating[0]]].position[1]
        document, training, evaluation = _divided(document, end, rows, split, (x, level))
    is_encoded = any(role_of(spec).is_image_file for spec in rows.schema.values())
    for key in entries:
        wire = Wire(*(evaluation if key in evaluating else training), ids[key], IN)
        document = edits.connect(document, wire)
        if is_encoded and _needs_pixels(branches, key):
            decode = new_node(
                document, _DECODE, free_place(document, (x, document.nodes[ids[key]].position[1]))
            )
            document = edits.insert_on_wire(edits.add(document, decode), decode.id, wire)
    return document, [
        key for key in (*document.notes, *document.frames, *document.nodes) if key not in before
    ]


def _without_stand_ins(recipe: Document) -> tuple[Point, Mapping[str, Any], Document]:
    """Where the rows come from in its drawing, the parameters of its split, and the rest of it."""
    sources = [node for node in recipe.nodes.values() if node_type(node.type).is_a(Source)]
    # A further source, as for a zip, is part of the recipe.
    firsts = {_only_evaluates(recipe, node.id): node for node in reversed(sources)}
    branches = edits.remove(recipe, [node.id for node in firsts.values()], heal=False)
    starts = [branches.nodes[key] for key in _entries(branches)]
    left = min((node.position[0] for node in starts), default=0.0) - STEP
    origin = sources[0].position if sources else (left, min((n.position[1] for n in starts), default=0.0))
    if len(starts) == 1 and starts[0].type == Split.kind and _parts_two_purposes(branches, starts[0]):
        return origin, starts[0].params, edits.remove(branches, [starts[0].id], heal=False)
    return origin, {"fractions": _SHARES}, branches


def _parts_two_purposes(recipe: Document, split: DocNode) -> bool:
    parts = {
        (wire.source_port, _only_evaluates(recipe, wire.target)) for wire in recipe.wires_out_of(split.id)
    }
    return parts == {(part_port(0), False), (part_port(1), True)}


def _entries(recipe: Document) -> list[str]:
    def is_free(node: DocNode) -> bool:
        takes_rows = any(p.name == IN and p.type is PortType.DATASET for p in node_type(node.type).inputs)
        return takes_rows and not recipe.wires_into(node.id, IN)

    return [node.id for node in recipe.nodes.values() if is_free(node)]


def _only_evaluates(recipe: Document, node_id: str) -> bool:
    return {node.params.get("purpose") for node in recipe.outputs_of(node_id)} == {"eval"}


def _needs_pixels(recipe: Document, entry: str) -> bool:
    for key in (entry, *recipe.downstream(entry)):
        if (op := node_type(recipe.nodes[key].type).op) and issubclass(op, Transform) and op.accepts:
            return op.accepts[0] == "image"
    return False


def _fitted(recipe: Document, rows: Rows) -> Document:
    """With the settings that follow from the data."""
    specs = list(rows.schema.values())
    image = next((spec for spec in specs if role_of(spec).is_image), None)
    names = next((spec.class_names for spec in specs if role_of(spec).is_label), None)
    written = next((spec.box_format for spec in specs if spec.box_format), None)
    kind_of = {key: node.type for key, node in recipe.nodes.items()}.get
    for node in list(recipe.nodes.values()):
        if node.type == _DECODE and image and not role_of(image).is_image_file:
            if image.channels == "L" or image.layout == "HW":  # Decode would have given three channels
                recipe = edits.update(
                    recipe, node.id, type="ConvertColor", params={"convert_mode": "gray2rgb"}
                )
            else:
                recipe = edits.remove(recipe, [node.id])
        elif node.type == _ONE_HOT and names:
            recipe = edits.set_param(recipe, node.id, "num_classes", len(names))
        elif node.type == _ONE_HOT:
            asked = {"num_classes": "the data does not tell how many classes it has. Set num_classes."}
            recipe = edits.update(edits.set_param(recipe, node.id, "num_classes"), node.id, lost=asked)
        elif node.type == _CONVERT and written and _CONVERT not in map(kind_of, recipe.upstream(node.id)):
            recipe = edits.set_param(recipe, node.id, "source", written)
        elif node.type == Shuffle.kind and rows.is_stream and node.params.get("buffer_size") is None:
            recipe = edits.set_param(recipe, node.id, "buffer_size", _STREAM_BUFFER)
    return recipe


def _spots(document: Document) -> list[Point]:
    return [node.position for node in document.nodes.values()] + [n.position for n in document.notes.values()]


def _below_the_rest(document: Document, recipe: Document, offset: Point, source: str) -> Point:
    """The offset, moved down if the recipe would cover anything."""
    taken = _spots(edits.remove(document, [source]))
    wanted = [(x + offset[0], y + offset[1]) for x, y in _spots(recipe)]
    left, top = (min(spot[axis] for spot in wanted) for axis in (0, 1))
    right, bottom = (max(spot[axis] for spot in wanted) for axis in (0, 1))
    if not any(
        left - NODE_WIDTH < x < right + NODE_WIDTH and top - USUAL_HEIGHT < y < bottom + USUAL_HEIGHT
        for x, y in taken
    ):
        return offset
    return offset[0], offset[1] + max(y for _, y in taken) + USUAL_HEIGHT + 2 * GAP[1] - top


def _divided(
    document: Document, end: End, rows: Rows, shares: Mapping[str, Any], place: Point
) -> tuple[Document, End, End]:
    """Where the rows for training and for evaluation leave."""
    source = document.nodes[end[0]]
    if source.type == Split.kind and end[1] == part_port(0):
        return document, end, (source.id, part_port(1))
    if rows.validation is not None:
        source = document.nodes[before_excludes(document, source.id)]
        twins = (n for n in document.nodes.values() if (n.type, n.params) == (source.type, rows.validation))
        node = next(twins, None) or new_node(document, source.type, free_place(document, place)).replace(
            params=rows.validation, title=f"{title_of(source)}, validation"
        )
        return edits.add(document, node), end, (past_excludes(document, node.id), OUT)
    settings = {name: shares[name] for name in ("fractions", "seed") if name in shares}
    node = new_node(document, Split.kind, free_place(document, place), **settings)
    document = edits.connect(edits.add(document, node), Wire(*end, node.id, IN))
    return split_by_path(document, node.id, rows.schema), (node.id, part_port(0)), (node.id, part_port(1))
