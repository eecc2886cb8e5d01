"""The hosts that a document names. None is contacted until the user agrees."""

from __future__ import annotations

from collections.abc import Collection

from feedline.document.model.catalog import node_type
from feedline.document.model.graph import DocNode, Document
from feedline.document.model.values import map_strings, strings_in
from feedline.storage.urls import Url, is_url, split


def _host_of(url: str) -> str:
    """As the user is asked about it."""
    protocol, host, _, _ = split(url)
    return "hf://" if protocol == "hf" else f"{protocol}://{host.rpartition('@')[2].lower()}"


def hosts_of(node: DocNode) -> list[str]:
    """Those that need asking. A file or the clipboard gives plain text, and only code can make it a `Url`."""
    paths = strings_in(node.params, node_type(node.type).params, "path")
    return list(dict.fromkeys(_host_of(each) for each in paths if is_url(each) and not isinstance(each, Url)))


def agreed(path: str) -> str:
    return Url(path) if is_url(path) else path


def with_agreed_hosts(document: Document, hosts: Collection[str] | None = None) -> Document:
    """The document in which these hosts, or all, need no asking."""

    def marked(path: str) -> str:
        return agreed(path) if hosts is None or (is_url(path) and _host_of(path) in hosts) else path

    nodes = {
        key: node.replace(params=map_strings(node.params, node_type(node.type).params, path=marked))
        for key, node in document.nodes.items()
        if hosts_of(node)
    }
    return document.replace(nodes={**document.nodes, **nodes}) if nodes else document
