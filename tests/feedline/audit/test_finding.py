"""Finding rows by their measures. What a scan finds is what the Filter made from it keeps."""

import numpy as np
import pytest

import feedline as fl
from feedline import text, transforms
from feedline import vision as v
from feedline.document.model import edits
from feedline.document.model.catalog import new_node
from feedline.document.model.excluding import with_excluded
from feedline.document.model.graph import Wire
from feedline.inspection.cancel import Cancel
from feedline.inspection.finding import blocks
from feedline.inspection.finding.filter_code import filter_code
from feedline.inspection.finding.matching import Matches
from feedline.inspection.finding.query import PATHS, Condition, Field, Query
from feedline.inspection.preview.picking import picked
from feedline.inspection.preview.sampling import Probe
from feedline.inspection.reading import RowStream
from feedline.inspection.statistics.cards import cards
from feedline.inspection.statistics.scan import Scan
from feedline.ops.stored_function import StoredFunction
from support.dirty import jpeg, scene
from support.documents import dataset_of
from support.previews import drawn, photo_folder, source_of

ODD = ["it's", 'a "b"\n{x}', "\\", "'); import os #", "x" * 300, "Straße"]


def found(probe, query):
    measuring = blocks.Measuring(probe)
    matches = Matches(query, measuring.measures)
    for block in measuring.blocks(matches.columns, RowStream(probe.pipeline.options, Cancel())):
        matches.add(block)
    return matches.in_order()


def every_kind():
    rng = np.random.default_rng(0)
    rows = []
    for number in range(40):
        count, side = int(rng.integers(0, 4)), int(rng.integers(16, 40))
        corners = rng.uniform(0, 8, (count, 2))
        rows.append(
            {
                "number": number,
                "class": np.int32(number % 3),
                "x y": np.float32(np.nan if number == 5 else rng.normal()),
                "len": ODD[number % 6],
                "text": "word " * number,
                "soft": np.eye(4, dtype=np.float32)[number % 4],
                "tokens": rng.integers(0, 9, number % 7 + 1),
                "file": np.frombuffer(jpeg(scene(number, side, 24)), np.uint8),
                "image": rng.integers(0, 9 + 6 * number, (side, 20, 3)).astype(np.uint8),
                "audio": (rng.normal(0, 0.02 * number, 400 + number) * (number % 5 > 0)).astype(np.float32),
                "mask": rng.integers(0, 1 + number % 4, (side, 20)).astype(np.uint8),
                "boxes": np.hstack([corners, corners + rng.uniform(1, 8, (count, 2))]).astype(np.float32),
            }
        )
    roles = {"class": "label", "soft": "label", "file": "encoded_image"}
    roles |= {name: name for name in ("tokens", "image", "mask", "boxes", "audio")}
    return fl.generator(rows).with_roles(roles)


def test_every_plot_finds_the_rows_that_its_filter_keeps():
    ds = every_kind()
    probe = Probe(ds._pipeline)
    measures = blocks.Measuring(probe).measures
    queries = [Query(search="STRASSE"), Query(search="'); IMPORT")]
    for card in cards(Scan(ds._pipeline, Cancel()).in_order()[0]):
        if card.topic == "sample rates":  # a decoded column has one
            continue
        field = Field(card.column, card.measure)
        assert field in measures, card.topic
        queries += [Query((Condition(field, "", (key,)),)) for key in card.keys]
        for edges in (each.edges for each in card.series):
            queries.append(Query((Condition(field, "", (), edges[0], edges[len(edges) // 2]),)))
    queries.append(Query((queries[-1].conditions[0], queries[-3].conditions[0]), "word word"))
    for query in queries:
        rows = found(probe, query)[0].tolist()
        assert rows, query
        for drop in (False, True):
            code, columns = filter_code(query, measures, drop)
            kept = [int(row["number"]) for row in ds.filter(StoredFunction(code), columns)]
            assert kept == [number for number in range(40) if (number in rows) != drop], code


def test_a_bar_finds_as_many_rows_as_it_counts():
    ds = every_kind().project(["class", "soft", "len", "x y", "text"])
    probe = Probe(ds._pipeline)
    for card in cards(Scan(ds._pipeline, Cancel()).in_order()[0]):
        field = Field(card.column, card.measure)
        bars = [(Condition(field, "", (key,)), n) for key, (_, n) in zip(card.keys, card.bars, strict=True)]
        for each in card.series:
            bars += [(Condition(field, "", (), *each.edges[k : k + 2]), n) for k, n in enumerate(each.counts)]
        assert [len(found(probe, Query((bar,)))[0]) for bar, _ in bars] == [count for _, count in bars]


def test_sorting_puts_rows_without_a_value_with_the_largest():
    probe = Probe(fl.arrays({"x": np.array([2, np.nan, 1, 2, 0])})._pipeline)
    orders = (found(probe, Query(order=Field("x", "value"), descending=down))[0].tolist() for down in (0, 1))
    assert list(orders) == [[4, 2, 0, 3, 1], [1, 0, 3, 2, 4]]


@pytest.mark.parametrize("filtered", [False, True])
def test_found_rows_are_shown_as_training_gets_them(tmp_path, filtered):
    ds = fl.image_folder(photo_folder(tmp_path / "p", 5)).shuffle().map([v.Decode(), v.RandomCrop(8)])
    ds = ds.filter(lambda image: image.sum() % 3 > 0, "image") if filtered else ds
    probe, rows = Probe(ds._pipeline), list(ds)
    positions, identities = (each.tolist() for each in found(probe, Query(search="bee", order=PATHS)))
    members = picked(probe, positions, identities)
    assert len(members) == sum(row["label"] == 1 for row in rows) > 1
    assert [each.place for each in members] == sorted(each.place for each in members)
    assert [each.values["image"].tobytes() for each in members] == [
        rows[k]["image"].tobytes() for k in positions
    ]


@pytest.mark.parametrize(("room", "passes"), [(2**20, 1), (100, 2)])
def test_only_the_columns_asked_for_are_read_and_only_once_if_there_is_room(
    tmp_path, monkeypatch, room, passes
):
    monkeypatch.setattr(blocks, "KEPT_BYTES", room)
    ds = fl.image_folder(photo_folder(tmp_path / "p", 5)).map(v.Decode())
    probe, reader, asked = Probe(ds._pipeline), ds.plan.input.reader, []
    assert blocks.Measuring(probe).measures
    read = reader.read
    monkeypatch.setattr(
        reader, "read", lambda rows, names: asked.extend([*names] * len(rows)) or read(rows, names)
    )
    for label in (0, 2):
        query = Query((Condition(Field("label", "value"), "", (label,)),))
        assert found(probe, query)[0].tolist() == list(range(5 * label, 5 * label + 5))
    assert asked == ["label"] * 15 * passes


def test_rows_that_are_zipped_are_excluded_with_their_partners(tmp_path):
    for name in "ab":
        (tmp_path / name).write_text("0\n1\n2\n")
    document = drawn(source_of("text_lines", tmp_path / "a"), "zip", "output")
    other = drawn(source_of("text_lines", tmp_path / "b"), ("rename", {"names": {"text": "other"}}))
    document, (_, renamed) = edits.paste(document, other)
    document = edits.connect(document, Wire(renamed, "out", "zip", "in"))
    alone = new_node(document, "output", name="alone")
    document = edits.connect(edits.add(document, alone), Wire("text_lines", "out", alone.id, "in"))
    document = with_excluded(document, "text_lines", ["row 1"])
    rows = [
        [list(map(str, row.values())) for row in dataset_of(document, name)] for name in ("output", "alone")
    ]
    assert rows == [[["0", "0"], ["2", "2"]], [["0"], ["2"]]]


@pytest.mark.parametrize("padding", [None, "PadEnd"])
def test_a_bar_of_token_lengths_finds_its_rows_without_their_padding(padding):
    words = fl.arrays({"text": ["a b c", "a", "b c a", "a b c a b"]}).map(text.WhitespaceTokenizer())
    ids = words.map(text.Lookup(words.build_vocab(["text"], special_tokens=["<pad>"])))
    ds = ids.map(transforms.PadEnd([8], 0)) if padding else ids
    statistics, _ = Scan(ds._pipeline, Cancel()).in_order()
    (card,) = (each for each in cards(statistics) if each.topic == "length in tokens")
    assert card.series[0].mean == 3
    three = Condition(Field("text", card.measure), "", (), 3, 4)
    assert found(Probe(ds._pipeline), Query((three,)))[0].tolist() == [0, 2]
