"""Documents, resume states and a disk cache that release 0.1 wrote."""

import json
import shutil
from functools import cache
from pathlib import Path

import numpy as np
import pytest

import feedline as fl
from feedline import text
from feedline import vision as v
from support.released import digest, interrupted

FIXTURES = Path(__file__).with_name("fixtures")
RECORDED = FIXTURES / "files.json"
DATA, DOCUMENTS, CACHE = FIXTURES / "data", FIXTURES / "documents", FIXTURES / "cache"
CORPUS = Path(__file__).parents[2] / "conformance" / "corpus" / "data"


def counted():
    for number in range(12):
        yield {"x": number * 1.5}


def lines():
    return fl.text_lines(DATA / "*.txt")


def vocab():
    return text.Vocab.from_list(["row", "of", "the", "caf", "##e", "##s"], ["[PAD]", "[UNK]"])


SOURCES = {
    "arrays": lambda: fl.arrays({"x": np.arange(12, dtype=np.int64)}),
    "cifar": lambda: fl.cifar(CORPUS / "cifar10", "all"),
    "coco": lambda: fl.coco(DATA / "coco.json", DATA / "photos"),
    "csv": lambda: fl.csv(DATA / "*.csv"),
    "generator": lambda: fl.generator(counted),
    "image_folder": lambda: fl.image_folder(DATA / "photos"),
    "jsonl": lambda: fl.jsonl(DATA / "*.jsonl"),
    "mindrecord": lambda: fl.mindrecord(DATA / "rows.mindrecord"),
    "mnist": lambda: fl.mnist(CORPUS / "mnist"),
    "parquet": lambda: fl.parquet(DATA / "*.parquet"),
    "text_lines": lines,
    "tfrecord": lambda: fl.tfrecord(DATA / "*.tfrecord"),
    "webdataset": lambda: fl.webdataset(DATA / "*.tar.gz"),
    "words": lambda: lines().map(
        [text.CaseFold(), text.WhitespaceTokenizer(), text.Lookup(vocab(), "[UNK]")]
    ),
    "bert": lambda: lines().map([text.BertTokenizer(vocab(), lower_case=True), text.Lookup(vocab())]),
    "sentencepiece": lambda: lines().map(
        text.SentencePieceTokenizer(str(DATA / "pieces.model"), text.SPieceTokenizerOutType.INT)
    ),
}


def filtered(ds):
    return ds.filter(lambda _, rng: rng.bit_generator.random_raw() % 4 > 0, next(iter(ds.schema)))


def ragged(ds):
    return ds.batch(2, ragged=[name for name in ds.schema if name in ("image", "boxes", "labels", "text")])


ENDINGS = {
    "alone": lambda ds: ds,
    "shuffle buffer": lambda ds: ds.shuffle(3),
    "shard": lambda ds: ds.shard(2, 1),
    "repeat": lambda ds: ds.repeat(3),
    "filter": filtered,
    "mix": lambda ds: fl.mix([ds, ds.skip(2)], [2, 1]),
    "batch": ragged,
    "all": lambda ds: ragged(filtered(fl.mix([ds.shard(2, 0), ds]).shuffle(3)).repeat(2)),
}


def built(source, ending):
    return ENDINGS[ending](SOURCES[source]()).with_options(seed=11)


def saved(source):
    ds = SOURCES[source]()
    return ragged(fl.mix([ds.shard(2, 0), ds], [1, 2]).shuffle(3).repeat(2)).with_options(seed=11)


def cached(folder, seed):
    images = (np.arange(6 * 48) % 251).astype(np.uint8).reshape(6, 4, 4, 3)
    ds = fl.arrays({"image": images, "label": np.arange(6, dtype=np.int64)}).with_roles(image="image")
    ds = ds.shuffle().map(v.RandomCrop(3), "image").cache(folder)
    # These draws show whether the kept rows still have their identities.
    return ds.shuffle(3).map(v.RandomCrop(2), "image").with_options(seed=seed)


def record():
    values = {f"{s}, {ending}": interrupted(built(s, ending)) for s in SOURCES for ending in ENDINGS}
    for folder in (DOCUMENTS, CACHE):
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
    for source in SOURCES:
        saved(source).save(DOCUMENTS / f"{source}.feedline")
        values[f"{source}, document"] = {
            "rows": digest(saved(source).epochs(2)),
            **interrupted(opened(source)),
        }
    return {RECORDED: values | {f"cache, seed {n}": digest(cached(CACHE, n).epochs(2)) for n in (1, 2)}}


def opened(source):
    return fl.load(DOCUMENTS / f"{source}.feedline", trust=source == "generator")


@cache
def recorded():
    return json.loads(RECORDED.read_bytes())


@pytest.fixture(params=SOURCES)
def source(request):
    if request.param == "sentencepiece":
        pytest.importorskip("sentencepiece")
    return request.param


def test_a_state_of_the_release_goes_on_with_the_rows_that_followed_it(source):
    kept = {ending: recorded()[f"{source}, {ending}"] for ending in ENDINGS}
    found = {
        ending: digest(built(source, ending).epochs(3, resume=each["state"])) for ending, each in kept.items()
    }
    assert found == {ending: each["rest"] for ending, each in kept.items()}
    plain = built(source, "all").with_passes(optimize=False)
    assert digest(plain.epochs(3, resume=kept["all"]["state"])) == kept["all"]["rest"]


def test_a_document_of_the_release_gives_its_rows_and_takes_its_state(source):
    kept, ds = recorded()[f"{source}, document"], opened(source)
    assert digest(ds.epochs(2)) == kept["rows"]
    if source != "arrays":  # the release tied such a state to the folder that the document was in
        assert digest(ds.epochs(3, resume=kept["state"])) == kept["rest"]


def versions(folder):
    return {file.name: (file.stat().st_ino, file.stat().st_mtime_ns) for file in folder.iterdir()}


@pytest.mark.parametrize("seed", [1, 2])
def test_a_disk_cache_of_the_release_serves_each_seed_its_own_draws(tmp_path, seed):
    folder = shutil.copytree(CACHE, tmp_path / "cache")
    before = versions(folder)
    assert digest(cached(folder, seed).epochs(2)) == recorded()[f"cache, seed {seed}"]
    assert versions(folder) == before
