"""Padding that cannot be told from data."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence

from feedline.checks import fixes
from feedline.checks.checked_pipeline import CheckedPipeline, leaves, step_of, upstream
from feedline.checks.finding import Finding, Fix, Mistake
from feedline.data import TensorSpec
from feedline.plan import BucketByLength, Map, PaddedBatch

WORD = Mistake(
    "padding-is-a-word",
    "Nothing tells the padding from that word, so the model trains on runs of it, or a mask that hides the "
    "padding hides the word too.",
)
_LENGTHS = re.compile(r"len(s|gths?)?$|^(len|lengths?|num|n)_|mask|count|size", re.IGNORECASE)
_SPECIAL = re.compile(
    r"(xx)?(pad(ding)?|unk(nown)?|oov|[bse]o[sdt]|cls|sep|mask|blank|null|nil|none|empty|eps(ilon)?|sil"
    r"|start(seq)?|end(seq)?|stop|go)(token)?"
)
"""A vocabulary does not record which tokens are special, and some are spelled like words."""
_PAD = re.compile(r"[<\[]pad[>\]]", re.IGNORECASE)


def with_a_word(checked: CheckedPipeline) -> Iterator[Finding]:
    for node in checked.nodes:
        if not isinstance(node, PaddedBatch | BucketByLength):
            continue
        if node.lengths or any(map(_LENGTHS.search, node.schema)):
            continue
        for name, spec in node.input.schema.items():
            if name not in checked.plan.schema or not _is_padded(node, name, spec):
                continue
            tokens = spec.class_names or ()
            if spec.role != "tokens" or spec.dtype is None or spec.is_text:
                continue
            value = node.value_for(name, spec.dtype) or 0
            if value in range(len(tokens)) and _is_word(word := tokens[int(value)], node):
                message = f"It pads {name!r} with {value}, the id of {word!r}, and keeps no lengths."
                yield WORD.at(node, message, _fix(node, name, tokens))


def _is_padded(node: PaddedBatch | BucketByLength, name: str, spec: TensorSpec) -> bool:
    if isinstance(node, PaddedBatch):
        return -1 in (spec.shape or ()) and (node.batch_size > 1 or name in node.pad_shape)
    return -1 in (spec.shape or ()) and (max(node.sizes) > 1 or node.pad_to_boundary)


def _is_word(token: str, node: PaddedBatch | BucketByLength) -> bool:
    """Capitals and signs are left alone: "O", "PAD", "." and "_" all serve as padding on purpose."""
    if not token.isalpha() or token.isupper() or _SPECIAL.fullmatch(token.lower()):
        return False
    transforms = (
        leaf for each in upstream(node) if isinstance(each, Map) for leaf in leaves(step_of(each).transform)
    )
    return not any(
        getattr(each, setting, None) == token for each in transforms for setting in ("unknown_token", "token")
    )


def _fix(node: PaddedBatch | BucketByLength, name: str, tokens: Sequence[str]) -> Fix:
    pad = next((number for number, token in enumerate(tokens) if _PAD.fullmatch(token)), None)
    values = node.pad_value or {}
    if pad is None or not isinstance(values, Mapping):
        return Fix("Set lengths=True, and mask by them", fixes.setting(node.origin, lengths=True))
    title = f"Pad {name!r} with {pad}, the id of {tokens[pad]!r}"
    return Fix(title, fixes.setting(node.origin, pad_value={**values, name: pad}))
