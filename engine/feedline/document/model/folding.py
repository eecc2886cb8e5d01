"""Chains of transforms that are drawn as one node. Folding changes nothing that runs."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from feedline.document.model import edits
from feedline.document.model.catalog import node_type
from feedline.document.model.graph import IN, Document
from feedline.document.model.placing import GAP, NODE_WIDTH, STEP
from feedline.ops import Transform

_SAME_ROW = 100
_BARE_HEIGHT, _LINE = 120, 20
"""A fold grows by a line for each of its nodes."""


def folds(document: Document) -> dict[str, list[str]]:
    """For the last node of each fold, all of its nodes in order. A fork in a chain ends a fold."""
    hidden = {key for key, node in document.nodes.items() if node.folded and _next(document, key)}
    lasts = {_next(document, key) or "" for key in hidden} - hidden
    found = {}
    for last in lasts:
        chain = [last]
        while (earlier := _previous(document, chain[-1])) in hidden:
            chain.append(earlier or "")
        found[last] = chain[::-1]
    return found


def chain_among(document: Document, ids: Iterable[str]) -> list[str]:
    """These nodes in order if they are one chain of transforms. One node stands for all of its chain."""
    chosen = [key for key in ids if key in document.nodes]
    if not chosen:
        return []
    allowed = set(chosen if len(chosen) > 1 else document.nodes) - {chosen[0]}
    before: list[str] = []
    after = chosen[:1]
    for step, found, start in ((_previous, before, chosen[0]), (_next, after, chosen[0])):
        while (start := step(document, start) or "") in allowed:
            allowed.remove(start)
            found.append(start)
    chain = [*before[::-1], *after]
    return chain if len(chain) > 1 and set(chosen) <= set(chain) else []


def folded(document: Document, chain: Sequence[str]) -> Document:
    """It stands where its first node did, the nodes after it in its row close up, and lower rows give way."""
    first, last = document.nodes[chain[0]].position, document.nodes[chain[-1]].position
    if abs(last[1] - first[1]) < _SAME_ROW:
        document = _shifted(document, chain[-1], min(first[0] - last[0], 0))
    below = {
        key: node.position for key, node in document.nodes.items() if node.position[1] > first[1] + _SAME_ROW
    }
    bottom = first[1] + _BARE_HEIGHT + len(chain) * _LINE + GAP[1]
    in_the_way = (y for key, (x, y) in below.items() if abs(x - first[0]) < NODE_WIDTH and key not in chain)
    if (drop := bottom - min(in_the_way, default=bottom)) > 0:
        document = edits.move(document, {key: (x, y + drop) for key, (x, y) in below.items()})
    nodes = (document.nodes[key].replace(folded=key != chain[-1], position=first) for key in chain)
    return edits.add(document, *nodes)


def unfolded(document: Document, last: str) -> Document:
    chain, (left, top) = folds(document)[last], document.nodes[last].position
    document = _shifted(document, last, (len(chain) - 1) * STEP)
    nodes = (
        document.nodes[key].replace(folded=False, position=(left + number * STEP, top))
        for number, key in enumerate(chain)
    )
    return edits.add(document, *nodes)


def _shifted(document: Document, node: str, by: float) -> Document:
    left, top = document.nodes[node].position
    later = {key: document.nodes[key].position for key in document.downstream(node)}
    moved = {key: (x + by, y) for key, (x, y) in later.items() if x > left and abs(y - top) < _SAME_ROW}
    return edits.move(document, moved)


def _next(document: Document, node: str) -> str | None:
    wires = document.wires_out_of(node)
    is_link = len(wires) == 1 and _is_plain(document, node) and _is_plain(document, wires[0].target)
    return wires[0].target if is_link else None


def _previous(document: Document, node: str) -> str | None:
    sources = [wire.source for wire in document.wires_into(node)]
    return sources[0] if sources and _next(document, sources[0]) == node else None


def _is_plain(document: Document, node: str) -> bool:
    """A transform with no port for a vocabulary, which a fold would hide."""
    kind = node_type(document.nodes[node].type)
    has_one_port = [port.name for port in kind.inputs] == [IN]
    return kind.is_a(Transform) and has_one_port and len(document.wires_into(node)) <= 1
