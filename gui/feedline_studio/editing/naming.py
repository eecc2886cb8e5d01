"""How nodes, parameters, sizes and errors are worded on screen."""

from __future__ import annotations

import re

from feedline._wording import counted
from feedline.data import Schema
from feedline.data.spec import is_batched
from feedline.document.model.catalog import title_of
from feedline.document.model.graph import OUTPUT, DocNode, output_name
from feedline.plan.node import ENDLESS

_WORDS = {"mb": "(MB)", "hwc": "HWC", "chw": "CHW", "rgb": "RGB", "id": "ID", "ids": "IDs"}


def node_caption(node: DocNode) -> str:
    """Its title, and for an Output also the name that tells it from the others."""
    named = node.type == OUTPUT and not node.title and output_name(node) != OUTPUT
    return f"{title_of(node)}: {output_name(node)}" if named else title_of(node)


def param_caption(name: str) -> str:
    words = " ".join(_WORDS.get(word, word) for word in name.split("_"))
    return words[:1].upper() + words[1:]


def size_caption(size: int | None, schema: Schema | None) -> str:
    """As in "1 batch", "2,048 rows" or "endless". Empty if the size is not known."""
    if size is None or size == ENDLESS:
        return "" if size is None else "endless"
    return counted(size, "batch" if schema and is_batched(schema) else "row")


def sentence(reason: str) -> str:
    """With a capital letter, unless it begins with a path or a name such as batch_size."""
    return reason if re.match(r"\S*[./\\:_]\S", reason) else reason[:1].upper() + reason[1:]
