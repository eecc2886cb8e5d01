"""The resume state: format version 1."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from feedline.errors import StateError
from feedline.passes.pipeline import Pipeline
from feedline.plan import Source, walk
from feedline.plan.blocks import BlockReader
from feedline.runtime.blocks.catalog import catalog_of
from feedline.runtime.partition.ranks import divisible, for_rank
from feedline.runtime.resume.elastic import whole_of
from feedline.runtime.resume.identity import Identity, ops_digest
from feedline.runtime.tree import Position

FORMAT = 1
_MOST_NOTES = 16
_RULE_FOR_RANKS = (
    " It goes on with other ranks only at the same global batch, with on_error='raise', and where nothing "
    "after the shard filters, repeats or reorders rows."
)


class StateFormat:
    """Writes one pipeline's states, and refuses those of others.

    `ranks` is given by whoever divides the pipeline among ranks, and has it stored.
    """

    def __init__(self, pipeline: Pipeline) -> None:
        self._pipeline, self._identity = pipeline, Identity(pipeline)
        nodes = list(walk(pipeline.plan))
        readers = (node.reader for node in nodes if isinstance(node, Source))
        self._catalogs = [catalog_of(reader) for reader in readers if isinstance(reader, BlockReader)]
        self._has_lanes = any(node.has_lanes for node in nodes)
        self._wholes: dict[int, dict[str, Any]] = {}

    def _whole(self, ranks: int) -> dict[str, Any]:
        if self._has_lanes and ranks not in self._wholes:
            whole = whole_of(for_rank(divisible(self._pipeline), ranks, 0))
            self._wholes[ranks] = {"whole": ops_digest(whole.plan), "step": whole.step} if whole else {}
        return self._wholes.get(ranks, {})

    def write(self, first: int, epoch: int, position: Position, ranks: int | None = None) -> dict[str, Any]:
        # A note is true whichever number of the cursor it was made for.
        rows = sorted({row for row in position.cursor if row > 0}, reverse=True) * (not self._has_lanes)
        notes = [each.note(row) for row in rows[:_MOST_NOTES] for each in self._catalogs[:_MOST_NOTES]]
        places = [list(note) for note in dict.fromkeys(tuple(note) for note in notes if note)]
        return {
            "format": FORMAT,
            **self._identity.parts,
            **self._whole(ranks or 1),
            **({"ranks": ranks} if ranks else {}),
            **({"places": places[:_MOST_NOTES]} if places else {}),
            "first_epoch": first,
            "epoch": epoch,
            "delivered": position.delivered,
            "layout": position.layout,
            "cursor": list(position.cursor),
        }

    def read(self, state: Mapping[str, Any], ranks: int | None = None) -> tuple[int, int, Position]:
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
            if (whole := self._whole(ranks or 1)) and state.get("whole") == whole["whole"]:
                self._identity.require_same(state, same_ops=True)
                if not self._identity.has_ops_of(state) or state.get("ranks", 1) != (ranks or 1):
                    return first, epoch, Position(_steps_of(delivered, state["step"], whole["step"]))
            else:
                self._identity.require_same(state, advice=(advice := _RULE_FOR_RANKS * self._has_lanes))
                if delivered and ranks not in (None, before := state.get("ranks", 1)):
                    raise StateError(
                        f"the state is from a run on {before} ranks, which were given other rows. Use as "
                        f"many, or start its epoch again with set_epoch({epoch}).{advice}"
                    )
            for note in state.get("places", ()):
                for catalog in self._catalogs:
                    catalog.learn(note)
            return first, epoch, Position(delivered, tuple(cursor), str(state["layout"]))
        except (KeyError, TypeError, IndexError, ValueError):
            raise StateError(
                "this is not a whole resume state. Pass what run.state_dict() returned."
            ) from None


def _steps_of(delivered: int, old_step: int, step: int) -> int:
    if type(old_step) is not int or not 0 < old_step * max(delivered, 1) < 2**62:
        raise TypeError
    steps, rest = divmod(delivered * old_step, step)
    if rest:
        raise StateError(
            f"the ranks of the state had {delivered * old_step:,} rows in all, which {step} ranks cannot "
            "have had in equal parts. Save states after whole global batches."
        )
    return steps
