"""The tree of dataset ops."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import accumulate
from pathlib import Path
from typing import Any

from feedline.document.importers.document_builder import DocumentBuilder, End
from feedline.document.importers.mindspore.maps import add_map
from feedline.document.importers.mindspore.sources import SOURCES, add_sampler, add_source
from feedline.document.importers.mindspore.transforms import LOST_FUNCTION
from feedline.document.model.graph import EVERY_PARAM, OUTPUT, Document
from feedline.errors import DocumentError, FeedlineError
from feedline.plan import Batch

_BOOKKEEPING = ("op_type", "children", "num_parallel_workers", "connector_queue_size", "callback")
_SAME_MEANING = {
    "Repeat": ("repeat", {"count": "count"}),
    "Take": ("take", {"count": "count"}),
    "Skip": ("skip", {"count": "count"}),
    "Shuffle": ("shuffle", {"buffer_size": "buffer_size", "reset_each_epoch": "reshuffle"}),
    "Project": ("project", {"columns": "columns"}),
    "Zip": ("zip", {}),
}
_REFUSED = {"Take": ("count", 0), "Shuffle": ("buffer_size", 1)}
"""MindSpore cannot have written these, so the file has been damaged."""
_FIXED_SHAPES = ("ImageFolderDataset", "MnistDataset", "Cifar10Dataset", "Cifar100Dataset")


def import_tree(root: Mapping[str, Any], folder: Path) -> Document:
    """Relative paths start at `folder`. A source's headers are read where a quirk depends on its columns."""
    builder = DocumentBuilder()
    may_vary = False
    ends: dict[int, End] = {}
    for node in _inputs_first(root):
        with _reading(node):
            inputs = [ends[id(child)] for child in node.get("children", ())]
            may_vary = may_vary or (not inputs and node["op_type"] not in _FIXED_SHAPES)
            ends[id(node)] = _add(builder, node, inputs, folder, may_vary)
    builder.add(OUTPUT, {"name": OUTPUT}, [ends[id(root)]])
    return builder.finish()


def _inputs_first(root: Mapping[str, Any]) -> list[Mapping[str, Any]]:
    found, pending = [], [root]
    while pending:
        found.append(node := pending.pop())
        with _reading(node):
            pending += node.get("children", ())
    return found[::-1]


@contextmanager
def _reading(node: Any) -> Iterator[None]:
    name = str(node.get("op_type", ""))[:60] if isinstance(node, dict) else ""
    try:
        yield
    except FeedlineError as error:
        raise DocumentError(error.reason, node=error.node or name) from None
    except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
        fault = f"it lacks {error}" if isinstance(error, KeyError) else "a value has the wrong form"
        reason = f"this is not what mindspore.dataset.serialize writes: {fault}. Serialize the dataset again."
        raise DocumentError(reason, node=name) from None


def _add(
    builder: DocumentBuilder, node: Mapping[str, Any], inputs: Sequence[End], folder: Path, may_vary: bool
) -> End:
    op_type = node["op_type"]
    if op_type in SOURCES:
        return add_source(builder, node, folder)
    if op_type in _REFUSED and node[(refused := _REFUSED[op_type])[0]] == refused[1]:
        raise DocumentError(
            f"MindSpore does not allow a {refused[0]} of {refused[1]}. Serialize the dataset again."
        )
    if op_type in _SAME_MEANING:
        kind, names = _SAME_MEANING[op_type]
        return builder.add(kind, {ours: node[theirs] for theirs, ours in names.items()}, inputs)
    match op_type:
        case "Map":
            (source,) = inputs
            return add_map(builder, node, source)
        case "Batch":
            (source,) = inputs
            return _add_batch(builder, node, source, may_vary)
        case "Rename":
            names = dict(zip(node["input_columns"], node["output_columns"], strict=True))
            return builder.add("rename", {"names": {str(old): new for old, new in names.items()}}, inputs)
        case "Concat":
            return _add_concat(builder, node, inputs)
        case "Filter":
            columns = {"columns": node.get("input_columns", [])}
            return builder.add(
                "filter", columns, inputs, lost={"function": LOST_FUNCTION.format("predicate")}
            )
        case "BucketBatchByLength":
            sentence = (
                "MindSpore's JSON holds none of its parameters. Set column, boundaries and batch_sizes."
            )
            return builder.add("bucket_by_length", {}, inputs, lost={EVERY_PARAM: sentence})
    params = {key: value for key, value in node.items() if key not in _BOOKKEEPING}
    sentence = f"Feedline has nothing that stands for MindSpore's {op_type}. Replace this node."
    return builder.add(f"mindspore.{op_type}", params, inputs, lost={EVERY_PARAM: sentence})


def _add_concat(builder: DocumentBuilder, node: Mapping[str, Any], inputs: Sequence[End]) -> End:
    """Its sampler deals the rows out in turn, but for the children to which it was handed down."""
    sampler = node.get("sampler") or {}
    if sampler.get("sampler_name") != "DistributedSampler":
        return add_sampler(builder, sampler, builder.add("concat", {}, inputs))
    deals = [flag for flag, _ in node["children_flag_and_nums"]]
    if all(deals):
        return add_sampler(builder, {**sampler, "offset": 0}, builder.add("concat", {}, inputs))
    offsets = accumulate(node["children_sizes"], initial=0)
    dealt = [
        add_sampler(builder, {**sampler, "offset": offset}, end) if flag else end
        for end, flag, offset in zip(inputs, deals, offsets, strict=False)
    ]
    return builder.add("concat", {}, dealt)


def _add_batch(builder: DocumentBuilder, node: Mapping[str, Any], source: End, may_vary: bool) -> End:
    """MindSpore stacks tokens and labels like any column, where ours would keep them ragged."""
    plan = builder.plan_at(source) if may_vary else None
    if plan is not None and not any(spec.ragged for spec in plan.schema.values()):
        ragged = [name for name, spec in Batch(batch_size=1).over(plan).schema.items() if spec.ragged]
        source = builder.add("with_roles", {"roles": dict.fromkeys(ragged)}, [source]) if ragged else source
    params = {"batch_size": node["batch_size"], "drop_remainder": node["drop_remainder"]}
    end = builder.add("batch", params, [source])
    if "per_batch_map" not in node:
        return end
    columns = {"columns": node["input_columns"], "output_columns": node["output_columns"]}
    return builder.add("Python", columns, [end], lost={"function": LOST_FUNCTION.format("per_batch_map")})
