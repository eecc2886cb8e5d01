"""What must hold for every transform, whatever it computes."""

import numpy as np

from feedline.data import Failure
from feedline.data.columns import cells, spec_of, to_public
from feedline.ops import Call, Dice
from support.rows import frozen


def bits(value):
    return frozen(to_public(value))


def run(transform, columns, specs, rows=slice(None), **call):
    """The output rows, each a list of values."""
    identities = np.arange(len(columns[0]))[rows]
    dice = Dice.for_rows(7, identities) if transform.is_random else None
    made = transform.run([column[rows] for column in columns], Call(specs, dice, **call))
    return [list(row) for row in zip(*map(cells, made), strict=True)]


def assert_lawful(transform, columns, specs):
    """Chunks, rows and lone rows give the same bytes, which fit the inferred specs. Inputs are unharmed."""
    before = [[bits(value) for value in cells(column)] for column in columns]
    by_row = run(transform, columns, specs)
    assert not [value for row in by_row for value in row if isinstance(value, Failure)]
    alone = [run(transform, columns, specs, slice(row, row + 1))[0] for row in range(len(by_row))]
    for other in alone, run(transform, columns, specs, whole_chunks=True):
        assert [list(map(bits, row)) for row in other] == [list(map(bits, row)) for row in by_row]
    assert [[bits(value) for value in cells(column)] for column in columns] == before
    for row in by_row:
        for value, spec in zip(row, transform.infer(specs), strict=True):
            assert_fits(value, spec)
    return by_row


def assert_fits(value, spec):
    real = spec_of(value)
    assert spec.dtype is None or real.dtype == spec.dtype, (real, spec)
    if spec.shape is not None:
        assert len(real.shape) == len(spec.shape), (real, spec)
        assert all(want in (-1, size) for size, want in zip(real.shape, spec.shape, strict=True)), (
            real,
            spec,
        )
    if spec.value_range is not None and not spec.ragged:
        low, high = spec.value_range
        assert low - 1e-3 <= value.min() and value.max() <= high + 1e-3, (value.min(), value.max(), spec)
