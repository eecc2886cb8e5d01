"""The jobs behind Zoom, Trace and Variations. Each runs off the GUI thread, on one picked sample."""

from __future__ import annotations

import re
from dataclasses import replace

from feedline.errors import FeedlineError
from feedline.inspection.preview.sampling import Member, Probe
from feedline.inspection.preview.tracing import TraceStep, trace, variations
from feedline_studio.panels.samples.feed import CheckedPipeline
from feedline_studio.panels.samples.grid import Address
from feedline_studio.panels.samples.zoom import Closeup
from feedline_studio.preview.cells import Cell
from feedline_studio.preview.pages import member_at
from feedline_studio.preview.requests import Token


def closeup(checked: CheckedPipeline, address: Address, token: Token) -> Closeup:
    probe = checked.probe(token)
    member = _picked(probe, address)
    return Closeup.of(probe.render(member), member.place)


def traced(checked: CheckedPipeline, address: Address, side: int, token: Token) -> tuple[list[Cell], str]:
    probe = checked.probe(token)
    member = _picked(probe, address)
    cells = [
        _cell(seen, side, checked.snapshot.title(seen.origin) or seen.name, member)
        for seen in trace(probe, member)
    ]
    return cells, f"Trace of {_short_place(member) or 'the sample'}"


def varied(checked: CheckedPipeline, address: Address, side: int, token: Token) -> tuple[list[Cell], str]:
    probe = checked.probe(token)
    member = _picked(probe, address)
    draws = variations(probe, member)
    cells = [_cell(seen, side, seen.name, member) for seen in draws]
    if not any(seen.draws for seen in draws):
        return cells[:1], "No random transform lies upstream, so this sample is the same in every epoch."
    return cells, f"{_short_place(member) or 'The sample'} under {len(cells)} draws"


def _short_place(member: Member) -> str:
    """The file and its folder. A cell's tooltip has the whole path."""
    return "/".join(re.split(r"[/\\]", member.place)[-2:])


def _picked(probe: Probe, address: Address) -> Member:
    member = member_at(probe, *address)
    if member is None:
        raise FeedlineError("The picked sample is no longer among this node's rows. Pick another.")
    return member


def _cell(seen: TraceStep, side: int, heading: str, member: Member) -> Cell:
    details = tuple(f"{name} {value}" for name, value in seen.draws)
    return replace(Cell.of(seen.sample, side, heading, member.place), details=details, node=seen.origin)
