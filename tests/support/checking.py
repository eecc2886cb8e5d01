"""Checks a dataset three ways, and follows its fixes."""

from collections import Counter

import numpy as np

import feedline as fl
from feedline.checks import check_document
from feedline.document.building.builder import Builder
from feedline.document.files.loading import read_document
from support.pictures import encoded, picture


def rules(findings):
    return sorted(each.rule for each in findings)


def pictures(count=24, classes=2, **more):
    """Distinct images whose labels alternate."""
    images = np.random.default_rng(0).integers(0, 256, (count, 8, 8, 3), np.uint8)
    columns = {"image": images, "label": np.arange(count) % classes, **more}
    return fl.arrays(columns).with_roles(image="image", label="label")


def folder(root, counts, seed=0):
    for number, (name, count) in enumerate(counts.items()):
        (root / name).mkdir(parents=True)
        for k in range(count):
            (root / name / f"{k}.png").write_bytes(encoded(picture(8, 8, seed + 100 * number + k), "PNG"))
    return str(root)


def saved(dataset, folder):
    dataset.save(folder / "saved.feedline")
    return read_document(folder / "saved.feedline")


def fixed(document, finding):
    """The document after a fix, which must build and have one such finding fewer."""
    before = Counter(rules(check_document(document, trust=True)))
    document = finding.fix(document)
    assert not Builder(True).build(document).problems
    assert Counter(rules(check_document(document, trust=True)))[finding.rule] < before[finding.rule]
    return document


def clicked_clean(document):
    for _ in range(20):
        warnings = [each for each in check_document(document, trust=True) if each.fix]
        if not warnings:
            return document
        document = fixed(document, warnings[0])
    raise AssertionError("the fixes do not come to an end")
