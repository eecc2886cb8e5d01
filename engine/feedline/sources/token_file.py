"""Flat files of token ids, as nanoGPT and `ds.write("tokens.bin")` make them."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise
from typing import Literal

import numpy as np

from feedline._wording import counted
from feedline.data import Array, Column, Failure, Schema, TensorSpec
from feedline.errors import DataError
from feedline.formats.language.tokenizer import open_tokenizer
from feedline.ops import PathLike, param
from feedline.plan.source import Columns, IndexedReader, Source
from feedline.storage import Location
from feedline.storage.finding import expand
from feedline.storage.waiting import at_once

_HEADERS = {
    b"\x93NUM": "it is a .npy file, whose header is no tokens. Write the array with tofile(), or set offset.",
    (20240520).to_bytes(4, "little"): "it starts with the header of llm.c's shards. Set offset=1024.",
}


class TokenFile(Source, kind="token_file"):
    """Blocks of one length from flat files of little-endian token ids, as the column "input_ids".

    Only the blocks that are delivered are read. What is left at a file's end is listed as ignored.
    """

    suffixes = (".bin",)
    path: PathLike | Sequence[PathLike] = param("The file, several, a folder or a pattern.", editor="file")
    dtype: Literal["uint8", "uint16", "int16", "uint32", "int32", "int64"] = param(
        "The type of the ids. The file does not tell it.", initial="uint16"
    )
    length: int = param("Tokens in a row.", initial=1024, minimum=1, maximum=2**26)
    stride: int | None = param(
        "Tokens from one row's start to the next one's. Empty for length.",
        default=None,
        minimum=1,
        kw_only=True,
    )
    offset: int = param("Bytes of a header to pass over in each file.", default=0, minimum=0, kw_only=True)
    tokenizer: PathLike | None = param(
        "A tokenizer.json, so that previews show text and an id past its vocabulary is an error.",
        default=None,
        editor="file",
        kw_only=True,
    )

    def _assign(self, values: dict[str, object]) -> None:  # type: ignore[override]
        if isinstance(dtype := values.get("dtype"), type | np.dtype):
            values = {**values, "dtype": np.dtype(dtype).name}
        super()._assign(values)

    def open(self) -> IndexedReader:
        return _Reader(self, expand(self.path, self.suffixes))


def _refuse_header(file: Location) -> None:
    if reason := _HEADERS.get(file.read_bytes(0, 4)):
        raise DataError(reason, place=str(file))


class _Reader(IndexedReader):
    def __init__(self, source: TokenFile, files: list[Location]) -> None:
        self._files, self._offset, self._length = files, source.offset, source.length
        self._dtype, self._stride = np.dtype(source.dtype).newbyteorder("<"), source.stride or source.length
        if not source.offset:
            at_once(_refuse_header, files)
        counts, ignored = [], []
        for file in files:
            tokens = self._tokens_in(file)
            counts.append(rows := max((tokens - self._length) // self._stride + 1, 0))
            if left := tokens - ((rows - 1) * self._stride + self._length if rows else 0):
                ignored.append(f"{file}: its last {counted(left, 'token')}, too few for a row")
        self._starts, self.ignored = np.cumsum([0, *counts]), ignored
        self.count = int(self._starts[-1])
        if not self.count:
            raise DataError(f"it holds fewer than {self._length} tokens. Lower length.", place=str(files[0]))
        spec = open_tokenizer(source.tokenizer).spec if source.tokenizer else TensorSpec(role="tokens")
        self._vocabulary_size = len(spec.class_names or ())
        if (end := spec.detail("end")) is not None:
            spec = spec.with_details(separator=end)
        self.schema = Schema({"input_ids": spec.replace(dtype=np.dtype(source.dtype), shape=(self._length,))})

    def _tokens_in(self, file: Location) -> int:
        if file.compression:
            raise DataError("a compressed file cannot be read at any place. Unpack it.", place=str(file))
        tokens, odd = divmod(file.size() - self._offset, self._dtype.itemsize)
        if odd or tokens < 0:
            reason = f"its size is no whole number of {self._dtype.name} ids. Check dtype and offset."
            raise DataError(reason, place=str(file))
        return tokens

    def read(self, indices: Array, columns: Sequence[str]) -> Columns:
        rows = np.empty((len(indices), self._length), self._dtype)
        files = self._starts.searchsorted(indices, side="right") - 1
        places = self._offset + (indices - self._starts[files]) * self._stride * rows.itemsize
        row_bytes = self._length * rows.itemsize
        apart = np.flatnonzero((np.diff(places) != row_bytes) | (np.diff(files) != 0)) + 1

        def fill(run: tuple[int, int]) -> None:
            start, stop = run
            at, file = int(places[start]), self._files[files[start]]
            content = file.read_bytes(at, at + (stop - start) * row_bytes)
            rows[start:stop] = np.frombuffer(content, self._dtype).reshape(-1, self._length)

        runs = list(pairwise([0, *apart.tolist(), len(indices)] if len(indices) else []))
        _ = at_once(fill, runs) if self._files[0].is_remote else list(map(fill, runs))
        return dict.fromkeys(columns, self._checked(rows))

    def _checked(self, rows: Array) -> Column:
        size = self._vocabulary_size
        if not size or not (wrong := ((rows < 0) | (rows >= size)).any(axis=1)).any():
            return rows
        failure = Failure(
            f"it holds an id that is not among the tokenizer's {size}. Check dtype and tokenizer."
        )
        return [failure if is_wrong else row for row, is_wrong in zip(rows, np.asarray(wrong), strict=True)]

    def locate(self, index: int) -> str:
        number = int(self._starts.searchsorted(index, side="right")) - 1
        return f"{self._files[number]}, token {(index - int(self._starts[number])) * self._stride}"

    def files(self) -> Sequence[Location]:
        return self._files
