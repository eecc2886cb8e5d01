"""The rows that a query finds, block by block."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from feedline.data import Array
from feedline.data.chunk import IDENTITY, SOURCE
from feedline.errors import FeedlineError
from feedline.inspection.finding.blocks import Block, Taken
from feedline.inspection.finding.query import PATHS, Condition, Field, Query
from feedline.inspection.statistics.measures import VALUE, Measure
from feedline.inspection.statistics.summaries import LONGEST_NAME
from feedline.plan import Source
from feedline.plan.excluding import row_paths


def searched(measures: Mapping[Field, Measure]) -> list[Field]:
    return [field for field, each in measures.items() if each.is_text and field.measure == VALUE]


class Matches:
    def __init__(self, query: Query, measures: Mapping[Field, Measure]) -> None:
        fields = [each.field for each in query.conditions]
        fields += [query.order] if query.order and query.order != PATHS else []
        for field in fields:
            if field not in measures:
                reason = f"These rows have no {field.measure} of {field.column!r}."
                raise FeedlineError(f"{reason} Remove that filter or order.")
        self._query = query
        self._texts = searched(measures) if query.search else []
        self.columns = list(dict.fromkeys(field.column for field in (*fields, *self._texts)))
        self.rows_seen = 0
        self.by_path_alone = False
        """The search found a row by a path that no column holds."""
        self._positions, self._identities = [np.zeros(0, np.int64)], [np.zeros(0, np.int64)]
        self._keys: list[Taken] = []
        self._path_hits: dict[int, Array] = {}

    def add(self, block: Block) -> None:
        query, hits = self._query, np.ones(len(block.tags), bool)
        for condition in query.conditions:
            taken = block.taken[condition.field]
            hits &= _marked(block, taken.rows[_holds(condition, taken.values)])
        if query.search:
            hits &= self._searched(block)
        at = np.flatnonzero(hits)
        self._positions.append(at + block.start)
        self._identities.append(block.tags[at, IDENTITY])
        if query.order:
            keys = _paths(block, at) if query.order == PATHS else block.taken[query.order]
            wanted = hits[keys.rows - block.start] & (keys.values == keys.values)
            values = keys.values[wanted]
            if values.dtype == object:
                values = np.array([text[:LONGEST_NAME].casefold() for text in values.tolist()], object)
            self._keys.append(Taken(keys.rows[wanted], values))
        self.rows_seen = block.start + len(block.tags)

    def in_order(self) -> tuple[Array, Array]:
        """Their positions and identities. A row with no value, such as a bad one, counts as the largest."""
        positions, identities = np.concatenate(self._positions), np.concatenate(self._identities)
        if not self._keys:
            return positions, identities
        keys, is_down = Taken.joined(self._keys), self._query.descending
        ranks = _ranks(keys.values) * (-1 if is_down else 1)
        best = np.full(len(positions), np.inf)
        np.minimum.at(best, np.searchsorted(positions, keys.rows), ranks)
        best[np.isinf(best)] = -np.inf if is_down else np.inf
        order = np.argsort(best, kind="stable")
        return positions[order], identities[order]

    def _searched(self, block: Block) -> Array:
        wanted, hits = self._query.search.casefold(), np.zeros(len(block.tags), bool)
        for taken in (block.taken[field] for field in self._texts):
            hits |= _marked(block, taken.rows[np.array([wanted in text for text in taken.folded], bool)])
        in_text = int(hits.sum())
        for numbers, rows in block.tags[:, SOURCE:].reshape(len(hits), -1, 2).transpose(1, 2, 0):
            for number in np.unique(numbers).tolist():
                if number not in self._path_hits:
                    paths = _paths_of(block.source_of(number))
                    self._path_hits[number] = np.array([wanted in each.casefold() for each in paths], bool)
                at = np.flatnonzero((numbers == number) & (rows < len(self._path_hits[number])))
                hits[at] |= self._path_hits[number][rows[at]]
        self.by_path_alone |= int(hits.sum()) > in_text
        return hits


def _holds(condition: Condition, values: Array) -> Array:
    if values.dtype == object:
        wanted = set(condition.values)
        return np.array([text[:LONGEST_NAME] in wanted for text in values.tolist()], bool)
    if condition.values:
        return np.isin(values, [each for each in condition.values if not isinstance(each, str)])
    return (condition.low <= values) & (values < condition.high)


def _marked(block: Block, positions: Array) -> Array:
    marks = np.zeros(len(block.tags), bool)
    marks[positions - block.start] = True
    return marks


def _ranks(values: Array) -> Array:
    if values.dtype != object:
        return np.unique(values, return_inverse=True)[1]
    texts = values.tolist()
    ranks = {text: rank for rank, text in enumerate(sorted(set(texts)))}
    return np.array([ranks[text] for text in texts], np.int64)


def _paths_of(source: Source | None) -> list[str]:
    return (source and row_paths(source)) or []


def _paths(block: Block, at: Array) -> Taken:
    pairs = block.tags[at, SOURCE : SOURCE + 2].tolist()
    known = {number: _paths_of(block.source_of(number)) for number in {number for number, _ in pairs}}
    paths = [known[number][row] if row < len(known[number]) else "" for number, row in pairs]
    return Taken(at + block.start, np.array(paths, object))
