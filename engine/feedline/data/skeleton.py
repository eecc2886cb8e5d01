"""How the points of a pose belong together."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from feedline.errors import PlanError

_SIDE = re.compile(r"left|right|(?<![a-z])[lr](?![a-z])")
_OTHER_SIDE = {"left": "right", "right": "left", "l": "r", "r": "l"}


@dataclass(frozen=True)
class Skeleton:
    """Points are counted from 0. Any part may be empty."""

    names: tuple[str, ...] = ()
    edges: tuple[tuple[int, int], ...] = ()
    """The pairs of points that previews join."""
    flip: tuple[int, ...] = ()
    """For each point, the one that takes its place in a mirror image."""

    @classmethod
    def of(
        cls, names: Iterable[str] = (), edges: Iterable[Sequence[int]] = (), flip: Iterable[int] = ()
    ) -> Skeleton:
        """A checked one. Without `flip`, names such as left_eye and right_eye, or LHip and RHip, pair up."""
        names, flip = tuple(map(str, names)), tuple(map(int, flip))
        flip = flip or _mirrored(names)
        joined = tuple((int(a), int(b)) for a, b in edges)
        if sorted(flip) != list(range(len(flip))) or len(flip) < len(names) or (names and flip[len(names) :]):
            count = len(names or flip)
            raise PlanError(f"flip must list each point from 0 to {count - 1} once, not {list(flip)}.")
        for edge in joined:
            if min(edge) < 0 or (flip and max(edge) >= len(flip)):
                raise PlanError(f"the edge {list(edge)} joins a point that is not there. Count them from 0.")
        return cls(names, joined, flip)

    @property
    def sides(self) -> list[int]:
        """For each point, 1 on the left, -1 on the right and 0 for one that has no partner."""
        # Of two partners' names the left one sorts first. Without names, the first of them is taken for it.
        order: Sequence[Any] = [name.lower() for name in self.names] or range(len(self.flip))
        return [(order[other] > order[n]) - (order[other] < order[n]) for n, other in enumerate(self.flip)]


def _mirrored(names: Sequence[str]) -> tuple[int, ...]:
    keys = [re.sub(r"(?<=[A-Za-z])(?=[A-Z][a-z])|(?<=[a-z])(?=[A-Z])", "_", name).lower() for name in names]
    places = {key: number for number, key in enumerate(keys)}
    if len(places) < len(keys):
        return tuple(range(len(keys)))
    return tuple(places.get(_SIDE.sub(lambda side: _OTHER_SIDE[side[0]], k), n) for n, k in enumerate(keys))
