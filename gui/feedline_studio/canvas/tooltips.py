"""In words and in full, what a node has room for only in short."""

from __future__ import annotations

from itertools import islice

from feedline.document.model.catalog import node_type, title_of
from feedline.document.model.graph import DocNode
from feedline_studio.editing.status import NodeStatus
from feedline_studio.editing.wiring import End

_MOST_COLUMNS = 16


def describe_port(end: End) -> str:
    carried = end.port.type.described
    if end.is_output:
        return f"Gives {carried}. Drag to wire it, or click to see what it gives."
    if end.port.many:
        return "Takes any number of datasets, in this order. Drag a wire to another row to reorder them."
    return f"Takes {carried}." if end.port.required else f"Takes {carried}, if you wish."


def describe_node(node: DocNode, status: NodeStatus) -> str:
    columns = islice((status.schema or {}).items(), _MOST_COLUMNS)
    parts = (
        f"{title_of(node)}\n{node_type(node.type).summary.replace('`', '')}",
        "Bypassed: its input goes on unchanged." if node.bypassed else "",
        status.error or ("It waits for an error upstream to be fixed." if status.blocked else ""),
        "\n".join(f"! {finding.message}" for finding in status.findings),
        "\n".join(f"{name}: {spec}" for name, spec in columns),
    )
    return "\n\n".join(part[:2000] for part in parts if part)
