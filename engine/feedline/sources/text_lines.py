"""Text files, a row to a line."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import BinaryIO, Literal

import numpy as np

from feedline.data import TEXT, Schema, TensorSpec
from feedline.formats.tables.lines import Block, Extent, check_encoding, line_blocks, without_blank_lines
from feedline.ops import PathLike, param
from feedline.plan.source import Columns, StreamReader
from feedline.sources._lines import ENCODING_HELP, LineReader
from feedline.sources._shards import FileSource, packed, plain_suffix
from feedline.storage import Location


class TextLines(FileSource, kind="text_lines"):
    """The lines of text files, in the column "text"."""

    suffixes = packed(".txt", ".text")
    nests = False  # folders of text files are mostly classes or labels
    paths: PathLike | Sequence[PathLike] = param("Files, patterns such as *.txt, or folders.", editor="file")
    drop: Literal["blank", "empty", "none"] = param(
        "Which lines are not rows: those of only whitespace, only those with no character at all, or none.",
        default="blank",
        kw_only=True,
    )
    keep_cr: bool = param(
        "End lines only at a line feed, and keep a carriage return before it.", default=False, kw_only=True
    )
    encoding: str = param(ENCODING_HELP, default="utf-8-sig", kw_only=True)

    def validate(self) -> None:
        check_encoding(self.encoding)

    @classmethod
    def may_read(cls, file: Location) -> bool:
        return not plain_suffix(file)

    def open(self) -> StreamReader:
        return _Reader(self)


class _Reader(LineReader):
    blank_advice = "To keep blank lines as rows, set drop='none'."
    return_advice = "To end lines only at a line feed, set keep_cr=True."

    def __init__(self, source: TextLines) -> None:
        super().__init__(source.shards())
        self._source = source
        self.row_rule = repr((source.drop, source.keep_cr, source.encoding))
        self.schema = Schema({"text": TensorSpec(TEXT, (), "text")})

    def blocks(self, number: int, file: BinaryIO, extent: Extent) -> Iterator[Block]:
        source, newline = self._source, "\n" if self._source.keep_cr else None
        for block in line_blocks(file, str(self._files[number]), source.encoding, newline, extent):
            if source.drop == "blank":
                yield without_blank_lines(block)
            elif source.drop == "empty":
                yield block.only([row for row, line in enumerate(block.texts) if line != "\n"])
            else:
                yield block

    def parse(self, number: int, block: Block, columns: Sequence[str]) -> Columns:
        lines = "".join(block.texts).split("\n")
        return {"text": np.fromiter(lines, object, len(block.texts))}
