"""A third party's dataset ops, in one file and on public names alone."""

import numpy as np

from feedline import Schema, TensorSpec
from feedline.ops import param
from feedline.plan import Grouping, IndexedReader, NewRow, RandomNode, Repacking, Source

READ = []


class Numbers(Source, kind="numbers"):
    """Rows that hold their own number, and note that they were read."""

    count: int = param("How many.", initial=10)

    def open(self):
        return NumbersReader(self.count)


class NumbersReader(IndexedReader):
    schema = Schema({"x": TensorSpec(np.int64, ())})

    def __init__(self, count):
        self.count = count

    def read(self, indices, columns):
        READ.extend(indices.tolist())
        return {"x": indices}


class JoinFour(Grouping, kind="join_four"):
    """Join every four rows into one."""

    group_size = 4
    drops_short_group = True

    def infer_schema(self):
        return Schema({"x": TensorSpec(np.int64, (4,))})

    def combine(self, rows, dice):
        yield NewRow({"x": np.stack([row["x"] for row in rows])}, members=range(4))


class Pairs(Grouping, RandomNode, kind="pairs"):
    """Give each row a random partner from among its neighbours."""

    window: int = param("How many rows are neighbours.", default=3)

    @property
    def group_size(self):
        return self.window

    @property
    def rows_made(self):
        return self.window

    def infer_schema(self):
        return Schema({"x": TensorSpec(np.int64, (2,))})

    def combine(self, rows, dice):
        for own, other in enumerate(dice.integers(0, len(rows))):
            yield NewRow({"x": np.stack([rows[own]["x"], rows[other]["x"]])}, [own, other])


class Blocks(Repacking, kind="blocks"):
    """Write each number x as x % 7 copies of itself, and cut all that into blocks."""

    length: int = param("Numbers per block.", default=5)

    def infer_schema(self):
        return Schema({"x": TensorSpec(np.int64, (self.length,))})

    def repack(self, rows, offset):
        block, members = [], []
        for number, row in enumerate(rows):
            copies = int(row["x"]) % 7
            for done in range(offset + 1, copies + 1):
                block.append(row["x"])
                members.append(number)
                if len(block) == self.length:
                    rest = (number, done) if done < copies else (number + 1, 0)
                    yield NewRow({"x": np.array(block)}, members, rest)
                    block, members = [], []
            offset = 0
