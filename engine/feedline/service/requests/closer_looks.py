"""Zoom, Trace and Variations, each of one picked sample."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace

from feedline.document.model.catalog import title_of
from feedline.errors import FeedlineError
from feedline.inspection.preview.sampling import Member, Probe
from feedline.inspection.preview.tracing import TraceStep, trace, variations
from feedline.inspection.views.rendering import Sample
from feedline.service.job import Job
from feedline.service.request import Request, Target
from feedline.service.requests.samples import member_at
from feedline.service.tiles import Tile


@dataclass(frozen=True)
class Picked:
    target: Target
    spread: bool
    address: tuple[int, int]
    """A batch and a member of it, or 0 and a row."""

    def find(self, job: Job) -> tuple[Probe, Member]:
        probe = job.probe(self.target, self.spread)
        member = member_at(probe, *self.address)
        if member is None:
            raise FeedlineError("The picked sample is no longer among this node's rows. Pick another.")
        return probe, member


@dataclass(frozen=True)
class Zoom(Request[tuple[Sample, str]]):
    """The sample at full size with its exact values, and where it came from."""

    picked: Picked

    def answer(self, job: Job) -> tuple[Sample, str]:
        probe, member = self.picked.find(job)
        return probe.render(member), member.place


@dataclass(frozen=True)
class Trace(Request[tuple[list[Tile], str]]):
    picked: Picked
    side: int

    def answer(self, job: Job) -> tuple[list[Tile], str]:
        probe, member = self.picked.find(job)
        nodes = job.document.nodes
        tiles = [
            _tile(
                seen, self.side, title_of(nodes[seen.origin]) if seen.origin in nodes else seen.name, member
            )
            for seen in trace(probe, member)
        ]
        return tiles, f"Trace of {_short_place(member) or 'the sample'}"


@dataclass(frozen=True)
class Variations(Request[tuple[list[Tile], str]]):
    picked: Picked
    side: int

    def answer(self, job: Job) -> tuple[list[Tile], str]:
        probe, member = self.picked.find(job)
        draws = variations(probe, member)
        tiles = [_tile(seen, self.side, seen.name, member) for seen in draws]
        if not any(seen.draws for seen in draws):
            return tiles[:1], "No random transform lies upstream, so this sample is the same in every epoch."
        return tiles, f"{_short_place(member) or 'The sample'} under {len(tiles)} draws"


def _short_place(member: Member) -> str:
    """The file and its folder. A cell's tooltip has the whole path."""
    return "/".join(re.split(r"[/\\]", member.place)[-2:])


def _tile(seen: TraceStep, side: int, heading: str, member: Member) -> Tile:
    details = tuple(f"{name} {value}" for name, value in seen.draws)
    return replace(Tile.of(seen.sample, side, heading, member.place), details=details, node=seen.origin)
