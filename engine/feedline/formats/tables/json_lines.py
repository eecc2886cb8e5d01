"""JSON Lines: the type of a file's objects, and blocks of lines as Arrow arrays."""

from __future__ import annotations

import json
import reprlib
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json

from feedline.errors import DataError
from feedline.formats.tables.arrow_columns import Leaf, innermost
from feedline.formats.tables.cells import LARGEST_EXACT, CellType, is_word
from feedline.formats.tables.lines import Block
from feedline.limits import MAX_NESTING

_MAX_KEYS = 10_000
WHOLE = pa.null()
"""As a declared type, any value, which is not looked into."""
MIXED = pa.large_string()
"""The type of values of which some are words and some are numbers. All are read as text."""
_SCALARS = {str: pa.string(), bool: pa.bool_(), int: pa.int64(), float: pa.float64()}
_WORDS = {str: "text", bool: "true or false", int: "whole numbers", float: "numbers"}
_PYTHON_TYPES = {kind: python for python, kind in _SCALARS.items()}


def objects(block: Block) -> list[dict[str, Any]]:
    """The object on each line. A bad line gives an empty one, and is added to the block's faults."""
    found: list[dict[str, Any]] = []
    for row, text in enumerate(block.texts):
        try:
            value = json.loads(text)
            fault = "" if isinstance(value, dict) else "this line is not a JSON object."
        except (ValueError, RecursionError) as error:
            known = isinstance(error, json.JSONDecodeError)
            cause = f"{error.msg}, at character {error.pos + 1}" if known else "too deep or too long"  # type: ignore[union-attr]
            fault = f"this line is not valid JSON ({cause})."
        if fault:
            advice = "Each line must be one whole {...}, with no comma after."
            block.faults.setdefault(row, f"{fault} {advice}")
        found.append({} if row in block.faults else value)
    return found


def infer_type(
    values: Sequence[Any],
    declared: Mapping[str, pa.DataType | None],
    keys: tuple[str, ...] = (),
    depth: int = 0,
    rare: bool = False,
) -> pa.DataType:
    """The type of most of these values, with the `declared` types at the leaves of those names.

    A key that most objects lack is left out, unless it is among the `declared`, or `rare` is set.
    """
    if keys and declared.get(".".join(keys)) == WHOLE:
        return WHOLE
    if depth > MAX_NESTING:
        raise DataError(f"its values are nested more than {MAX_NESTING} deep. Flatten them.")
    kinds = Counter(float if type(value) is int else type(value) for value in values if value is not None)
    kind = max(kinds, key=kinds.__getitem__, default=str)
    if kind is dict:
        members: dict[str, list[Any]] = {}
        for value in values:
            for key, member in value.items() if isinstance(value, dict) else ():
                members.setdefault(key.encode(errors="replace").decode(), []).append(member)
        named = {".".join(name.split(".")[: len(keys) + 1]) for name in declared} | set(declared)
        members = {
            key: found
            for key, found in members.items()
            if rare or 2 * len(found) >= kinds[dict] or ".".join((*keys, key)) in named
        }
        if len(members) > _MAX_KEYS:
            raise DataError(f"its objects have more than {_MAX_KEYS:,} keys. Use lists for such values.")
        return pa.struct(
            [(k, infer_type(found, declared, (*keys, k), depth + 1, rare)) for k, found in members.items()]
        )
    if kind is list:
        items = [item for value in values if isinstance(value, list) for item in value]
        return pa.list_(infer_type(items, declared, keys, depth + 1, rare))
    if str in kinds and kinds.keys() & {float, bool} and any(type(v) is str and is_word(v) for v in values):
        return declared.get(".".join(keys)) or MIXED
    if kind is float and float not in map(type, values):
        if any(type(value) is int and not -(2**63) <= value < 2**63 for value in values):
            return declared.get(".".join(keys)) or MIXED
        kind = int
    elif kind is float and any(map(_is_inexact, values)):
        return declared.get(".".join(keys)) or MIXED
    return declared.get(".".join(keys)) or _SCALARS[kind]


def merged(kind: pa.DataType, more: pa.DataType) -> pa.DataType:
    """`kind`, with the keys that only `more` has."""
    if pa.types.is_list(kind) and pa.types.is_list(more):
        return pa.list_(merged(kind.value_type, more.value_type))
    if not (pa.types.is_struct(kind) and pa.types.is_struct(more)):
        return kind
    members = {field.name: field.type for field in kind}
    for field in more:
        members[field.name] = merged(members[field.name], field.type) if field.name in members else field.type
    return pa.struct(members)


def other_keys(values: Sequence[Any], kind: pa.DataType, prefix: str = "") -> Iterator[str]:
    """The names of the keys that hold something in these values, and that `kind` lacks."""
    if pa.types.is_list(kind):
        yield from other_keys([i for v in values if type(v) is list for i in v], kind.value_type, prefix)
    elif pa.types.is_struct(kind):
        found, members = [value for value in values if type(value) is dict], {f.name: f.type for f in kind}
        if set().union(*found) - members.keys():
            held = (key for value in found for key, member in value.items() if member is not None)
            names = (key.encode(errors="replace").decode() for key in dict.fromkeys(held))
            yield from (prefix + name for name in names if name not in members)
        for key, member in members.items():
            if pa.types.is_nested(member):
                yield from other_keys([value.get(key) for value in found], member, f"{prefix}{key}.")


def only_under(value: Any, name: str) -> Any:
    """The value without the keys that do not lead to the column `name`."""
    if type(value) is list:
        return [only_under(item, name) for item in value]
    if type(value) is not dict or not name:
        return value
    ways = (key for key in value if f"{name}.".startswith(f"{key}."))
    return {key: only_under(value[key], name[len(key) + 1 :]) for key in ways}


def parse_at_once(block: Block, kind: pa.StructType, other_keys: str = "ignore") -> pa.Table | None:
    """The block as a table, or None unless every line is an object of this type."""
    if block.faults:
        return None
    data = "".join(block.texts).encode()
    if data[:1] != b"{" or not data.endswith((b"}\n", b"}")) or data.count(b"}\n{") != len(block.texts) - 1:
        return None
    try:
        table = pyarrow.json.read_json(
            pa.BufferReader(data),
            pyarrow.json.ReadOptions(use_threads=False, block_size=len(data) + 1),
            pyarrow.json.ParseOptions(explicit_schema=pa.schema(kind), unexpected_field_behavior=other_keys),
        )
        table.validate(full=True)
    except pa.ArrowException:
        return None
    return table if len(table) == len(block.texts) else None


def needs_a_closer_look(array: pa.Array, leaf: Leaf, cells: CellType) -> bool:
    """pyarrow cannot tell null text from an absent key, and rounds a long id that is among floats."""
    if leaf.is_whole:
        return True
    if leaf.dtype.kind == "U":
        return cells.fill is None and bool(innermost(array, leaf).null_count)
    if leaf.dtype.kind == "f" and not cells.declared:
        return bool((pc.max(pc.abs(innermost(array, leaf))).as_py() or 0) >= LARGEST_EXACT)
    return False


def _is_inexact(value: Any) -> bool:
    return type(value) is int and abs(value) > LARGEST_EXACT and (abs(value) > 1e308 or value != float(value))


def parse_leaf(rows: list[dict[str, Any]], leaf: Leaf, cells: CellType) -> tuple[pa.Array, dict[int, str]]:
    """One column, and why its bad cells are bad. A declared column comes as text, whatever its values are."""
    declared = cells.declared or leaf.type == MIXED
    kind = pa.string() if declared else leaf.type
    null = "" if cells.dtype.kind == "U" and cells.fill is None else None
    wanted = _PYTHON_TYPES[kind]

    def pick(value: Any, keys: tuple[str, ...], lists: int) -> Any:
        if value is None:
            return None if lists else null
        if isinstance(value, dict) and keys:
            return pick(value[keys[0]], keys[1:], lists) if keys[0] in value else None
        if isinstance(value, list) and lists:
            return [pick(item, keys, lists - 1) for item in value]
        if keys or lists or isinstance(value, list | dict):
            raise ValueError(
                f"{reprlib.repr(value)}, which is not nested like its other values. Fix this line, or keep "
                f"the values whole with types={{{leaf.keys[0]!r}: 'json'}}."
            )
        if declared and not isinstance(value, str):
            return json.dumps(value)
        if isinstance(value, str) and wanted is str:
            return value.encode().decode()  # an escape may have made half a surrogate pair
        if type(value) is int and wanted is float and not _is_inexact(value):
            return float(value)
        too_large = isinstance(value, int) and not -(2**63) <= value < 2**63
        if too_large or type(value) is not wanted:
            other = "float64" if isinstance(value, float) and wanted is int else "str"
            raise ValueError(
                f"{reprlib.repr(value)}, but its other values are {_WORDS[wanted]}"
                f"{' of 64 bits' * (too_large or _is_inexact(value))}. "
                f"Declare its type, as in types={{{leaf.name!r}: {other!r}}}."
            )
        return value

    values, faults = [], {}
    for row, found in enumerate(rows):
        try:
            values.append(pick(found, leaf.keys, len(leaf.dims)))
        except ValueError as error:
            values.append(None)
            cause = (
                "half of a \\u surrogate pair. Fix this line." if isinstance(error, UnicodeError) else error
            )
            faults[row] = f"the column {leaf.name!r} holds {cause}"
    for _ in leaf.dims:
        kind = pa.list_(kind)
    return pa.array(values, kind), faults
