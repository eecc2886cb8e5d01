"""Parameter values as the JSON that a document holds, and back. A parameter's annotation says how to read it.

A path is a string, a function is its source text (see `code`), a transform inside another is
`{"type": kind, "params": {...}}`, and a list of arrays kept in an .npz file is `{"$arrays": path}`.
"""

from __future__ import annotations

import reprlib
from collections.abc import Callable, Mapping, Sequence
from enum import Enum
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

import numpy as np

from feedline.capturing import source_of
from feedline.errors import DocumentError, PlanError
from feedline.ops import Op
from feedline.ops.function import as_transform, is_foreign
from feedline.ops.op import DECLARED
from feedline.ops.params import Param, alternatives
from feedline.registry import all_ops
from feedline.storage import Location
from feedline.storage.urls import refuse_url
from feedline.transforms.text.vocab import Vocabulary, vocabulary_from_json, vocabulary_to_json

ARRAYS = "$arrays"


def _member(annotation: Any, *origins: Any) -> Any:
    """The first alternative of an annotation that is one of these generic types, or None."""
    return next((each for each in alternatives(annotation) if (get_origin(each) or each) in origins), None)


def _subclass(annotation: Any, base: type) -> Any:
    classes = (each for each in alternatives(annotation) if isinstance(each, type) and not get_origin(each))
    return next((each for each in classes if issubclass(each, base)), None)


def _item_annotation(annotation: Any, position: int) -> Any:
    arguments = get_args(_member(annotation, tuple, Sequence)) or (Any,)
    return arguments[position if position < len(arguments) and ... not in arguments else 0]


def takes_code(param: Param) -> bool:
    """Whether a string in this parameter is Python source."""
    return _member(param.annotation, Callable) is not None


def takes_vocabulary(param: Param) -> bool:
    return _subclass(param.annotation, Vocabulary) is not None


def to_json(value: Any, param: Param | None = None) -> Any:
    """A value in the form that a document holds. Raises a DocumentError if it has none."""
    if isinstance(value, Enum):
        return to_json(value.value)
    if isinstance(value, np.generic | np.ndarray):
        return to_json(value.tolist())
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, Path | np.dtype):
        return str(value)
    if isinstance(value, list | tuple | range):
        return [
            to_json(as_transform(item) if callable(item) and is_foreign(item) else item) for item in value
        ]
    if isinstance(value, Mapping) and all(isinstance(key, str | int) for key in value):
        return {str(key): to_json(item) for key, item in value.items()}
    if isinstance(value, Vocabulary):
        return vocabulary_to_json(value)
    if isinstance(value, Op):
        return {"type": declared_kind(value), "params": {k: to_json(v) for k, v in value.arguments().items()}}
    if callable(value):
        return source_of(value)
    where = f" in {param.name}" if param else ""
    raise DocumentError(
        f"{reprlib.repr(value)}{where} cannot be saved. Use plain values, arrays or a function."
    )


def declared_kind(op: Op) -> str:
    """The name by which another process will find this op's class."""
    if DECLARED.get(op.kind) is not type(op) or type(op).__module__ == "__main__":
        raise DocumentError(
            f"the class {type(op).__name__} is not installed, so a file cannot name it. "
            "Register it through the feedline.plugins entry point, under a name of its own.",
            node=op.kind,
        )
    return op.kind


def from_json(value: Any, annotation: Any, make_function: Callable[[str], Any]) -> Any:
    """What to hand to an op's constructor, which checks it."""
    # Nothing may reach a URL by a way that `map_strings` does not see, since the user would not be asked.
    if vocabulary := _subclass(annotation, Vocabulary):
        refuse_url(value, "a vocabulary that is no node of its own")
        return vocabulary_from_json(value, vocabulary) if isinstance(value, dict) else value
    if isinstance(value, str):
        return make_function(value) if _member(annotation, Callable) else value
    if isinstance(value, list):
        if set(map(type, value)) <= {int, float}:
            return value
        return [
            from_json(item, _item_annotation(annotation, k), make_function) for k, item in enumerate(value)
        ]
    if not isinstance(value, dict):
        return value
    if isinstance(value.get(ARRAYS), str) and annotation is Any:
        return _read_arrays(value[ARRAYS])
    if base := _subclass(annotation, Op):
        op = nested_op(value)
        if op is None or not issubclass(op, base):
            reason = (
                f"{reprlib.repr(value.get('type'))} is not a known transform. Install the plugin that has it."
            )
            raise PlanError(reason)
        return make_op(op, value.get("params", {}), make_function)
    keys, items = get_args(_member(annotation, Mapping)) or (str, Any)
    return {
        int(key) if keys is int and key.removeprefix("-").isdecimal() else key: from_json(
            v, items, make_function
        )
        for key, v in value.items()
    }


def nested_op(value: Mapping[str, Any]) -> type[Op] | None:
    kind = value.get("type")
    known = isinstance(kind, str) and isinstance(value.get("params", {}), dict)
    return DECLARED.get(str(kind)) or all_ops().get(str(kind)) if known else None


def make_op(op: type[Op], params: Mapping[str, Any], make_function: Callable[[str], Any], **given: Any) -> Op:
    """An op from JSON values. A file can set only the parameters that users see."""
    declared = {each.name: each for each in op.params()}
    for name, value in params.items():
        if name not in declared:
            known = ", ".join(declared) or "none"
            raise PlanError(f"there is no parameter {name!r}. Its parameters are: {known}.", node=op.kind)
        given.setdefault(name, from_json(value, declared[name].annotation, make_function))
    return op(**given)


def _read_arrays(path: str) -> list[Any]:
    from feedline.sources.arrays import load_arrays

    try:
        return list(load_arrays(Location(path)).values())
    except OSError as error:
        raise PlanError(f"{error.strerror}. Keep this file beside the document.", place=path) from None


def strings_in(
    params: Mapping[str, Any], declared: Sequence[Param], kind: Literal["path", "code"]
) -> list[str]:
    """All paths, or all pieces of source, that `map_strings` finds."""
    found: list[str] = []

    def keep(text: str) -> str:
        found.append(text)
        return text

    map_strings(params, declared, **{kind: keep})
    return found


def map_strings(
    params: Mapping[str, Any],
    declared: Sequence[Param],
    path: Callable[[str], str] = str,
    code: Callable[[str], str] = str,
) -> dict[str, Any]:
    """The parameters with each path and each piece of source, however deep, passed through a function."""

    def visit(value: Any, annotation: Any, in_files: bool) -> Any:
        if isinstance(value, str):
            if value and (Path in alternatives(annotation) or (in_files and annotation is Any)):
                return path(value)
            return code(value) if _member(annotation, Callable) else value
        if isinstance(value, list) and not set(map(type, value)) <= {int, float}:
            # The strings of a list that may hold anything are data, even among files.
            return [visit(item, _item_annotation(annotation, k), False) for k, item in enumerate(value)]
        if not isinstance(value, dict):
            return value
        if isinstance(value.get(ARRAYS), str):
            return {**value, ARRAYS: path(value[ARRAYS])}
        if _subclass(annotation, Op) and (op := nested_op(value)):
            return {**value, "params": map_strings(value.get("params", {}), op.params(), path, code)}
        items = (get_args(_member(annotation, Mapping)) or (str, Any))[1]
        return {key: visit(item, items, in_files) for key, item in value.items()}

    by_name = {each.name: each for each in declared}
    return {
        name: visit(value, by_name[name].annotation, by_name[name].editor == "file")
        if name in by_name
        else value
        for name, value in params.items()
    }
