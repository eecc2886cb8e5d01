"""docs/tutorial.md, step by step, by the very names that it has the reader type."""

from PySide6.QtCore import QPointF

from feedline_studio.resources import asset
from support.editor import PHOTOS


def add(user, names):
    for name in names.split(", "):
        user.add(name)
        user.settle()


def kinds(user):
    return " ".join(node.type for node in user.session.document.nodes.values())


def assert_sound(user):
    user.settle()
    assert [key for key in user.session.document.nodes if not user.session.status(key).schema] == []


def test_a_classifier(user):
    user.hand.drop(QPointF(0, 0), PHOTOS)
    user.until(lambda: "image_folder" in user.session.document.nodes)
    add(user, "decode, split")
    assert user.params("split")["by"] == "path"
    add(user, "shuffle, rrc, rhf, hwc, batch, output")
    user.session.select(["split"])
    add(user, "resize, centercrop, hwc, batch, output")
    assert kinds(user) == (
        "image_folder Decode split shuffle RandomResizedCrop RandomHorizontalFlip HWC2CHW batch output "
        "Resize CenterCrop HWC2CHW batch output"
    )
    assert user.session.document.wires_into("resize", "in")[0].source_port == "part1"
    assert_sound(user)


def test_detection(user):
    user.hand.drop(QPointF(0, 0), asset("examples/data/scenes/annotations.json"))
    user.until(lambda: user.session.document.nodes)
    add(user, "decode, shuffle, rrc, rhf, batch, output")
    assert kinds(user) == "coco Decode shuffle RandomResizedCrop RandomHorizontalFlip batch output"
    assert_sound(user)


def test_text(user):
    user.hand.drop(QPointF(0, 0), asset("examples/data/reviews.csv"))
    user.until(lambda: user.session.document.nodes)
    add(user, "basic, lookup, build vocab, shuffle, bucket, output")
    assert kinds(user) == "csv BasicTokenizer Lookup build_vocab shuffle bucket_by_length output"
    assert user.session.status("output").schema
