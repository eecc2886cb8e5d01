"""Putting a measured mean and standard deviation into the Normalize that they belong to."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from feedline.data import Schema, TensorSpec
from feedline.document.building.built import Build
from feedline.document.model import edits
from feedline.document.model.catalog import new_node
from feedline.document.model.graph import IN, OUT, OUTPUT, Document, Wire
from feedline.document.model.placing import STEP, free_place, spliced
from feedline.errors import FeedlineError, PlanError
from feedline.inspection.statistics.roles.image import ImageSummary
from feedline.inspection.statistics.summaries import Statistics
from feedline.plan import Batch, Node, walk
from feedline.plan.node import rewrite
from feedline.roles import role_of

NORMALIZE = "Normalize"
Moments = tuple[list[float], list[float]]


@dataclass(frozen=True)
class Placement:
    """The numbers are those of `column` as it leaves a port, since they must be in that place's units."""

    wire: Wire
    """Into the Normalize, or the one on which to add it. Its target is empty at a loose end."""
    column: str
    nodes: tuple[str, ...] = ()
    """The Normalize, and those in other branches that must go on matching it. Empty if one is to be added."""
    elsewhere: tuple[Wire, ...] = ()
    """Where other Outputs of the same data, such as validation, must get the added Normalize too."""
    is_augmented: bool = False
    """Whether the rows on the wire have had random changes, which are left out of the measurement."""

    def apply(self, document: Document, moments: Moments) -> tuple[Document, str]:
        """The edited document, and the id of the Normalize."""
        nodes = list(self.nodes)
        for wire in () if nodes else (self.wire, *self.elsewhere):
            document, added = _with_normalize(document, wire)
            document = edits.set_param(document, added, "columns", [self.column])
            nodes.append(added)
        for each in nodes:
            for name, values in zip(("mean", "std"), moments, strict=True):
                document = edits.set_param(document, each, name, values)
        return document, nodes[0]


def _with_normalize(document: Document, wire: Wire) -> tuple[Document, str]:
    if wire.target:
        return spliced(document, NORMALIZE, wire)
    left, top = document.nodes[wire.source].position
    node = new_node(document, NORMALIZE, free_place(document, (left + STEP, top)))
    return edits.insert_after(edits.add(document, node), node.id, wire.source, wire.source_port), node.id


def moments(statistics: Statistics) -> dict[str, Moments]:
    """For each column of decoded images. A channel that never varies gets a deviation of 1."""
    return {
        name: (
            [float(f"{each.mean:.6g}") for each in column.channels],
            [float(f"{each.std:.6g}") if each.low < each.high else 1.0 for each in column.channels],
        )
        for name, column in statistics.columns.items()
        if isinstance(column, ImageSummary)
        and column.channels
        and not column.is_encoded
        and all(each.count for each in column.channels)
    }


def without_augmentation(plan: Node) -> Node:
    """The same images in the same units, as evaluation sees them: no random change, and so no batches.

    Erased patches and filled corners would pull the mean their way, and jitter would widen the deviation.
    """

    def plain(node: Node) -> Node:
        is_augmentation = node.is_random and (node.row_wise or node.row_map.has_members)
        if not is_augmentation and not isinstance(node, Batch):
            return node
        before, after = ({n: _units(spec) for n, spec in each.schema.items()} for each in (node.input, node))
        return node.input if before == after else node

    def without_draws(node: Node) -> Node:
        return node if isinstance(node, Batch) else plain(node)

    for change in (plain, without_draws):  # a later node may need the batches, or the crop's size
        with suppress(PlanError):
            if (stripped := rewrite(plan, change)).schema:
                return stripped
    return plan


def placement(build: Build, node: str, port: str | None, output: str | None) -> Placement | None:
    """The Normalize at or before a node, else the next one, else where to add one. None without images."""
    if (place := _placed(build, node, port, output)) is None:
        return None
    plan = build.plan_at(place.wire.source, place.wire.source_port)
    drawn = (each for each in walk(plan) if each.is_random and (each.row_wise or each.row_map.has_members))
    return replace(place, is_augmented=any(drawn))


def _placed(build: Build, node: str, port: str | None, output: str | None) -> Placement | None:
    document = build.document
    before, after = _path(build, node, port, output)
    for wire in (*before[::-1], *after):
        if _is_normalize(document, wire.target):
            if (found := _input_of(build, wire)) is None:
                return None
            return Placement(wire, found[0], (wire.target, *_twins(build, wire.target, found[1])))
    place = _last_place(build, [*before, *after])
    return place and replace(place, elsewhere=_same_places(build, place))


def _last_place(build: Build, path: list[Wire]) -> Placement | None:
    """It goes last, as augmentations want plain pixels, but ahead of batching if it can."""
    places = [
        (not _schema(build, wire)[name].batch_dims, order, Placement(wire, name))
        for order, wire in enumerate(path)
        for name in _images(_schema(build, wire))[:1]
    ]
    return max(places)[2] if places else None


def _same_places(build: Build, place: Placement) -> tuple[Wire, ...]:
    """On the way to each other Output that gets the same data, in the same units and with no Normalize."""
    document, column = build.document, place.column
    shared = {place.wire.source, *document.upstream(place.wire.source)}
    units, wires = _units(_schema(build, place.wire)[column]), [place.wire]
    for end in document.outputs:
        path = _path(build, end.id, None, end.id)[0]
        if (
            any(wire.source in shared for wire in path)
            and not any(wire in wires or _is_normalize(document, wire.target) for wire in path)
            and (other := _last_place(build, path))
            and other.column == column
            and _units(_schema(build, other.wire)[column]) == units
        ):
            wires.append(other.wire)
    return tuple(wires[1:]) if place.wire.target else ()


def _path(build: Build, node: str, port: str | None, output: str | None) -> tuple[list[Wire], list[Wire]]:
    """The wires from a source to the node, and those from there on to its Output."""
    document = build.document
    before: list[Wire] = []
    here = node
    while (wires := document.wires_into(here, IN)) and len(before) < len(document.nodes):
        before.append(wires[0])
        here = wires[0].source
    end = build.output_for(node, output)
    leading = {end.id, *document.upstream(end.id)} if end else set(document.nodes)
    after: list[Wire] = []
    here = node
    while document.nodes[here].type != OUTPUT and len(after) < len(document.nodes):
        onward = [w for w in document.wires_out_of(here, port) if w.target_port == IN]
        after.append(next((w for w in onward if w.target in leading), Wire(here, port or OUT, "", IN)))
        here, port = after[-1].target, None
        if not here:
            break
    return before[::-1], after


def _is_normalize(document: Document, node: str) -> bool:
    return (
        node in document.nodes
        and document.nodes[node].type == NORMALIZE
        and not document.nodes[node].bypassed
    )


def _schema(build: Build, wire: Wire) -> Schema:
    try:
        return build.plan_at(wire.source, wire.source_port).schema
    except FeedlineError:
        return Schema()


def _images(schema: Schema) -> list[str]:
    roles = {name: role_of(spec) for name, spec in schema.items()}
    return [name for name, role in roles.items() if role.is_image and not role.is_file] or [
        name
        for name, spec in schema.items()
        if spec.role is None and not spec.is_text and len(spec.shape or ()) - spec.batch_dims in (2, 3)
    ]


def _input_of(build: Build, wire: Wire) -> tuple[str, TensorSpec] | None:
    """Told from the wire, since the Normalize itself may be what is wrong."""
    schema, chosen = _schema(build, wire), build.document.nodes[wire.target].params.get("columns")
    names = [chosen] if isinstance(chosen, str) else chosen if isinstance(chosen, Sequence) else ()
    name = next((each for each in (*names, *_images(schema), *schema) if each in schema), None)
    return None if name is None else (name, schema[name])


def _twins(build: Build, node: str, spec: TensorSpec) -> list[str]:
    """Those with the same numbers, in the same units, for the same data: as training and validation have."""
    document = build.document
    upstream, params = set(document.upstream(node)), document.nodes[node].params
    in_line = {node, *upstream, *document.downstream(node)}
    return [
        wire.target
        for wire in document.wires
        if wire.target not in in_line
        and _is_normalize(document, wire.target)
        and all(document.nodes[wire.target].params.get(name) == params.get(name) for name in ("mean", "std"))
        and upstream.intersection(document.upstream(wire.target))
        and (found := _input_of(build, wire)) is not None
        and _units(found[1]) == _units(spec)
    ]


def _units(spec: TensorSpec) -> tuple[object, ...]:
    return spec.dtype, spec.value_range, spec.normalized, spec.channels
