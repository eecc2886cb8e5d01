import math
import os
import random

import msgpack
import pytest

from feedline.document.files.loading import read_document
from feedline.service import wire
from feedline_studio import examples
from feedline_studio.panels.bottom import PANELS
from support.hosts import connect

ROUNDS = int(os.environ.get("FEEDLINE_FUZZ", "0")) // 1000
EXAMPLES = (
    sorted(examples.FIRST.parent.glob("*.feedline")) if ROUNDS else [examples.FIRST.with_stem("detection")]
)
ODD = {
    int: [-1, 0, 7, 2**31, 2**63 - 1],
    float: [math.nan, math.inf, -1.0, 0.0, 1e300],
    str: ["", "<b>other</b>"],
    bool: [True, False],
    type(None): [0, "other"],
}


def places(tree):
    for key in tree if isinstance(tree, dict) else range(len(tree)):
        yield tree, key
        if isinstance(tree[key], list | dict):
            yield from places(tree[key])


def mutated(body, rng):
    """A flipped bit rarely gets past the reader, so most get an odd value of the right type instead."""
    if rng.random() < 0.2:
        at = rng.randrange(len(body))
        return body[:at] + bytes([body[at] ^ 1 << rng.randrange(8)]) + body[at + 1 :]
    root = [msgpack.unpackb(body)]
    holder, key = rng.choice(
        [(h, k) for h, k in places(root) if k != 0 or not isinstance(h[k], str) or h is root]
    )
    if isinstance(value := holder[key], list | dict):
        if value:
            del value[rng.choice(list(value)) if isinstance(value, dict) else -1]
    elif isinstance(value, bytes):
        holder[key] = b"\xff" * len(value)
    else:
        holder[key] = rng.choice(ODD.get(type(value), [None]))
    return msgpack.packb(root[0])


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda path: path.stem)
def test_mutated_replies_give_errors_and_the_editor_goes_on(user, quick_engines, monkeypatch, example):
    rng, receive, said, mutating = random.Random(ROUNDS), wire.Receiver.receive, [], [True]

    def changed(self):
        kind, number, body = receive(self)
        return kind, number, mutated(body, rng) if mutating and rng.random() < 0.7 else body

    def look_at_everything():
        user.window.bridge.refresh()
        for title in PANELS:
            user.window.show_panel(title)
            user.settle()
            user.window.grab()

    connect(user)
    user.begin(document := read_document(example), document.outputs[0].id)
    user.session.message.connect(said.append)
    monkeypatch.setattr(wire.Receiver, "receive", changed)
    for _ in range(ROUNDS or 2):
        user.window.run()
        look_at_everything()
        user.session.select([rng.choice(document.order)])
    assert any("reply" in each for each in said)

    mutating.clear()
    user.session.select([document.outputs[0].id])
    user.window.bridge.refresh()
    samples = user.window.show_panel("Samples")
    user.settle()
    assert samples.grid.cells and user.session.document is document
    assert not any(user.session.status(node).error for node in document.nodes)
