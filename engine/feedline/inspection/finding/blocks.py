"""The measures of a node's rows, taken in one pass and kept for the next question."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import Any

import numpy as np

from feedline.data import Array, Chunk, Column
from feedline.data.chunk import SOURCE
from feedline.data.columns import cells
from feedline.errors import FeedlineError
from feedline.inspection.finding.query import Field
from feedline.inspection.preview.picking import read_ahead
from feedline.inspection.preview.sampling import Probe
from feedline.inspection.reading import RowStream, SourceOf
from feedline.inspection.statistics.measures import Measure, compiled
from feedline.inspection.statistics.scan import one_pass, pieces_of
from feedline.inspection.statistics.summaries import MOST_COLUMNS, summary_for
from feedline.plan import Project
from feedline.roles import role_of

KEPT_BYTES = 2**27
"""Past it measures are not kept, so each question reads the rows again."""
_FIRST_ROWS = (4, 64, 512)
_NO_VALUE = (FeedlineError, ValueError, TypeError, IndexError, ArithmeticError, RuntimeError)


@dataclass(frozen=True)
class Taken:
    """A measure's values, each with the position of its row. A row may have several, or none."""

    rows: Array
    values: Array

    @classmethod
    def joined(cls, parts: Sequence[Taken]) -> Taken:
        return cls(*(np.concatenate([getattr(each, name) for each in parts]) for name in ("rows", "values")))

    @property
    def nbytes(self) -> int:
        texts = sum(map(len, self.values)) + 56 * len(self.values) if self.values.dtype == object else 0
        return self.rows.nbytes + self.values.nbytes + texts

    @cached_property
    def folded(self) -> list[str]:
        return [text.casefold() for text in self.values.tolist()]


@dataclass(frozen=True)
class Block:
    """Consecutive rows."""

    start: int
    tags: Array
    source_of: SourceOf
    taken: Mapping[Field, Taken]


class Measuring:
    """For a probe that gives no batches."""

    def __init__(self, probe: Probe) -> None:
        self.probe = probe
        self._blocks: list[Block] | None = []
        self._rows = self._bytes = 0

    @cached_property
    def _lenient(self) -> Probe:
        return self.probe.with_options(self.probe.pipeline.options.replace(on_error="skip", max_skipped=None))

    @cached_property
    def measures(self) -> dict[Field, Measure]:
        """Those of a column follow from its first good value."""
        schema, firsts = self.probe.schema, dict[str, Array]()
        names = list(islice(schema, MOST_COLUMNS))
        for count in _FIRST_ROWS:
            for chunk in self._lenient.chunks(0, count) if len(firsts) < len(names) else ():
                for name in set(names) - set(firsts):
                    good = [cell for cell in cells(chunk.columns[name]) if isinstance(cell, np.ndarray)]
                    firsts |= {name: good[0]} if good else {}
        return {
            Field(name, measure.name): measure
            for name in names
            if name in firsts
            for measure in summary_for(name, schema, firsts[name]).measures(firsts[name])
        }

    def blocks(self, columns: Sequence[str], stream: RowStream) -> Iterator[Block]:
        """All rows. Only these columns are read, and none if their measures were kept."""
        cache, key = self.probe.cache, self.probe.key
        kept = [cache.get(("measures", key, name)) for name in ("", *columns)]
        if None not in kept:
            tags, source_of = kept[0]
            yield Block(
                0, tags, source_of, {field: taken for each in kept[1:] for field, taken in each.items()}
            )
            return
        schema = self.probe.schema
        cheapest = min(schema, key=lambda name: (role_of(schema[name]).is_file, schema[name].shape != ()))
        plan = Project(columns or [cheapest]).over(one_pass(self.probe.plain_plan))
        with closing(stream.read(stream.pipeline(plan))) as chunks:
            for chunk, source_of in chunks:
                for piece in pieces_of(chunk):
                    stream.cancel.check()
                    yield self._add(piece, source_of, columns)
        self.keep()

    def observe(self, chunk: Chunk, source_of: SourceOf) -> None:
        """Take the next rows of a pass that is made anyway."""
        for piece in pieces_of(chunk) if self._blocks is not None else ():
            self.probe.cancel.check()
            self._add(piece, source_of, piece.columns)

    def keep(self) -> None:
        """Call it once all rows have passed."""
        if not (blocks := self._blocks):
            return
        read_ahead(self.probe)
        cache, key, columns = self.probe.cache, self.probe.key, dict[str, dict[Field, Taken]]()
        for field in blocks[0].taken:
            columns.setdefault(field.column, {})[field] = Taken.joined([b.taken[field] for b in blocks])
        for name, taken in columns.items():
            cache.put(("measures", key, name), taken, sum(each.nbytes for each in taken.values()))
        tags = np.concatenate([block.tags for block in blocks])
        numbers = np.unique(tags[:, SOURCE::2]).tolist()
        sources = {number: blocks[-1].source_of(number) for number in numbers}
        cache.put(("measures", key, ""), (tags, sources.get), tags.nbytes)

    def _add(self, chunk: Chunk, source_of: SourceOf, columns: Iterable[str]) -> Block:
        taken: dict[Field, Taken] = {}
        for name in columns:
            taken |= _taken(name, self._by_column.get(name, ()), chunk.columns[name], self._rows)
        block = Block(self._rows, chunk.tags, source_of, taken)
        self._rows += len(chunk)
        if self._blocks is not None:
            self._blocks.append(block)
            self._bytes += chunk.tags.nbytes + sum(each.nbytes for each in taken.values())
            self._blocks = self._blocks if self._bytes <= KEPT_BYTES else None
        return block

    @cached_property
    def _by_column(self) -> dict[str, list[Measure]]:
        found: dict[str, list[Measure]] = {}
        for field, measure in self.measures.items():
            found.setdefault(field.column, []).append(measure)
        return found


def _taken(name: str, measures: Sequence[Measure], column: Column, start: int) -> dict[Field, Taken]:
    if isinstance(column, np.ndarray) and column.ndim == 1 and [m.code for m in measures] == ["float({x})"]:
        rows = np.arange(start, start + len(column))
        return {Field(name, measures[0].name): Taken(rows, column.astype(float))}
    found: list[dict[int, Any]] = [{} for _ in measures]
    functions = [(compiled(m.opening or "{x}", m.imports), compiled(m.code, m.imports)) for m in measures]
    with np.errstate(all="ignore"):
        for row, cell in enumerate(cells(column), start):
            opened: dict[object, Any] = {}
            for (opening, measure), values in zip(functions, found, strict=True):
                try:
                    if isinstance(cell, np.ndarray):
                        if opening not in opened:
                            opened[opening] = opening(cell)
                        values[row] = measure(opened[opening])
                except _NO_VALUE:  # such as a file that cannot be decoded
                    break
    return {Field(name, m.name): _flat(m, values) for m, values in zip(measures, found, strict=True)}


def _flat(measure: Measure, by_row: Mapping[int, Any]) -> Taken:
    rows, kind = np.fromiter(by_row, np.int64, len(by_row)), object if measure.is_text else float
    if not measure.is_several or not by_row:
        return Taken(rows, np.array(list(by_row.values()), kind))
    parts = [np.ravel(each).astype(kind) for each in by_row.values()]
    return Taken(np.repeat(rows, list(map(len, parts))), np.concatenate(parts))
