"""Operators that gather rows into batches. A batch has its first row's tags and its last row's cursor."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from feedline.data import Array, Chunk, Column, TensorList, TensorSpec
from feedline.data import columns as col
from feedline.data.spec import plain_dtype
from feedline.data.tensor_list import with_typed_empties
from feedline.errors import DataError
from feedline.notices import Notice
from feedline.plan import Batch, BucketByLength, Node, PaddedBatch
from feedline.plan.batching import Padding
from feedline.roles.names import class_padding_warning
from feedline.runtime.context import Context
from feedline.runtime.iteration import Iteration
from feedline.runtime.operators.base import Cursor, Operator, Replaying, whole_groups


def _one_by_one(parts: list[Chunk], size: int) -> Iterator[Chunk]:
    rows = Chunk.concat(parts)
    return (rows.slice(start, start + size) for start in range(0, len(rows), size))


def _as_batch(rows: Chunk, values: Mapping[str, col.Value]) -> Chunk:
    return Chunk({name: [value] for name, value in values.items()}, rows.tags[:1], rows.cursors[-1:])


def _check_alike(name: str, values: list[Array], rows: Chunk, context: Context, shapes: bool) -> None:
    kinds = {(v.dtype, v.shape if shapes else v.ndim) if type(v) is np.ndarray else None for v in values}
    if len(kinds) == 1 and None not in kinds:
        return
    first = values[0]
    for row, value in enumerate(values):
        if isinstance(value, TensorList):
            problem = "is a TensorList, which cannot be batched again. Pad it first, or use padded_batch."
        elif plain_dtype(value.dtype) != plain_dtype(first.dtype):
            here, earlier = ("text" if each.dtype.kind == "O" else each.dtype for each in (value, first))
            problem = f"is {here} here and {earlier} earlier in the batch. Give all rows one dtype."
        elif value.ndim != first.ndim or (shapes and value.shape != first.shape):
            problem = f"has the shape {value.shape} here and {first.shape} earlier in the batch. " + (
                f"Resize, crop or pad it to one shape, use padded_batch, or batch(..., ragged=[{name!r}])."
                if value.ndim == first.ndim
                else "Give all rows the same number of dimensions."
            )
        else:
            continue
        raise DataError(f"column {name!r} {problem}", place=context.place(rows.tags[row]))


class BatchOperator(Operator[Batch], runs=Batch):
    drops_bad_rows = True

    def __init__(self, node: Batch, inputs: Sequence[Operator[Node]], context: Context) -> None:
        super().__init__(node, inputs, context)
        self.owns_arrays = True
        self._may_adopt = bool(getattr(node.input, "into_batch", 0))

    def produce(self, iteration: Iteration, cursor: Cursor) -> Iterator[Chunk]:
        size = self.node.batch_size
        for parts in whole_groups(self.good_input(iteration, cursor), size, self.node.drop_remainder):
            batches = self._all_at_once(parts)
            yield from map(self._one, _one_by_one(parts, size)) if batches is None else [batches]
            del parts, batches

    def _all_at_once(self, parts: list[Chunk]) -> Chunk | None:
        """None unless every column that is not ragged has one shape and dtype throughout."""
        rows = sum(map(len, parts))
        size, columns = min(rows, self.node.batch_size), dict[str, Column]()
        ragged = [name for name in parts[0].columns if self.node.schema[name].ragged]
        for name in parts[0].columns:
            if name in ragged:
                columns[name] = []
            elif (array := self._stack([part.columns[name] for part in parts], rows)) is None:
                return None
            else:
                columns[name] = array.reshape(rows // size, size, *array.shape[1:])
        if ragged:
            lists = [part.with_columns({name: part.columns[name] for name in ragged}) for part in parts]
            try:
                columns |= Chunk.concat(list(map(self._one, _one_by_one(lists, size)))).columns
            except DataError:
                return None  # the batches before the one at fault come first
        if len(parts) > 1:
            return Chunk(columns, parts[0].tags[:1], parts[-1].cursors[-1:])
        return Chunk(columns, parts[0].tags[::size], parts[0].cursors[size - 1 :: size])

    def _stack(self, parts: list[Column], rows: int) -> Array | None:
        if self._may_adopt and (adopted := self.context.arena.joined(parts)) is not None:
            return adopted
        if self.input.gives_fresh_arrays and len(parts) == 1 and not isinstance(parts[0], list):
            return parts[0]
        blocks = [block for part in parts for block in (part if isinstance(part, list) else [part[0, ...]])]
        kinds = {(b.dtype, b.shape) if isinstance(b, np.ndarray) else None for b in blocks}
        if len(kinds) > 1 or None in kinds:
            return None
        array, row = self.context.arena.empty((rows, *blocks[0].shape), blocks[0].dtype), 0
        for part in parts:
            if isinstance(part, list):
                for offset, value in enumerate(part, row):
                    array[offset, ...] = value
            else:
                array[row : row + len(part)] = part
            row += len(part)
        return array

    def _one(self, rows: Chunk) -> Chunk:
        batch: dict[str, col.Value] = {}
        for name, column in rows.columns.items():
            spec, values = self.node.schema[name], with_typed_empties(col.cells(column))
            _check_alike(name, values, rows, self.context, shapes=not spec.ragged)
            if spec.ragged:
                shape = (-1,) * values[0].ndim if spec.shape is None else spec.shape[1:]
                batch[name] = TensorList([value.copy() for value in values], element_shape=shape)
            else:
                batch[name] = np.ascontiguousarray(np.stack(values))
        return _as_batch(rows, batch)


def _as_array(value: col.Value, name: str, node: Padding) -> Array:
    """A table's row may hold lists of unequal lengths."""
    if not isinstance(value, TensorList):
        return value
    return value.pad(node.value_for(name, np.dtype(value.dtype)))[0]


def _padded(rows: Chunk, node: Padding, shapes: Mapping[str, Sequence[int]], context: Context) -> Chunk:
    batch: dict[str, col.Value] = {}
    lengths = {}
    for name, column in rows.columns.items():
        given = with_typed_empties(col.cells(column))
        values = [_as_array(value, name, node) for value in given]
        _check_alike(name, values, rows, context, shapes=False)
        try:
            padded = TensorList(values).pad(node.value_for(name, values[0].dtype), shapes.get(name))
        except (DataError, OverflowError, ValueError) as error:
            largest = max(range(len(values)), key=lambda row: values[row].size)
            raise DataError(f"column {name!r}: {error}", place=context.place(rows.tags[largest])) from None
        batch[name], lengths[name] = padded
        arrays = (each for v in given for each in (v if isinstance(v, TensorList) else [v]))
        is_padded = padded[0].size > sum(each.size for each in arrays)
        if is_padded and node.pads_with_a_class(name, values[0].dtype):
            setting = f'lengths=True, or pad_value={{"{name}": -100}}'
            message = class_padding_warning(name, node.input.schema.get(name, TensorSpec()), setting)
            context.skip_log.notices.add(f"padding-{name}", Notice(message, node.kind, node.origin))
    return _as_batch(rows, {**batch, **{f"{name}_length": lengths[name] for name in node.measured}})


class PaddedBatchOperator(Operator[PaddedBatch], runs=PaddedBatch):
    drops_bad_rows = True

    def produce(self, iteration: Iteration, cursor: Cursor) -> Iterator[Chunk]:
        node = self.node
        for parts in whole_groups(self.good_input(iteration, cursor), node.batch_size, node.drop_remainder):
            for rows in _one_by_one(parts, node.batch_size):
                yield _padded(rows, node, node.pad_shape, self.context)


class BucketOperator(Replaying[BucketByLength], runs=BucketByLength):
    def whole_pass(self, iteration: Iteration) -> Iterator[Chunk]:
        node = self.node
        buckets: list[list[Chunk]] = [[] for _ in node.sizes]
        for chunk in self.good_input(iteration, None):
            lengths = [len(v) if getattr(v, "ndim", 1) else 1 for v in col.cells(chunk.columns[node.column])]
            numbers = np.searchsorted(node.boundaries, lengths, side="right").tolist()
            for row, number in enumerate(numbers):
                if node.pad_to_boundary and number == len(node.boundaries):
                    reason = f"a length of {lengths[row]} is past the last boundary. Truncate such rows."
                    raise DataError(reason, place=self.context.place(chunk.tags[row]))
                buckets[number].append(chunk.slice(row, row + 1))
                if len(buckets[number]) == node.sizes[number]:
                    yield self._emptied(buckets, number)
        if not node.drop_remainder:
            yield from (self._emptied(buckets, number) for number, bucket in enumerate(buckets) if bucket)

    def _emptied(self, buckets: list[list[Chunk]], number: int) -> Chunk:
        node, rows, buckets[number] = self.node, Chunk.concat(buckets[number]), []
        shapes = {}
        if node.pad_to_boundary:
            rank = col.cell(rows.columns[node.column], 0).ndim
            shapes[node.column] = [node.boundaries[number] - 1] + [-1] * (rank - 1)
        return _padded(rows, node, shapes, self.context)
