"""The CUDA path, against a stand-in that follows torch's documented rules for devices and streams."""

import threading
from contextlib import contextmanager
from dataclasses import dataclass, field
from types import SimpleNamespace

import numpy as np
import pytest

import feedline as fl
from feedline.runtime.operators import device


class Stream:
    def __init__(self, device):
        self.device, self.copies, self.awaited = device, [], []

    def record_event(self):
        return list(self.copies)

    def wait_event(self, event):
        self.awaited += event


class Cuda(threading.local):
    """Each thread starts on GPU 0, and choosing a GPU takes memory on it."""

    Stream = Stream
    current, side = 0, None

    def __init__(self, in_use, defaults):
        self.in_use, self.defaults = in_use, defaults

    def set_device(self, device):
        self.current = device.index
        self.in_use.add(device.index)

    def current_stream(self, device):
        return self.defaults[device.index]

    @contextmanager
    def stream(self, stream):
        before, self.side = SimpleNamespace(index=self.current), stream
        self.set_device(stream.device)
        yield
        self.set_device(before)
        self.side = None


@pytest.fixture
def cuda(monkeypatch):
    cuda = Cuda(set(), [Stream(None), Stream(None)])

    @dataclass(eq=False)
    class Tensor:
        array: np.ndarray = None
        device: object = None
        is_pinned: bool = False
        users: list = field(default_factory=list)

        def pin_memory(self):
            return Tensor(self.array.copy(), is_pinned=True)

        def to(self, device, non_blocking=False):
            if device.type == "mps" and self.array.dtype == np.float64:
                raise TypeError("the MPS framework doesn't support float64")
            assert self.is_pinned or not non_blocking
            cuda.side.copies.append(copy := Tensor(self.array, device))
            return copy

        def record_stream(self, stream):
            self.users.append(stream)

    torch = SimpleNamespace(
        cuda=cuda,
        empty=lambda size, device: Tensor(device=SimpleNamespace(type=device, index=cuda.current)),
        from_numpy=Tensor,
        is_tensor=lambda value: isinstance(value, Tensor),
    )
    monkeypatch.setattr(device, "require", lambda name: torch)
    return cuda


def test_a_rank_uses_only_its_own_gpu_and_waits_for_each_copy(cuda):
    cuda.set_device(SimpleNamespace(index=1))
    ds = fl.arrays({"x": np.arange(4), "seq": [[1], [2, 3], [4], [5]], "name": list("abcd")})
    for number, batch in enumerate(ds.batch(2, ragged="seq").device_queue("cuda")):
        assert batch["x"].array.tolist() == [2 * number, 2 * number + 1]
        for tensor in batch["x"], *batch["seq"]:
            assert tensor.device.index == 1
            assert tensor in cuda.defaults[1].awaited
            assert tensor.users == [cuda.defaults[1]]
    assert cuda.in_use == {1}


def test_a_dtype_that_the_device_lacks_is_named_with_its_column(cuda):
    with pytest.raises(fl.PlanError, match=r"device_queue.*float64.*'price'.*TypeCast"):
        list(fl.arrays({"price": np.ones(2)}).device_queue("mps"))
