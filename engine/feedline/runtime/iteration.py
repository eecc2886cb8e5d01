"""Where in its epochs and repeats an operator is."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from feedline.data import Array
from feedline.ops.dice import Dice, key_of, scramble


def renewed(identities: Array, key: int) -> Array:
    """New identities, unrelated to the old ones."""
    return scramble(identities, key).view(np.int64)


@dataclass(frozen=True)
class Iteration:
    """One pass over an operator's rows."""

    epoch: int = 0
    repetitions: tuple[int, ...] = ()
    """A key for each repeat downstream that is past its first repetition, the nearest first."""

    def within(self, repetition_key: int) -> Iteration:
        return Iteration(self.epoch, (repetition_key, *self.repetitions))

    def identify(self, identities: Array) -> Array:
        """The identities that rows will have once past those repeats.

        Draws use these, so a transform draws the same on either side of a repeat.
        """
        for key in self.repetitions:
            identities = renewed(identities, key)
        return identities

    def dice(self, seed: int, stream: int, identities: Array) -> Dice:
        return Dice.for_rows(key_of(seed, stream, self.epoch), self.identify(identities))

    def key(self, seed: int, stream: int) -> int:
        """For an op that draws once for the whole pass."""
        return key_of(seed, stream, self.epoch, -1, *self.repetitions)
