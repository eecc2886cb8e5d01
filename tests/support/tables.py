"""Reading table sources in tests."""

from feedline.data import Failure, TensorList
from feedline.data.columns import cells


def saved(folder, name, content):
    path = folder / name
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def listed(value):
    return [each.tolist() for each in value] if isinstance(value, TensorList) else value.tolist()


def plain(dataset):
    """The rows as dicts of Python values."""
    return [{name: listed(value) for name, value in row.items()} for row in dataset]


def scanned(dataset, columns):
    """These columns straight from the reader, with a failed cell as (place, reason)."""
    found = {name: [] for name in columns}
    for run in dataset.plan.reader.scan(columns, by_chunk=True):
        for name, column in run().items():
            found[name] += [
                (c.place, c.reason) if isinstance(c, Failure) else listed(c) for c in cells(column)
            ]
    return found
