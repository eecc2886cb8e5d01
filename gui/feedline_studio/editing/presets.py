"""What a node that was just wired in can tell from the rows that reach it."""

from __future__ import annotations

from feedline.data import Schema, TensorSpec
from feedline.document import edits
from feedline.document.model import IN, Document
from feedline.plan.batching import BucketByLength
from feedline.plan.vocabulary import BuildSentencePieceVocab, BuildVocab
from feedline_studio.editing.session import Session

_LOOKUP, _PAD, _UNKNOWN = "Lookup", "<pad>", "<unk>"


def is_sequence(spec: TensorSpec) -> bool:
    """Whether its length varies from row to row."""
    return spec.role != "encoded_image" and (spec.shape or ())[:1] == (-1,)


def preset(session: Session, document: Document, node_id: str) -> Document:
    """`document` has the new node, and the session knows the schema of what feeds it."""
    feeding = document.wires_into(node_id, IN)
    schema = session.status(feeding[0].source).schema if feeding else None
    kind = document.nodes[node_id].type
    if schema and kind == BuildVocab.kind:
        return _vocabulary(document, node_id, schema)
    if schema and kind == BuildSentencePieceVocab.kind and (texts := schema.with_role("text")):
        return edits.set_param(document, node_id, "columns", list(texts))
    if schema and kind == BucketByLength.kind:
        sequences = schema.with_role("tokens") or [name for name in schema if is_sequence(schema[name])]
        return edits.set_param(document, node_id, "column", sequences[0]) if sequences else document
    return document


def _vocabulary(document: Document, node_id: str, schema: Schema) -> Document:
    """It counts what is looked up, not the labels too. Id 0 is what batches pad with, so no word gets it."""
    readers = [document.nodes[wire.target] for wire in document.wires_out_of(node_id)]
    if any(node.type != _LOOKUP for node in readers):
        return document
    tokens = [name for name in schema.with_role("tokens") if schema[name].is_text]
    looked_up = readers[0].params.get("columns") if readers else None
    columns = looked_up if isinstance(looked_up, list) and looked_up else tokens
    if columns:
        document = edits.set_param(document, node_id, "columns", columns)
    if any(name in tokens for name in columns):
        unknown = next((node.params.get("unknown_token") for node in readers), None) or _UNKNOWN
        document = edits.set_param(
            document, node_id, "special_tokens", [_PAD] * (unknown != _PAD) + [unknown]
        )
        for node in readers:
            document = edits.set_param(document, node.id, "unknown_token", unknown)
    return document
