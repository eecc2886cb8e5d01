"""The tokenizer of a Hugging Face model."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from feedline.data import Array, Column, TensorSpec
from feedline.data.columns import cells
from feedline.errors import DataError, PlanError
from feedline.formats.language.tokenizer import Texts, TokenizerFile, open_tokenizer
from feedline.notices import notify
from feedline.ops import Call, Draws, PathLike, param
from feedline.transforms.text._base import TextTransform, check, one_string


class HuggingFaceTokenizer(TextTransform):
    """Turn text into the ids of a model's tokenizer.json, as the `tokenizers` library does."""

    accepts = ("text",)
    tokenizer_json: PathLike = param("The tokenizer.json, or the model's folder.", editor="file")
    add_special_tokens: bool = param("Add the start and end tokens that the file asks for.", default=True)
    max_length: int | None = param(
        "Cut longer rows to so many ids, keeping their special tokens. Empty to do as the file says.",
        default=None,
        minimum=1,
    )
    pair: bool = param("Encode two columns as one input. It gives the ids and the type ids.", default=False)

    @cached_property
    def _file(self) -> TokenizerFile:
        return open_tokenizer(self.tokenizer_json)

    def content_digest(self) -> str:
        return self._file.digest

    @property
    def _limit(self) -> int | None:
        return self.max_length or self._file.truncation.get("max_length")

    def infer(self, specs: Sequence[TensorSpec]) -> list[TensorSpec]:
        for spec in specs:
            check(spec, (0,))
        if self.pair and len(specs) != 2:
            raise PlanError(f"a pair is two columns, not {len(specs)}. Choose both texts.")
        ids = self._file.spec
        before, after = self._file.frame if self.add_special_tokens else ([], [])
        if self._limit is not None:
            if self._limit <= len(before) + len(after) * (1 + self.pair):
                raise PlanError(
                    f"max_length={self._limit} leaves no room beside the special tokens. Raise it."
                )
            ids = ids.with_details(cut_at=self._limit)
        if after and not self._file.padding:
            ids = ids.with_details(last=after[-1])
        return [ids, TensorSpec(ids.dtype, (-1,))] if self.pair else [ids] * len(specs)

    def apply(self, values: Sequence[Any], draw: Draws, specs: Sequence[TensorSpec]) -> list[Array]:
        return [column[0] for column in self._encode_columns([[one_string(value)] for value in values])]

    def apply_chunk(self, columns: Sequence[Column], draws: Draws, call: Call) -> list[Column]:
        texts = [
            column.tolist() if isinstance(column, np.ndarray) and column.ndim == 1 and column.dtype == object
            else list(map(one_string, cells(column)))
            for column in columns
        ]  # fmt: skip
        return list(self._encode_columns(texts))

    def _encode_columns(self, columns: list[list[str]]) -> list[list[Array]]:
        try:
            if not self.pair:
                return [self._encode(texts, "ids") for texts in columns]
            pairs = list(zip(columns[0], columns[1], strict=True))
            return [self._encode(pairs, "ids"), self._encode(pairs, "type_ids")]
        except TypeError:
            raise DataError("the text holds half of a surrogate pair, which is no character.") from None

    def _encode(self, texts: Texts, field: str) -> list[Array]:
        file, special, limit = self._file, self.add_special_tokens, self._limit
        rows = file.encode(texts, special, limit, field)
        if limit is not None and self.max_length is None:
            full: Any = [text for text, ids in zip(texts, rows, strict=True) if len(ids) == limit]
            if any(len(ids) > limit for ids in file.encode(full, special)):
                notify(
                    "cut",
                    f"The tokenizer's file cuts rows to {limit} ids, and some are longer. "
                    "Set max_length to the length that you want.",
                )
        return [self._padded(ids, field) for ids in rows] if file.padding else rows

    def _padded(self, ids: Array, field: str) -> Array:
        """As the file pads a text that is encoded alone."""
        padding = self._file.padding
        length, step = padding["length"] or len(ids), padding["pad_to_multiple_of"] or 1
        length = min(-(-length // step) * step, self.max_length or 2**62)
        missing = max(length - len(ids), 0)
        sides = (missing, 0) if padding["direction"] == "left" else (0, missing)
        return np.pad(ids, sides, constant_values=padding["pad_id" if field == "ids" else "pad_type_id"])
