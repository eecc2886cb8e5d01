"""Nodes that choose and order rows without looking into them, so that they can run on indices alone."""

from __future__ import annotations

import math
from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import Any, Literal

import numpy as np

from feedline.data import Array, Schema, TensorSpec
from feedline.data.spec import is_batched
from feedline.errors import PlanError
from feedline.ops import param
from feedline.ops.dice import key_of
from feedline.plan.batching import Batching
from feedline.plan.combining import Concat, Zip
from feedline.plan.control import Repeat
from feedline.plan.node import ENDLESS, Node, PassesColumnsOn, RandomNode, walk
from feedline.plan.row_maps import Chosen, EveryNth, RowMap, Span


class Selection(PassesColumnsOn, internal=True):
    category = "Rows"
    changes_count = True

    scanned_input: Node | None = param(default=None, hidden=True, kw_only=True)
    """Its input as the user drew it, kept for a label scan of the rows once passes have moved this node."""

    @property
    def label_column(self) -> str | None:
        """The column whose values decide the choice."""
        return None

    @property
    def row_map(self) -> RowMap:
        return Chosen()

    @property
    def renews_identities(self) -> bool:
        """Whether it may give a row twice, as two rows that draw differently."""
        return False

    def infer_schema(self) -> Schema:
        if self.label_column is not None:
            (self.scanned_input or self.input).schema.require([self.label_column])
        return self.input.schema

    def finite_input_size(self) -> int | None:
        if self.input.size == ENDLESS:
            raise PlanError(
                "it needs all rows of its input, which never ends. Put it before the endless repeat."
            )
        return self.input.size


class Shuffle(Selection, RandomNode, kind="shuffle"):
    """Put the rows in a random order, a new one each epoch."""

    changes_count = False
    reorders = True
    buffer_size: int | None = param(
        "How many rows are held to draw from. Empty shuffles the whole set.", default=None, minimum=1
    )
    reshuffle: bool = param("Use a new order for each epoch and repetition.", default=True)

    def infer_size(self) -> int | None:
        return self.finite_input_size() if self.buffer_size is None else self.input.size


class Take(Selection, kind="take"):
    """Keep only the first rows."""

    count: int = param("How many rows to keep, or -1 for all.", initial=100, minimum=-1)

    @property
    def row_map(self) -> RowMap:
        return Span(count=None if self.count == -1 else self.count)

    @property
    def does_nothing(self) -> bool:
        return self.count == -1

    def infer_size(self) -> int | None:
        return self.row_map.size(self.input.size)


class Skip(Selection, kind="skip"):
    """Leave out the first rows."""

    count: int = param("How many rows to leave out.", initial=100, minimum=0)

    @property
    def row_map(self) -> RowMap:
        return Span(start=self.count)

    @property
    def does_nothing(self) -> bool:
        return self.count == 0

    def infer_size(self) -> int | None:
        return self.row_map.size(self.input.size)


class Shard(Selection, kind="shard"):
    """Keep one worker's share of the rows, for training on several."""

    count: int = param("How many shards there are.", initial=2, minimum=1)
    index: int = param("Which one to keep, from 0.", initial=0, minimum=0)
    remainder: Literal["pad", "drop", "uneven"] = param(
        "When the rows do not divide evenly: pad short shards with the first rows, drop the last rows, "
        "or let the shards differ in length.",
        default="pad",
    )
    contiguous: bool = param("Give each shard one block of rows, not every n-th row.", default=False)
    mark: str | None = param(
        "The name of a new column that is True in the rows added as padding.", default=None
    )

    def validate(self) -> None:
        if self.index >= self.count:
            raise PlanError(f"index must be below count, {self.count}, not {self.index}.")

    def infer_schema(self) -> Schema:
        marks = [(self.mark, TensorSpec(np.dtype(bool), ()))] if self.mark else []
        return Schema([*self.input.schema.items(), *marks])

    def infer_size(self) -> int | None:
        size = self.finite_input_size() if self.contiguous else self.input.size
        return size if size is None or size == ENDLESS else self.share_of(size)

    @property
    def row_map(self) -> RowMap:
        return EveryNth()

    @property
    def does_nothing(self) -> bool:
        return self.count == 1 and not self.mark

    def share_of(self, rows: int) -> int:
        whole, rest = divmod(rows, self.count)
        return whole + {"pad": rest > 0, "drop": False, "uneven": self.index < rest}[self.remainder]


class Split(Selection, kind="split"):
    """Divide the rows into parts whose members never change, whatever the epoch or the dataset's seed."""

    fractions: Sequence[float] = param(
        "Each part's share, adding up to 1, or its number of rows.", initial=(0.8, 0.2), minimum=0
    )
    stratify: str | None = param(
        "A label column whose classes are each divided in these shares. A class with rows enough has one in "
        "every part, which can enlarge a small part, but never past a given number of rows.",
        default=None,
        editor="column",
    )
    seed: int = param("Change it for another division.", default=0, minimum=0)
    by: str | None = param(
        "A column, such as a path or a patient's id, whose value alone decides a row's part. Rows then keep "
        "their part when others are added, and rows with one value stay together.",
        default=None,
        editor="column",
    )
    part: int = param(default=0, hidden=True, kw_only=True)
    """Which part this node gives. In a document it is the output port."""

    def validate(self) -> None:
        if len(self.fractions) < 2 or 0 in self.fractions:
            raise PlanError("fractions needs two or more shares, each above 0.")
        if not self.gives_counts and not math.isclose(sum(self.fractions), 1, abs_tol=1e-5):
            raise PlanError(f"fractions must add up to 1, not {sum(self.fractions):g}.")
        if self.by is not None and (self.stratify is not None or self.gives_counts):
            raise PlanError(
                "with by, a row's part does not depend on the other rows, so it takes neither stratify nor "
                "numbers of rows. Give it shares that add up to 1."
            )

    def needed_columns(self, wanted: set[str]) -> set[str]:
        return wanted if self.by is None else wanted | {self.by}

    def parts_by(self, values: Sequence[Any]) -> Array:
        """The part of each value of `by`. A missing one is in the first."""
        import hashlib  # it loads OpenSSL, which most pipelines do without

        key = self.membership_key.to_bytes(8, "little")
        digests = {
            value: hashlib.blake2b(_spelled(value), digest_size=8, key=key).digest()
            for value in set(values) - {None}
        }
        hashes = np.frombuffer(b"".join(digests.get(value, bytes(8)) for value in values), "<u8")
        return np.asarray(np.searchsorted(self.edges[1:-1], hashes / 2.0**64, side="right"))

    @property
    def membership_key(self) -> int:
        """What rows are hashed with to find their part."""
        return key_of(-4, self.seed)

    @property
    def gives_counts(self) -> bool:
        return all(float(share).is_integer() for share in self.fractions)

    @property
    def label_column(self) -> str | None:
        return self.stratify or self.by

    @property
    def edges(self) -> list[float]:
        """Where each part starts and the last ends, from 0 to 1."""
        return _edges(self.fractions)

    def part_sizes(self, classes: Sequence[int]) -> list[list[int]]:
        """For classes of so many rows, how many of each go to each part."""
        if not self.gives_counts:  # rounding is carried on from class to class
            ends = [_shares(rows, self.fractions) for rows in accumulate(classes, initial=0)]
            return [
                _none_empty([max(b - a, 0) for a, b in zip(*pair, strict=True)], rows, self.fractions)
                for rows, pair in zip(classes, pairwise(ends), strict=True)
            ]
        room, sizes = _shares(sum(classes), self.fractions), {}
        for number in sorted(range(len(classes)), key=classes.__getitem__):  # the largest takes what is left
            sizes[number] = _none_empty(_shares(classes[number], room), classes[number], room)
            room = [free - taken for free, taken in zip(room, sizes[number], strict=True)]
        return [sizes[number] for number in range(len(classes))]

    def require_rows(self, rows: int) -> None:
        if self.gives_counts and (total := int(sum(self.fractions))) != rows:
            reason = f"the row counts add up to {total}, but there are {rows} rows. Correct them, or give "
            raise PlanError(reason + "shares that add up to 1.", node=self.kind, origin=self.origin)

    def infer_schema(self) -> Schema:
        if (
            self.by is None
            and self.scanned_input is None
            and is_batched(self.input.schema)
            and _has_changing_batches(self.input)
        ):
            raise PlanError(
                "the batches before it do not always hold the same rows, so rows would be in several parts. "
                "Split before batching."
            )
        return super().infer_schema()

    def infer_size(self) -> int | None:
        if (size := self.finite_input_size()) is None:
            return None
        self.require_rows(size)
        if self.label_column is not None or not has_fixed_members(self.input, once=True):
            return None
        return self.part_sizes([size])[0][self.part]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Split) and other.part == self.part and super().__eq__(other)

    def __hash__(self) -> int:
        return hash(type(self))

    def __repr__(self) -> str:
        return f"{super().__repr__()}[{self.part}]"


def _spelled(value: Any) -> bytes:
    """12, 12.0 and "12" are one id, so that no row moves when a column is read as another type."""
    whole = isinstance(value, float) and value.is_integer()
    return str(int(value) if whole or isinstance(value, bool) else value).encode("utf-8", "surrogatepass")


def _edges(weights: Sequence[float]) -> list[float]:
    """Without `sum`, which rounds differently from Python 3.12 on and would move rows between parts."""
    ends = list(accumulate(weights, initial=0.0))
    return [end / ends[-1] for end in ends]


def _shares(rows: int, weights: Sequence[float]) -> list[int]:
    return [b - a for a, b in pairwise(round(edge * rows) for edge in _edges(weights))]


def _none_empty(sizes: list[int], rows: int, room: Sequence[float]) -> list[int]:
    """Sizes that add up to `rows` and, if there are rows enough, leave no part empty that has room."""
    sizes[sizes.index(max(sizes))] += rows - sum(sizes)
    for part, free in enumerate(room):
        if free and not sizes[part] and max(sizes) > 1:
            sizes[sizes.index(max(sizes))] -= 1
            sizes[part] = 1
    return sizes


def _has_changing_batches(plan: Node) -> bool:
    """Whether a row can be in different batches, from one epoch, seed or repetition to the next."""
    batching = (node for node in walk(plan) if isinstance(node, Batching))
    return any(
        (node.is_random and not node.row_wise) or (isinstance(node, Repeat) and node.count != 1)
        for batch in batching
        for node in walk(batch)
    )


def has_fixed_members(plan: Node, once: bool) -> bool:
    """Whether every pass over it holds the same source rows and, for `once`, none of them twice."""
    nodes = list(walk(plan))
    by_position = (
        () if any(node.reorders for node in nodes) else (Take, Skip, Zip, *(() if once else (Shard,)))
    )
    fixed = (Split, Concat, *by_position, *(() if once else (Repeat,)))
    return all(not node.changes_count or isinstance(node, fixed) or node.kind == "exclude" for node in nodes)
