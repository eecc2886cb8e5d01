import json

import feedline as fl
from support.rows import column


def make(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(name.encode())
    return root


def test_a_folder_gives_paths_from_its_root(tmp_path):
    names = ["a/1.jpg", "a/deep/2.png", "é b/3.jpg"]
    dataset = fl.image_folder(make(tmp_path, *names), paths=True)
    assert list(dataset.schema) == ["image", "label", "path"]
    assert column(dataset, "path") == names
    assert all(row["image"].tobytes().decode() == row["path"] for row in dataset.shuffle())
    assert column(dataset.project(["path"]).batch(3), "path") == [names]
    assert column(fl.image_folder(tmp_path / "a/1.jpg", paths=True), "path") == ["1.jpg"]


def test_coco_gives_the_names_in_its_file(tmp_path):
    make(tmp_path, "images/a/1.jpg", "images/2.jpg")
    images = [{"id": 1, "file_name": "a\\1.jpg"}, {"id": 2, "file_name": "2.jpg"}]
    (tmp_path / "set.json").write_text(json.dumps({"images": images, "categories": []}))
    assert column(fl.coco(tmp_path / "set.json", paths=True), "path") == ["a/1.jpg", "2.jpg"]
