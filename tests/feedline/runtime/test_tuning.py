"""What autotune decides, given the costs and waits that it sees."""

from itertools import count, product
from types import SimpleNamespace

import numpy as np
import pytest

from feedline.data import Chunk
from feedline.plan.options import Options
from feedline.runtime.context import Context
from feedline.runtime.scheduling import channel
from feedline.runtime.scheduling.stage import Stage


def test_rows_in_flight_open_no_batch_that_they_hardly_fill():
    for workers, rows, batch in product([1, 2, 16], range(1, 70), [1, 7, 64]):
        stage = Stage(Context(Options(workers=workers)))
        stage.rows = rows
        chosen, tasks = stage.rows_within(batch), {1: 2, 2: 4, 16: 24}[workers]
        assert max(rows // 2 - 1, 1) <= chosen <= rows
        if tasks * rows >= 4 * batch:
            assert chosen == rows
        elif chosen > 1 and rows < batch:
            assert (tasks * chosen) // batch < max((tasks * rows) // batch, 1)


@pytest.mark.parametrize(("seconds", "room"), [(0.001, 2), (1, 4)])
def test_the_queue_grows_for_a_consumer_that_stalls_but_not_for_a_burst(monkeypatch, seconds, room):
    clocks = SimpleNamespace(monotonic=count(0, seconds).__next__, perf_counter=float, thread_time=float)
    monkeypatch.setattr(channel, "time", clocks)
    queue = channel.Channel(Context(Options(), tuned=True))
    chunk = Chunk.from_source({"x": np.empty((1, 2**22), np.uint8)}, np.arange(1))

    def items_until_full():
        put, taken = 0, []
        queue._changed.wait = lambda: taken.append(queue.get())
        while not taken:
            queue.put(chunk)
            put += 1
        return put

    assert items_until_full() == 2
    queue.get()
    queue._changed.wait = lambda _: queue.put(channel.Marker.END_OF_DATA)
    queue.get()
    assert items_until_full() == room


@pytest.mark.parametrize(("working", "load"), [(0.09, 0.9), (0, 0)])
def test_a_busy_consumer_is_told_from_one_that_waits(monkeypatch, working, load):
    clocks = SimpleNamespace(perf_counter=count(0, 0.1).__next__, thread_time=count(5, working).__next__)
    monkeypatch.setattr(channel, "time", clocks)
    queue = channel.Channel(context := Context(Options()))
    for _ in range(3):
        queue.put(channel.Marker.END_OF_DATA)
        queue.get()
    assert context.consumer_load == pytest.approx(load)
