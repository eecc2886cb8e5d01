"""Sources and samplers. What MindSpore does inside a source becomes nodes after it."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from feedline.document.files.file_format import parse_json
from feedline.document.files.paths import absolute
from feedline.document.importers.document_builder import DocumentBuilder, End
from feedline.document.model.graph import EVERY_PARAM
from feedline.errors import DocumentError
from feedline.limits import MAX_DOCUMENT_BYTES

_BY_FOLDER: dict[str, tuple[str, dict[str, Any]]] = {
    "MnistDataset": ("mnist", {}),
    "FashionMnistDataset": ("mnist", {}),
    "KMnistDataset": ("mnist", {}),
    "Cifar10Dataset": ("cifar", {"classes": 10}),
    "Cifar100Dataset": ("cifar", {"classes": 100}),
}
_STREAMS = ("TextFileDataset", "CSVDataset", "TFRecordDataset")
SOURCES = (*_BY_FOLDER, *_STREAMS, "ImageFolderDataset", "MindDataDataset", "GeneratorDataset")
_SHUFFLES_FILES = 1


def add_source(builder: DocumentBuilder, node: Mapping[str, Any], folder: Path) -> End:
    op_type = node["op_type"]
    if op_type in _STREAMS:
        return _add_stream(builder, node, folder)
    if op_type in _BY_FOLDER:
        kind, params = _BY_FOLDER[op_type]
        path = absolute(node["dataset_dir"], folder)
        end = builder.add(kind, {"path": path, "usage": node["usage"] or "all", **params})
    elif op_type == "ImageFolderDataset":
        params = {"path": absolute(node["dataset_dir"], folder), "recursive": node.get("recursive", False)}
        params |= {"classes": node["class_indexing"]} if node["class_indexing"] else {}
        params |= {"extensions": node["extensions"]} if node["extensions"] else {}
        end = builder.add("image_folder", params)
    elif op_type == "MindDataDataset":
        end = _add_mindrecord(builder, node, folder)
    else:
        sentence = (
            "MindSpore's JSON holds neither its generator nor its arrays. Write a function that yields rows."
        )
        end = builder.add("generator", {}, lost={"source": sentence})
    end = add_sampler(builder, node.get("sampler"), end)
    return (
        builder.add("Decode", {"columns": ["image"], "upright": False}, [end]) if node.get("decode") else end
    )


def _add_mindrecord(builder: DocumentBuilder, node: Mapping[str, Any], folder: Path) -> End:
    params: dict[str, Any] = {"bytes_as": "S"}
    if "dataset_files" not in node:
        sentence = "MindSpore's JSON holds neither its files, nor its columns or sampler. Choose the files."
        return builder.add("mindrecord", params, lost={"paths": sentence})
    files = node["dataset_files"]
    params["paths"] = (
        absolute(files, folder) if isinstance(files, str) else [absolute(f, folder) for f in files]
    )
    return builder.add(
        "mindrecord", params | ({"columns": node["columns_list"]} if node.get("columns_list") else {})
    )


def _add_stream(builder: DocumentBuilder, node: Mapping[str, Any], folder: Path) -> End:
    files = [absolute(file, folder) for file in sorted(node["dataset_files"])]
    shards, shard = node["num_shards"], node["shard_id"]
    if not 0 <= shard < shards:
        raise DocumentError(f"shard_id must be from 0 to num_shards - 1, not {shard} of {shards}.")
    if node["op_type"] == "TextFileDataset":
        end = builder.add("text_lines", {"paths": files, "drop": "empty", "keep_cr": True})
    elif node["op_type"] == "CSVDataset":
        params = {"paths": files, "delimiter": node["field_delim"], "skip_lines": 0}
        params |= {"column_names": node["column_names"]} if node["column_names"] else {}
        end = builder.add("csv", params | {"infer_types": False, "tidy": False})
    else:
        if not node.get("shard_equal_rows"):
            if len(files) < shards:
                raise DocumentError(f"it deals {len(files)} files to {shards} shards. Set shard_equal_rows.")
            files, shards = files[shard::shards], 1
        end = _add_tfrecord(builder, node, files, folder)
    if shards > 1:
        end = builder.add("shard", {"count": shards, "index": shard, "contiguous": True}, [end])
    end = _capped(builder, node["num_samples"], end)
    shuffles = node["shuffle"] and (node["shuffle"] != _SHUFFLES_FILES or len(files) > 1)
    return builder.add("shuffle", {}, [end]) if shuffles else end


def _add_tfrecord(builder: DocumentBuilder, node: Mapping[str, Any], files: list[str], folder: Path) -> End:
    params: dict[str, Any] = {
        "paths": files,
        **({"columns": node["columns_list"]} if node["columns_list"] else {}),
    }
    schema = node.get("schema_json_string")
    if not schema and node.get("schema_file_path"):
        path = Path(absolute(node["schema_file_path"], folder))
        try:
            with path.open("rb") as file:
                schema = parse_json(file.read(MAX_DOCUMENT_BYTES + 1))
        except (OSError, DocumentError):
            sentence = (
                f"its schema file {path} cannot be read. Put it back and import again, or set features."
            )
            return builder.add("tfrecord", params, lost={"features": sentence})
    if schema:
        columns = schema["columns"]
        if isinstance(columns, dict):  # MindSpore's parser sorts the keys
            columns = [{**column, "name": name} for name, column in sorted(columns.items())]
        params["features"] = {str(column["name"]): _feature(column) for column in columns}
    return builder.add("tfrecord", params)


def _feature(column: Mapping[str, Any]) -> str:
    dtype = "str" if column["type"] == "string" else column["type"]
    shape = column.get("shape")
    if dtype == "uint8" and shape in (None, [-1]) and column.get("rank", 1) == 1:
        return "bytes"
    shape = [] if column.get("rank") == 0 else shape or [-1]
    return f"{dtype}[{', '.join(map(str, shape))}]"


def add_sampler(builder: DocumentBuilder, sampler: Mapping[str, Any] | None, end: End) -> End:
    """A sampler picks from what its child picked."""
    chain = []
    while sampler:
        chain.append(sampler)
        sampler = next(iter(sampler.get("child_sampler", ())), None)
    for each in reversed(chain):
        end = _add_one_sampler(builder, each, end)
    return end


def _add_one_sampler(builder: DocumentBuilder, sampler: Mapping[str, Any], end: End) -> End:
    name, count = sampler["sampler_name"], sampler["num_samples"]
    if count and sampler.get("replacement") and (plan := builder.plan_at(end)) is not None and plan.size:
        count = min(count, plan.size)  # MindSpore never draws more rows than there are
    cap = {"num_samples": count} if count else {}
    match name:
        case "SequentialSampler":
            start = sampler["start_index"]
            return _capped(builder, count, builder.add("skip", {"count": start}, [end]) if start else end)
        case "RandomSampler" if sampler["replacement"]:
            return builder.add(name, {"replacement": True, **cap}, [end])
        case "RandomSampler":
            params = {} if sampler.get("reshuffle_each_epoch", True) else {"reshuffle": False}
            return _capped(builder, count, builder.add("shuffle", params, [end]))
        case "SubsetSampler" | "SubsetRandomSampler":
            return builder.add(name, {"indices": sampler["indices"], **cap}, [end])
        case "WeightedRandomSampler":
            return builder.add(
                name, {"weights": sampler["weights"], "replacement": sampler["replacement"], **cap}, [end]
            )
        case "PKSampler":
            return builder.add(
                name, {"num_val": sampler["num_val"], "shuffle": sampler["shuffle"], **cap}, [end]
            )
        case "DistributedSampler":
            return _capped(builder, count, _add_shard(builder, sampler, end))
    sentence = f"Feedline has nothing that stands for MindSpore's {name}. Replace this node."
    return builder.add(f"mindspore.{name}", dict(sampler), [end], lost={EVERY_PARAM: sentence})


def _add_shard(builder: DocumentBuilder, sampler: Mapping[str, Any], end: End) -> End:
    shards, shard, offset = sampler["num_shards"], sampler["shard_id"], sampler.get("offset", -1)
    if offset > 0 and 0 <= shard < shards:
        shard = (shard - offset) % shards  # the dealing starts at the shard with that number
    if sampler.get("shuffle_mode", sampler.get("shuffle")):
        end = builder.add("shuffle", {}, [end])
    uneven = offset != -1 or not sampler.get("even_dist", True)
    return builder.add(
        "shard", {"count": shards, "index": shard, **({"remainder": "uneven"} if uneven else {})}, [end]
    )


def _capped(builder: DocumentBuilder, count: int, end: End) -> End:
    if count < 0:
        raise DocumentError(f"num_samples must be 0 or more, not {count}.")
    return builder.add("take", {"count": count}, [end]) if count else end
