"""Nodes with which reading is put off past a zip, concat or mix."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TypeAlias

import numpy as np

from feedline.data import Schema, TensorSpec
from feedline.ops import param
from feedline.plan.node import Node

Branches: TypeAlias = Mapping[int, Sequence[Node]]
"""For each branch's number, the row-wise nodes that make its rows from their indices."""


def reference_column(number: int) -> str:
    return f"#reference{number}"


class RowReference(Node, kind="ticket", internal=True):
    """Turn each row index into a note of which row it is, and which branch makes it."""

    branch: int = param()

    def infer_schema(self) -> Schema:
        return Schema({reference_column(0): TensorSpec(np.dtype(np.int64), (4,))})


class ReadReferences(Node, kind="redeem", internal=True):
    """Make the rows that references stand for. Each zipped input has its own, and so a group of branches."""

    row_wise = True
    groups: Sequence[Branches] = param()
    result: Schema = param(hidden=True, kw_only=True)

    def infer_schema(self) -> Schema:
        return self.result

    def __repr__(self) -> str:
        branches = (
            f"{number}: {' -> '.join(map(repr, nodes))}" for g in self.groups for number, nodes in g.items()
        )
        return f"redeem({'; '.join(branches)})"
