"""Image folders whose subfolders are not the classes, and near ones whose subfolders are."""

import unicodedata

import pytest

import feedline as fl

PETS = ["cat/1.jpg", "dog/1.jpg"]


def under(*folders):
    return [f"{folder}/{name}" for folder in folders for name in PETS]


def read(root, names, **options):
    """A name that ends in a slash is an empty folder."""
    for name in names:
        (root / name.rpartition("/")[0]).mkdir(parents=True, exist_ok=True)
        if not name.endswith("/"):
            (root / name).write_bytes(name.encode())
    return fl.image_folder(root, **options)


def findings(dataset):
    """Without what the source says itself."""
    return [each for each in dataset.check(sample=False) if each.rule != "data-passed-over"]


@pytest.mark.parametrize(
    ("names", "named"),
    [
        (under("train", "val"), "'train' and 'val'"),
        (under("Training", "Testing", "extra"), "'Testing', 'Training' and 'extra'"),
        (under("seg_train", "seg_test"), "'seg_test' and 'seg_train'"),
        (["train2017/1.jpg", "val2017/1.jpg"], "'train2017' and 'val2017'"),
        (under("pets"), "'pets', whose folders include 'cat' and 'dog'"),
        (under("archive/pets"), "'archive', whose folders include 'cat' and 'dog'"),
    ],
)
def test_a_folder_above_the_classes_is_found_where_its_labels_are_used(tmp_path, names, named):
    dataset = read(tmp_path, names)
    (finding,) = findings(dataset.batch(2))
    assert (finding.rule, finding.severity) == ("folders-are-not-classes", "warning")
    assert named in finding.message
    assert findings(dataset.project("image")) == []
    assert findings(fl.image_folder(tmp_path, labels=False)) == []


@pytest.mark.parametrize(
    ("names", "options", "severity", "details"),
    [
        ([*PETS, "fox/1.HEIC"], {}, "warning", ("Not read: fox/1.HEIC",)),
        ([*PETS, "fox/1.HEIC"], {"classes": ["cat", "dog", "fox"]}, "warning", ("Not read: fox/1.HEIC",)),
        ([*PETS, "fox/red/1.jpg"], {"recursive": False}, "warning", ("Not read: fox/red",)),
        ([*PETS, "foxes/1.jpg"], {"classes": ["cat", "dog", "fox"]}, "warning", ("Not read: foxes",)),
        ([*PETS, "fox/.DS_Store"], {}, "advice", ()),
    ],
)
def test_a_class_without_rows_is_found_with_what_was_not_read(tmp_path, names, options, severity, details):
    (finding,) = findings(read(tmp_path, names, **options))
    assert (finding.rule, finding.severity, finding.details) == ("class-without-rows", severity, details)
    assert "'fox'" in finding.message


@pytest.mark.parametrize(
    ("names", "options"),
    [
        ([*PETS, "cat/notes.txt", "README.md", ".git/HEAD"], {}),
        (["train/1.jpg", "bus/1.jpg"], {}),
        ([*PETS, "bullet_train/1.jpg", "blood_test/1.jpg"], {}),
        (["cat/indoor/1.jpg", "cat/outdoor/1.jpg", "dog/indoor/1.jpg", "dog/outdoor/1.jpg"], {}),
        (["faces/1.jpg", "faces/2.jpg"], {}),
        (under("pets"), {"classes": ["pets"]}),
        ([*PETS, "fox/1.jpg"], {"classes": ["cat", "dog"]}),
        ([*PETS, "fox/", "README.md", ".git/HEAD"], {"classes": ["cat", "dog", "fox", "owl"]}),
        ([*PETS, unicodedata.normalize("NFD", "ç/1.jpg")], {}),
        (["1.jpg", "notes/a.txt"], {}),
    ],
)
def test_a_sound_folder_has_no_finding(tmp_path, names, options):
    assert read(tmp_path, names, **options).check(sample=False) == []


@pytest.mark.parametrize("classes", [None, ["cat", "dog", "fox"]])
def test_labels_from_a_table_are_not_taken_for_subfolders(tmp_path, classes):
    (table := tmp_path / "metadata.csv").write_text("file_name,label\n1.jpg,cat\n2.jpg,dog\n")
    assert read(tmp_path, ["1.jpg", "2.jpg"], metadata=table, classes=classes).check(sample=False) == []


def test_a_spare_mask_is_not_taken_for_the_row_of_an_empty_class(tmp_path):
    read(tmp_path / "masks", ["cat/1.png", "dog/1.png", "fox/1.png"])
    (finding,) = findings(read(tmp_path / "images", [*PETS, "fox/"], masks=tmp_path / "masks"))
    assert (finding.rule, finding.details) == ("class-without-rows", ())


@pytest.mark.parametrize(
    ("names", "rule"),
    [
        (["set/yes/1.wav", "set/no/1.wav"], "folders-are-not-classes"),
        (["yes/1.wav", "no/"], "class-without-rows"),
        (["2/1.wav", "10/1.wav"], "classes-sorted-as-text"),
    ],
)
def test_a_folder_of_sounds_is_checked_as_one_of_images_is(tmp_path, names, rule):
    read(tmp_path, names)
    (finding,) = findings(fl.audio_folder(tmp_path))
    assert finding.rule == rule
    assert "image" not in str(finding)
