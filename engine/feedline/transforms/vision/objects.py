"""Columns with an entry per object: moving those that lie on the image, and dropping objects from all."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from feedline.data import Array, TensorList, TensorSpec
from feedline.errors import DataError
from feedline.notices import count_objects
from feedline.roles import Motion, role_of


def may_be_per_object(spec: TensorSpec, value: Any = None) -> bool:
    """Of a column listed beside boxes. Unless its role knows better, any list is taken to be theirs."""
    role = role_of(spec)
    if value is not None and not isinstance(value, TensorList):
        spec = spec if spec.shape is not None else spec.replace(shape=value.shape)
    if role.annotates:
        return role.is_per_object(spec)
    return not (role.is_tokens or role.is_image or spec.batch_dims or spec.shape == ())


def with_fewer_objects(spec: TensorSpec) -> TensorSpec:
    return spec.replace(shape=(-1, *spec.shape[1:])) if spec.shape and may_be_per_object(spec) else spec


def move_annotations(
    row: list[Any], specs: Sequence[TensorSpec], columns: Sequence[int], others: Sequence[int], motion: Motion
) -> None:
    """Move `columns` of the row by their roles. An object that is lost also leaves `others`."""
    for n in columns:
        if isinstance(row[n], TensorList):
            raise DataError(f"it cannot move the {specs[n].role} of a whole batch. Move it before the batch.")
        row[n] = role_of(specs[n]).moved(row[n], specs[n], motion)
    if motion.crops:
        roles = {n: role_of(specs[n]) for n in columns}
        kept = {n: role.remains(row[n], specs[n]) for n, role in roles.items() if role.drops_objects}
        followers = [n for n in columns if n not in kept and may_be_per_object(specs[n], row[n])]
        drop_objects(row, kept, [*followers, *others])


def drop_objects(row: list[Any], kept: dict[int, Array], followers: Sequence[int]) -> None:
    """Each column of `kept` loses its own. A follower goes with the first one that is as long as it is."""
    waiting = [n for n in followers if isinstance(row[n], TensorList) or row[n].ndim]
    for keep in list(kept.values())[:1]:
        count_objects(len(keep), int(np.count_nonzero(keep)))
    for column, keep in kept.items():
        along = [n for n in waiting if len(row[n]) == len(keep)]
        waiting = [n for n in waiting if n not in along]
        for n in (column, *along) if np.count_nonzero(keep) < len(keep) else ():
            row[n] = row[n][keep]
    if kept and waiting:
        raise DataError(
            f"there are {len(keep)} boxes, but a column listed with them has {len(row[waiting[0]])} "
            "entries. List only columns that have one entry per box."
        )
