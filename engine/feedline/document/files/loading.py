"""Opening files. Nothing here runs a file's code."""

from __future__ import annotations

import os
from dataclasses import dataclass, replace
from pathlib import Path

from feedline.document.building.builder import Builder
from feedline.document.building.built import choose_output
from feedline.document.files import file_format
from feedline.document.files.paths import absolute, folder_of, with_paths
from feedline.document.model.catalog import node_type
from feedline.document.model.graph import DocNode, Document
from feedline.document.model.values import strings_in
from feedline.errors import DocumentError
from feedline.limits import MAX_DOCUMENT_BYTES
from feedline.passes.pipeline import Pipeline
from feedline.storage.urls import refuse_url


@dataclass(frozen=True)
class Provenance:
    """Where a loaded pipeline came from. The checker wants the other Outputs, and what is silenced."""

    document: Document
    output: str
    trusted: bool


def load_pipeline(
    path: str | os.PathLike[str], *, output: str | None = None, trust: bool = False
) -> Pipeline:
    return pipeline_of(read_document(path), output=output, trust=trust)


def pipeline_of(document: Document, *, output: str | None = None, trust: bool = False) -> Pipeline:
    """What one Output gives. Nodes that do not lead to it are not looked at."""
    chosen = choose_output(document, output).id
    pipeline = Builder(trust).build(document, only=[chosen]).pipeline_at(chosen)
    return replace(pipeline, provenance=Provenance(document, chosen, trust))


def read_document(path: str | os.PathLike[str]) -> Document:
    """A .feedline file, or MindSpore's JSON as an ordinary document."""
    refuse_url(path, "a pipeline's file")
    try:
        with Path(path).open("rb") as file:
            data = file.read(
                min(os.fstat(file.fileno()).st_size or MAX_DOCUMENT_BYTES, MAX_DOCUMENT_BYTES) + 1
            )
    except (OSError, ValueError) as error:
        raise DocumentError(
            f"{getattr(error, 'strerror', error)}. Check the path.", place=str(path)
        ) from None
    try:
        return parse_document(data, folder_of(path))
    except DocumentError as error:
        error.place = str(path)
        raise


def parse_document(data: bytes, folder: Path | None = None) -> Document:
    """From a file's bytes, or the clipboard's. Relative paths start at `folder`, or else the working one."""
    parsed = file_format.parse_json(data)
    base = folder or Path.cwd()
    if isinstance(parsed, dict) and "op_type" in parsed:
        from feedline.document.importers.mindspore.importing import import_tree

        document = import_tree(parsed, base)
    else:
        document = file_format.from_data(parsed)
    return with_paths(document, lambda path: absolute(path, base)).replace(folder=folder)


def code_of(node: DocNode) -> list[str]:
    return strings_in(node.params, node_type(node.type).params, "code")
