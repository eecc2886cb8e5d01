"""The smallest reader of blocks, and the laws that every one must keep."""

from functools import partial
from itertools import pairwise

import numpy as np

from feedline.data import TEXT, Failure, Schema, TensorSpec
from feedline.data.columns import cells
from feedline.ops import PathLike, param
from feedline.plan import Source
from feedline.plan.blocks import FILE_START, BlockReader, Mark, RowRun, Span
from feedline.storage.finding import expand


class PlainLines(Source, internal=True):
    paths: PathLike = param()

    def open(self):
        return _Reader(expand(self.paths))


class _Reader(BlockReader):
    schema = Schema({"text": TensorSpec(TEXT, (), "text")})

    def __init__(self, files):
        super().__init__()
        self._files = files

    def files(self):
        return self._files

    def runs(self, span):
        location, offset = self._files[span.file], span.start.offset
        stop = span.stop.offset if span.stop else None
        with location.open(start=offset, stop=stop, unpack=True) as file:
            while size := span.run_bytes if stop is None else min(span.run_bytes, stop - offset):
                if not (data := file.read(size)):
                    return
                lines = (data if data.endswith(b"\n") else data + file.readline()).splitlines(keepends=True)
                starts = None if location.compression else partial(_starts, offset, lines)
                yield RowRun(len(lines), len(data), partial(_parse, lines), starts)
                offset += sum(map(len, lines))


def _starts(offset, lines):
    return offset + np.cumsum([0, *map(len, lines[:-1])]), np.zeros(len(lines), np.int64)


def _parse(lines):
    return {"text": np.array([line.decode().rstrip("\n") for line in lines], object)}


def check_blocks(reader, most=40):
    """Reading between any marks gives the rows that a whole read has there. Returns the blocks read."""
    columns, total = list(reader.schema), 0

    def rows(file, **span):
        found = []
        for run in list(reader.runs(Span(file, columns, **span))):
            parsed = run.parse() if run.rows else {name: [] for name in columns}
            assert {len(parsed[name]) for name in columns} == {run.rows}
            for row in zip(*(cells(parsed[name]) for name in columns), strict=True):
                found.append([cell if isinstance(cell, Failure) else repr(cell.tolist()) for cell in row])
        return found

    for file in range(len(reader.files())):
        whole, marks = rows(file), reader.listed_blocks(file)
        assert rows(file, run_bytes=50) == whole
        if marks is None:
            marks, row = [FILE_START], 0
            for run in reader.runs(Span(file, columns[:1])):
                if run.starts and run.rows:
                    pairs = enumerate(zip(*run.starts(), strict=True), row)
                    marks += [
                        Mark(number, int(offset), int(line)) for number, (offset, line) in pairs if number
                    ]
                row += run.rows
            assert row == len(whole)
            marks = [*marks[:: len(marks) // most + 1], None]
        for start, stop in pairwise(marks):
            assert rows(file, start=start, stop=stop) == whole[start.row : stop and stop.row]
        total += len(marks) - 1
    return total
