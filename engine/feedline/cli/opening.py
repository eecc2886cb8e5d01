"""From a file and the command's options to a document or a pipeline."""

from __future__ import annotations

import json
from collections.abc import Sequence
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from feedline.document.building.builder import Builder
from feedline.document.building.built import choose_output
from feedline.document.files.loading import pipeline_of, read_document
from feedline.document.files.paths import absolute
from feedline.document.model.catalog import node_type, title_of
from feedline.document.model.edits import set_param
from feedline.document.model.graph import OUTPUT, DocNode, Document, output_name
from feedline.document.model.hosts import agreed
from feedline.document.model.values import map_strings
from feedline.errors import DocumentError, FeedlineError, PlanError
from feedline.ops.params import Param
from feedline.passes.pipeline import Pipeline


def opened(
    file: Path, settings: Sequence[str] | None, seed: int | None = None, workers: int | None = None
) -> Document:
    """The file's document with each `--set` applied, and `--seed` and `--workers` on every Output."""
    document = read_document(file)
    for setting in settings or ():
        document = _with_setting(document, setting)
    for output in document.outputs:
        for name, value in {"seed": seed, "workers": workers}.items():
            if value is not None:
                document = set_param(document, output.id, name, value)
    return document


def pipeline_at(document: Document, output: str | None, trust: bool, node: str | None = None) -> Pipeline:
    """What an Output gives, or what a node on the way to it does."""
    if node is not None:
        chosen, settings = (
            _node_called(document, node, "--node").id,
            output and choose_output(document, output).id,
        )
        return Builder(trust).build(document, only=[chosen]).pipeline_at(chosen, output=settings)
    if output is None and len(document.outputs) > 1:
        names = ", ".join(repr(output_name(each)) for each in document.outputs)
        raise DocumentError(f"there are several Outputs. Choose one with --output: {names}.")
    return pipeline_of(document, output=output, trust=trust)


def _with_setting(document: Document, setting: str) -> Document:
    target, equals, text = setting.partition("=")
    label, _, name = target.rpartition(".")
    if not (equals and label and name):
        raise PlanError(f"write it as node.param=value, not {setting!r}.", node="--set")
    node = _node_called(document, label, "--set")
    kind = node_type(node.type)
    param = kind.param(name)
    if param is None:
        known = ", ".join(each.name for each in kind.params) or "none"
        raise PlanError(f"{label!r} has no parameter {name!r}. Its parameters are: {known}.", node="--set")
    values = map_strings(
        {name: _value(text, param)}, kind.params, lambda path: agreed(absolute(path, Path.cwd()))
    )
    return set_param(document, node.id, name, values[name])


def _node_called(document: Document, label: str, option: str) -> DocNode:
    if label in document.nodes:
        return document.nodes[label]
    found = [
        node
        for node in document.nodes.values()
        if title_of(node).casefold() == label.casefold()
        or (node.type == OUTPUT and output_name(node) == label)
    ]
    if len(found) > 1:
        ids = ", ".join(node.id for node in found)
        raise PlanError(f"several nodes are called {label!r}. Use one of their ids: {ids}.", node=option)
    if not found:
        ids = ", ".join(get_close_matches(label, document.nodes, n=20, cutoff=0))
        raise PlanError(f"there is no node {label!r}. The nearest ids are: {ids}.", node=option)
    return found[0]


def _value(text: str, param: Param) -> Any:
    """JSON, or else the text itself. A folder named 2024 is text, since its parameter takes no number."""
    try:
        value = json.loads({"True": "true", "False": "false", "None": "null"}.get(text, text))
    except (ValueError, RecursionError):
        return text
    is_scalar = not isinstance(value, str | list | dict)
    return text if is_scalar and not _fits(value, param) and _fits(text, param) else value


def _fits(value: Any, param: Param) -> bool:
    try:
        param.checked(value)
    except FeedlineError:
        return False
    return True
