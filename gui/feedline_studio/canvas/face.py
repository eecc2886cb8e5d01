"""What a node shows and where, apart from how it is painted."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Any, NamedTuple

from PySide6.QtCore import QPointF, QRect, Qt
from PySide6.QtGui import QFont, QFontMetrics, QImage

from feedline.data import TensorSpec
from feedline.document.model.catalog import NodeType, Port, PortType, node_type, ports_of, title_of
from feedline.document.model.graph import DocNode, Document
from feedline.document.model.placing import NODE_WIDTH
from feedline.document.model.values import takes_code
from feedline.ops.params import Param
from feedline.roles import role_of
from feedline_studio.editing.naming import node_caption, sentence, size_caption
from feedline_studio.editing.status import NodeStatus
from feedline_studio.editing.wiring import End

WIDTH, HEADER, PADDING = NODE_WIDTH, 28, 9
LINE, PORT_ROW, THUMBNAIL, GAP = 15, 20, 58, 6
WRAPPED = Qt.TextFlag.TextWordWrap | Qt.AlignmentFlag.AlignLeft
_MOST_PARAMS, _MOST_COLUMNS, _MOST_THUMBNAILS, _MOST_SAMPLE_LINES, _MOST_ERROR_CHARACTERS = 3, 3, 3, 3, 170


@cache
def font(pixels: int, bold: bool = False) -> QFont:
    """Sized in scene units and unhinted, so that text takes the same room at every zoom."""
    made = QFont()
    made.setPixelSize(pixels)
    made.setWeight(QFont.Weight.DemiBold if bold else QFont.Weight.Normal)
    made.setHintingPreference(QFont.HintingPreference.PreferNoHinting)
    return made


class Socket(NamedTuple):
    end: End
    y: float
    label: str
    wired: bool

    @property
    def point(self) -> QPointF:
        return QPointF(WIDTH if self.end.is_output else 0, self.y)


@dataclass(frozen=True)
class Face:
    title: str
    category: str
    sockets: tuple[Socket, ...]
    params: tuple[tuple[str, str], ...]
    thumbnails: tuple[QImage, ...]
    sample: tuple[str, ...]
    columns: tuple[tuple[str, str], ...]
    about: str
    """What it does, for a node that has no rows to show, such as a pass."""
    error: str
    findings: int
    bypassed: bool
    placeholder: bool
    blocked: bool
    size: str = ""
    """Its number of rows, in words."""
    members: tuple[str, ...] = ()
    """Of a fold, the node that each line of `params` stands for."""
    current: str = ""
    """The member that is selected."""

    def sections(self) -> dict[str, tuple[int, int]]:
        """The top and the height of each part below the header that has something to show."""
        heights = {
            "sockets": int(max((socket.y for socket in self.sockets), default=0) + PORT_ROW / 2)
            - HEADER
            - GAP,
            "params": self.param_line * len(self.params),
            "thumbnails": THUMBNAIL if self.thumbnails else 0,
            "sample": LINE * len(self.sample) + GAP if self.sample else 0,
            "columns": LINE * len(self.columns),
            "about": _wrapped_height(self.about) if self.about else 0,
            "error": _wrapped_height(self.error) + GAP if self.error else 0,
        }
        found, top = {}, HEADER + GAP
        for name, height in heights.items():
            if height > 0:
                found[name] = (top, height)
                top += height + GAP
        return found

    @property
    def param_line(self) -> int:
        """A fold's lines are clicked on, so they are taller."""
        return PORT_ROW if self.members else LINE

    def member_at(self, y: float) -> str | None:
        top, height = self.sections().get("params", (0, 0))
        return self.members[int(y - top) // PORT_ROW] if self.members and top <= y < top + height else None

    @cached_property
    def height(self) -> int:
        return max([2 * HEADER, *(top + height + GAP + 2 for top, height in self.sections().values())])

    @property
    def grown_height(self) -> int:
        """With room for the previews that have yet to arrive."""
        if self.error or not any(socket.end.port.type is PortType.DATASET for socket in self.sockets):
            return self.height
        pictures = 0 if self.thumbnails or self.sample else THUMBNAIL + GAP
        return self.height + pictures + (0 if self.columns else 3 * LINE + GAP)


def _wrapped_height(text: str) -> int:
    return QFontMetrics(font(11)).boundingRect(QRect(0, 0, WIDTH - 3 * PADDING, 0), WRAPPED, text).height()


def face_of(document: Document, node_id: str, status: NodeStatus) -> Face:
    node = document.nodes[node_id]
    kind = node_type(node.type)
    error = status.error or (kind.summary if kind.is_placeholder and not node.bypassed else "")
    shows_rows = not node.bypassed  # one bad row is an error, and yet the others can be shown
    has_text = (
        shows_rows and not status.thumbnails and not (error and status.sample_text.startswith("bad row"))
    )
    sample = status.sample_text.splitlines()[:_MOST_SAMPLE_LINES] if has_text else ()
    return Face(
        title=_one_line(node_caption(node)),
        category=kind.category,
        sockets=_sockets(document, node_id),
        params=_key_params(node, kind),
        thumbnails=tuple(status.thumbnails[:_MOST_THUMBNAILS]) if shows_rows else (),
        sample=tuple(map(_one_line, sample)),
        columns=() if node.bypassed else _columns(status),
        about=""
        if error or kind.is_placeholder or _has_rows(kind)
        else _shortened(kind.summary.replace("`", ""), 80),
        error=_shortened(sentence(error), _MOST_ERROR_CHARACTERS),
        findings=len(status.findings),
        bypassed=node.bypassed,
        placeholder=kind.is_placeholder,
        blocked=status.blocked,
        size=size_caption(status.size, status.schema),
    )


def fold_face(faces: Mapping[str, Face], current: str | None) -> Face:
    """For a chain with these faces: the input of its first node, and the rows of its last."""
    every = list(faces.values())
    first, last = every[0], every[-1]
    lines = (
        (each.title, "bypassed" if each.bypassed else each.params[0][1] if each.params else "")
        for each in every
    )
    return replace(
        last,
        title=f"{len(every)} transforms",
        sockets=(
            *(s for s in first.sockets if not s.end.is_output),
            *(s for s in last.sockets if s.end.is_output),
        ),
        params=tuple(lines),
        columns=(("", last.size),),
        error=next((f"{each.title}: {each.error}" for each in every if each.error), ""),
        findings=sum(each.findings for each in every),
        bypassed=all(each.bypassed for each in every),
        members=tuple(faces),
        current=current if current and current in faces else "",
    )


def _has_rows(kind: NodeType) -> bool:
    return any(port.type is PortType.DATASET for port in (*kind.inputs, *kind.outputs))


def _sockets(document: Document, node_id: str) -> tuple[Socket, ...]:
    """A side's main port sits on the header, so that wires keep still while previews come and go."""
    inputs, outputs = ports_of(document, node_id)
    sockets: list[Socket] = []
    for ports, is_output in ((inputs, False), (outputs, True)):
        y = HEADER + GAP + PORT_ROW / 2
        for port in ports:
            for slot, (label, wired) in enumerate(_slots(document, node_id, port, is_output)):
                sockets.append(
                    Socket(End(node_id, port, is_output, slot), y if label else HEADER / 2, label, wired)
                )
                y += PORT_ROW if label else 0
    return tuple(sockets)


def _slots(document: Document, node_id: str, port: Port, is_output: bool) -> list[tuple[str, bool]]:
    wires = (document.wires_out_of if is_output else document.wires_into)(node_id, port.name)
    if not port.many:
        return [(_one_line(port.label), bool(wires))]
    titles = (_one_line(title_of(document.nodes[wire.source])) for wire in wires)
    return [
        *((f"{number}  {title}", True) for number, title in enumerate(titles, 1)),
        ("add an input", False),
    ]


def _key_params(node: DocNode, kind: NodeType) -> tuple[tuple[str, str], ...]:
    """Those that were set come first, then the op's leading one."""
    declared = {each.name: each for each in kind.params}
    values = {
        name: node.params[name]
        for name in (node.params if kind.is_placeholder else declared)
        if name in node.params and name != "stream" and node.params[name] not in (None, [], "")
    }
    leading = next(iter(kind.params), None)
    if not values and leading and type(leading.default) in (int, float, str) and leading.default != "":
        values = {leading.name: leading.default}
    shown = list(values.items())[:_MOST_PARAMS]
    return tuple((_one_line(name), _one_line(_brief(value, declared.get(name)))) for name, value in shown)


def _brief(value: Any, param: Param | None) -> str:
    if isinstance(value, str):
        if param and takes_code(param):
            names = re.findall(r"^def (\w+)", value, re.MULTILINE)
            return f"{names[-1]}()" if names else value
        if param and param.editor in ("file", "folder"):
            return re.split(r"[/\\]", value.rstrip("/\\"))[-1]
        return value
    if isinstance(value, list | tuple):
        if len(value) > 3 and isinstance(value[0], str):
            return f"{len(value):,} listed"
        return ", ".join([*(_brief(item, param) for item in value[:6]), *["…"] * (len(value) > 6)])
    if isinstance(value, dict):
        return str(value["type"]) if "type" in value else _brief(list(value), None)
    if isinstance(value, bool):
        return "yes" if value else "no"
    return f"{value:.4g}" if isinstance(value, float) else str(value)


def _columns(status: NodeStatus) -> tuple[tuple[str, str], ...]:
    columns = list((status.schema or {}).items())
    lines = [(_one_line(name), _shape(spec)) for name, spec in columns[:_MOST_COLUMNS]]
    more = f"+{len(columns) - len(lines)} more" if len(columns) > len(lines) else ""
    size = size_caption(status.size, status.schema) if columns else ""
    return (*lines, (more, size)) if more or size else tuple(lines)


def _shape(spec: TensorSpec) -> str:
    dtype = "?" if spec.dtype is None else "str" if spec.is_text else spec.dtype.name
    if role_of(spec).is_image_file:
        return "encoded image"
    sizes = "×".join("?" if size < 0 else str(size) for size in spec.shape or ())
    return f"{dtype}[{sizes}]" if sizes else dtype


def _one_line(text: str) -> str:
    return " ".join(text[:200].split())


def _shortened(text: str, most: int) -> str:
    """Short enough for the node, and able to wrap inside a long path. The tooltip has all of it."""
    if len(text) > most:
        text = text[:most].rstrip() + "…"
    return re.sub(r"(\S{22})(?=\S)", "\\1\u200b", " ".join(text.split()))
