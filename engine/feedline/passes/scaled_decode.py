"""Decodes JPEG files at a reduced size where they are about to be shrunk."""

from __future__ import annotations

from feedline.passes.base import NodePass
from feedline.passes.fuse_decode_crop import fuse_decoding
from feedline.plan.mapping import Map
from feedline.plan.node import Node


class ScaledDecode(NodePass):
    """Decode a JPEG at 1/2, 1/4 or 1/8 of its size where the next step shrinks it at least that much.

    It changes pixels: the result is smoother, as if it were antialiased. Sizes and draws stay the same.
    """

    approximate = True

    def leave_map(self, node: Map) -> Node | None:
        steps, names = fuse_decoding(node, scaled=True)
        if not names:
            return None
        self.note(
            f"Let {' and '.join(names)} decode large JPEG files at a reduced size, which changes pixels."
        )
        return node.replace(steps=steps)
