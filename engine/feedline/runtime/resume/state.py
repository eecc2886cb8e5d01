"""The resume state: format version 1."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from feedline.errors import StateError
from feedline.passes.pipeline import Pipeline
from feedline.runtime.resume.identity import Identity
from feedline.runtime.tree import Position

FORMAT = 1


class StateFormat:
    """Writes one pipeline's states, and refuses those of others."""

    def __init__(self, pipeline: Pipeline) -> None:
        self._identity = Identity(pipeline)

    def write(self, first: int, epoch: int, position: Position) -> dict[str, Any]:
        return {
            "format": FORMAT,
            **self._identity.parts,
            "first_epoch": first,
            "epoch": epoch,
            "delivered": position.delivered,
            "layout": position.layout,
            "cursor": list(position.cursor),
        }

    def read(self, state: Mapping[str, Any]) -> tuple[int, int, Position]:
        """The run's first epoch, the epoch it had reached, and how far into that."""
        try:
            if state["format"] > FORMAT:
                raise StateError("the state was saved by a newer Feedline. Upgrade to resume from it.")
            first, epoch, delivered, *cursor = numbers = [
                *(state[key] for key in ("first_epoch", "epoch", "delivered")),
                *state["cursor"],
            ]
            if not all(type(n) is int and -1 <= n < 2**62 for n in numbers) or min(numbers[:3]) < 0:
                raise TypeError
            self._identity.require_same(state)
            return first, epoch, Position(delivered, tuple(cursor), str(state["layout"]))
        except (KeyError, TypeError, IndexError):
            raise StateError(
                "this is not a whole resume state. Pass what run.state_dict() returned."
            ) from None
