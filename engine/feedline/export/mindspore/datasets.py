"""Sources and dataset ops as MindSpore's."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from feedline.data import Schema
from feedline.export.mindspore.transforms import dtype_name, operations
from feedline.export.portable.library import Inexpressible, literals, require, require_known
from feedline.export.portable.sources import file_list
from feedline.export.portable.writer import Flow, Writer
from feedline.export.syntax import Brackets, Code, call, flat, listed, literal, prefixed
from feedline.formats.records.tfrecord import starts_with_record
from feedline.plan import ENDLESS, BuildVocab, Node, Source, Step, walk
from feedline.plan.batching import Batch, BucketByLength, PaddedBatch
from feedline.plan.combining import Concat, Zip
from feedline.plan.control import Repeat
from feedline.plan.mapping import Filter, Project, Rename
from feedline.plan.selecting import Shuffle, Skip, Take
from feedline.sources.generator import Generator

_WHOLE_SET = "2**31 - 1"
_HANGS = "it hangs where an endless repeat is cut short after a batch, a filter or a record file"


class MindSporeWriter(Writer):
    title = "MindSpore"
    imports = (
        "import mindspore",
        "import mindspore.dataset as ds",
        "from mindspore.dataset import text, transforms, vision",
    )
    returns = "The dataset. Read it with create_dict_iterator()."
    seeding = "ds.config.set_seed"

    def finish(self, plan: Node) -> None:
        self.emit("return ", self._dataset(self.flow_of(plan), plan))

    def _dataset(self, flow: Flow, plan: Node) -> str:
        """Write all that waits, and give the variable."""
        if flow.records:
            source = next(walk(plan))
            rows = call("InOrder" if plan.size == ENDLESS else "CountedInOrder", flow.records, flow.indices)
            self.assign(
                flow.name, call("ds.GeneratorDataset", rows, literal(list(source.schema)), shuffle="False")
            )
            flow.records = ""
        for method in flow.waiting:
            self.assign(flow.name, prefixed(f"{flow.name}.", method))
        flow.waiting = []
        return flow.name

    def _then(self, flow: Flow, node: Node, method: Brackets) -> None:
        flow.waiting.append(method)
        self._dataset(flow, node.input)

    def stream(self, flow: Flow, source: Source) -> None:
        names = literal(list(source.schema))
        if isinstance(source, Generator):
            function = self.script.function(source.source.source)  # type: ignore[union-attr]
            rows = call("partial", "generated_tuples", function, names)
            self.assign(flow.name, call("ds.GeneratorDataset", rows, names))
            return
        require(source.kind in ("tfrecord", "mindrecord"), "it has no such source")
        require_known(source, ["paths", "columns", "features"])
        for name, spec in source.schema.items():
            is_flat = spec.shape is not None and spec.shape.count(-1) < 2 and not spec.ragged
            require(is_flat and spec.dtype is not None, f"it cannot restore the shape of {name!r}")
        files = source.reader.files()
        paths = listed([f"str({self.script.path(str(files[0]))})"]) if len(files) == 1 else None
        paths = paths or call("list", call("map", "str", file_list(self.script, files)))
        if source.kind == "tfrecord":
            self._tfrecord(flow, source, paths)
            return
        self.assign(flow.name, call("ds.MindDataset", paths, columns_list=names, shuffle="False"))
        for name, spec in source.schema.items():
            assert spec.dtype is not None
            require(not (spec.is_text and spec.shape), f"it has no lists of text, as in {name!r}")
            if spec.dtype == np.uint8 and spec.shape == (-1,):
                flow.waiting.append(_map(["as_bytes"], [name]))
            elif not spec.is_text and spec.dtype.name not in ("int32", "int64", "float32", "float64"):
                require(spec.dtype != np.uint8 or not spec.shape, f"it cannot restore the shape of {name!r}")
                flow.waiting.append(_map([call("transforms.TypeCast", dtype_name(spec.dtype.name))], [name]))

    def _tfrecord(self, flow: Flow, source: Source, paths: Code) -> None:
        files = [str(each) for each in source.reader.files()]
        require(files == sorted(set(files)), "it reads files once each, in sorted order")
        compressions = {_compression(Path(each)) for each in files}
        require(len(compressions) == 1, "it needs one compression for all files")
        schema = self.assign(self.variable("schema"), "ds.Schema()")
        for name, spec in source.schema.items():
            assert spec.dtype is not None
            known = spec.is_text or spec.dtype.kind in "iu" or spec.dtype == np.float32
            require(known, f"it cannot read {name!r} as {spec.dtype}")
            dtype = dtype_name("str" if spec.is_text else spec.dtype.name)
            self.emit("", call(f"{schema}.add_column", literal(name), dtype, literal(list(spec.shape or ()))))
        self.comment("Several readers would interleave the files.")
        options = literals(shuffle=False, num_parallel_workers=1, compression_type=compressions.pop())
        self.assign(
            flow.name, call("ds.TFRecordDataset", paths, schema, literal(list(source.schema)), **options)
        )

    def combine(self, flow: Flow, node: Node, inputs: Sequence[Flow]) -> None:
        names = [self._dataset(each, plan) for each, plan in zip(inputs, node.inputs, strict=True)]
        require(isinstance(node, Zip | Concat), "it has no such op")
        require(isinstance(node, Concat) or all(each.size != ENDLESS for each in node.inputs), _HANGS)
        if len(names) == 1:
            self.assign(flow.name, names[0])
        elif isinstance(node, Zip):
            self.assign(flow.name, call("ds.zip", listed(names, "()")))
        else:
            require(all(each.size != 0 for each in node.inputs), "it refuses an input with no rows")
            self.assign(flow.name, call(f"{names[0]}.concat", listed(names[1:])))

    def transform(self, flow: Flow, step: Step, before: Schema) -> None:
        calls = operations(self, step.transform, before.require(step.columns))
        if len(calls) == 1 and step.written != step.columns and len(calls[0][0]) == len(step.columns):
            flow.waiting.append(_map([calls[0][1]], step.columns, step.written))
            return
        for positions, code in calls:
            columns = [step.columns[k] for k in positions]
            last = flow.waiting[-1] if flow.waiting else None
            if (
                last
                and last.opening == "map("
                and list(map(flat, last.items[1:])) == [flat(literal(columns))]
            ):
                flow.waiting[-1] = _map([*last.items[0].items, code], columns)
            else:
                flow.waiting.append(_map([code], columns))
        if step.written != step.columns:
            flow.waiting.append(_rename(dict(zip(step.columns, step.written, strict=True))))

    def operate(self, flow: Flow, node: Node) -> None:
        match node:
            case Project():
                flow.waiting.append(call("project", literal(list(node.columns))))
            case Rename():
                flow.waiting += [_rename(node.names)] if node.names else []
            case Filter():
                predicate = call("partial", "is_kept", self.function(node.function))
                self._then(flow, node, call("filter", predicate, literal(list(node.reads))))
            case Shuffle():
                require_known(node, ["buffer_size"])
                if node.buffer_size != 1:
                    self._then(flow, node, call("shuffle", str(node.buffer_size or _WHOLE_SET)))
            case Take() | Skip() | Repeat():
                require(not isinstance(node, Take) or node.input.size != ENDLESS, _HANGS)
                require(node.count or isinstance(node, Skip), "it refuses a count of 0")
                self._then(flow, node, call(node.kind, str(node.count)))
            case Batch():
                ragged = [repr(name) for name, spec in node.schema.items() if spec.ragged]
                options = literals(drop_remainder=node.drop_remainder or None)
                self._then(flow, node, call("batch", str(node.batch_size), **options))
                require(not ragged, f"it has no ragged batches for {', '.join(ragged)}. Use padded_batch")
            case PaddedBatch() | BucketByLength():
                self._padded(flow, node)
            case _:
                after = (
                    " after a batch, a filter or a record file"
                    if node.category in ("Rows", "Samplers")
                    else ""
                )
                raise Inexpressible(f"it has no such op{after}")

    def _padded(self, flow: Flow, node: PaddedBatch | BucketByLength) -> None:
        for name in node.measured:
            flow.waiting.append(_map(["with_length"], [name], [name, f"{name}_length"]))
        flow.waiting += [call("project", literal(list(node.schema)))] if node.measured else []
        shapes = node.pad_shape if isinstance(node, PaddedBatch) else {}
        padding: dict[str, Any] = {}
        for name, spec in node.input.schema.items():
            if spec.shape is None or -1 in spec.shape or name in shapes:
                dtype = spec.dtype or np.dtype(int)
                value = node.value_for(name, dtype) or ("" if spec.is_text else 0)
                shape = [None if size == -1 else size for size in shapes[name]] if name in shapes else None
                padding[name] = (shape, value)
        options = literals(pad_info=padding, drop_remainder=node.drop_remainder or None)
        if isinstance(node, PaddedBatch):
            self._then(flow, node, call("padded_batch", str(node.batch_size), **options))
            return
        if node.pad_to_boundary:
            is_alone = list(padding) == [node.column] and len(node.input.schema[node.column].shape or ()) == 1
            require(is_alone, "it pads every varying axis to the boundary, not only the one measured")
            padding[node.column] = ([None], padding[node.column][1])
            options |= literals(pad_info=padding, pad_to_bucket_boundary=True)
        buckets = map(literal, ([node.column], list(node.boundaries), list(node.sizes)))
        self._then(flow, node, call("bucket_batch_by_length", *buckets, **options))

    def count_tokens(self, flow: Flow, node: BuildVocab) -> Code:
        options = literals(**{**node.arguments(), "columns": list(node.schema)})
        options |= literals(special_tokens=list(node.special_tokens) or None)
        return call("text.Vocab.from_dataset", self._dataset(flow, node.input), **options)

    def listed_tokens(self, constant: str) -> str:
        return f"text.Vocab.from_dict({constant})"


def _map(codes: Sequence[Code], columns: Sequence[str], outputs: Sequence[str] = ()) -> Brackets:
    return call(
        "map", listed(codes), literal(list(columns)), **literals(output_columns=list(outputs) or None)
    )


def _rename(names: Any) -> Brackets:
    return call("rename", literal(list(names)), literal(list(names.values())))


def _compression(path: Path) -> str | None:
    with path.open("rb") as file:
        start = file.read(12)
    return None if not start or starts_with_record(start) else "GZIP" if start[:2] == b"\x1f\x8b" else "ZLIB"
