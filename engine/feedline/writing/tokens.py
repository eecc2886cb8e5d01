"""A flat file of token ids, which `token_file` reads."""

from __future__ import annotations

from itertools import islice

from feedline.errors import PlanError
from feedline.writing.rows import Output


def write(output: Output) -> None:
    """All rows one after the other, in the column's own type."""
    if len(output.schema) != 1:
        names = ", ".join(map(repr, output.schema))
        raise PlanError(f"a .bin file holds one column of token ids, not {names}. Add project before it.")
    ((name, spec),) = output.schema.items()
    if spec.dtype is None or spec.dtype.kind not in "iu":
        raise PlanError(f"a .bin file holds token ids, but {name!r} holds {spec}. Add a tokenizer before it.")
    for part in output.parts:
        with output.stage(part.target).open("wb") as file:
            for row in islice(output.rows, part.count):
                file.write(row[name][0].astype(spec.dtype.newbyteorder("<"), copy=False).tobytes())
