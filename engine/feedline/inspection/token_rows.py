"""What a row's columns tell about its tokens: where padding starts, documents end, and what is learnt."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from feedline.data import Array, TensorSpec
from feedline.roles import role_of
from feedline.roles.token_labels import NOT_LEARNT

_PAD_TOKENS = ("<pad>", "[PAD]")
_LABEL_NAMES = ("labels", "label_ids")


def ids_in(spec: TensorSpec, detail: str) -> set[int]:
    """Those that a detail such as `special` lists."""
    return {int(each) for each in str(spec.detail(detail, "")).split() if each.isdecimal()}


def holds_labels(name: str, spec: TensorSpec) -> bool:
    """By its role, or as a column of ids under the name that trainers look for."""
    return spec.role == "token_labels" or (
        spec.role == "tokens" and name in _LABEL_NAMES and not spec.is_text
    )


def own_padding(spec: TensorSpec) -> Any:
    """What may fill the end of its rows though no batching padded them, or None."""
    if spec.detail("padded"):
        return "" if spec.is_text else role_of(spec).pad_value(spec) or 0
    if spec.detail("separator") is not None:
        return None
    names = spec.class_names or ()
    return next((names.index(token) for token in _PAD_TOKENS if token in names), None)


@dataclass(frozen=True)
class TokenRow:
    length: int
    """Without the padding."""
    ends: Array
    """The places of the tokens that end a document, in a packed row."""
    labels: str | None = None
    """The column that is these very tokens where they are learnt."""
    segments: str | None = None

    @classmethod
    def of(cls, name: str, row: Mapping[str, Array], specs: Mapping[str, TensorSpec], pad: Any) -> TokenRow:
        """`pad` is the value that the column is padded with, or None."""
        value, spec = row[name], specs[name]
        alike = (
            other for other in specs if other != name and specs[other].role in ("segments", "token_labels")
        )
        named = (other for other in _LABEL_NAMES if other != name and other in specs)
        others = [other for other in (*alike, *named) if other in row and row[other].shape == value.shape]
        segments = next((other for other in others if specs[other].role == "segments"), None)
        measured = row.get(f"{name}_length")
        if segments is not None:
            length = unpadded_length(row[segments], 0)
        elif measured is not None and measured.ndim == 0 and measured.dtype.kind in "ui":
            length = min(max(int(measured), 0), len(value))
        else:
            length = unpadded_length(value, pad)
            length += ends_as_padding(spec, pad) and 0 < length < len(value)
        if segments is not None and spec.detail("padded"):
            ends = np.flatnonzero(np.diff(row[segments][:length], append=0))
        elif (separator := spec.detail("separator")) is not None:
            ends = np.flatnonzero(value[:length] == separator)
        else:
            ends = np.flatnonzero(np.diff(row[segments][:length])) if segments else np.zeros(0, int)
        labels = next(
            (o for o in others if o != segments and _repeats(row[o][:length], value[:length])), None
        )
        return cls(length, ends, labels, segments)


def ends_as_padding(spec: TensorSpec, pad: Any) -> bool:
    """Whether the token that ends its rows also serves as their padding."""
    return pad is not None and pad in (spec.detail("separator"), spec.detail("last"))


def unpadded_length(value: Array, pad: Any) -> int:
    return len(value) if pad is None else int(np.flatnonzero(value != pad).max(initial=-1)) + 1


def _repeats(labels: Array, ids: Array) -> bool:
    if labels.dtype.kind not in "iu" or ids.dtype.kind not in "iu":
        return False
    return bool(((labels == ids) | (labels == NOT_LEARNT)).all())
