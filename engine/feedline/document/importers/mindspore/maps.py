"""A Map's list of operations as a node for each."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from feedline.document.importers.document_builder import DocumentBuilder, End
from feedline.document.importers.mindspore.transforms import Operation, composed, convert_all
from feedline.document.model.catalog import node_type
from feedline.document.model.graph import EVERY_PARAM
from feedline.document.model.vocabularies import VocabList

_CONSTANTS = {"Fill": "fill_value", "Mask": "constant", "PadEnd": "pad_value"}
_SMALL = range(128)
"""Every dtype of numbers holds these."""
_UNCAST = (
    "MindSpore casts its constant to the column's dtype first, which is not known here. "
    "Set the constant to a value that the column can hold."
)


def add_map(builder: DocumentBuilder, node: Mapping[str, Any], end: End) -> End:
    operations = convert_all(node["operations"])
    columns, outputs = list(node["input_columns"]), list(node["output_columns"])
    if not columns and (plan := builder.plan_at(end)) is not None:
        columns = list(plan.schema)[:1]
    count = len(columns) or 1
    tokenizers = [each for each in operations if node_type(each.kind).param("with_offsets")]
    if tokenizers and (count, len(outputs)) == (1, 3):  # the JSON does not say so, but the outputs do
        tokenizers[-1].params["with_offsets"] = True
    # The names change at the operations that change the number of columns, which become one node.
    changing = [k for k, each in enumerate(operations) if _changes_count(each, count, len(outputs) or count)]
    first, last = (changing[0], changing[-1] + 1) if changing else (len(operations) - 1, len(operations))
    for each in operations[:first]:
        end = _add(builder, each, end, columns)
    if operations:
        end = _add(
            builder, composed(operations[first:last]), end, columns, [] if outputs == columns else outputs
        )
    for each in operations[last:]:
        end = _add(builder, each, end, outputs or columns)
    return end


def _changes_count(operation: Operation, inputs: int, outputs: int) -> bool:
    if operation.kind == "Python" or "transforms" in operation.params:
        return inputs != outputs
    return operation.kind in ("Concatenate", "Duplicate", "Unique") or "with_offsets" in operation.params


def _add(
    builder: DocumentBuilder,
    operation: Operation,
    end: End,
    columns: Sequence[str],
    outputs: Sequence[str] = (),
) -> End:
    params, lost = dict(operation.params), dict(operation.lost)
    if not _cast_constants(builder, operation.kind, params, end, columns):
        lost.setdefault(EVERY_PARAM, _UNCAST)
    params |= {name: names for name, names in (("columns", columns), ("output_columns", outputs)) if names}
    vocabulary = builder.add(VocabList.kind, params.pop("vocab")) if "vocab" in params else None
    end = builder.add(operation.kind, params, [end], lost=lost)
    if vocabulary:
        builder.wire(vocabulary, end[0], "vocab")
    return end


def _cast_constants(
    builder: DocumentBuilder, kind: str, params: dict[str, Any], end: End, columns: Sequence[str]
) -> bool:
    """As MindSpore does, to the column's dtype, so that `== 2.5` matches 2. False if that cannot be told."""
    holders = _constant_holders(kind, params)
    if not holders:
        return True
    plan = builder.plan_at(end)
    dtype = (
        plan.schema[columns[0]].dtype if plan is not None and columns and columns[0] in plan.schema else None
    )
    for holder, name, dtype_before in holders:
        target = np.dtype(dtype_before) if dtype_before else dtype
        if target is not None and target.kind in "biu":
            with np.errstate(invalid="ignore"):
                whole = np.array(holder[name]).astype(bool if target.kind == "b" else np.int64)
            holder[name] = whole.astype(target).item()
    # Fill and PadEnd refuse a constant that does not fit, whereas Mask would quietly compare with it.
    return dtype is not None or all(name != "constant" or before for _, name, before in holders)


def _constant_holders(kind: str, params: dict[str, Any]) -> list[tuple[dict[str, Any], str, str | None]]:
    """Where a constant is that a cast may change, and the dtype that an earlier part gave, if any."""
    found: list[tuple[dict[str, Any], str, str | None]] = []

    def visit(kind: str, params: dict[str, Any], dtype: str | None) -> str | None:
        value = params.get(name := _CONSTANTS.get(kind, ""))
        if isinstance(value, int | float) and value not in _SMALL:
            found.append((params, name, dtype))
        current = dtype
        for part in params.get("transforms", ()) if not kind.startswith("mindspore.") else ():
            current = visit(part["type"], part["params"], dtype if kind == "RandomChoice" else current)
        if kind == "Mask":
            return str(params.get("dtype", "bool"))
        return params.get("data_type") or current

    visit(kind, params, None)
    return found
