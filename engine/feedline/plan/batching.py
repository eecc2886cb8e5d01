"""Nodes that gather rows into batches."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from feedline.data import Schema, TensorSpec
from feedline.errors import PlanError
from feedline.ops import param
from feedline.plan.node import ENDLESS, Node
from feedline.plan.row_maps import Groups, ManyToOne, RowMap
from feedline.roles import role_of
from feedline.roles.names import holds_classes

_DROP_HELP = "Leave out a last batch that is not full."


def _batched(spec: TensorSpec, size: int, ragged: bool = False) -> TensorSpec:
    shape = None if spec.shape is None else (size, *spec.shape)
    return spec.replace(shape=shape, batch_dims=spec.batch_dims + 1, ragged=ragged)


class Batching(Node, internal=True):
    category = "Batches"
    changes_count = True

    @property
    def row_map(self) -> RowMap:
        return ManyToOne()

    def infer_schema(self) -> Schema:
        for name, spec in self.input.schema.items():
            if spec.ragged and spec.batch_dims:
                raise PlanError(
                    f"{name!r} is a ragged batch already. Use padded_batch for the first batching."
                )
            if spec.ragged and not isinstance(self, Padding):
                raise PlanError(
                    f"each row of {name!r} holds lists of unequal lengths. Use padded_batch, or have the "
                    f"source keep them whole with types={{{name!r}: 'json'}}."
                )
        return self.input.schema


class _EvenBatching(Batching):
    batch_size: int = param("Rows per batch.", initial=32, minimum=1)
    drop_remainder: bool = param(_DROP_HELP, default=False)

    @property
    def leading_size(self) -> int:
        """The first dimension of a batch. It is -1 where the last one may be short."""
        rows = self.input.size
        even = self.drop_remainder or rows == ENDLESS or (rows is not None and rows % self.batch_size == 0)
        return self.batch_size if even else -1

    @property
    def row_map(self) -> RowMap:
        return Groups(self.batch_size, 1, self.drop_remainder)

    def infer_size(self) -> int | None:
        return self.row_map.size(self.input.size)


class Batch(_EvenBatching, kind="batch"):
    """Stack rows into batches. Boxes, their labels and tokens, which vary in length, become TensorLists."""

    ragged: Sequence[str] = param(
        "More columns to deliver as TensorLists, since their shapes differ.", default=(), editor="column"
    )

    def infer_schema(self) -> Schema:
        schema = super().infer_schema()
        schema.require(self.ragged)
        has_objects = any(role_of(spec).drops_objects for spec in schema.values())

        def is_ragged(name: str, spec: TensorSpec) -> bool:
            role = role_of(spec)
            if spec.shape is None:
                varies = (role.annotates or (has_objects and role.is_label)) and role.is_list
            else:
                varies = role.is_list and -1 in spec.shape[spec.batch_dims :]
            return varies or name in self.ragged

        return Schema(
            (name, _batched(s, self.leading_size, is_ragged(name, s))) for name, s in schema.items()
        )


class Padding(Batching, internal=True):
    pad_value: bool | int | float | str | Mapping[str, bool | int | float | str] | None = param(
        "What to pad with: one value, or one per column. "
        "Empty for the column's own, or else 0 and the empty string.",
        default=None,
        kw_only=True,
    )
    lengths: bool = param(
        "Add a column NAME_length with each row's own length, for each column that may vary.",
        default=False,
        kw_only=True,
    )

    def value_for(self, name: str, dtype: np.dtype[Any]) -> Any:
        """One value for all serves the columns of its own kind, text or numbers. The rest ask their role."""
        is_text = dtype.kind in "OU"
        if isinstance(self.pad_value, Mapping):
            given = self.pad_value.get(name)
        else:
            given = self.pad_value if isinstance(self.pad_value, str) == is_text else None
        spec = self.input.schema.get(name, TensorSpec())
        return given if given is not None or is_text else role_of(spec).pad_value(spec)

    def pads_with_a_class(self, name: str, dtype: np.dtype[Any]) -> bool:
        """Whether labels get class 0 for want of a choice, with no lengths to tell that from real ones."""
        is_label = holds_classes(name, self.input.schema.get(name, TensorSpec()))
        return is_label and dtype.kind in "iu" and not self.lengths and self.value_for(name, dtype) is None

    @property
    def measured(self) -> list[str]:
        """The columns that get a column of lengths."""
        varying = [name for name, spec in self.input.schema.items() if spec.shape is None or -1 in spec.shape]
        return varying if self.lengths else []

    def padded_schema(self, size: int, shapes: Mapping[str, Sequence[int]]) -> Schema:
        schema = Batching.infer_schema(self)
        schema.require([*shapes, *(self.pad_value if isinstance(self.pad_value, Mapping) else ())])
        columns = dict(schema)
        for name, shape in shapes.items():
            known = schema[name].shape or (-1,) * len(shape)
            if len(known) != len(shape):
                raise PlanError(f"{name!r} has {len(known)} dimensions, but its pad_shape has {len(shape)}.")
            columns[name] = schema[name].replace(shape=tuple(map(max, known, shape)))
        lengths = [(f"{name}_length", TensorSpec(np.dtype(np.int64), ())) for name in self.measured]
        return Schema((name, _batched(spec, size)) for name, spec in [*columns.items(), *lengths])


class PaddedBatch(_EvenBatching, Padding, kind="padded_batch"):
    """Stack rows into batches, padding each column at its end to the largest in the batch."""

    pad_shape: Mapping[str, Sequence[int]] = param(
        "A fixed size to pad a column to, with -1 for the largest in the batch.",
        default={},
        minimum=-1,
        editor="column",
        kw_only=True,
    )

    def infer_schema(self) -> Schema:
        return self.padded_schema(self.leading_size, self.pad_shape)


class BucketByLength(Padding, kind="bucket_by_length"):
    """Batch rows of similar length together, so that little is padding."""

    reorders = True
    column: str = param("The column whose first dimension is the length.", editor="column")
    boundaries: Sequence[int] = param(
        "Rising lengths. Each bucket takes the rows shorter than its boundary, and a last one the rest.",
        initial=(8, 16, 32),
        minimum=1,
    )
    batch_sizes: int | Sequence[int] = param(
        "Rows per batch: one number, or one per bucket.", initial=32, minimum=1
    )
    drop_remainder: bool = param(_DROP_HELP, default=False)
    pad_to_boundary: bool = param("Pad the column to its bucket's boundary, less one.", default=False)

    def validate(self) -> None:
        if not self.boundaries or any(a >= b for a, b in pairwise(self.boundaries)):
            raise PlanError("boundaries must be one or more rising lengths.")
        if len(self.sizes) != len(self.boundaries) + 1:
            raise PlanError(
                f"batch_sizes needs {len(self.boundaries) + 1} numbers, one more than boundaries."
            )

    @property
    def sizes(self) -> Sequence[int]:
        sizes = self.batch_sizes
        return [sizes] * (len(self.boundaries) + 1) if isinstance(sizes, int) else sizes

    def infer_schema(self) -> Schema:
        if self.input.schema.require([self.column])[0].shape == ():
            raise PlanError(f"{self.column!r} holds single values, which have no length. Tokenize it first.")
        return self.padded_schema(-1, {})

    def infer_size(self) -> int | None:
        return self.input.size if self.input.size in (0, ENDLESS) else None
