"""Each limit in docs/limits.md: input at it works, and input one past it is refused.

Limits that would take gigabytes are lowered first. Those of newer readers are tested beside the readers.
"""

import io
import json
import re
import struct
import sys
import tarfile
from pathlib import Path

import cv2
import numpy as np
import pytest

import feedline as fl
from feedline import limits
from feedline import transforms as t
from feedline import vision as v

CASES = []


def limit(value, lowered=None):
    return lambda case: CASES.append(pytest.param(case, value, lowered, id=case.__name__))


def encoded(ending, height, width, *settings):
    return cv2.imencode(ending, np.zeros((height, width, 3), np.uint8), settings)[1].ravel()


@limit(500, "MAX_IMAGE_PIXELS")
def pixels_of_a_jpeg(count, folder):
    assert v.Decode()(encoded(".jpg", 1, count)).shape == (1, count, 3)


@limit(500, "MAX_IMAGE_PIXELS")
def pixels_of_a_png(count, folder):
    assert v.Decode()(encoded(".png", count, 1)).shape == (count, 1, 3)


@limit(5000, "MAX_IMAGE_PIXELS")
def pixels_after_a_resize(count, folder):
    assert v.Resize((1, count))(np.zeros((4, 4, 3), np.uint8)).shape == (1, count, 3)


@limit(1000)
def scans_of_a_jpeg(count, folder):
    file = encoded(".jpg", 8, 8, cv2.IMWRITE_JPEG_PROGRESSIVE, 1).tobytes()
    last = file[file.rindex(b"\xff\xda") : -2]
    file = file[:-2] + last * (1 + count - file.count(b"\xff\xda")) + file[-2:]
    assert v.Decode()(np.frombuffer(file, np.uint8)).shape == (8, 8, 3)


@limit(32_766)
def side_that_is_turned(count, folder):
    assert v.Rotate(1)(np.zeros((2, count, 3), np.uint8)).shape == (2, count, 3)


@limit(3000, "MAX_RECORD_BYTES")
def file_as_a_cell(count, folder):
    (folder / "a.jpg").write_bytes(bytes(count))
    assert len(next(iter(fl.image_folder(folder)))["image"]) == count


@limit(3000, "MAX_RECORD_BYTES")
def tar_member(count, folder):
    with tarfile.open(folder / "a.tar", "w") as archive:
        member = tarfile.TarInfo("0.bin")
        member.size = count
        archive.addfile(member, io.BytesIO(bytes(count)))
    assert len(list(fl.webdataset(folder / "a.tar"))) == 1


@limit(3000, "MAX_RECORD_BYTES")
def mnist_file(count, folder):
    (folder / "train-images-idx3-ubyte").write_bytes(struct.pack(">4I", 2051, count, 1, 1) + bytes(count))
    (folder / "train-labels-idx1-ubyte").write_bytes(struct.pack(">2I", 2049, count) + bytes(count))
    assert len(list(fl.mnist(folder, "train").batch(count))) == 1


@limit(3000, "MAX_LINE_CHARACTERS")
def line_of_text(count, folder):
    (folder / "a.txt").write_text("é" * count + "\r\nb\r\n", "utf-8")
    assert [len(str(row["text"])) for row in fl.text_lines(folder / "a.txt")] == [count, 1]


@limit(3000, "MAX_LINE_CHARACTERS")
def row_of_a_csv(count, folder):
    (folder / "a.csv").write_text(f"a,b\n1,{'é' * (count - 2)}\n", "utf-8")
    assert [len(str(row["b"])) for row in fl.csv(folder / "a.csv")] == [count - 2]


@limit(3000, "MAX_LINE_CHARACTERS")
def line_of_json(count, folder):
    (folder / "a.jsonl").write_text(json.dumps({"a": "x" * (count - 9)}) + "\n")
    assert [len(str(row["a"])) for row in fl.jsonl(folder / "a.jsonl")] == [count - 9]


def saved(folder):
    (folder / "a.txt").write_text("a\n")
    fl.text_lines(folder / "a.txt").save(path := folder / "a.feedline")
    return path


@limit(5000, "MAX_DOCUMENT_BYTES")
def bytes_of_a_document(count, folder):
    (path := saved(folder)).write_bytes(path.read_bytes().ljust(count))
    assert len(list(fl.load(path))) == 1


@limit(50, "MAX_DOCUMENT_NODES")
def nodes_of_a_document(count, folder):
    document = json.loads((path := saved(folder)).read_text())
    nodes = document["nodes"]
    nodes += [{**nodes[0], "id": f"more{n}"} for n in range(count - len(nodes))]
    path.write_text(json.dumps(document))
    assert len(list(fl.load(path))) == 1


@limit(32)
def nested_transforms(count, folder):
    transform = t.TypeCast("int8")
    for _ in range(count):
        transform = t.Compose([transform])
    assert transform(np.ones(2)).dtype == np.int8


@limit(200)
def ops_in_a_chain(count, folder):
    ds = fl.arrays({"x": np.arange(1000)})
    for n in range(count):
        ds = ds.skip(1) if n % 2 else ds.shuffle(2)
    assert len(list(ds)) == 1000 - count // 2


@limit(40, "MAX_PLAN_NODES")
def ops_in_a_tree(count, folder):
    assert len(list(fl.concat([fl.arrays({"x": [1]})] * (count - 1)))) == count - 1


@limit(1000)
def bad_rows_in_succession(count, folder):
    ds = fl.arrays({"x": np.arange(count + 2)}).map(lambda x: 1 // (int(x) in (0, count + 1)), "x")
    assert len(list(ds.with_options(on_error="skip"))) == 2


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(("case", "value", "lowered"), CASES)
def test_a_limit_holds_exactly(case, value, lowered, tmp_path, monkeypatch):
    for name in "first", "at", "past":
        (tmp_path / name).mkdir()
    if lowered:
        case(value, tmp_path / "first")  # imports each module that holds a copy of the limit
        for name, module in list(sys.modules.items()):
            if name.startswith("feedline.") and lowered in vars(module):
                monkeypatch.setattr(module, lowered, value)
    case(value, tmp_path / "at")
    with pytest.raises(
        fl.FeedlineError, match=r"limit|more than|at most|too large|longer than|in a row|deep"
    ):
        case(value + 1, tmp_path / "past")


def test_the_manual_states_the_limits():
    page = re.sub(r"\s+", " ", (Path(__file__).parents[2] / "docs/limits.md").read_text())
    stated = [
        f"{limits.MAX_IMAGE_PIXELS // 10**6} million",
        f"{limits.MAX_RECORD_BYTES >> 30} GiB",
        f"{limits.MAX_LINE_CHARACTERS // 10**6} million characters",
        f"{limits.MAX_DOCUMENT_BYTES >> 20} MiB, {limits.MAX_DOCUMENT_NODES:,} nodes",
        f"| {limits.MAX_PLAN_NODES:,} |",
    ]
    assert [each for each in stated if each not in page] == []
