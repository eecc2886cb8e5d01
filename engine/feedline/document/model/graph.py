"""The graph as the user drew it. It is immutable, so undo is a swap and threads can share one."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, TypeAlias, TypeVar

T = TypeVar("T")
Point: TypeAlias = tuple[float, float]

OUTPUT = "output"
"""The type of the node that ends a pipeline."""
IN, OUT, PASSES = "in", "out", "passes"
"""The names of a node's main ports, and of the port by which an Output takes its passes."""
EVERY_PARAM = "*"


@dataclass(frozen=True)
class DocNode:
    id: str
    type: str
    """The op's kind."""
    params: Mapping[str, Any] = field(default_factory=dict)
    """JSON values (see `values`), with absolute paths. One that is left out has its default."""
    position: Point = (0.0, 0.0)
    title: str = ""
    """Empty for the title of its type."""
    bypassed: bool = False
    silenced: tuple[str, ...] = ()
    """The checker's rules that stay quiet here."""
    extra: Mapping[str, Any] = field(default_factory=dict)
    """Keys in the file that this version does not know."""
    lost: Mapping[str, str] = field(default_factory=dict)
    """For each parameter whose value an import could not recover, a sentence on what to fill in.

    The sentence under EVERY_PARAM holds until any parameter is set.
    """
    folded: bool = False
    """It is drawn inside the node that it feeds."""

    def replace(self, **changes: Any) -> DocNode:
        return replace(self, **changes)


@dataclass(frozen=True)
class Wire:
    source: str
    source_port: str
    target: str
    target_port: str
    extra: Mapping[str, Any] = field(default_factory=dict, compare=False, repr=False)


@dataclass(frozen=True)
class Note:
    id: str
    text: str = ""
    position: Point = (0.0, 0.0)
    size: Point = (220.0, 120.0)
    extra: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Frame:
    """A titled box behind the nodes that lie inside it."""

    id: str
    title: str = ""
    position: Point = (0.0, 0.0)
    size: Point = (480.0, 320.0)
    color: str = ""
    extra: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Document:
    """Nodes, notes and frames are keyed by id, and no two of them share one."""

    nodes: Mapping[str, DocNode] = field(default_factory=dict)
    wires: tuple[Wire, ...] = ()
    """The order of the wires into a port that takes many is the order of its inputs."""
    notes: Mapping[str, Note] = field(default_factory=dict)
    frames: Mapping[str, Frame] = field(default_factory=dict)
    folder: Path | None = field(default=None, compare=False)
    """The folder of the file that it came from."""
    extra: Mapping[str, Any] = field(default_factory=dict)

    def replace(self, **changes: Any) -> Document:
        copy = replace(self, **changes)
        if copy.wires is self.wires and "_by_end" in self.__dict__:
            copy.__dict__["_by_end"] = self._by_end
        return copy

    def __contains__(self, item_id: object) -> bool:
        return item_id in self.nodes or item_id in self.notes or item_id in self.frames

    @cached_property
    def _by_end(self) -> tuple[dict[str, list[Wire]], dict[str, list[Wire]]]:
        into: dict[str, list[Wire]] = {}
        out_of: dict[str, list[Wire]] = {}
        for wire in self.wires:
            into.setdefault(wire.target, []).append(wire)
            out_of.setdefault(wire.source, []).append(wire)
        return into, out_of

    def wires_into(self, node_id: str, port: str | None = None) -> list[Wire]:
        return [wire for wire in self._by_end[0].get(node_id, ()) if port in (None, wire.target_port)]

    def wires_out_of(self, node_id: str, port: str | None = None) -> list[Wire]:
        return [wire for wire in self._by_end[1].get(node_id, ()) if port in (None, wire.source_port)]

    def upstream(self, node_id: str) -> list[str]:
        """Every node that leads to this one, the nearest first."""
        return reached(node_id, lambda each: (wire.source for wire in self.wires_into(each)))

    def downstream(self, node_id: str) -> list[str]:
        """Every node that this one leads to, the nearest first."""
        return reached(node_id, lambda each: (wire.target for wire in self.wires_out_of(each)))

    def would_cycle(self, source: str, target: str) -> bool:
        return source == target or source in self.downstream(target)

    @cached_property
    def outputs(self) -> list[DocNode]:
        return [node for node in self.nodes.values() if node.type == OUTPUT]

    def outputs_of(self, node_id: str) -> list[DocNode]:
        """The Outputs that this node is or leads to, in the document's order."""
        return [node for node in self.outputs if node_id in self._leading_to[node.id]]

    @cached_property
    def _leading_to(self) -> dict[str, set[str]]:
        return {node.id: {node.id, *self.upstream(node.id)} for node in self.outputs}

    @cached_property
    def order(self) -> list[str]:
        """Every node after those that feed it. In a cycle, some node comes before one of its inputs."""
        ordered: list[str] = []
        seen: set[str] = set()
        stack: list[tuple[str | None, Iterator[str]]] = [(None, iter(self.nodes))]
        while stack:
            node_id, sources = stack[-1]
            source = next(sources, None)
            if source is None:
                stack.pop()
                ordered += [] if node_id is None else [node_id]
            elif source not in seen:
                seen.add(source)
                stack.append((source, iter([wire.source for wire in self.wires_into(source)])))
        return ordered


def output_name(node: DocNode) -> str:
    return str(node.params.get("name", OUTPUT))


def reached(start: T, neighbours: Callable[[T], Iterable[T]]) -> list[T]:
    """All that can be reached from the start, each once and the nearest first."""
    found, seen = [start], {start}
    for each in found:
        fresh = [other for other in dict.fromkeys(neighbours(each)) if other not in seen]
        seen.update(fresh)
        found += fresh
    return found[1:]
