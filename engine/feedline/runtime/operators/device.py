"""device_queue: rows as torch tensors, moved to their device on the tree's thread ahead of use."""

from __future__ import annotations

from collections.abc import Generator
from contextlib import closing, nullcontext
from typing import Any

from feedline._extras import require
from feedline.data import Chunk, TensorList, Value
from feedline.errors import FeedlineError, PlanError
from feedline.plan import DeviceQueue
from feedline.runtime.scheduling.channel import Marker

_MOVED = "#moved"


def as_tensor(value: Value) -> Any:
    """Without a copy. A TensorList becomes a list of tensors, and text becomes `str` or lists of it."""
    if isinstance(value, TensorList):
        return [as_tensor(element) for element in value]
    if value.dtype.kind not in "biufc":
        return value.tolist()
    # torch takes only the machine's byte order, and only one of the C types that have the same size.
    plain = f"{value.dtype.kind}{value.itemsize}"
    return require("torch").from_numpy(value.astype(plain, copy=False).view(plain))


class _Moved:
    nbytes = 0
    """The queue counts these rows, not their bytes."""

    def __init__(self, row: dict[str, Any], copied: Any) -> None:
        self.row, self.copied = row, copied
        """The latter is a CUDA event that fires once the copy is done."""


class DeviceTransfer:
    def __init__(self, node: DeviceQueue) -> None:
        self._node = node
        try:
            self._torch = require("torch")
            # "cuda" means a thread's current GPU, so the caller's is settled here.
            self._device = self._torch.empty(0, device=node.device).device
        except FeedlineError as error:
            raise error.at(node.kind, node.origin) from None
        except Exception as error:
            reason = f"torch cannot use the device {node.device!r}: {str(error).splitlines()[0]}"
            raise PlanError(reason, node=node.kind, origin=node.origin) from None
        self._stream = self._torch.cuda.Stream(self._device) if self._device.type == "cuda" else None

    def moved(self, items: Generator[Chunk | Marker, None, None]) -> Generator[Chunk | Marker, None, None]:
        with closing(items):
            if self._stream is not None:  # or leaving the stream would take memory on GPU 0, in every rank
                self._torch.cuda.set_device(self._device)
            for item in items:
                if isinstance(item, Marker):
                    yield item
                    continue
                for position in range(len(item)):
                    with nullcontext() if self._stream is None else self._torch.cuda.stream(self._stream):
                        row = {name: self._cell(name, value) for name, value in item.row(position).items()}
                    copied = None if self._stream is None else self._stream.record_event()
                    yield item.slice(position, position + 1).with_columns({_MOVED: [_Moved(row, copied)]})

    def row(self, chunk: Chunk, position: int) -> dict[str, Any]:
        """On the consumer's thread, whose stream must wait for the copy and then owns the memory."""
        moved: _Moved = chunk.columns[_MOVED][position]
        if moved.copied is not None:
            stream = self._torch.cuda.current_stream(self._device)
            stream.wait_event(moved.copied)
            for value in moved.row.values():
                for tensor in value if isinstance(value, list) else [value]:
                    if self._torch.is_tensor(tensor):
                        tensor.record_stream(stream)
        return moved.row

    def _cell(self, name: str, value: Value) -> Any:
        try:
            return self._move(as_tensor(value))
        except TypeError as error:  # Apple's GPUs have no float64
            reason = (
                f"{self._node.device} cannot hold the {value.dtype} of the column {name!r}. Add a TypeCast."
            )
            raise PlanError(reason, node=self._node.kind, origin=self._node.origin) from error

    def _move(self, value: Any) -> Any:
        if isinstance(value, list):
            return [self._move(item) for item in value]
        if not self._torch.is_tensor(value):
            return value
        if self._stream is None:
            return value.to(self._device)
        return value.pin_memory().to(self._device, non_blocking=True)
