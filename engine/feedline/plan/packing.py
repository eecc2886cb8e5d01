"""Packing rows of tokens into blocks of one length."""

from __future__ import annotations

from bisect import bisect_left, insort
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np

from feedline.data import Array, Row, Schema, TensorSpec
from feedline.errors import DataError, PlanError
from feedline.ops import param
from feedline.plan.regrouping import NewRow, Repacking
from feedline.roles import role_of

_FEWEST_BLOCKS = 64
"""Best fit goes on reading short rows until they fill so many, since the last block may stay nearly empty."""


class _Piece(NamedTuple):
    """A row, or the part of it that lies in one block."""

    row: int
    size: int
    parts: Sequence[Sequence[Array]]
    """For each column, the arrays to join."""


class Pack(Repacking, kind="pack"):
    """Join rows of tokens into blocks of one length. The other columns are dropped.

    "concat" joins all rows and cuts that into blocks; the last, partial block is dropped. "best_fit" cuts
    only rows that are longer than a block, and pads.
    """

    length: int = param("Tokens in a block.", initial=128, minimum=1, maximum=2**26)
    columns: Sequence[str] = param(
        "The columns to pack alike. Empty for all columns of tokens.", default=(), editor="column"
    )
    separator: int | str | Mapping[str, int | str] | None = param(
        "A token to put after each row, such as the end token's id: one for all columns, or one for each.",
        default=None,
    )
    method: Literal["concat", "best_fit"] = param("How to fill the blocks.", default="concat")
    positions: bool = param(
        "Add position_ids, from 0 in each document of a block, and segment_ids, which number the documents "
        "from 1 and are 0 on padding.",
        default=False,
    )
    pad_value: int | str | Mapping[str, int | str] | None = param(
        "What best_fit pads with: one value, or one per column. Empty for the column's own, or else 0.",
        default=None,
        kw_only=True,
    )
    window: int = param("How many rows best_fit chooses among.", default=1000, minimum=1, kw_only=True)

    @cached_property
    def reads(self) -> Sequence[str]:
        schema = self.input.schema
        return list(self.columns or (name for name, spec in schema.items() if role_of(spec).is_tokens))

    def infer_schema(self) -> Schema:
        if not self.reads:
            raise PlanError("there is no column of tokens. Add a tokenizer before it, or set columns.")
        for setting in ("separator", "pad_value"):
            given = getattr(self, setting)
            if isinstance(given, Mapping) and (others := given.keys() - set(self.reads)):
                raise PlanError(f"{setting} names {min(others)!r}, which is not packed. Add it to columns.")
        if isinstance(self.separator, Mapping) and self.separator and len(self.separator) < len(self.reads):
            raise PlanError("separator must name every packed column, so that they keep one length.")
        columns = list(zip(self.reads, map(self._packed, self.reads), strict=True))
        if self.positions:
            numbers = TensorSpec(np.dtype(np.int32), (self.length,))
            columns += [("position_ids", numbers), ("segment_ids", numbers.replace(role="segments"))]
        return Schema(columns)

    def _packed(self, name: str) -> TensorSpec:
        (spec,) = self.input.schema.require([name])
        if spec.batch_dims:
            raise PlanError("it packs single rows. Move it before the batch.")
        if spec.shape is not None and len(spec.shape) != 1:
            raise PlanError(
                f"it needs a list of tokens, but {name!r} holds {spec}. Add a tokenizer before it."
            )
        details = {key: value for key, value in spec.details if key not in ("last", "cut_at", "padded")}
        if (separator := self.separator_for(name)) is not None:
            details["separator"] = separator
        padding = self.padding_for(name) if self.method == "best_fit" else None
        for setting, value in (("separator", separator), ("pad_value", padding)):
            if value is not None and spec.dtype is not None and not _fits(value, spec.dtype):
                raise PlanError(
                    f"the {setting} {value!r} cannot be in {name!r}, which holds {spec}. Give another."
                )
        if padding is not None:
            details["padded"] = True
            spec = spec.replace(pad_value=padding) if isinstance(padding, int) else spec
        role = spec.role or ("tokens" if name == self.reads[0] else None)
        return spec.replace(shape=(self.length,), role=role, details=()).with_details(**details)

    def separator_for(self, name: str) -> Any:
        return self.separator.get(name) if isinstance(self.separator, Mapping) else self.separator

    def padding_for(self, name: str) -> Any:
        """One value for all does not reach labels, which would then be learnt."""
        spec, given = self.input.schema[name], self.pad_value
        if isinstance(given, Mapping) or spec.role == "token_labels":
            given = given.get(name) if isinstance(given, Mapping) else None
        own = "" if spec.is_text else role_of(spec).pad_value(spec) or 0
        return own if given is None else given

    def repack(self, rows: Iterator[Row], offset: int) -> Iterator[NewRow]:
        documents = self._documents(rows)
        return (
            self._concat(documents, offset) if self.method == "concat" else self._best_fit(documents, offset)
        )

    def _documents(self, rows: Iterator[Row]) -> Iterator[_Piece]:
        names, separators = self.reads, list(map(self.separator_for, self.reads))
        extra = int(separators[0] is not None)
        endings: dict[Any, list[Array]] = {}
        for number, row in enumerate(rows):
            parts = []
            for name, separator in zip(names, separators, strict=True):
                value = row[name]
                if not isinstance(value, np.ndarray) or value.ndim != 1:
                    raise DataError(f"it needs a list of tokens in {name!r}. Add a tokenizer before it.")
                if len(value) != len(first := row[names[0]]):
                    raise DataError(
                        f"{name!r} has {len(value)} values, but {names[0]!r} has {len(first)}. "
                        "Columns that are packed together need one length."
                    )
                if not len(value) and value.dtype.kind == "f":  # what NumPy makes of an empty list
                    value = value.astype(self.schema[name].dtype or np.int64)
                if (key := (name, value.dtype)) not in endings:
                    endings[key] = [_filled(1, separator, value.dtype)] if extra else []
                parts.append([value, *endings[key]])
            yield _Piece(number, len(parts[0][0]) + extra, parts)

    def _concat(self, documents: Iterator[_Piece], offset: int) -> Iterator[NewRow]:
        """The offset counts the first row's tokens that are in earlier blocks."""
        block, room = [], self.length
        for document in documents:
            while offset < document.size:
                block.append(piece := _cut(document, offset, offset + room))
                offset, room = offset + piece.size, room - piece.size
                if not room:
                    rest = (document.row, offset) if offset < document.size else (document.row + 1, 0)
                    yield self._block(block, rest)
                    block, room = [], self.length
            offset = 0

    def _best_fit(self, documents: Iterator[_Piece], offset: int) -> Iterator[NewRow]:
        """The offset counts the first window's blocks that have been given."""
        for window in self._windows(documents):
            length = self.length
            pieces = [_cut(each, at, at + length) for each in window for at in range(0, each.size, length)]
            blocks = best_fit([piece.size for piece in pieces], length)
            for done, block in enumerate(blocks[offset:], offset + 1):
                rest = (window[0].row, done) if done < len(blocks) else (window[-1].row + 1, 0)
                yield self._block([pieces[number] for number in block], rest)
            offset = 0

    def _windows(self, documents: Iterator[_Piece]) -> Iterator[list[_Piece]]:
        window, tokens = [], 0
        for document in documents:
            window.append(document)
            tokens += document.size
            if tokens >= self.length * (
                self.window if len(window) < self.window else min(self.window, _FEWEST_BLOCKS)
            ):
                yield window
                window, tokens = [], 0
        if window:
            yield window

    def _block(self, pieces: Sequence[_Piece], rest: tuple[int, int]) -> NewRow:
        sizes = [piece.size for piece in pieces]
        missing, values = self.length - sum(sizes), {}
        for column, name in enumerate(self.reads):
            parts = [part for piece in pieces for part in piece.parts[column]]
            if missing:
                parts.append(_filled(missing, self.padding_for(name), parts[0].dtype))
            values[name] = np.concatenate(parts)
        if self.positions:
            counts, numbers = [*sizes, missing], np.array([*range(1, len(sizes) + 1), 0], np.int32)
            starts = np.cumsum([0, *sizes], dtype=np.int32).repeat(counts)
            values["position_ids"] = np.arange(self.length, dtype=np.int32) - starts
            values["position_ids"][self.length - missing :] = 0
            values["segment_ids"] = numbers.repeat(counts)
        return NewRow(values, [piece.row for piece in pieces], rest)


def best_fit(sizes: Sequence[int], length: int) -> list[list[int]]:
    """The numbers of the pieces in each block. The longest go first, each into the fullest block with room.

    Blocks, and the pieces in them, then take the order of the rows, so that long rows do not come first.
    """
    blocks: list[list[int]] = []
    by_room: dict[int, list[list[int]]] = {}
    rooms: list[int] = []  # the keys of by_room, sorted
    block: list[int]
    for number in sorted(range(len(sizes)), key=sizes.__getitem__, reverse=True):
        if (place := bisect_left(rooms, sizes[number])) == len(rooms):
            room, block = length, []
            blocks.append(block)
        else:
            block = by_room[room := rooms[place]].pop()
            if not by_room[room]:
                del by_room[room], rooms[place]
        block.append(number)
        if (room := room - sizes[number]) not in by_room:
            insort(rooms, room)
        by_room.setdefault(room, []).append(block)
    return sorted(map(sorted, blocks))


def _cut(document: _Piece, start: int, stop: int) -> _Piece:
    if start == 0 and stop >= document.size:
        return document
    ends = stop >= document.size  # a separator is the last token
    parts = [[tokens[start:stop], *(ending if ends else ())] for tokens, *ending in document.parts]
    return _Piece(document.row, min(stop, document.size) - start, parts)


def _fits(value: Any, dtype: np.dtype[Any]) -> bool:
    if isinstance(value, str) or dtype.kind in "OU":
        return isinstance(value, str) and dtype.kind in "OU"
    return dtype.kind not in "iu" or np.iinfo(dtype).min <= value <= np.iinfo(dtype).max


def _filled(count: int, value: Any, dtype: np.dtype[Any]) -> Array:
    if dtype.kind in "OU" and value == 0:
        value = ""
    if not _fits(value, dtype):
        raise DataError(f"{value!r} cannot be among tokens of {dtype}. Give another separator or pad_value.")
    return np.full(count, value, object if isinstance(value, str) else dtype)
