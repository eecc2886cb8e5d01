"""Documents and pipelines to test with."""

import runpy

import numpy as np

import feedline as fl
from feedline import text
from feedline import transforms as t
from feedline import vision as v
from feedline.document.files.loading import pipeline_of
from feedline.document.model import edits
from feedline.document.model.catalog import new_node
from feedline.document.model.graph import IN, OUT, Document, Wire
from feedline.export import export
from support.rows import frozen


def extend(document, after, *steps):
    """Add a chain after an id, an (id, port) or None. A step is a kind, or a kind and its parameters."""
    for step in steps:
        kind, params = (step, {}) if isinstance(step, str) else step
        node = new_node(document, kind, **params)
        document = edits.add(document, node)
        if after is not None:
            source, port = (after, OUT) if isinstance(after, str) else after
            document = edits.connect(document, Wire(source, port, node.id, IN))
        after = node.id
    return document


def chain(*steps):
    return extend(Document(), None, *steps)


def numbers(folder, count=10):
    """A source with the column "data"."""
    np.save(folder / "numbers.npy", np.arange(count))
    return "arrays", {"data": str(folder / "numbers.npy")}


def sentences(folder):
    (folder / "lines.txt").write_text("the cat sat\nthe dog\na cat and the dog\n", encoding="utf-8")
    return "text_lines", {"paths": str(folder / "lines.txt")}


def dataset_of(document, output=None):
    return fl.Dataset(pipeline_of(document, output=output, trust=True))


def two_epochs(dataset):
    return [[frozen(row) for row in epoch] for epoch in dataset.epochs(2)]


def exported(document, path, output=None):
    """The `build` of a script that is written to `path`."""
    path.write_text(export(document, "python", path, output), encoding="utf-8")
    return runpy.run_path(str(path))["build"]


def random_pipeline(rng):
    """Branches, random ops, functions and vocabularies over small images, captions and ragged rows."""
    count, scale = 12, int(rng.integers(2, 9))
    vocab = text.Vocab.from_list(["a", 'b"', "c\\"], ["<unk>"])
    source = fl.arrays(
        {
            "image": rng.integers(0, 256, (count, 12, 12, 3), np.uint8),
            "label": np.arange(count) % 3,
            "caption": [" ".join(rng.choice(["a", 'b"', "c\\", "z"], 3)) for _ in range(count)],
        }
    )
    steps = [
        lambda ds: ds.shuffle(),
        lambda ds: ds.shuffle(3, reshuffle=False, stream=int(rng.integers(4))),
        lambda ds: ds.repeat(2),
        lambda ds: ds.skip(1).take(9),
        lambda ds: ds.shard(2, 1),
        lambda ds: ds.cache(),
        lambda ds: fl.concat(*ds.split([0.3, 0.7])[::-1]),
        lambda ds: fl.concat(ds, ds.shuffle()),
        lambda ds: fl.mix([ds.shuffle(), ds.shuffle()], [1, 2]),
        lambda ds: fl.zip(ds.project(["image"]), ds.shuffle().project(["label", "caption"])),
        lambda ds: ds.sample(fl.RandomSampler(True, 7)),
        lambda ds: ds.map([v.RandomHorizontalFlip(), v.RandomResizedCrop(12, interpolation=v.Inter.CUBIC)]),
        lambda ds: ds.map(t.RandomChoice([v.Invert(), t.Compose([v.RandomColor(), v.Equalize()])]), "image"),
        lambda ds: ds.map(t.Compose([v.RandomInvert(), v.RandomVerticalFlip()], stream=1), "image"),
        lambda ds: ds.map([v.RandomRotation(20), t.Duplicate()], "image", ["image", "x"]).project(columns),
        lambda ds: ds.map([lambda label: label * scale, lambda label, rng: label + rng.integers(5)], "label"),
        lambda ds: ds.filter(lambda label, rng: rng.random() < 0.9, "label", pure=True),
        lambda ds: ds.flat_map(lambda label: [label, np.negative(label)], "label"),
    ]
    columns = list(source.schema)
    dataset = source
    for choice in rng.integers(len(steps), size=rng.integers(1, 6)):
        dataset = steps[choice](dataset)
    if rng.random() < 0.5:
        dataset = dataset.map([text.WhitespaceTokenizer(), text.Lookup(vocab, "<unk>")], "caption")
    passes = [{}, {"optimize": False}, {"disable": ["fuse_maps"]}, {"passes": ["push_down", "remove_no_ops"]}]
    dataset = dataset.batch(3).with_options(seed=int(rng.integers(100)))
    return dataset.with_passes(**passes[rng.integers(len(passes))])
