"""Operators in which a user's function decides how many rows come out."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, TypeVar

import numpy as np

from feedline.data import Array, Chunk, Failure, TensorSpec
from feedline.data import columns as col
from feedline.data.chunk import IDENTITY
from feedline.errors import DataError
from feedline.ops import Draws, param
from feedline.ops.dice import key_of
from feedline.ops.function import Python, values_from
from feedline.ops.op import brief
from feedline.ops.transform import by_column
from feedline.plan import Filter, FlatMap, Node, Step
from feedline.plan.mapping import FunctionNode, placed
from feedline.runtime.context import Context
from feedline.runtime.iteration import Iteration, renewed
from feedline.runtime.operators.base import Cursor, Operator, after, extended
from feedline.runtime.operators.mapping import Pooled

F = TypeVar("F", bound=FunctionNode)
_RESULT = "#result"


def _is_text(value: Any) -> bool:
    return isinstance(value.item() if isinstance(value, np.ndarray) else value, str | bytes)


class Predicate(Python, kind="filter", internal=True):
    def apply(self, values: Sequence[Any], draw: Draws, specs: Sequence[TensorSpec]) -> Sequence[Any]:
        verdict = self.call(values, draw)
        if verdict is None or np.size(verdict) != 1:
            got = "None" if verdict is None else f"{np.size(verdict)} values"
            raise DataError(f"the function must return True or False, but returned {got}.")
        if not isinstance(verdict, bool | np.bool_) and _is_text(verdict):
            raise DataError(
                f"the function must return True or False, but returned the text {brief(str(verdict))}. "
                "Compare it with something, as in str(value) != ''."
            )
        return [np.array(bool(verdict))]


class Expansion(Python, kind="flat_map", internal=True):
    names: Sequence[str] = param(kw_only=True)

    def apply(self, values: Sequence[Any], draw: Draws, specs: Sequence[TensorSpec]) -> Sequence[Any]:
        box = np.empty((), object)
        items = self.call(values, draw)
        if isinstance(items, str | Mapping) or not np.iterable(items):
            raise DataError(f"the function must return a list of items or yield them, not {brief(items)}.")
        box[()] = [self._values(item) for item in items]
        return [box]

    def _values(self, item: Any) -> list[Any]:
        if isinstance(item, Mapping):
            if set(item) != set(self.names):
                raise DataError(f"an item has the columns {list(item)}. Set output_columns to these names.")
            item = tuple(item[name] for name in self.names)
        values = values_from(item)
        if len(values) != len(self.names):
            raise DataError(f"an item has {len(values)} values for {list(self.names)}. Set output_columns.")
        return values


class _Calling(Pooled[F]):
    """Adds the function's result for each row as a column."""

    def call(self, transform: type[Python], **more: Any) -> None:
        node = self.node
        function = transform(node.function, node.pure, node.processes, stream=node.stream, **more)
        self.prepare([(Step(function, node.reads, (_RESULT,), node.origin), node.input.schema)])

    def work(self, chunk: Chunk, iteration: Iteration, out: Array | None = None) -> Chunk:
        return chunk.with_columns({**chunk.columns, _RESULT: super().work(chunk, iteration).columns[_RESULT]})


class FilterOperator(_Calling[Filter], runs=Filter):
    drops_bad_rows = True

    def __init__(self, node: Filter, inputs: Sequence[Operator[Node]], context: Context) -> None:
        super().__init__(node, inputs, context)
        self.call(Predicate)

    def produce(self, iteration: Iteration, cursor: Cursor) -> Iterator[Chunk]:
        for chunk in self.good(self.transformed, iteration, cursor, [_RESULT]):
            yield chunk.where(np.array(chunk.columns.pop(_RESULT), bool))


class FlatMapOperator(_Calling[FlatMap], runs=FlatMap):
    """A row's cursor is that of the input row before its parent, and its number among its siblings."""

    own_cursor = 1

    def __init__(self, node: FlatMap, inputs: Sequence[Operator[Node]], context: Context) -> None:
        super().__init__(node, inputs, context)
        self.call(Expansion, names=node.written)

    def produce(self, iteration: Iteration, cursor: Cursor) -> Iterator[Chunk]:
        return after(self._expanded(iteration, cursor[:-1]), cursor[-1])

    def _expanded(self, iteration: Iteration, cursor: Cursor) -> Iterator[Chunk]:
        node, previous = self.node, np.array([cursor], np.int64)
        for chunk in self.transformed(iteration, cursor):
            families = [[r] if isinstance(r, Failure) else r.item() for r in chunk.columns.pop(_RESULT)]
            sizes = np.array([len(family) for family in families])
            before, previous = np.concatenate([previous, chunk.cursors[:-1]]), chunk.cursors[-1:]
            rows = chunk.with_cursors(before).take(np.repeat(np.arange(len(chunk)), sizes))
            numbers = np.arange(len(rows)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
            made = by_column([item for family in families for item in family], len(node.written))
            columns = dict(placed(rows.columns, node.reads, node.written, list(map(col.stacked, made))))
            identities = renewed(renewed(rows.identities, key_of(-5)) + numbers, key_of(-6))
            yield extended(rows.with_columns(columns).with_tag(IDENTITY, identities), numbers + 1)
