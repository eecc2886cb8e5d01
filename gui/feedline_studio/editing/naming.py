"""What nodes and parameters are called on screen."""

from __future__ import annotations

from feedline.document.catalog import title_of
from feedline.document.model import OUTPUT, DocNode, output_name

_WORDS = {"mb": "(MB)", "hwc": "HWC", "chw": "CHW", "rgb": "RGB", "id": "ID", "ids": "IDs"}


def node_caption(node: DocNode) -> str:
    """Its title, and for an Output also the name that tells it from the others."""
    named = node.type == OUTPUT and not node.title and output_name(node) != OUTPUT
    return f"{title_of(node)}: {output_name(node)}" if named else title_of(node)


def param_caption(name: str) -> str:
    words = " ".join(_WORDS.get(word, word) for word in name.split("_"))
    return words[:1].upper() + words[1:]
