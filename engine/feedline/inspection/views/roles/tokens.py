"""Tokens, with their words and apart from their padding."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from feedline.data import Array, TensorSpec
from feedline.inspection.views.rendering import MAX_TEXT, MAX_TOKENS, Field, Scene, Token, View, class_name

_PAD_TOKENS = ("<pad>", "[PAD]")


class TokensView(View, role="tokens"):
    order = 6

    def show(self, name: str, scene: Scene) -> bool:
        value = scene.row[name]
        if value.ndim != 1:
            return False
        scene.fields.append(
            _tokens(name, value, scene.specs[name], scene.row.get(f"{name}_length"), scene.pads)
        )
        return True


def _tokens(name: str, value: Array, spec: TensorSpec, measured: Any, pads: Mapping[str, Any]) -> Field:
    vocabulary = spec.class_names or ()
    if isinstance(measured, np.ndarray) and measured.ndim == 0 and measured.dtype.kind in "ui":
        length = min(max(int(measured), 0), len(value))
    else:
        length = len(value)
        while length and (
            (name in pads and value[length - 1] == pads[name])
            or class_name(value[length - 1, ...].item(), spec) in _PAD_TOKENS
        ):
            length -= 1
    tokens = tuple(
        Token(class_name(item, spec), item if vocabulary and isinstance(item, int) else None)
        for item in value[: min(length, MAX_TOKENS)].tolist()
    )
    text = " ".join(token.text for token in tokens)[:MAX_TEXT]
    return Field(name, text, "tokens", tokens, length, len(value) - length)
