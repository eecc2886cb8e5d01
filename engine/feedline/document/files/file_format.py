"""The text of a .feedline file. Paths go through here as they are."""

from __future__ import annotations

import json
import math
from collections.abc import Callable, Mapping
from dataclasses import MISSING, fields
from typing import Any

from feedline.document.model.graph import DocNode, Document, Frame, Note, Wire
from feedline.errors import DocumentError
from feedline.limits import MAX_DOCUMENT_BYTES, MAX_DOCUMENT_NODES, MAX_NESTING

FORMAT = "feedline"
MIGRATIONS: list[Callable[[dict[str, Any]], dict[str, Any]]] = []
"""Step k turns version k + 1 into the next. With a new step, keep a sample of the old version as a test."""

_FLOAT = "$float"
"""JSON has no infinity and no NaN."""
_MAX_DEPTH = 3 * MAX_NESTING + 8  # a transform within a transform takes three levels
_MAX_WIRES = 10 * MAX_DOCUMENT_NODES
_WIDTH = 110


def current_version() -> int:
    return len(MIGRATIONS) + 1


def parse_json(data: bytes) -> Any:
    if len(data) > MAX_DOCUMENT_BYTES:
        raise _too_large()
    try:
        return json.loads(data, object_pairs_hook=_object)
    except json.JSONDecodeError as error:
        reason = (
            f"it is not a whole pipeline file: the JSON breaks at line {error.lineno}, column {error.colno}"
        )
        raise DocumentError(f"{reason} ({error.msg}). Mend it there, or restore a copy.") from None
    except RecursionError:
        raise DocumentError("its values are nested too deeply for a pipeline.") from None
    except ValueError:
        raise DocumentError("it is not JSON in UTF-8. Choose a .feedline file or MindSpore's JSON.") from None


def _too_large() -> DocumentError:
    return DocumentError(f"it is larger than {MAX_DOCUMENT_BYTES >> 20} MiB. Keep data in files of its own.")


def _object(pairs: list[tuple[str, Any]]) -> Any:
    found = dict(pairs)
    if len(found) < len(pairs):
        last = {key: position for position, (key, _) in enumerate(pairs)}
        twice = next(key for position, (key, _) in enumerate(pairs) if last[key] != position)
        raise DocumentError(f"the key {twice!r} comes twice in one object. Remove one of them.")
    return float(found[_FLOAT]) if len(found) == 1 and found.get(_FLOAT) in ("inf", "-inf", "nan") else found


def check_depth(data: Any, limit: int = _MAX_DEPTH) -> None:
    level = [data]
    for _ in range(limit):
        inner = (each.values() if isinstance(each, dict) else each for each in level)
        level = [item for items in inner for item in items if isinstance(item, dict | list)]
    if level:
        raise DocumentError(
            f"its values are nested too deeply. The limit is {MAX_NESTING} levels of transforms."
        )


def check_count(nodes: int, wires: int = 0) -> None:
    if nodes > MAX_DOCUMENT_NODES or wires > _MAX_WIRES:
        limits = f"{MAX_DOCUMENT_NODES} nodes or {_MAX_WIRES} wires"
        raise DocumentError(f"it has more than {limits}. Split it into several files.")


def from_data(data: Any) -> Document:
    """A document from parsed JSON of this or an earlier version."""
    if not isinstance(data, dict) or data.get("format") != FORMAT:
        raise DocumentError("it is neither a .feedline file nor the JSON of mindspore.dataset.serialize.")
    version = data.get("version")
    if type(version) is not int or version < 1:
        raise DocumentError('its "version" must be a whole number from 1.')
    if version > current_version():
        raise DocumentError(
            f"it was saved by a newer Feedline, in format version {version}; this one reads up to version "
            f"{current_version()}. Upgrade Feedline to open it."
        )
    counts = {key: len(value) for key, value in data.items() if isinstance(value, list)}
    check_count(sum(counts.get(key, 0) for key in ("nodes", "notes", "frames")), counts.get("wires", 0))
    check_depth(data)
    for migrate in MIGRATIONS[version - 1 :]:
        data = migrate(data)
    from feedline.document.files.file_schema import validated

    file = validated(data)
    nodes, notes, frames = (
        [_item(kind, each) for each in saved]
        for kind, saved in ((DocNode, file.nodes), (Note, file.notes), (Frame, file.frames))
    )
    seen: set[str] = set()
    for item in (*nodes, *notes, *frames):
        if item.id in seen:
            raise DocumentError(f"the id {item.id!r} is used twice. Give each node, note and frame its own.")
        seen.add(item.id)
    document = Document(
        {each.id: each for each in nodes},
        tuple(_item(Wire, each) for each in file.wires),
        {each.id: each for each in notes},
        {each.id: each for each in frames},
        extra=file.model_extra or {},
    )
    for end in (end for wire in document.wires for end in (wire.source, wire.target)):
        if end not in document.nodes:
            raise DocumentError(
                f"a wire leads to the node {end!r}, which is not in the file. Remove that wire."
            )
    return document


def _item(kind: type[Any], saved: Any) -> Any:
    return kind(**vars(saved), extra=saved.model_extra)


def to_bytes(document: Document) -> bytes:
    """The same document always gives the same bytes. One that could not be opened again is refused."""
    check_count(len(document.nodes) + len(document.notes) + len(document.frames), len(document.wires))
    data = {
        "format": FORMAT,
        "version": current_version(),
        "nodes": [
            _saved(node.replace(params=dict(sorted(node.params.items())))) for node in document.nodes.values()
        ],
        "wires": [_saved(wire) for wire in document.wires],
    }
    for key, items in (("notes", document.notes), ("frames", document.frames)):
        data |= {key: [_saved(item) for item in items.values()]} if items else {}
    data |= document.extra
    check_depth(data)
    # A lone surrogate, as in a file name that is not UTF-8, comes out as the escape that JSON has for it.
    text = (_indented(data, "") + "\n").encode("utf-8", "backslashreplace")
    if len(text) > MAX_DOCUMENT_BYTES:
        raise _too_large()
    return text


def _saved(item: DocNode | Wire | Note | Frame) -> dict[str, Any]:
    """Its fields in order, without those that are empty by default and still so."""
    saved = {}
    for field in fields(item):
        value = getattr(item, field.name)
        if field.name in ("position", "size"):
            saved[field.name] = [int(x) if x == int(x) else x for x in value]
        elif field.name != "extra" and (value or field.default is field.default_factory is MISSING):
            saved[field.name] = value
    return saved | dict(item.extra)


def _indented(value: Any, indent: str) -> str:
    """Short lists of plain values stay on one line, which keeps files and their diffs readable."""
    inner = indent + "  "
    if isinstance(value, Mapping):
        brackets, items = (
            "{}",
            [f"{_indented(key, '')}: {_indented(item, inner)}" for key, item in value.items()],
        )
    elif isinstance(value, list | tuple):
        brackets, items = "[]", [_indented(item, inner) for item in value]
        if sum(map(len, items)) + 2 * len(items) < _WIDTH - len(inner) and not any(
            "\n" in each for each in items
        ):
            return f"[{', '.join(items)}]"
    elif isinstance(value, float) and not math.isfinite(value):
        return json.dumps({_FLOAT: str(value)})
    else:
        return repr(value) if type(value) in (int, float) else json.dumps(value, ensure_ascii=False)
    return (
        f"{brackets[0]}\n{inner}" + f",\n{inner}".join(items) + f"\n{indent}{brackets[1]}"
        if items
        else brackets
    )
