"""Which columns of a source are audited, and on which side of a split each of its rows is."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from feedline.data import Array, Schema
from feedline.data.chunk import SOURCE
from feedline.data.columns import cells
from feedline.data.spec import is_batched
from feedline.inspection.reading import RowStream
from feedline.plan import Cache, Map, Node, Project, Source, Split, Take, walk
from feedline.plan.excluding import PATH, left_out_of, reads
from feedline.plan.row_maps import Chosen, Kept, Repeated, Span
from feedline.roles import role_of

_LABELS = ("label", "class", "category", "target")
_ROWS_TO_CHOOSE_BY = 200


@dataclass(frozen=True)
class AuditedSource:
    source: Source
    plan: Node
    """The source, and the steps that it takes to get at its images, such as ReadFile."""
    columns: tuple[str, ...]
    is_image: bool

    @property
    def label(self) -> str | None:
        """The column with one class for each row."""
        schema = self.plan.schema
        labels = [name for name, spec in schema.items() if role_of(spec).is_label]
        named = [name for name in (*labels, *_LABELS) if name in schema and name not in self.columns]
        return next((name for name in named if schema[name].shape in ((), (1,))), None)


def audited_source(source: Source, plan: Node, column: str | None, stream: RowStream) -> AuditedSource | None:
    """Its first images, or else its texts. None if it has neither."""
    before: Node = source
    for rows in _prepared(source, plan):
        if found := [name for name in _images(rows.schema) if column in (None, name)]:
            decoding = rows.steps[0] if isinstance(rows, Map) else None
            if decoding and decoding.transform.accepts[:1] == ("encoded_image",):
                return AuditedSource(source, before, decoding.columns[:1], True)
            return AuditedSource(source, rows, (found[0],), True)
        before = rows
    texts = [name for name, spec in source.schema.items() if spec.is_text and not spec.shape]
    texts = [name for name in texts if (name == column if column else name != PATH)]
    return AuditedSource(source, source, _longest(source, texts, stream), False) if texts else None


def _prepared(source: Source, plan: Node) -> Iterator[Node]:
    """The source, and then each step after it that changes its rows in the same way every time."""
    readers = {id(child): node for node in reversed(list(walk(plan))) for child in node.inputs}
    rows: Node = source
    node = readers.get(id(source))
    yield rows
    while node is not None and len(node.inputs) == 1:
        if isinstance(node, Map):
            for step, _, _ in node.bound_steps:
                if step.transform.is_random or not set(step.columns) <= set(rows.schema):
                    return
                yield (rows := Map([step], origin=node.origin).over(rows))
        elif node.row_wise and list(node.input.schema) == list(rows.schema):
            yield (rows := node.over(rows))
        elif not isinstance(node.row_map, Chosen | Span | Kept | Repeated) and not isinstance(node, Cache):
            return
        node = readers.get(id(node))


def _images(schema: Schema) -> list[str]:
    """Those that say so, and then tables of bytes that have no role."""
    tables = [
        name
        for name, spec in schema.items()
        if not spec.role and spec.dtype == np.uint8 and len(spec.shape or ()) in (2, 3)
    ]
    return [name for name, spec in schema.items() if role_of(spec).is_image] + tables


def _longest(source: Source, names: list[str], stream: RowStream) -> tuple[str, ...]:
    """Ids and tags are left out, since they would tell copies apart."""
    lengths = dict.fromkeys(names, 0)
    first_rows = Take(_ROWS_TO_CHOOSE_BY).over(Project(names).over(source))
    for chunk in stream.chunks(first_rows) if len(names) > 1 else ():
        for name in names:
            texts = (str(each) for each in cells(chunk.columns[name]) if isinstance(each, np.ndarray))
            lengths[name] += sum(len(text.split()) or 1 for text in texts)
    most, least = max(lengths.values()), min(lengths.values())
    prose = [
        name for name in names if lengths[name] >= most / 5 and (lengths[name] > least or most < 2 * least)
    ]
    return tuple(prose or names)


def sides_of(plans: Mapping[str, Node]) -> dict[str, Node]:
    """By name, the rows of each of several datasets, or else of each part of the one dataset's split."""
    if len(plans) > 1:
        return {name: _divided(plan) for name, plan in plans.items()}
    split = next((node for plan in plans.values() for node in walk(plan) if isinstance(node, Split)), None)
    if split is None or is_batched(split.schema):
        return {}
    return {f"part {part + 1}": split.replace(part=part) for part in range(len(split.fractions))}


def _divided(plan: Node) -> Node:
    """The last node that sets rows apart for good, or else the first on its way."""
    while len(plan.inputs) == 1:
        is_cut = isinstance(plan.row_map, Span) and not any(
            (node.reorders and getattr(node, "reshuffle", True)) or isinstance(node.row_map, Repeated)
            for node in walk(plan)
        )
        if (isinstance(plan, Split) or is_cut) and not is_batched(plan.schema):
            break
        plan = plan.input
    return plan


def members(side: Node, source: Source, count: int, stream: RowStream) -> Array:
    """For each of a source's rows, whether it is among those of a side."""
    found = np.zeros(count, bool)
    if not reads(side, source):
        return found
    if len(side.inputs) != 1:
        cuts = [_divided(child) for child in side.inputs]
        return np.any([members(cut, source, count, stream) for cut in cuts], axis=0) if cuts else ~found
    for tags, source_of in stream.tags(side):
        numbers, rows = tags[:, SOURCE:].reshape(-1, 2).T
        own = [
            n for n in np.unique(numbers).tolist() if (each := source_of(n)) and each.reader is source.reader
        ]
        found[rows[np.isin(numbers, own) & (rows < count)]] = True
    return found


def excluded(plans: Mapping[str, Node], source: Source, count: int) -> Array:
    """For each of a source's rows, whether every dataset that reads it leaves it out."""
    lists = [left_out_of(plan, source) for plan in plans.values() if reads(plan, source)]
    return np.array(np.all([np.isin(np.arange(count), each) for each in lists], axis=0))
