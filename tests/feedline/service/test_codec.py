import dataclasses
import io
import pickle
import random
from collections.abc import Callable
from pathlib import Path
from typing import Any, get_args

import msgpack
import numpy as np
import pytest

from feedline.data import Failure, Schema, TensorSpec
from feedline.document.model.graph import Document, Wire
from feedline.inspection.views.rendering import render
from feedline.service import codec, wire
from feedline.service.codec import NotPlainError, decode, encode
from feedline.service.request import EngineError, Request, Snapshot, Target
from feedline.service.requests.samples import Page
from feedline.service.server import import_requests
from feedline.service.tiles import Thumbnail, Tile
from support.pictures import picture
from support.previews import classification


def check_plain(annotation, seen):
    codec.reader(annotation)
    if annotation in seen:
        return
    seen.add(annotation)
    inner = [each for each in get_args(annotation) if not isinstance(each, str | int) and each is not ...]
    if isinstance(annotation, type) and (
        dataclasses.is_dataclass(annotation) or hasattr(annotation, "_fields")
    ):
        kinds = (each for each in codec.descendants(annotation) if each.__module__.startswith("feedline."))
        inner = [each for kind in {annotation, *kinds} for each in codec.field_types(kind).values()]
    for each in () if "numpy" in str(getattr(annotation, "__origin__", "")) else inner:
        check_plain(each, seen)


def test_every_request_reply_and_report_is_declared_as_plain_data():
    import_requests()
    kinds = [
        each for each in codec.descendants(Request) if each.__module__.startswith("feedline.service.requests")
    ]
    assert len(kinds) > 20
    seen = set()
    for kind in filter(dataclasses.is_dataclass, kinds):
        for annotation in (kind, *kind.outcome_types().values()):
            check_plain(annotation, seen)
    assert {Tile, TensorSpec, Document} & seen >= {Tile, Document}


def test_a_reply_that_holds_a_function_is_caught():
    reply = dataclasses.make_dataclass("Reply", [("then", list[Callable[[], int]])])
    with pytest.raises(NotPlainError):
        check_plain(tuple[reply, ...], set())
    with pytest.raises(NotPlainError, match="function is not plain data"):
        encode(reply([lambda: 1]))


def test_a_document_crosses_with_every_value_as_it_was():
    odd = {
        "big": 10**30,
        "floats": [1.0, float("inf"), -0.0],
        "flag": True,
        "one": 1,
        "name": "a\udcff猫",
        "x": {},
    }
    document = classification(Path("/data")).replace(extra=odd, folder=Path("/a b"))
    back = decode(encode(Snapshot(document, False, 3)), Snapshot)
    assert (back.document, back.trusted, back.generation) == (document, False, 3)
    assert (repr(back.document.extra), back.document.folder) == (repr(odd), Path("/a b"))


@pytest.mark.parametrize("annotation", [Path | str, str | Path, Any])
@pytest.mark.parametrize("place", ["s3://bucket/a.parquet", "/a.parquet", Path("/a.parquet")])
def test_a_url_is_not_taken_for_a_path(place, annotation):
    assert decode(encode([place]), list[annotation]) == [place]


def test_what_stays_behind_is_only_causes_and_a_roles_own_objects():
    spec = TensorSpec(np.dtype(str), (-1,), "tokens", class_names=("a",)).with_details(
        hop=160, model=object()
    )
    assert dict(decode(encode(Schema({"x": spec})), Schema)) == {"x": spec.replace(details=(("hop", 160),))}
    assert decode(encode(Failure("bad", "a.jpg", cause=KeyError())), Failure).cause is None


@pytest.mark.parametrize("dtype", ["uint8", ">i4", "float16", "complex64", "bool", "U3"])
def test_arrays_cross_exactly(dtype):
    array = np.arange(24).reshape(2, 3, 4).astype(dtype).transpose(2, 0, 1)
    np.testing.assert_array_equal(decode(encode(array), np.ndarray), array, strict=True)


def test_on_a_network_only_thumbnails_are_lossy():
    ramp = np.broadcast_to(np.arange(128, dtype=np.uint8)[:, None, None] * 2, (128, 128, 3))
    data = encode(Thumbnail(ramp), lossy=True)
    assert len(data) < ramp.size / 10
    assert np.abs(decode(data, Thumbnail).rgb.astype(int) - ramp).max() < 6
    assert (decode(encode(ramp, lossy=True), np.ndarray) == ramp).all()


@pytest.mark.parametrize(
    ("data", "annotation"),
    [
        (pickle.dumps(Target("a")), Target),
        (encode(Target("a")), EngineError),
        (encode(Target(5)), Target),
        (encode(Target("a")), Any),
        (msgpack.packb(["record", "pathlib:Path", {}]), Request),
        (msgpack.packb(["array", "|O", [1], bytes(8)]), np.ndarray),
        (msgpack.packb(["array", "<f4", [9, 9], bytes(8)]), np.ndarray),
        (encode(Document(wires=(Wire("a", "out", "b", "in"),))), Document),
        (b"\x91" * 100_000, Any),
    ],
    ids=range(9),
)
def test_what_was_not_asked_for_is_refused(data, annotation):
    with pytest.raises(NotPlainError):
        decode(data, annotation)


def page():
    schema = Schema(
        {"image": TensorSpec(role="image"), "label": TensorSpec(class_names=("a", "b"), role="label")}
    )
    tile = Tile.of(render({"image": picture(70, 70), "label": np.array(1)}, schema), 70)
    return Page((0, 0), (tile,), schema, False, 1)


def mutated(data, rng):
    at = rng.randrange(len(data))
    return data[:at] + rng.randbytes(rng.randrange(3)) + data[at + rng.randrange(1, 3) :]


def test_a_mutated_reply_is_a_page_or_an_error():
    rng, data, refused = random.Random(0), encode(page(), lossy=True), 0
    for _ in range(1000):
        try:
            assert isinstance(decode(mutated(data, rng), Page), Page)
        except NotPlainError:
            refused += 1
    assert refused > 50


def sent(*values, **options):
    sender = wire.Sender(pipe := io.BytesIO(), **options)
    for number, value in enumerate(values):
        sender.send("result", number, value)
    return pipe.getvalue()


def test_damage_on_the_way_never_passes_for_a_message():
    rng, data = random.Random(0), sent(Target("node"))
    for changed in {mutated(data, rng) for _ in range(500)}:
        if not changed.startswith(data):
            with pytest.raises((wire.DamagedError, EOFError)):
                wire.Receiver(io.BytesIO(changed)).receive()


@pytest.mark.parametrize("room", [10**6, 10])
def test_a_vocabulary_is_sent_once_for_as_long_as_there_is_room(monkeypatch, room):
    monkeypatch.setattr(wire, "_KEPT_NAMES_BYTES", room)
    specs = [TensorSpec(class_names=tuple(f"{stem}{k}" for k in range(500))) for stem in "abab"]
    receiver = wire.Receiver(io.BytesIO(data := sent(*specs)))
    assert [receiver.decode(receiver.receive()[2], TensorSpec) for _ in specs] == specs
    assert data.count(b"a499") == (1 if room > 10 else 2)


@pytest.mark.parametrize("network", [False, True])
def test_the_size_limit_holds_on_both_ends_even_for_what_compresses_well(monkeypatch, network):
    fits, too_large = (sent(bytes(count), over_network=network) for count in (5000, 5001))
    assert (len(fits) < 200) == network
    monkeypatch.setattr(wire, "MAX_MESSAGE_BYTES", len(encode(bytes(5000))))
    assert sent(bytes(5000), over_network=network) == fits
    assert decode(wire.Receiver(io.BytesIO(fits)).receive()[2], bytes) == bytes(5000)
    with pytest.raises(NotPlainError, match="at most"):
        sent(bytes(5001), over_network=network)
    with pytest.raises(wire.DamagedError):
        wire.Receiver(io.BytesIO(too_large)).receive()


def test_the_names_that_both_ends_keep_are_limited_too(monkeypatch):
    names = [tuple(f"{stem}{k}" for k in range(100)) for stem in "ab"]
    data = sent(names)
    monkeypatch.setattr(wire, "MAX_MESSAGE_BYTES", 2 * len(encode(names[0])) - 1)
    with pytest.raises(NotPlainError, match="at most"):
        sent(names)
    with pytest.raises(wire.DamagedError):
        wire.Receiver(io.BytesIO(data)).receive()


def test_a_value_that_is_too_deep_is_refused_like_any_other_that_cannot_be_sent():
    deep = []
    for _ in range(5000):
        deep = [deep]
    with pytest.raises(NotPlainError):
        encode(deep)
