"""Requests and replies as bytes, and back.

A value is written as it is, and read back against the annotation that the reader expects. So the bytes never
choose what is imported or called: they can only fill in the fields of a class that the annotation names.
"""

from __future__ import annotations

import dataclasses
from collections import abc
from collections.abc import Callable, Iterator, Mapping
from enum import Enum
from functools import cache
from pathlib import Path, PurePath
from types import NoneType, UnionType
from typing import Any, Literal, TypeAlias, Union, get_args, get_origin, get_type_hints

import msgpack
import numpy as np

from feedline.data import Schema, TensorSpec
from feedline.document.model.graph import Document
from feedline.errors import FeedlineError
from feedline.service.tiles import Thumbnail

Names: TypeAlias = tuple[str, ...]
Reader: TypeAlias = Callable[[Any, list[Names]], Any]

_SCALARS = frozenset({NoneType, bool, int, float, str, bytes})
_COLLECTIONS: dict[str, Any] = {"list": list, "tuple": tuple, "set": frozenset}
_ARRAY_KINDS = "buifcSU"
_SHARED_FROM = 64
"""A tuple of so many strings, such as a vocabulary, is sent once and from then on by its number."""
_JPEG_FROM, _JPEG_SIDE, _JPEG_QUALITY = 64 * 64, 4096, 85


class NotPlainError(FeedlineError):
    """A value cannot be sent, or what arrived is not what was expected."""


def encode(value: Any, share: Callable[[Names], int] | None = None, lossy: bool = False) -> bytes:
    """`share` gives the number by which the reader knows a long tuple of names."""

    def items(values: Any) -> list[Any]:
        return list(values) if set(map(type, values)) <= _SCALARS else list(map(plain, values))

    def plain(value: Any) -> Any:
        kind: Any = type(value)
        if kind in _SCALARS:
            return value
        if kind is tuple and share and len(value) >= _SHARED_FROM and set(map(type, value)) == {str}:
            return ["shared", share(value)]
        if kind is Thumbnail and lossy and (jpeg := _jpeg(value)):
            return ["jpeg", jpeg]
        if kind is TensorSpec and value.details:  # a role may keep any object there
            value = value.replace(details=tuple(each for each in value.details if type(each[1]) in _SCALARS))
        if (record := _record_class(kind)) is not None:
            fields = [(name, getattr(value, name), usual) for name, usual in _defaults(record).items()]
            given = {name: plain(each) for name, each, usual in fields if each is not usual}
            return ["record", class_name(record), given]
        if isinstance(value, list | tuple | set | frozenset):
            tag = "list" if isinstance(value, list) else "tuple" if isinstance(value, tuple) else "set"
            return [tag, items(value)]
        if isinstance(value, Mapping):
            return ["dict", items(value.keys()), items(value.values())]
        if isinstance(value, np.ndarray) and value.dtype.kind in _ARRAY_KINDS:
            return ["array", value.dtype.str, value.shape, value.tobytes()]
        if isinstance(value, np.dtype):
            return value.str
        if isinstance(value, PurePath):
            return ["path", value.as_posix()]  # told from text, since a URL would not survive as a Path
        if isinstance(value, Enum | np.generic):
            return plain(value.value if isinstance(value, Enum) else value.item())
        if isinstance(value, str | BaseException):  # a cause stays where it was raised
            return str(value) if isinstance(value, str) else None
        raise NotPlainError(
            f"a {kind.__name__} is not plain data, so it cannot pass between editor and engine."
        )

    def huge(number: int) -> Any:
        return msgpack.ExtType(0, hex(number).encode())

    try:
        return bytes(msgpack.packb(plain(value), default=huge, unicode_errors="surrogatepass"))
    except (TypeError, ValueError, RecursionError) as error:
        raise NotPlainError(f"a value cannot pass between editor and engine ({error!s:.200}).") from None


def decode(data: bytes, annotation: Any, shared: list[Names] | None = None) -> Any:
    read = reader(annotation)
    try:
        tree = msgpack.unpackb(data, ext_hook=lambda _, text: int(text, 16), unicode_errors="surrogatepass")
        return read(tree, shared or [])
    except Exception as error:  # whatever a class makes of its fields, the message is what is wrong
        raise NotPlainError(f"a message does not hold what it should ({error!s:.200}).") from None


def class_name(kind: type) -> str:
    return f"{kind.__module__}:{kind.__qualname__}"


def descendants(kind: Any) -> Iterator[type]:
    """The class itself, and its subclasses that are imported already."""
    yield kind
    for each in kind.__subclasses__():
        yield from descendants(each)


@cache
def reader(annotation: Any) -> Reader:
    """Raises a NotPlainError for an annotation that admits what cannot be sent."""
    origin, arguments = get_origin(annotation) or annotation, get_args(annotation)
    if annotation is Any or annotation is object:
        return _anything
    if origin in (Union, UnionType):
        return _either([reader(each) for each in arguments])
    if origin is Literal:
        return lambda value, _: value if value in arguments else _refuse(value, "one of the choices")
    if annotation is None or (isinstance(origin, type) and origin in _SCALARS):
        return _scalar(annotation or NoneType)
    if origin is Schema:
        columns = reader(dict[str, TensorSpec])
        return lambda value, shared: Schema(columns(value, shared))
    if origin in (dict, abc.Mapping):
        return _mapping(*(arguments or (Any, Any)))
    if origin is tuple and arguments and ... not in arguments:
        parts = [reader(each) for each in arguments]
        return lambda value, shared: tuple(
            read(each, shared) for read, each in zip(parts, _items(value, shared), strict=True)
        )
    if origin in (tuple, list, set, frozenset, abc.Sequence, abc.Collection, abc.Set):
        return _collection(origin, arguments[0] if arguments else Any)
    if origin is np.ndarray:
        return _array
    if origin is np.dtype:
        return lambda value, _: _dtype(value)
    if isinstance(origin, type) and (_is_record(origin) or origin.__module__.startswith("feedline.service")):
        return _record(origin)
    if origin is Path:
        return lambda value, _: Path(*_body(value, "path"))
    if isinstance(origin, type) and issubclass(origin, Enum):
        return lambda value, _: origin(value)
    if isinstance(origin, type) and issubclass(origin, BaseException):
        return _scalar(NoneType)
    raise NotPlainError(f"{annotation} is not plain data, so it cannot pass between editor and engine.")


@cache
def field_types(kind: type) -> dict[str, Any]:
    hints = get_type_hints(kind)
    return {name: hints[name] for name in _defaults(kind)}


def _is_record(kind: type) -> bool:
    return dataclasses.is_dataclass(kind) or hasattr(kind, "_field_defaults")


@cache
def _record_class(kind: type) -> type | None:
    """A plugin's subclass goes as the class of ours that it extends, since the editor may not have it."""
    records = [each for each in kind.__mro__ if _is_record(each)]
    return next(
        (each for each in records if each.__module__.startswith("feedline.")), next(iter(records), None)
    )


@cache
def _defaults(kind: Any) -> dict[str, Any]:
    if dataclasses.is_dataclass(kind):
        return {each.name: each.default for each in dataclasses.fields(kind) if each.init}
    return {name: kind._field_defaults.get(name, dataclasses.MISSING) for name in kind._fields}


def _refuse(value: Any, wanted: str) -> Any:
    raise TypeError(f"a {type(value).__name__} in place of {wanted}")


def _body(value: Any, *tags: str) -> list[Any]:
    if type(value) is not list or value[0] not in tags:
        _refuse(value, f"a {tags[0]}")
    return list(value[1:])


def _items(value: Any, shared: list[Names]) -> Any:
    (body,) = _body(value, *_COLLECTIONS, "shared")
    return shared[body] if value[0] == "shared" else body if type(body) is list else _refuse(body, "items")


def _exact_types(annotation: Any) -> set[type]:
    """The types of scalar that it takes as they are."""
    if annotation is Any:
        return set(_SCALARS)
    return {float: {float, int, bool}, int: {int, bool}}.get(annotation) or {annotation} & _SCALARS


def _scalar(kind: type) -> Reader:
    types = _exact_types(kind)
    return lambda value, _: value if type(value) in types else _refuse(value, f"a {kind.__name__}")


def _either(readers: list[Reader]) -> Reader:
    def read(value: Any, shared: list[Names]) -> Any:
        errors = []
        for each in reversed(readers) if value is None else readers:
            try:
                return each(value, shared)
            except (TypeError, ValueError) as error:
                errors.append(str(error))
        raise TypeError(max(errors, key=len))

    return read


def _each(annotation: Any) -> Reader:
    read, exact = reader(annotation), _exact_types(annotation)
    return lambda items, shared: (
        items if set(map(type, items)) <= exact else [read(each, shared) for each in items]
    )


def _collection(origin: Any, annotation: Any) -> Reader:
    each = _each(annotation)

    def read(value: Any, shared: list[Names]) -> Any:
        items = each(_items(value, shared), shared)
        return (origin if origin in (tuple, list, set, frozenset) else _COLLECTIONS.get(value[0], tuple))(
            items
        )

    return read


def _mapping(key: Any, item: Any) -> Reader:
    read_keys, read_items = _each(key), _each(item)

    def read(value: Any, shared: list[Names]) -> Any:
        keys, items = _body(value, "dict")
        return dict(zip(read_keys(keys, shared), read_items(items, shared), strict=True))

    return read


def _anything(value: Any, shared: list[Names]) -> Any:
    if type(value) in _SCALARS:
        return value
    tag = value[0] if type(value) is list else ""
    return reader({"dict": dict[Any, Any], "path": Path}.get(tag, abc.Sequence[Any]))(value, shared)


def _dtype(text: Any) -> np.dtype[Any]:
    if type(text) is not str or text[1:2] not in (*_ARRAY_KINDS, *"OMmV") or "," in text:
        _refuse(text, "a dtype")
    return np.dtype(str(text))


def _array(value: Any, _: list[Names]) -> Any:
    text, shape, data = _body(value, "array")
    if (dtype := _dtype(text)).kind not in _ARRAY_KINDS:
        _refuse(dtype, "numbers or text")
    return np.frombuffer(data, dtype).reshape(shape)


def _record(base: type) -> Reader:
    known: dict[str, tuple[Any, dict[str, Reader]]] = {}

    def read(value: Any, shared: list[Names]) -> Any:
        if base is Thumbnail and type(value) is list and value[0] == "jpeg":
            return _from_jpeg(value[1])
        name, given = _body(value, "record")
        if name not in known:
            kinds = [each for each in descendants(base) if _is_record(each) and class_name(each) == name]
            kind = kinds[-1] if kinds else _refuse(value, f"a {base.__name__}")
            known[name] = kind, {field: reader(each) for field, each in field_types(kind).items()}
        kind, readers = known[name]
        fields = {}
        for field, each in given.items():
            try:
                fields[field] = readers[field](each, shared)
            except TypeError as error:
                raise TypeError(f"{kind.__name__}.{field}: {error}") from None
        return _whole(kind(**fields)) if kind is Document else kind(**fields)

    return read


def _whole(document: Document) -> Document:
    ends = {end for wire in document.wires for end in (wire.source, wire.target)}
    items: list[Any] = [*document.nodes.items(), *document.notes.items(), *document.frames.items()]
    if not ends <= document.nodes.keys() or any(key != item.id for key, item in items):
        raise ValueError("a document names a node that it lacks")
    return document


def _jpeg(thumbnail: Thumbnail) -> bytes:
    """Nothing for a tiny one, whose every pixel shows."""
    import simplejpeg

    height, width, _ = thumbnail.rgb.shape
    if height * width < _JPEG_FROM or max(height, width) > _JPEG_SIDE:
        return b""
    rgb = np.ascontiguousarray(thumbnail.rgb)
    return bytes(simplejpeg.encode_jpeg(rgb, _JPEG_QUALITY, colorsubsampling="420"))


def _from_jpeg(data: bytes) -> Thumbnail:
    import simplejpeg

    if max(simplejpeg.decode_jpeg_header(data)[:2]) > _JPEG_SIDE:
        raise ValueError("a thumbnail is too large")
    return Thumbnail(simplejpeg.decode_jpeg(data))
