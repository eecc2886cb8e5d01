"""The shape of a .feedline file. It is imported on first use, since pydantic is slow to load."""

from __future__ import annotations

from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, StrictBool, ValidationError

from feedline.document.model.graph import IN, OUT
from feedline.errors import DocumentError

_Name = Annotated[str, Field(min_length=1)]
_Coordinate = Annotated[float, Field(ge=-1e9, le=1e9, allow_inf_nan=False)]
_Point = tuple[_Coordinate, _Coordinate]


class _Saved(BaseModel):
    model_config = ConfigDict(extra="allow", defer_build=True)


class _Node(_Saved):
    id: _Name
    type: _Name
    params: dict[str, Any] = {}
    position: _Point = (0.0, 0.0)
    title: str = ""
    bypassed: StrictBool = False
    silenced: tuple[str, ...] = ()
    lost: dict[str, str] = {}
    folded: StrictBool = False


class _Wire(_Saved):
    source: _Name
    source_port: _Name = OUT
    target: _Name
    target_port: _Name = IN


class _Note(_Saved):
    id: _Name
    text: str = ""
    position: _Point
    size: _Point


class _Frame(_Saved):
    id: _Name
    title: str = ""
    position: _Point
    size: _Point
    color: str = ""


class File(_Saved):
    format: str
    version: int
    nodes: list[_Node]
    wires: list[_Wire]
    notes: list[_Note] = []
    frames: list[_Frame] = []


def validated(data: dict[str, Any]) -> File:
    try:
        return File.model_validate(data)
    except ValidationError as error:
        first = error.errors(include_input=False)[0]
        where = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in first["loc"])
        problem = "it must be an object" if first["type"] == "model_type" else first["msg"].lower()
        raise DocumentError(
            f"it is damaged at {where[1:]}: {problem}. Mend it there, or restore a copy."
        ) from None
