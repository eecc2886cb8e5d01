"""What a node that was just wired in can tell from the rows that reach it."""

from __future__ import annotations

from collections.abc import Mapping

from feedline.data import Schema, TensorSpec
from feedline.document.building.stable_splits import split_by_path
from feedline.document.model import edits
from feedline.document.model.catalog import node_type
from feedline.document.model.graph import Document
from feedline.ops.params import Param
from feedline.plan import Split
from feedline.plan.batching import BucketByLength
from feedline.plan.packing import Pack
from feedline.plan.vocabulary import BuildSentencePieceVocab, BuildVocab
from feedline.roles import role_of
from feedline.sources._table import TableSource
from feedline.transforms.audio._base import AudioTransform
from feedline.transforms.audio.spectrograms import MelSpectrogram
from feedline.transforms.text.chat import ChatTemplate, split_conversations
from feedline.transforms.text.subwords import Lookup

_PAD, _UNKNOWN = "<pad>", "<unk>"
_CHAT_BLOCK = 2048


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
    if kind == ChatTemplate.kind:
        return _with_whole_conversations(document, node_id, schema)
    if kind == Pack.kind:
        return _packing(document, node_id, schema)
    if (op := node_type(kind).op) and issubclass(op, AudioTransform):
        return _sound(document, node_id, op, schema)
    if kind == BuildVocab.kind:
        return _vocabulary(document, node_id, schema)
    if kind == BuildSentencePieceVocab.kind and (texts := schema.with_role("text")):
        return edits.set_param(document, node_id, "columns", list(texts))
    if kind == BucketByLength.kind:
        sequences = schema.with_role("tokens") or [name for name in schema if _is_sequence(schema[name])]
        return edits.set_param(document, node_id, "column", sequences[0]) if sequences else document
    return document


def _with_whole_conversations(document: Document, node_id: str, schema: Schema) -> Document:
    """The table that feeds it keeps them as JSON, unless other nodes may use their parts."""
    tables = [
        key for key in document.upstream(node_id) if node_type(document.nodes[key].type).is_a(TableSource)
    ]
    names = split_conversations(schema)
    if not names or len(tables) != 1:
        return document
    on_the_way = {node_id, *document.upstream(node_id), *document.downstream(node_id)}
    types = document.nodes[tables[0]].params.get("types") or {}
    if not isinstance(types, dict) or not on_the_way.issuperset(document.downstream(tables[0])):
        return document
    document = edits.set_param(document, tables[0], "types", {**types, **dict.fromkeys(names, "json")})
    return edits.set_param(document, node_id, "columns")


def _packing(document: Document, node_id: str, schema: Schema) -> Document:
    """A cut would part an answer from its question. Plain texts get an end token between them."""
    settings: dict[str, object] = {}
    tokens = [schema[name] for name in schema.with_role("tokens")]
    if schema.with_role("token_labels"):
        settings = {"length": _CHAT_BLOCK, "method": "best_fit", "positions": True}
    elif len(tokens) == 1 and (end := tokens[0].detail("end")) not in (None, tokens[0].detail("last")):
        settings = {"separator": end}
    return _with(document, node_id, settings)


def _sound(document: Document, node_id: str, op: type[AudioTransform], schema: Schema) -> Document:
    """MindSpore's 128 mel bands from 400 samples would leave some bands empty, and more at a higher rate."""
    rate = next((spec.sample_rate for spec in schema.values() if spec.role in op.accepts), None)
    settings = {op.rate_parameter: rate} if rate and op.rate_parameter else {}
    if op is MelSpectrogram:  # frames of 25 ms, every 10 ms
        rate = rate or 16000
        settings |= {"n_fft": max(rate // 40, 2), "hop_length": max(rate // 100, 1), "n_mels": 64}
    return _with(document, node_id, settings)


def _with(document: Document, node_id: str, settings: Mapping[str, object]) -> Document:
    return edits.update(document, node_id, params={**document.nodes[node_id].params, **settings})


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
