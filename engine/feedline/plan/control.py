"""Nodes that decide how often, and where, rows are delivered."""

from __future__ import annotations

from functools import cached_property
from typing import Any

from feedline.errors import PlanError
from feedline.ops import PathLike, param
from feedline.ops.dice import key_of
from feedline.plan.node import ENDLESS, Node, PassesColumnsOn, rewrite, walk
from feedline.plan.row_maps import Repeated, RowMap
from feedline.storage.urls import refuse_url


class Repeat(PassesColumnsOn, kind="repeat"):
    """Go through the rows several times in each epoch, with new random draws each time."""

    category = "Rows"
    changes_count = True
    count: int = param("How many times, or -1 for no end.", default=-1, initial=2, minimum=-1)

    def validate(self) -> None:
        if self.count == 0:
            raise PlanError("count must be at least 1, or -1 for no end.")

    @property
    def row_map(self) -> RowMap:
        return Repeated()

    @property
    def does_nothing(self) -> bool:
        return self.count == 1

    @cached_property
    def height(self) -> int:
        """How many repeats lie upstream. It keeps the repetitions of nested repeats apart."""
        paths: dict[int, int] = {}
        for node in walk(self.input):
            below = max((paths[id(child)] for child in node.inputs), default=0)
            paths[id(node)] = below + (isinstance(node, Repeat) and node.count != 1)
        return paths[id(self.input)]

    def repetition_key(self, number: int) -> int:
        """What is mixed into the identities of the rows of that repetition."""
        return key_of(-2, self.height, number)

    def infer_size(self) -> int | None:
        size = self.input.size
        if self.count == -1:
            return 0 if size == 0 else ENDLESS
        return size if size is None or size == ENDLESS else size * self.count


class EpochControl(Node, kind="epoch_control", internal=True):
    """A repeat that lets the end of each pass through, which is how a loop sees epochs end."""

    count: int = param("How many epochs, or -1 for no end.", minimum=-1)


class Cache(Node, kind="cache"):
    """Keep the rows of the first epoch, so that what lies upstream runs once."""

    category = "Delivery"
    directory: PathLike | None = param(
        "A folder to keep them in, across runs. Empty keeps them in memory.", default=None, editor="folder"
    )
    memory: dict[Any, Any] | None = param(default=None, hidden=True, kw_only=True)
    """The rows held in memory. Copies made by passes share it, so that it outlives a run."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **{"memory": {}, **kwargs})

    def validate(self) -> None:
        refuse_url(self.directory, "a cache's folder")

    def __getstate__(self) -> dict[str, Any]:
        return {**super().__getstate__(), "memory": {}}


def without_caches(plan: Node) -> Node:
    """For a look at the rows, which must neither fill a cache nor be served from one."""
    return rewrite(plan, lambda node: node.input if isinstance(node, Cache) else node)


class DeviceQueue(Node, kind="device_queue"):
    """Deliver torch tensors on a device, copied there ahead of use. It must be the last op."""

    category = "Delivery"
    device: str = param("A torch device, such as cpu, cuda or cuda:1.", default="cpu")
    prefetch: int = param("How many batches wait on the device.", default=2, minimum=1)
