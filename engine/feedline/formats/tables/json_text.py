"""Nested values kept whole, each as its JSON text."""

from __future__ import annotations

import json
from collections.abc import Sequence
from decimal import Decimal
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

_encode = json.JSONEncoder(ensure_ascii=False).encode


def json_texts(values: Sequence[Any], keys: tuple[str, ...], name: str) -> tuple[pa.Array, dict[int, str]]:
    """The text of what each value holds under `keys`, null where that is nothing, and why some are bad."""
    texts: list[str | None] = [None] * len(values)
    faults = {}
    for row, value in enumerate(values):
        try:
            if (found := _under(value, keys)) is not None:
                texts[row] = _encode(found).encode().decode()
        except UnicodeError:
            faults[row] = f"the column {name!r} holds half of a \\u surrogate pair. Fix this line."
        except TypeError:
            faults[row] = f"the column {name!r} holds bytes, which JSON cannot. Leave it out with project()."
        except RecursionError:
            faults[row] = f"the column {name!r} is nested too deeply. Fix this row."
    return pa.array(texts, pa.large_string()), faults


def plain_values(array: pa.Array) -> list[Any]:
    """An Arrow array's values as JSON would hold them.

    A struct has every member in every row, so a null one is taken to be absent. A chat template, for one,
    asks whether a message has "tool_calls" at all.
    """
    kind, present = array.type, array.is_valid().to_pylist()
    if isinstance(array, pa.ExtensionArray):
        stored = plain_values(array.storage)
        return list(map(_parsed, stored)) if kind.extension_name == "arrow.json" else stored
    if pa.types.is_dictionary(kind):
        return plain_values(array.dictionary_decode())
    found: list[Any]
    if pa.types.is_struct(kind):
        names = [field.name for field in kind]
        rows = zip(present, *map(plain_values, array.flatten()), strict=True)
        found = [{k: v for k, v in zip(names, row, strict=True) if v is not None} for _, *row in rows]
    elif pa.types.is_map(kind):
        entries = plain_values(pa.ListArray.from_arrays(array.offsets, array.values))
        key, item = kind.key_field.name, kind.item_field.name
        found = [{str(entry[key]): entry.get(item) for entry in row} for row in entries]
    elif kind.num_fields:
        items = iter(plain_values(array.flatten()))
        found = [[next(items) for _ in range(n)] for n in array.value_lengths().fill_null(0).to_pylist()]
    elif pa.types.is_temporal(kind):
        found = as_text(array).to_pylist()
    elif pa.types.is_decimal(kind):
        found = [(float if kind.scale > 0 else int)(value or Decimal()) for value in array.to_pylist()]
    else:
        found = (array.cast(pa.float32()) if pa.types.is_float16(kind) else array).to_pylist()
    return [value if is_present else None for value, is_present in zip(found, present, strict=True)]


def as_text(values: pa.Array) -> pa.Array:
    """A time with a zone is given in UTC. For any zone pyarrow needs a database, which Windows may lack."""
    if pa.types.is_timestamp(values.type) and values.type.tz:
        in_utc = values.cast(pa.timestamp(values.type.unit)).cast(pa.string())
        values = pc.binary_join_element_wise(in_utc, "Z", "")
    return values.cast(pa.large_string())


def is_json(text: str) -> bool:
    try:
        json.loads(text)
    except (ValueError, RecursionError):
        return False
    return True


def _parsed(text: str | None) -> Any:
    return json.loads(text) if text and is_json(text) else text


def _under(value: Any, keys: tuple[str, ...]) -> Any:
    if not keys:
        return value
    if isinstance(value, list):
        return [_under(item, keys) for item in value]
    return _under(value.get(keys[0]), keys[1:]) if isinstance(value, dict) else None
