"""What a node that was just wired in can tell from the rows that reach it."""

from __future__ import annotations

from feedline.data import Schema, TensorSpec
from feedline.document.building.stable_splits import split_by_path
from feedline.document.model import edits
from feedline.document.model.graph import Document
from feedline.ops.params import Param
from feedline.plan import Split
from feedline.plan.batching import BucketByLength
from feedline.plan.vocabulary import BuildSentencePieceVocab, BuildVocab
from feedline.roles import role_of
from feedline.transforms.text.subwords import Lookup

_PAD, _UNKNOWN = "<pad>", "<unk>"


def _is_sequence(spec: TensorSpec) -> bool:
    """Whether its length varies from row to row."""
    return not role_of(spec).is_file and (spec.shape or ())[:1] == (-1,)


def likeliest_first(param: Param, schema: Schema) -> list[str]:
    """A single column is asked for either for its length or for its class."""
    if param in BucketByLength.params():
        return sorted(schema, key=lambda name: not _is_sequence(schema[name]))
    return sorted(schema, key=lambda name: not role_of(schema[name]).is_label)


def preset(document: Document, node_id: str, schema: Schema) -> Document:
    """`document` has the new node, and `schema` is that of its input."""
    kind = document.nodes[node_id].type
    if kind == Split.kind:
        return split_by_path(document, node_id, schema)
    if kind == BuildVocab.kind:
        return _vocabulary(document, node_id, schema)
    if kind == BuildSentencePieceVocab.kind and (texts := schema.with_role("text")):
        return edits.set_param(document, node_id, "columns", list(texts))
    if kind == BucketByLength.kind:
        sequences = schema.with_role("tokens") or [name for name in schema if _is_sequence(schema[name])]
        return edits.set_param(document, node_id, "column", sequences[0]) if sequences else document
    return document


def _vocabulary(document: Document, node_id: str, schema: Schema) -> Document:
    """It counts what is looked up, not the labels too. Id 0 is what batches pad with, so no word gets it."""
    readers = [document.nodes[wire.target] for wire in document.wires_out_of(node_id)]
    if any(node.type != Lookup.kind for node in readers):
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
