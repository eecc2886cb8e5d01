"""From a pipeline built in Python to the document that a user would have drawn."""

from __future__ import annotations

import os
import zipfile
from collections.abc import Callable, Mapping, Sequence
from typing import IO, Any, TypeAlias

import numpy as np

from feedline.capturing import source_of_rows
from feedline.data import Array, TensorList
from feedline.data.columns import to_public
from feedline.document.importers.document_builder import DocumentBuilder, End
from feedline.document.model.catalog import part_port
from feedline.document.model.graph import OUTPUT, PASSES, Document
from feedline.document.model.values import ARRAYS, declared_kind, to_json
from feedline.document.model.vocabularies import SentencePieceFile, VocabList
from feedline.errors import DocumentError, FeedlineError
from feedline.ops import Op
from feedline.passes.pipeline import Pipeline
from feedline.plan import Map, Node, Split, walk
from feedline.plan.streams import settle_streams
from feedline.sources.arrays import Arrays, as_column
from feedline.sources.generator import Generator
from feedline.transforms.text.vocab import SentencePieceVocab, Vocabulary

Keep: TypeAlias = Callable[[str, Callable[[IO[bytes]], object]], str]
"""Given a suffix and a function that writes a file, it returns the path at which that file will be."""


def draw(pipeline: Pipeline, keep: Keep) -> Document:
    return _Drawing(keep).document(pipeline)


class _Drawing:
    def __init__(self, keep: Keep) -> None:
        self._keep = keep
        self._document_builder = DocumentBuilder()
        self._vocabularies: dict[Vocabulary, End] = {}
        self._splits: dict[tuple[End, str], str] = {}

    def document(self, pipeline: Pipeline) -> Document:
        plan = settle_streams(pipeline.plan)
        ends: dict[int, End] = {}
        for node in walk(plan):
            ends[id(node)] = self._node(node, [ends[id(child)] for child in node.inputs])
        settings = to_json(pipeline.options.arguments()) | (
            {"optimize": False} if pipeline.passes == () else {}
        )
        output, _ = self._document_builder.add(OUTPUT, {"name": OUTPUT, **settings}, [ends[id(plan)]])
        chain: list[End] = []
        for each in pipeline.passes or ():
            chain = [self._op(each, chain)]
        for end in chain:
            self._document_builder.wire(end, output, PASSES)
        return self._document_builder.finish()

    def _node(self, node: Node, inputs: list[End]) -> End:
        if isinstance(node, Split):
            same = inputs[0], ascii(node.arguments())
            if same not in self._splits:
                self._splits[same] = self._op(node, inputs)[0]
            return self._splits[same], part_port(node.part)
        if not isinstance(node, Map):
            return self._op(node, inputs)
        # A document chooses columns more widely than `map` does, so they are spelled out.
        spelled = all(step.columns for step in node.steps)
        for step in node.steps if spelled else [bound[0] for bound in node.bound_steps]:
            columns = {"columns": list(step.columns)}
            columns |= {"output_columns": list(step.outputs)} if step.outputs else {}
            inputs = [self._op(step.transform, inputs, columns)]
        return inputs[0]

    def _op(self, op: Op, inputs: Sequence[End], more: Mapping[str, Any] | None = None) -> End:
        arguments = op.arguments()
        ports = {name: self._vocabulary(v) for name, v in arguments.items() if isinstance(v, Vocabulary)}
        try:
            params = {name: self._value(op, name, v) for name, v in arguments.items() if name not in ports}
            end = self._document_builder.add(declared_kind(op), {**params, **(more or {})}, inputs)
        except FeedlineError as error:
            raise error.at(repr(op)) from None
        for name, source in ports.items():
            self._document_builder.wire(source, end[0], name)
        return end

    def _value(self, op: Op, name: str, value: Any) -> Any:
        if isinstance(op, Arrays) and isinstance(value, Mapping):
            return {column: self._column(column, values) for column, values in value.items()}
        if isinstance(op, Generator) and name == "source" and not callable(value):
            return source_of_rows(value)
        return to_json(value)

    def _column(self, name: str, values: Any) -> Any:
        if isinstance(values, str | os.PathLike):
            return os.path.abspath(values)  # noqa: PTH100 (resolve() would follow links)
        column = as_column(name, values)
        if not isinstance(column, list):
            return self._keep(".npy", lambda file: _write_array(file, column))
        if any(isinstance(value, TensorList) for value in column):
            raise DocumentError(
                f"the column {name!r} holds TensorLists, which cannot be saved. Pad them first."
            )
        return {ARRAYS: self._keep(".npz", lambda file: _write_arrays(file, column))}

    def _vocabulary(self, vocabulary: Vocabulary) -> End:
        if vocabulary not in self._vocabularies:
            kind, params = VocabList.kind, None
            if isinstance(vocabulary, SentencePieceVocab):
                path = self._keep(".model", lambda file: file.write(vocabulary.model))
                kind, params = SentencePieceFile.kind, {"file_path": path}
            self._vocabularies[vocabulary] = self._document_builder.add(kind, params or to_json(vocabulary))
        return self._vocabularies[vocabulary]


def _write_array(file: IO[bytes], array: Array) -> None:
    np.lib.format.write_array(file, np.asarray(to_public(array)), allow_pickle=False)


def _write_arrays(file: IO[bytes], arrays: Sequence[Array]) -> None:
    """An .npz without the time of day, so that the same arrays give the same name."""
    with zipfile.ZipFile(file, "w") as archive:
        for number, array in enumerate(arrays):
            with archive.open(zipfile.ZipInfo(f"{number}.npy"), "w", force_zip64=True) as member:
                _write_array(member, array)
