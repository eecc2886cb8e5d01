"""What the rows of a pipeline hold, gathered chunk by chunk in bounded memory."""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import cache
from itertools import islice
from typing import Any, ClassVar, TypeAlias

import numpy as np

from feedline.data import Array, Chunk, Column, Schema, TensorList, TensorSpec
from feedline.inspection.profiling.profile import rows_in
from feedline.inspection.statistics.cards import Card, balance, figures, histogram
from feedline.inspection.statistics.counters import Distribution, Tally
from feedline.inspection.statistics.measures import Measure, of_values
from feedline.inspection.views import pictures
from feedline.notices import Notices
from feedline.roles.base import declare, entry_for, import_package

Siblings: TypeAlias = Mapping[str, Column]
"""All columns of the rows at hand. `Summary.samples` takes one apart."""

PADDING_WASTE = "padding waste"
MOST_COLUMNS = 512
MOST_CHANNELS = 16
_FEW_VALUES = 12
LONGEST_NAME = 200


class Statistics:
    """`pads` says with what a batching has padded which columns. Padding is counted apart from values."""

    def __init__(self, schema: Schema, pads: Mapping[str, Any] | None = None) -> None:
        pads = pads or {}
        self.schema = schema
        self.rows = 0
        """Each row of a batch counts."""
        self.entries = 0
        """A batch counts once, and so does a bad row."""
        self.bad_rows = 0
        self.bytes = 0
        self.objects: dict[tuple[str, str], tuple[int, int]] = {}
        """For each op that may lose objects, by its name and origin: how many it got and kept."""
        self._counted: deque[tuple[str, str, int, int]] = deque()
        lengths = {f"{name}_length" for name in pads}
        self.columns = {
            name: _summary_of(spec)(name, schema, pads.get(name))
            for name, spec in islice(schema.items(), MOST_COLUMNS)
            if name not in lengths
        }

    def follow(self, notices: Notices) -> None:
        """Count the objects that the ops of this run lose."""
        notices.objects = self._counted

    def add(self, chunk: Chunk) -> None:
        while self._counted:
            name, origin, before, after = self._counted.popleft()
            got, kept = self.objects.get((name, origin), (0, 0))
            self.objects[name, origin] = got + before, kept + after
        self.entries += len(chunk)
        if failed := chunk.failures():
            self.bad_rows += len(failed)
            chunk = chunk.take(np.delete(np.arange(len(chunk)), list(failed)))
        if not len(chunk):
            return
        for name, summary in self.columns.items():
            if not (blocks := list(_blocks(chunk.columns[name], summary.spec.batch_dims))):
                continue
            if not summary.has_rows:  # without a role, only a value tells what to gather
                kind = _summary_of(summary.spec, first := blocks[0][0, ...])
                summary = self.columns[name] = (
                    summary if type(summary) is kind else kind(name, self.schema, summary.pad)
                )
                summary.filters = {plot: each.name for each in summary.measures(first) for plot in each.plots}
            summary.take(blocks, chunk.columns)
        self.rows += rows_in(chunk, self.schema)
        self.bytes += chunk.nbytes


class Summary:
    """`class PointsSummary(Summary, role="points")` gathers the columns of that role and of derived ones.

    Write `start`, `add`, `cards` and `measures`. Keep its size bounded: it may be given any number of rows.
    """

    most_classes: ClassVar[int] = 256

    def __init_subclass__(cls, role: str | None = None) -> None:
        if role is not None:
            declare(_SUMMARIES, role, cls)

    def __init__(self, name: str, schema: Schema, pad: Any = None) -> None:
        self.name, self.schema, self.spec, self.pad = name, schema, schema[name], pad
        self.has_rows = False
        self.before: Summary | None = None
        """Of the same column ahead of the augmentation, where a scan has looked there too."""
        self.values = Distribution()
        """What is not finite here or in `channels` becomes a warning on the first card."""
        self.channels: list[Distribution] = []
        self.lengths = Distribution()
        self.classes = Tally(self.most_classes)
        self.unreadable = 0
        self.padding = self.cells = 0
        """Of all values in padded rows, how many are padding."""
        self.filters: dict[str, str] = {}
        """By a card's topic, the measure that a click on it filters by."""
        self._is_measured = pad is not None
        self.start()

    def start(self) -> None:
        """Set up counters of your own."""

    def add(self, value: Array, row: Mapping[str, Array]) -> None:
        """One sample, without its padding. `row` has all its columns, as they are."""

    def add_blocks(self, blocks: list[Array], siblings: Siblings) -> None:
        """Many samples, one for each place on the first axis of each block. Write it where `add` is slow."""
        others = cache(lambda name: list(self.samples(name, siblings)))
        values = (block[row, ...] for block in blocks for row in range(len(block)))
        for number, value in enumerate(values):
            self.add(value, _Row(siblings, others, number))

    def cards(self) -> Iterable[Card]:
        return ()

    def measures(self, first: Array) -> Iterable[Measure]:
        """What rows like this one can be sorted by, and filtered by with a click on a card."""
        return of_values(first, ("values",), ("length", PADDING_WASTE))

    def samples(self, name: str, siblings: Siblings) -> Iterator[Array]:
        """The values of any column, one for each sample even if the rows are batches."""
        blocks = _blocks(siblings[name], self.schema.get(name, self.spec).batch_dims)
        return (block[row, ...] for block in blocks for row in range(len(block)))

    def padding_cards(self) -> Iterator[Card]:
        if self.cells:
            bars = ("data", float(self.cells - self.padding)), ("padding", float(self.padding))
            caption = f"{self.padding / self.cells:.1%} of the values are padding"
            yield Card(self.name, PADDING_WASTE, caption, bars=bars, total=self.cells)

    @property
    def nans(self) -> int:
        return sum(each.nans for each in (self.values, *self.channels))

    @property
    def infinities(self) -> int:
        return sum(each.infinities for each in (self.values, *self.channels))

    def take(self, blocks: list[Array], siblings: Siblings) -> None:
        self.has_rows = True
        if self.pad is not None:
            lengths = siblings.get(f"{self.name}_length") if self._is_measured else None
            blocks = list(self._unpadded(blocks, lengths))
        self.add_blocks(blocks, siblings)

    def _unpadded(self, blocks: list[Array], lengths: Column | None) -> Iterator[Array]:
        """Without a column of lengths, and on later axes, padding is the pad value at the end."""
        known = (
            None
            if lengths is None
            else (n for block in _blocks(lengths, self.spec.batch_dims) for n in block)
        )
        for block in blocks:
            for row in range(len(block)):
                whole = value = block[row, ...]
                length = None if known is None else next(known, None)
                for axis in self.padded_axes(value):
                    if axis == 0 and isinstance(length, np.integer):
                        end = int(length)
                    else:
                        others = tuple(each for each in range(value.ndim) if each != axis)
                        real = value == value if self.pad != self.pad else value != self.pad  # NaN may pad
                        end = int(np.flatnonzero(np.any(real, axis=others)).max(initial=-1)) + 1
                    value = value[(*[slice(None)] * axis, slice(end))]
                self.cells += whole.size
                self.padding += whole.size - value.size
                yield value[None]

    def padded_axes(self, value: Array) -> list[int]:
        shape = (self.spec.shape or ())[self.spec.batch_dims :]
        return [axis for axis in range(value.ndim) if not axis or shape[axis : axis + 1] in ((), (-1,))]


class _Row(Mapping[str, Array]):
    """Only the columns that are asked for get taken apart."""

    def __init__(self, siblings: Siblings, samples: Callable[[str], list[Array]], number: int) -> None:
        self._siblings, self._samples, self._number = siblings, samples, number

    def __getitem__(self, name: str) -> Array:
        return self._samples(name)[self._number]

    def __iter__(self) -> Iterator[str]:
        return iter(self._siblings)

    def __len__(self) -> int:
        return len(self._siblings)


_SUMMARIES: dict[str, type[Summary]] = {}


class Values(Summary):
    """Of any column: its values, how often each comes, and the lengths of its first axis."""

    def add_blocks(self, blocks: list[Array], siblings: Siblings) -> None:
        self.lengths.add(np.array([n for b in blocks if b.ndim > 1 for n in [b.shape[1]] * len(b)], np.int64))
        texts = [
            str(text)[:LONGEST_NAME] for block in blocks if block.dtype.kind in "OUT" for text in block.flat
        ]
        self.classes.add(np.array(texts, object))
        if numeric := [block for block in blocks if block.dtype.kind in "buif"]:
            values = np.concatenate([block.reshape(-1) for block in numeric])
            self.values.add(values)
            self.count(numeric, values)

    def count(self, blocks: list[Array], values: Array) -> None:
        """Add to `classes`. `values` are all the numbers in `blocks`."""
        if values.dtype.kind != "f" and blocks[0].ndim == 1:
            self.classes.add(values)

    def cards(self) -> Iterator[Card]:
        tally = self.classes
        if tally.counts and not tally.others and len(tally.counts) <= _FEW_VALUES:
            yield replace(balance(self.name, "values", tally, self.spec), caption=figures(self.values))
        else:
            yield histogram(self.name, "values", self.values)
        if self.lengths.low < self.lengths.high:
            yield histogram(self.name, "length", self.lengths)


def summary_for(name: str, schema: Schema, first: Array) -> Summary:
    return _summary_of(schema[name], first)(name, schema)


def _summary_of(spec: TensorSpec, value: Array | None = None) -> type[Summary]:
    import_package("feedline.inspection.statistics.roles")
    found = entry_for(spec, _SUMMARIES)
    if value is None or found not in (None, _SUMMARIES["text"]):
        return found or Values
    if value.dtype.kind in "OUT":
        return _SUMMARIES["tokens" if value.ndim else "text"]
    return (
        _SUMMARIES["image"] if pictures.is_encoded(value, spec) or pictures.is_image(value, spec) else Values
    )


def _blocks(column: Column, batch_dims: int) -> Iterator[Array]:
    """Arrays with one sample for each place on their first axis."""
    if isinstance(column, np.ndarray):
        leading = min(batch_dims + 1, column.ndim)
        if count := math.prod(column.shape[:leading]):
            yield column.reshape(count, *column.shape[leading:])
        return
    for value in column:
        if isinstance(value, TensorList):
            yield from _blocks(list(value), max(batch_dims - 1, 0))
        else:
            yield from _blocks(value[None], batch_dims)
