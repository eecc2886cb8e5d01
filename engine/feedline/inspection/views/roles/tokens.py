"""Tokens as text, apart from their padding, with what is special, ends a document or is not learnt."""

from __future__ import annotations

import codecs
from collections.abc import Iterator
from functools import cache
from typing import Any

import numpy as np

from feedline.data import Array, TensorSpec
from feedline.formats.language.spelling import spelled
from feedline.inspection.token_rows import TokenRow, holds_labels, ids_in, own_padding
from feedline.inspection.views.rendering import MAX_TEXT, Field, Scene, Token, View, class_name
from feedline.roles.token_labels import NOT_LEARNT

_MOST_TOKENS = 2**13
"""Of one row, seen close up."""


class TokensView(View, role="tokens"):
    order = 6

    def show(self, name: str, scene: Scene) -> bool:
        value, spec = scene.row[name], scene.specs[name]
        if value.ndim != 1:
            return False
        if holds_labels(name, spec) and any(_row(o, scene).labels == name for o in _inputs(scene)):
            return True  # they shade that column
        row = _row(name, scene)
        scene.shown.update(filter(None, (row.labels, row.segments)))
        labels = scene.row[row.labels] if row.labels else value if holds_labels(name, spec) else None
        learnt = np.ones(len(value), bool) if labels is None else labels != NOT_LEARNT
        tokens = tuple(_tokens(value[: min(row.length, _MOST_TOKENS)], spec, learnt, set(row.ends.tolist())))
        joins = spec.detail("spelling") is not None
        text = ("" if joins else " ").join(token.text for token in tokens[:MAX_TEXT])[:MAX_TEXT]
        field = Field(
            name,
            text,
            "tokens",
            tokens,
            row.length,
            len(value) - row.length,
            joins,
            learnt=None if labels is None else int(learnt[: row.length].sum()),
            learnt_padding=0 if labels is None else int(learnt[row.length :].sum()),
        )
        scene.fields.append(field)
        return True


def _inputs(scene: Scene) -> list[str]:
    columns = ((name, scene.specs[name]) for name, value in scene.row.items() if value.ndim == 1)
    return [name for name, spec in columns if spec.role == "tokens" and not holds_labels(name, spec)]


def _row(name: str, scene: Scene) -> TokenRow:
    pad = scene.pads[name] if name in scene.pads else own_padding(scene.specs[name])
    return TokenRow.of(name, scene.row, scene.specs, pad)


def _tokens(value: Array, spec: TensorSpec, learnt: Array, ends: set[int]) -> Iterator[Token]:
    """A character that takes several tokens shows in the last of them."""
    special, spelling = ids_in(spec, "special"), spec.detail("spelling")
    has_ids = bool(spec.class_names) and value.dtype.kind in "iu"
    decoder, made = codecs.getincrementaldecoder("utf-8")("replace"), cache(Token)

    @cache
    def piece(item: Any) -> bytes:
        name = "·" if item == NOT_LEARNT else class_name(item, spec)
        is_plain = spelling is None or item in special or item == NOT_LEARNT
        return name.encode(errors="replace") if is_plain else spelled(name, spelling)

    for place, (item, is_learnt) in enumerate(zip(value.tolist(), learnt.tolist(), strict=False)):
        text = decoder.decode(piece(item))
        yield made(text, item if has_ids else None, item in special, is_learnt, place in ends)
