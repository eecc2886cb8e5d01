"""Sources as calls of the helpers that read them by index. Their parameters are named as the op's are."""

from __future__ import annotations

import unicodedata
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from feedline.document.model.values import ARRAYS
from feedline.export.portable.library import literals, require
from feedline.export.script import Script
from feedline.export.syntax import Code, call, listed, literal, mapping
from feedline.plan import Source
from feedline.roles import role_of
from feedline.sources._annotated import AnnotatedReader
from feedline.sources.csv import Csv

_UTF8 = "utf-8-sig"


def file_list(script: Script, files: Sequence[Any]) -> Code:
    paths = list(map(str, files))
    return listed([script.path(paths[0])]) if len(paths) == 1 else script.path(paths)


def _unless(default: Any, value: Any) -> Any:
    return None if value == default else value


def _image_folder(
    script: Script,
    source: Source,
    path: Path,
    masks: Path | None,
    classes: Sequence[str] | Mapping[str, int] | None,
    extensions: Sequence[str],
    recursive: bool,
    labels: bool,
) -> Code:
    more = [repr(name) for name in source.schema if name not in ("image", "mask", "label")]
    require(not more, f"it has no column {', '.join(more)}")
    if Path(path).is_file():
        require(masks is None, "it pairs masks only with a folder of images")
        return call("Records", mapping([('"image"', listed([call("Path", script.path(path))]))]))
    paths = [script.path(each) for each in (path, masks) if each is not None]
    suffixes = tuple("." + ending.lstrip("*.").lower() for ending in extensions)
    listing = literals(suffixes=suffixes or None, recursive=_unless(True, recursive))
    if "label" not in source.schema:
        require(labels or not classes, "it chooses classes only where they are labels")
        return call("read_images", *paths, **listing)
    numbers = classes if isinstance(classes, Mapping) else {name: k for k, name in enumerate(classes or ())}
    composed = {unicodedata.normalize("NFC", name): number for name, number in numbers.items()}
    return call("read_classes", *paths, **literals(classes=composed or None), **listing)


def _coco(
    script: Script,
    source: Source,
    annotations: Path,
    images: Path | None,
    keep_crowds: bool,
    keep_empty: bool,
    labels: str,
    class_names: Sequence[str],
    encoding: str,
) -> Code:
    if images is None:
        assert isinstance(source.reader, AnnotatedReader)
        images = Path(source.reader.folder.address)
    names = [(name, k) for k, name in enumerate(source.schema["labels"].class_names or ()) if name]
    require(len(dict(names)) == len(names), "it tells categories apart by name, and two share one")
    options = literals(
        labels=dict(names),
        keep_crowds=keep_crowds or None,
        keep_empty=_unless(True, keep_empty),
        encoding=_unless(_UTF8, encoding),
    )
    return call("read_coco", script.path(annotations), script.path(images), **options)


def arrays(script: Script, data: Any, saved: Any) -> Code:
    """`saved` is `data` as the document has it, which alone says where a list of arrays came from."""
    if not isinstance(data, Mapping):
        loaded = call("np.load", script.path(data))
        is_one = Path(data).suffix.lower() == ".npy"
        return call("Records", mapping([('"data"', loaded)]) if is_one else call("dict", loaded))
    columns: list[tuple[Code, Code]] = []
    for name, value in data.items():
        if isinstance(value, str | Path):
            loaded = call("np.load", script.path(value, name))
            is_one = Path(value).suffix.lower() == ".npy"
            require(is_one, f"it needs an .npy file for the column {name!r}")
            columns.append((literal(name), loaded))
        else:
            file = saved[name].get(ARRAYS) if isinstance(saved[name], dict) else None
            rows = f"list(np.load({script.path(file, name)}).values())" if file else literal(saved[name])
            columns.append((literal(name), rows))
    return call("Records", mapping(columns))


def _shards(script: Script, source: Source) -> Code:
    return file_list(script, source.reader.files())


def _types(source: Source) -> Code:
    require("json" not in vars(source)["types"].values(), "it keeps no nested value whole")
    require(not vars(source.reader)["partitions"].specs, "it takes no columns from the names of folders")
    types: dict[str, Any] = {}
    for name, spec in source.schema.items():
        plain = spec.dtype is not None and spec.dtype.kind in "biufU" and not role_of(spec).is_file
        require(plain and spec.dtype, f"it reads only numbers and text, and {name!r} is {spec}")
        assert spec.dtype is not None
        types[name] = "str" if spec.is_text else spec.dtype.name
        if spec.class_names:
            require(types[name] == "int32" and not spec.shape, f"it numbers classes only as int32: {name!r}")
            types[name] = list(spec.class_names)
    return literal(types)


def _csv(
    script: Script,
    source: Csv,
    paths: Any,
    delimiter: Any,
    column_names: Any,
    types: Any,
    class_names: Any,
    fill: Mapping[str, Any],
    skip_lines: Any,
    infer_types: bool,
    decimal: Any,
    encoding: str,
    split: Any,
) -> Code:
    """The schema and the layout hold what most of these parameters say."""
    files = source.reader.files()
    layouts = {
        (e.dialect.delimiter, e.first_line, e.header)
        for e in map(source.layout, (Path(str(file)) for file in files))
    }
    require(len(layouts) == 1, "it needs one delimiter and one header in all files")
    mark, first_line, _ = layouts.pop()
    options = literals(
        delimiter=_unless(",", mark),
        skip_lines=first_line - 1 or None,
        encoding=_unless(_UTF8, encoding),
        fill={name: v for name, v in fill.items() if not source.schema[name].is_text} or None,
    )
    return call("read_csv", _shards(script, source), _types(source), **options)


def _jsonl(
    script: Script, source: Source, paths: Any, types: Any, class_names: Any, encoding: str, split: Any
) -> Code:
    options = literals(encoding=_unless(_UTF8, encoding))
    return call("read_jsonl", _shards(script, source), _types(source), **options)


def _parquet(script: Script, source: Source, paths: Any, types: Any, class_names: Any, split: Any) -> Code:
    return call("read_parquet", _shards(script, source), _types(source))


def _text_lines(
    script: Script, source: Source, paths: Any, drop: str, keep_cr: bool, encoding: str, split: Any
) -> Code:
    newline = "\n" if keep_cr else None
    options = literals(drop=_unless("blank", drop), newline=newline, encoding=_unless(_UTF8, encoding))
    return call("read_lines", _shards(script, source), **options)


def _mnist(script: Script, source: Source, path: Path, usage: str) -> Code:
    files = source.reader.files()
    half = len(files) // 2
    return call("read_mnist", file_list(script, files[:half]), file_list(script, files[half:]))


def _cifar(script: Script, source: Source, path: Path, usage: str, classes: Any) -> Code:
    return call("read_cifar", file_list(script, source.reader.files()), literal(list(source.schema)[1:]))


INDEXED: dict[str, Callable[..., Code]] = {
    "image_folder": _image_folder,
    "coco": _coco,
    "csv": _csv,
    "jsonl": _jsonl,
    "parquet": _parquet,
    "text_lines": _text_lines,
    "mnist": _mnist,
    "cifar": _cifar,
}
