"""Making a new Split node keep its rows on their sides when files are added."""

from __future__ import annotations

from feedline.data import Schema
from feedline.document.model import edits
from feedline.document.model.catalog import node_type
from feedline.document.model.excluding import EXCLUDE
from feedline.document.model.graph import IN, Document
from feedline.plan import Shuffle

PATH = "path"
_KEEP_COLUMNS = Shuffle.kind, EXCLUDE


def split_by_path(document: Document, node_id: str, schema: Schema) -> Document:
    """Where its rows have a file each, it splits by that. `schema` is that of its input."""
    if PATH not in schema:
        node = document.nodes[document.wires_into(node_id, IN)[0].source]
        while node_type(node.type).param("output_columns") or node.type in _KEEP_COLUMNS:
            if not (wires := document.wires_into(node.id, IN)):
                return document
            node = document.nodes[wires[0].source]
        paths = node_type(node.type).param("paths")
        if paths is None or paths.annotation is not bool:
            return document
        document = edits.set_param(document, node.id, "paths", True)
    return edits.set_param(document, node_id, "by", PATH)
