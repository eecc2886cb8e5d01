import json
import math
import os
import shutil
from pathlib import Path

import numpy as np
import pytest

import feedline as fl
from feedline import limits, text
from feedline.document.building.builder import Builder
from feedline.document.files import file_format
from feedline.document.files.loading import parse_document, read_document
from feedline.document.files.saving import document_bytes, write_document
from feedline.document.model import edits
from feedline.export import export
from support.documents import chain, extend, numbers, random_pipeline, sentences, two_epochs
from support.rows import assert_same_rows, column

SAMPLES = Path(__file__).parent / "fixtures"
CASES = Path(__file__).parents[2] / "conformance" / "corpus" / "cases"


def sample():
    return json.loads((SAMPLES / "version_1.feedline").read_bytes())


@pytest.mark.parametrize("seed", range(15))
def test_a_saved_pipeline_loads_to_the_same_bytes_and_saves_to_the_same_file(tmp_path, seed):
    dataset, path = random_pipeline(np.random.default_rng(seed)), tmp_path / "a.feedline"
    dataset.save(path)
    saved, loaded = path.read_bytes(), fl.load(path, trust=True)
    assert two_epochs(loaded) == two_epochs(dataset)
    assert document_bytes(read_document(path), path) == saved
    dataset.save(path)
    assert path.read_bytes() == saved


def test_ragged_columns_plain_rows_and_sentencepiece_models_are_saved(tmp_path):
    lines = fl.arrays({"text": ["one two", "three"], "r": [np.arange(2.0), np.arange(3.0)]})
    pieces = lines.map(text.SentencePieceTokenizer(lines.build_sentencepiece_vocab("text", 20)), "text")
    dataset = fl.zip(pieces, fl.generator([(np.float16(1), "a"), (np.float16(2), "b")], ["x", "y"]))
    dataset.save(tmp_path / "a.feedline")
    assert_same_rows(fl.load(tmp_path / "a.feedline", trust=True), dataset)


def test_version_1_still_gives_its_rows_and_is_saved_back_as_it_was():
    path = SAMPLES / "version_1.feedline"
    assert column(fl.load(path, output="train", trust=True), "text") == [[[1, 2], [1, 0]]]
    assert column(fl.load(path, output="raw"), "text") == ["a cat", "the dog", "the cat"]
    assert document_bytes(read_document(path), path) == path.read_bytes()


def test_migrations_run_in_order_on_older_files(monkeypatch):
    monkeypatch.setattr(
        file_format, "MIGRATIONS", [lambda d: {**d, "a": 1}, lambda d: {**d, "a": d["a"] + 1}]
    )
    saved = json.loads(document_bytes(file_format.from_data(sample())))
    assert (saved["version"], saved["a"]) == (3, 2)


def test_unknown_types_and_keys_are_saved_back_whole():
    data = sample() | {"future": {"a": [1]}}
    data["nodes"].append({"id": "odd", "type": "odd", "params": {"p": "x/y"}, "position": [0, 0], "extra": 1})
    data["wires"].append(
        {"source": "lookup", "source_port": "out", "target": "odd", "target_port": "z", "w": 2}
    )
    document = parse_document(json.dumps(data).encode(), SAMPLES)
    assert json.loads(document_bytes(document, SAMPLES / "a.feedline")) == data


def test_odd_text_and_numbers_survive_as_standard_json():
    document = chain(("Fill", {"fill_value": -math.inf}), ("AddToken", {"token": 'é"\\\n\udc80\u2028'}))
    assert b"Infinity" not in document_bytes(document)
    assert parse_document(document_bytes(document)) == document


def test_a_project_folder_can_be_moved(tmp_path):
    (project := tmp_path / "project" / "~data").mkdir(parents=True)
    write_document(chain(numbers(project), "output"), project.parent / "a.feedline")
    moved = shutil.move(project.parent, tmp_path / "elsewhere")
    assert len(fl.load(Path(moved, "a.feedline"))) == 10


@pytest.mark.skipif(os.name == "nt", reason="links need a privilege")
def test_a_file_finds_its_data_by_whichever_link_it_is_saved_and_opened(tmp_path):
    (real := tmp_path / "deep" / "down").mkdir(parents=True)
    (tmp_path / "link").symlink_to(real)
    write_document(chain(numbers(tmp_path), "output"), tmp_path / "link" / "a.feedline")
    assert len(fl.load(real / "a.feedline")) == len(fl.load(tmp_path / "link" / "a.feedline")) == 10


def test_a_full_disk_leaves_the_old_file_and_its_data(tmp_path, monkeypatch):
    def full(descriptor):
        raise OSError(28, "No space left on device")

    fl.arrays({"x": [1, 2]}).save(tmp_path / "a.feedline")
    monkeypatch.setattr(os, "fsync", full)
    for dataset in (fl.arrays({"x": [3]}), fl.arrays({"x": [1, 2]}).take(1)):
        with pytest.raises(fl.DocumentError, match="No space left"):
            dataset.save(tmp_path / "a.feedline")
    assert column(fl.load(tmp_path / "a.feedline"), "x") == [1, 2]


def test_several_outputs_need_a_name_and_a_fault_elsewhere_does_not_matter(tmp_path):
    document = extend(chain(sentences(tmp_path), "output"), None, "take", ("output", {"name": "broken"}))
    write_document(document, tmp_path / "a.feedline")
    with pytest.raises(fl.DocumentError, match="'output', 'broken'"):
        fl.load(tmp_path / "a.feedline")
    assert len(list(fl.load(tmp_path / "a.feedline", output="output"))) == 3


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"version": 99, "nodes": "of another form"}, "newer Feedline"),
        ({"format": "other"}, "neither"),
        ({"nodes": [{"id": 1}]}, r"nodes\[0\].id"),
        ({"nodes": [{"id": "a", "type": "take"}] * 2}, "used twice"),
        ({"nodes": []}, "not in the file"),
        ({"nodes": [{}] * (limits.MAX_DOCUMENT_NODES + 1)}, "more than 10000 nodes"),
        ({"deep": json.loads("[" * 200 + "]" * 200)}, "nested too deeply"),
        (b"[" * 100_000, "nested too deeply"),
        (b'{"a": 1, "a": 2}', "comes twice"),
        (b'{"a":\n', "line 2"),
        (b"\x80\x04pickle", "not JSON"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_that_cannot_be_opened_is_named_with_the_reason(tmp_path, change, words):
    path = tmp_path / "a.feedline"
    path.write_bytes(change if isinstance(change, bytes) else json.dumps(sample() | change).encode())
    with pytest.raises(fl.DocumentError, match=f"a.feedline.*{words}"):
        fl.load(path)


def test_a_file_past_the_size_limit_is_refused(tmp_path):
    with (tmp_path / "a.feedline").open("wb") as file:
        file.truncate(limits.MAX_DOCUMENT_BYTES + 1)
    with pytest.raises(fl.DocumentError, match="larger than 64 MiB"):
        fl.load(tmp_path / "a.feedline")


def mutated(rng, data):
    """One value, anywhere in the JSON, removed or replaced by an odd one or by another of the file."""
    places, pending = [], [data]
    while pending:
        holder = pending.pop()
        for key in holder if isinstance(holder, dict) else range(len(holder)):
            places.append((holder, key))
            pending += [holder[key]] if isinstance(holder[key], dict | list) else []
    (holder, key), (other, other_key) = (places[k] for k in rng.integers(len(places), size=2))
    odd = [None, True, -1, 0, 2**70, 1e308, "", "\0", "\ud800", "split", "output", [], [[]], {}, {"type": 1}]
    odd += [json.loads(json.dumps(other[other_key]))] * 5
    if rng.random() < 0.15:
        del holder[key]
    else:
        holder[key] = odd[rng.integers(len(odd))]
    return json.dumps(data).encode()


def test_a_mutated_file_opens_builds_saves_and_exports_or_is_refused(tmp_path):
    files = [SAMPLES / "version_1.feedline"] * 136 + sorted(CASES.glob("*.json"))
    opened = 0
    for seed in range(rounds := int(os.environ.get("FEEDLINE_FUZZ", 300))):
        rng = np.random.default_rng(seed)
        path = files[rng.integers(len(files))]
        data = bytearray(mutated(rng, json.loads(path.read_bytes())))
        if rng.random() < 0.2:
            data[rng.integers(len(data))] = rng.integers(256)
        try:
            document = parse_document(bytes(data), path.parent)
            assert Builder().build(document).results.keys() == document.nodes.keys()
            assert parse_document(document_bytes(document)).wires == document.wires
            assert not edits.remove(document, document.nodes).wires
            opened += 1
            compile(export(document, "python", tmp_path / "a.py"), "a.py", "exec")
        except fl.FeedlineError:
            continue
    assert opened > rounds // 4
