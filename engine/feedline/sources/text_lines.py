"""Text files, a row to a line."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Literal

import numpy as np

from feedline.data import TEXT, Schema, TensorSpec
from feedline.formats.tables.lines import Block, check_encoding, line_blocks
from feedline.ops import PathLike, param
from feedline.plan.source import Columns, StreamReader
from feedline.sources._files import expand
from feedline.sources._lines import ENCODING_HELP, LineReader
from feedline.sources._table import FileSource


class TextLines(FileSource, kind="text_lines"):
    """The lines of text files, in the column "text"."""

    suffixes = (".txt", ".text", ".txt.gz")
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

    def open(self) -> StreamReader:
        return _Reader(self)


class _Reader(LineReader):
    def __init__(self, source: TextLines) -> None:
        super().__init__(expand(source.paths, source.suffixes))
        self._source = source
        self.schema = Schema({"text": TensorSpec(TEXT, (), "text")})

    def blocks(self, path: Path) -> Iterator[Block]:
        source = self._source
        for block in line_blocks(path, source.encoding, "\n" if source.keep_cr else None):
            if source.drop == "blank":
                yield block.only([row for row, line in enumerate(block.texts) if not line.isspace()])
            elif source.drop == "empty":
                yield block.only([row for row, line in enumerate(block.texts) if line != "\n"])
            else:
                yield block

    def parse(self, block: Block, columns: Sequence[str]) -> Columns:
        return {"text": np.array([line.removesuffix("\n") for line in block.texts], object)}
