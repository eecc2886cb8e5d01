import unicodedata
from pathlib import Path

import numpy as np
import pytest

import feedline as fl
from feedline import vision as v
from feedline.sources.image_folder import ImageFolder
from support.pictures import encoded, picture
from support.rows import column


def make(root, *names):
    """Each file holds its own name."""
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(name.encode())
    return root


def contents(dataset, name="image"):
    return [row[name].tobytes().decode() for row in dataset]


def link(path, target):
    try:
        path.symlink_to(target)
    except OSError:
        pytest.skip("this user may not make links")


def test_classes_and_files_are_sorted_as_text(tmp_path):
    names = ["b/10.jpg", "b/9.PNG", "b/deep/1.webp", "été x/ü 1.JPEG"]
    dataset = fl.image_folder(make(tmp_path, *reversed(names)))
    assert contents(dataset) == names
    assert column(dataset, "label") == [0, 0, 0, 1]
    assert list(dataset.class_names) == ["b", "été x"]
    assert dataset.schema["label"].dtype == np.int32
    assert len(fl.image_folder(tmp_path, recursive=False)) == 3
    assert contents(fl.image_folder(tmp_path, extensions=["png", ".JPG"])) == names[:2]


def test_hidden_and_foreign_files_are_neither_rows_nor_classes(tmp_path):
    ignored = [".ipynb_checkpoints", "__MACOSX", "a/._1.jpg", "a/notes.txt", "cover.jpg"]
    make(tmp_path, "a/1.jpg", ".ipynb_checkpoints/1.jpg", "__MACOSX/a/1.jpg", *ignored[2:])
    dataset = fl.image_folder(tmp_path)
    with pytest.warns(fl.DataWarning, match="in no class's folder: cover.jpg") as caught:
        assert (contents(dataset), list(dataset.class_names)) == (["a/1.jpg"], ["a"])
    assert len(caught) == 1
    assert list(map(Path, ImageFolder(tmp_path).reader.ignored)) == [tmp_path / name for name in ignored]


def test_a_flat_folder_or_one_image_has_no_labels(tmp_path):
    make(tmp_path, "1.jpg", "2.jpg", "notes/a.txt")
    assert list(fl.image_folder(tmp_path).schema) == ["image"]
    assert contents(fl.image_folder(tmp_path)) == ["1.jpg", "2.jpg"]
    assert contents(fl.image_folder(tmp_path / "2.jpg")) == ["2.jpg"]


def test_a_folder_that_is_mostly_flat_is_not_silently_cut_down_to_its_subfolders(tmp_path):
    make(tmp_path, "1.jpg", "2.jpg", "edited/1.jpg")
    with pytest.raises(fl.DataError, match="labels=False"):
        len(fl.image_folder(tmp_path))
    assert contents(fl.image_folder(tmp_path, labels=False)) == ["1.jpg", "2.jpg", "edited/1.jpg"]


def test_one_class_map_serves_a_folder_that_lacks_a_class(tmp_path):
    make(tmp_path, "a/1.jpg", unicodedata.normalize("NFD", "ç/1.jpg"))
    dataset = fl.image_folder(tmp_path, classes=["a", "b", "ç"])
    assert (column(dataset, "label"), list(dataset.class_names)) == ([0, 2], ["a", "b", "ç"])


def test_a_map_of_classes_selects_and_numbers_them_without_reordering(tmp_path):
    dataset = fl.image_folder(make(tmp_path, "a/1.jpg", "b/1.jpg", "c/1.jpg"), classes={"c": 0, "a": 2})
    assert (contents(dataset), column(dataset, "label")) == (["a/1.jpg", "c/1.jpg"], [2, 0])
    assert list(dataset.class_names) == ["c", "1", "a"]


@pytest.mark.parametrize("classes", [["Cat", "dog"], ["cat ", "dog"], {"CAT": 0, "dog": 1}])
def test_a_class_that_is_spelled_almost_like_its_folder_is_refused(tmp_path, classes):
    make(tmp_path, "cat/1.jpg", "dog/1.jpg")
    with pytest.raises(fl.PlanError, match=f"names {next(iter(classes))!r}, but the folder is 'cat'"):
        len(fl.image_folder(tmp_path, classes=classes))
    assert column(fl.image_folder(tmp_path, classes=[*classes, "cat"]), "label") == [2, 1]


def test_links_are_followed_but_not_in_circles(tmp_path):
    make(tmp_path, "store/x/1.jpg", "store/2.jpg", "set/b/3.jpg")
    link(tmp_path / "set/a", tmp_path / "store/x")
    link(tmp_path / "set/b/2.jpg", tmp_path / "store/2.jpg")
    link(tmp_path / "set/b/up", tmp_path / "set")
    assert contents(fl.image_folder(tmp_path / "set")) == ["store/x/1.jpg", "store/2.jpg", "set/b/3.jpg"]
    link(tmp_path / "set/b/gone.jpg", tmp_path / "nowhere")
    with pytest.raises(fl.DataError, match=r"gone\.jpg"):
        list(fl.image_folder(tmp_path / "set"))


@pytest.mark.parametrize("bad", [b"", b"garbage", encoded(picture(40, 40))[:-50]], ids=len)
def test_a_bad_image_is_named_or_skipped(tmp_path, bad):
    for number in range(9):
        (tmp_path / f"{number}.jpg").write_bytes(bad if number == 2 else encoded(picture(40, 40), "PNG"))
    dataset = fl.image_folder(tmp_path).map([v.Decode(), v.CenterCrop(8)]).batch(4)
    with pytest.raises(fl.DataError, match=r"Decode: .*2\.jpg"):
        list(dataset)
    assert [len(batch["image"]) for batch in dataset.with_options(on_error="skip")] == [4, 4]


def test_masks_are_paired_by_name(tmp_path):
    make(tmp_path, "x/a/1.jpg", "x/b/1.jpg", "x/b/2.jpg", "tree/a/1.png", "tree/b/2.png", "flat/2.png")
    in_tree = fl.image_folder(tmp_path / "x", masks=tmp_path / "tree")
    with pytest.raises(fl.DataError, match="no mask"):
        list(in_tree)
    assert contents(in_tree.with_options(on_error="skip"), "mask") == ["tree/a/1.png", "tree/b/2.png"]
    assert contents(fl.image_folder(tmp_path / "x", masks=tmp_path / "flat").skip(2), "mask") == [
        "flat/2.png"
    ]


def test_masks_inside_the_folder_are_no_class_and_decode_to_numbers(tmp_path):
    (tmp_path / "masks").mkdir()
    (tmp_path / "1.jpg").write_bytes(encoded(picture(8, 8)))
    (tmp_path / "masks/1.png").write_bytes(encoded(np.eye(8, dtype=np.uint8) * 2, "PNG"))
    (row,) = fl.image_folder(tmp_path, masks=tmp_path / "masks").map(
        [v.Decode(), v.Resize(13)], ["image", "mask"]
    )
    assert {name: value.shape for name, value in row.items()} == {"image": (13, 13, 3), "mask": (13, 13)}
    assert np.unique(row["mask"]).tolist() == [0, 2]


def test_a_missing_or_empty_folder_is_explained(tmp_path):
    with pytest.raises(fl.DataError, match="Check the path"):
        len(fl.image_folder(tmp_path / "nowhere"))
    with pytest.raises(fl.DataError, match="no images"):
        len(fl.image_folder(make(tmp_path, "a/notes.txt")))
    with pytest.raises(fl.DataError, match="subfolders are: 'a'"):
        len(fl.image_folder(tmp_path, classes=["b"]))


def test_dropped_folders_and_images_are_recognized(tmp_path):
    make(tmp_path, "photos/a/1.JPG", "texts/a.txt", "texts/.cache/1.jpg")
    for name in "photos", "photos/a/1.JPG":
        assert ImageFolder.recognize(tmp_path / name) == {"path": tmp_path / name}
    assert ImageFolder.recognize(tmp_path / "texts") is None


def test_what_may_be_an_image_is_warned_of_and_what_describes_the_set_is_not(tmp_path, recwarn):
    make(tmp_path, "a/1.jpg", "a/1.txt", "a/Thumbs.db", "README", "labels.csv", "a/.DS_Store")
    assert len(contents(fl.image_folder(tmp_path))) == 1
    make(tmp_path, "a/2.HEIC", "a/3.jpg_large", "more.zip")
    assert len(contents(fl.image_folder(tmp_path, extensions=["jpg"]))) == 1
    assert not recwarn
    with pytest.warns(fl.DataWarning, match=r"3 files are left out.*a/2\.HEIC, a/3\.jpg_large, more\.zip"):
        contents(fl.image_folder(tmp_path))


@pytest.mark.parametrize("names", [["train/a/1.jpg", "test/a/1.jpg"], ["a/Train/1.jpg", "a/val/1.jpg"]])
@pytest.mark.parametrize("labels", [False, True])
def test_splits_are_not_merged_unannounced(tmp_path, names, labels):
    with pytest.warns(fl.DataWarning, match="look like the splits of a set"):
        contents(fl.image_folder(make(tmp_path, *names), labels=labels))


def test_a_mask_that_is_shared_or_left_over_is_named(tmp_path):
    make(tmp_path, "images/a/1.jpg", "images/b/1.jpg", "masks/1.png", "masks/2.png")
    dataset = fl.image_folder(tmp_path / "images", masks=tmp_path / "masks")
    with pytest.warns(fl.DataWarning, match=r"both get the mask 1\.png.*with no image: 2\.png"):
        contents(dataset)
    assert dataset.ignored == [str(tmp_path / "masks/2.png")]
