"""Summing up runs, for the tests of what releases stored."""

import hashlib

from support.rows import frozen


def digest(run):
    """The count of rows in each epoch, and a digest of their bytes."""
    epochs = [[frozen(row) for row in epoch] for epoch in run]
    return f"{[len(rows) for rows in epochs]} {hashlib.sha256(repr(epochs).encode()).hexdigest()[:12]}"


def interrupted(ds):
    """A state from the middle of the second of three epochs, and what an unbroken run gave after it."""
    rows = len(list(next(ds.epochs(1, start=1))))
    with ds.epochs(3) as run:
        list(next(run))
        epoch = next(run)
        for _ in range(max(rows // 2, 1)):
            next(epoch)
        return {"state": run.state_dict(), "rest": digest([list(epoch), list(next(run))])}
