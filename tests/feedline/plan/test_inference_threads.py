import threading

import numpy as np

import feedline as fl
from feedline.plan import Node


def test_a_slow_inference_holds_up_no_other_plan():
    entered, release, columns = threading.Event(), threading.Event(), []

    class Slow(Node, internal=True):
        def infer_schema(self):
            entered.set()
            release.wait()

    slow = threading.Thread(target=lambda: Slow().schema)
    other = threading.Thread(target=lambda: columns.extend(fl.arrays({"x": np.arange(3)}).batch(2).schema))
    slow.start()
    entered.wait()
    other.start()
    other.join(20)
    meanwhile = list(columns)
    release.set()
    slow.join()
    other.join()
    assert meanwhile == ["x"]
