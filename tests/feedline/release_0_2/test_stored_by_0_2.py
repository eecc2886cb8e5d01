"""Documents, resume states, a disk cache and a published index that release 0.2 wrote.

A failing test means that the engine changed, so never record to make one pass. Run as a script, with torch
and with `tests` on PYTHONPATH, this file wrote `fixtures`.
"""

import json
import shutil
import subprocess
import sys
import wave
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import feedline as fl
from feedline import audio, text
from feedline import vision as v
from feedline.runtime.blocks import index
from support.released import digest, interrupted

FIXTURES = Path(__file__).with_name("fixtures")
DATA, RECORDED = FIXTURES / "data", FIXTURES / "recorded.json"


def chats():
    rows = fl.jsonl(DATA / "chats/*.jsonl", types={"messages": "json"})
    return rows.map(text.ChatTemplate(DATA / "model"), "messages", ["input_ids", "labels"])


def scenes():
    return fl.yolo(DATA / "yolo", split="train", paths=True)


# Only what no other library's version can change is kept: no resampled pixels and no spectra.
PIPELINES = {
    "seeking": lambda: fl.jsonl(DATA / "rows/*.jsonl").batch(4),
    "block_shuffle": lambda: fl.jsonl(DATA / "rows/*.jsonl").block_shuffle(16).shard(2, 1).batch(4),
    "concat": lambda: chats().shuffle(4).pack(16, ["input_ids", "labels"]),
    "best_fit": lambda: chats().pack(128, ["input_ids", "labels"], method="best_fit", positions=True),
    "tokenizer": lambda: fl.jsonl(DATA / "rows/*.jsonl").map(
        text.HuggingFaceTokenizer(DATA / "model"), "word"
    ),
    "token_file": lambda: fl.token_file(DATA / "tokens.bin", "uint16", 8).shuffle(),
    "split": lambda: scenes().exclude(["images/train/2.png"]).split([0.7, 0.3], by="path")[0].project("path"),
    "mosaic": lambda: scenes().shuffle().map(v.Decode(), "image").mosaic(32).project(["boxes", "labels"]),
    "sound": lambda: fl.audio_folder(DATA / "sounds").map([audio.Decode(), audio.Vol(2)], "audio").shuffle(),
}


def built(name):
    return PIPELINES[name]().with_options(seed=3)


def cached(folder):
    rows = fl.arrays({"ids": [np.arange(n + 2, dtype=np.int64) for n in range(12)]})
    return rows.pack(8, "ids", positions=True).cache(folder).shuffle(3).with_options(seed=3)


def opened(name):
    return fl.load(FIXTURES / "documents" / f"{name}.feedline")


def recorded(name):
    return json.loads(RECORDED.read_bytes())[name]


@pytest.mark.parametrize("name", PIPELINES)
def test_a_document_gives_its_rows_and_a_state_goes_on(name):
    kept = recorded(name)
    for ds in built(name), opened(name):
        assert digest(ds.epochs(2)) == kept["rows"]
        assert digest(ds.epochs(3, resume=kept["state"])) == kept["rest"]


def test_a_disk_cache_is_served_as_it_is(tmp_path):
    folder = shutil.copytree(FIXTURES / "cache", tmp_path / "cache")
    before = {file: file.stat().st_mtime_ns for file in folder.iterdir()}
    assert digest(cached(folder).epochs(2)) == recorded("cache")
    assert {file: file.stat().st_mtime_ns for file in folder.iterdir()} == before


def test_a_published_index_spares_the_scan(monkeypatch):
    monkeypatch.setattr(index, "scanning_alone", None)
    assert len(fl.jsonl(DATA / "rows/*.jsonl").block_shuffle(16)) == 120


@pytest.mark.peers
def test_the_state_of_a_dataloader_goes_on():
    loader = built("block_shuffle").project("id").to_dataloader()
    loader.load_state_dict(recorded("loader")["state"])
    assert [batch["id"].tolist() for batch in loader] == recorded("loader")["rest"]


def write_data():
    examples = Path(__file__).parents[3] / "assets/examples/data"
    shutil.copytree(examples / "chat_model", DATA / "model")
    for folder in "chats", "rows", "yolo/images/train", "yolo/labels/train", "sounds/a":
        (DATA / folder).mkdir(parents=True)
    (DATA / "chats/0.jsonl").write_text("".join((examples / "chats.jsonl").open().readlines()[:12]))
    (DATA / "yolo/data.yaml").write_text("train: images/train\nnames: [cat, dog]\n")
    np.arange(100, dtype="<u2").tofile(DATA / "tokens.bin")
    for n in range(8):
        rows = (json.dumps({"id": 15 * n + k, "word": f"the {k}"}) + "\n" for k in range(15))
        (DATA / f"rows/{n}.jsonl").write_text("".join(rows))
        Image.new("RGB", (24 + n, 20), (n, 0, 0)).save(DATA / f"yolo/images/train/{n}.png")
        (DATA / f"yolo/labels/train/{n}.txt").write_text(f"{n % 2} 0.5 0.5 0.75 0.5\n")
        with wave.open(str(DATA / f"sounds/a/{n}.wav"), "wb") as file:
            file.setparams((1, 2, 8000, 0, "NONE", ""))
            file.writeframes((np.arange(16, dtype="<i2") * n).tobytes())


def record():
    write_data()
    (FIXTURES / "documents").mkdir()
    values = {"cache": digest(cached(FIXTURES / "cache").epochs(2))}
    for name in PIPELINES:
        built(name).save(FIXTURES / "documents" / f"{name}.feedline")
        values[name] = {"rows": digest(built(name).epochs(2)), **interrupted(built(name))}
    document = FIXTURES / "documents/block_shuffle.feedline"
    subprocess.run([sys.executable, "-m", "feedline", "index", document, "--publish"], check=True)
    loader = built("block_shuffle").project("id").to_dataloader()
    next(batches := iter(loader))
    values["loader"] = {"state": loader.state_dict(), "rest": [batch["id"].tolist() for batch in batches]}
    RECORDED.write_text(json.dumps(values, indent=1) + "\n")


if __name__ == "__main__":
    record()
