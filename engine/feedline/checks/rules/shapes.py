"""Rows of different shapes that are to be stacked into one batch."""

from __future__ import annotations

from collections.abc import Callable, Iterator

import numpy as np

from feedline.checks import fixes
from feedline.checks.checked_pipeline import (
    CheckedPipeline,
    image_columns,
    upstream,
)
from feedline.checks.finding import Finding, Fix, Mistake
from feedline.checks.row_reader import RowReader, only
from feedline.data import Chunk
from feedline.data.columns import cells
from feedline.document.building.columns import automatic_columns
from feedline.document.model import edits
from feedline.document.model.graph import Document
from feedline.plan import Batch
from feedline.transforms.vision.images import layout_of
from feedline.transforms.vision.resizing import Resize

UNEQUAL = Mistake(
    "unequal-shapes-in-batch",
    "Training stops with an error at the first batch that holds two shapes, whatever on_error says.",
)
_SHOWN = 5
_Kind = tuple[str, tuple[int, ...]]
"""A dtype and a shape."""


def unequal_in_a_batch(checked: CheckedPipeline, reader: RowReader) -> Iterator[Finding]:
    for batch in checked.all(Batch):
        for name, spec in batch.input.schema.items():
            if (
                batch.batch_size == 1
                or batch.schema[name].ragged
                or (spec.is_fixed and spec.dtype is not None)
            ):
                continue
            kinds = _kinds(batch, name, reader)
            if len(kinds) > 1 and _meet(batch, name, reader):
                message = f"The rows of {name!r} differ in shape or dtype, so they cannot be stacked."
                details = [f"{place}: {dtype} {shape}" for (dtype, shape), place in kinds.items()]
                yield UNEQUAL.at(batch, message, _fix(batch, name, list(kinds)), details[:_SHOWN])
                break


def _kind(value: object) -> _Kind | None:
    if not isinstance(value, np.ndarray):
        return None
    return "text" if value.dtype.kind in "OU" else value.dtype.name, value.shape


def _listed_kinds(chunk: Chunk, name: str) -> list[_Kind | None]:
    column = chunk.columns[name]
    return (
        list(map(_kind, column)) if isinstance(column, list) else [_kind(cells(column[:1])[0])] * len(chunk)
    )


def _kinds(batch: Batch, name: str, reader: RowReader) -> dict[_Kind, str]:
    """The first place of each, among sampled rows."""
    plan = only(batch.input, name)

    def measure() -> dict[_Kind, str]:
        found: dict[_Kind, str] = {}

        def take(chunk: Chunk, place: Callable[[int], str]) -> None:
            for row, kind in enumerate(_listed_kinds(chunk, name)):
                if kind and kind not in found and len(found) < 100:
                    found[kind] = place(row)

        reader.sample(plan, take, nbytes=2**28)
        return found

    return reader.remembered("shapes", plan, measure)


def _meet(batch: Batch, name: str, reader: RowReader) -> bool:
    """False if the order is fixed, and is seen to keep each batch to one shape."""
    if any(node.is_random for node in upstream(batch)):
        return True
    plan, size = only(batch.input, name), batch.batch_size

    def measure() -> bool:
        kinds: list[_Kind | None] = []
        complete = reader.scan(
            plan, lambda chunk: kinds.extend(filter(None, _listed_kinds(chunk, name))), 4096
        )
        stop = len(kinds) - len(kinds) % size * batch.drop_remainder
        return not complete or any(len(set(kinds[at : at + size])) > 1 for at in range(0, stop, size))

    return reader.remembered(("shapes meet", size, batch.drop_remainder), plan, measure)


def _fix(batch: Batch, name: str, kinds: list[_Kind]) -> Fix | None:
    schema, origin = batch.input.schema, batch.origin
    if len({(dtype, len(shape)) for dtype, shape in kinds}) > 1:
        return None
    if name in image_columns(schema, files=True):
        return Fix("Add Decode", fixes.adding_before(origin, "Decode", columns=[name]))
    if name in image_columns(schema):
        shape = kinds[0][1]
        is_planar = layout_of(schema[name], np.broadcast_to(0, shape)) == "CHW"
        if is_planar or len({each[2:] for _, each in kinds}) > 1:
            return None
        size = np.median([each[:2] for _, each in kinds], axis=0).astype(int).tolist()
        columns = list(automatic_columns(Resize(size), schema))
        edit = fixes.adding_before(
            origin, "Resize", size=size, columns=columns if name in columns else [name]
        )
        return Fix(f"Resize to {size[0]} \N{MULTIPLICATION SIGN} {size[1]}", edit)

    def as_list(document: Document) -> Document:
        return edits.set_param(
            document, origin, "ragged", [*document.nodes[origin].params.get("ragged", ()), name]
        )

    return Fix(f"Deliver {name!r} as a list of arrays", as_list)
