"""What can be told of the MindSpore and PyTorch scripts without either framework."""

import ast
import bz2
import subprocess
import sys

import numpy as np
import pytest

import feedline as fl
from feedline import vision as v
from feedline.document.files.loading import read_document
from feedline.errors import DocumentError
from feedline.export import export
from support import export_cases
from support.documents import chain, numbers
from support.rows import assert_same_rows, column

pytestmark = pytest.mark.parametrize("target", ["mindspore", "torch"])


def script_of(dataset, target, folder):
    dataset.save(folder / "a.feedline")
    return export(read_document(folder / "a.feedline"), target, folder / "a.py")


def value_of(variable, script, folder):
    """Run `build()` as far as this variable, which takes no framework."""
    tree = ast.parse(script)
    *above, build = (
        s
        for s in tree.body
        if not any(w in ast.unparse(s) for w in ("import mind", "import torch", "from torch", "from mind"))
    )
    last = max(k for k, each in enumerate(build.body) if ast.unparse(each).startswith(f"{variable} ="))
    build.body[last + 1 :] = ast.parse(f"return {variable}").body
    names = {"__file__": str(folder / "a.py")}
    exec(ast.unparse(ast.Module([*above, build], [])), names)
    return list(names["build"]())


def test_scripts_pass_ruff_and_do_without_feedline(target, tmp_path):
    scripts = tmp_path / "scripts"
    scripts.mkdir()
    shadowing = fl.arrays({"x": [1]}).map(lambda text: text).filter(lambda stack: stack)
    (scripts / "shadowing.py").write_text(script_of(shadowing, target, tmp_path), encoding="utf-8")
    own = "records" if target == "mindspore" else "detection"
    for name in ("classification", "segmentation", "table", "text", own):
        text = export(read_document(export_cases.EXAMPLES / f"{name}.feedline"), target, scripts / "a.py")
        assert "import feedline" not in text and "from feedline" not in text
        (scripts / f"{name}.py").write_text(text, encoding="utf-8")
    command = [
        sys.executable,
        "-m",
        "ruff",
        "check",
        "--isolated",
        "--no-cache",
        "--select",
        "E4,E7,E9,F,I,B,UP",
    ]
    done = subprocess.run(command, cwd=scripts, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout


def test_quotes_newlines_and_backslashes_stay_text(target, tmp_path):
    name = export_cases.HOSTILE
    document = chain(numbers(tmp_path), ("rename", {"names": {"data": name}}), ("output", {"name": name}))
    tree = ast.parse(export(document, target, tmp_path / "a.py"))
    assert name in [each.value for each in ast.walk(tree) if isinstance(each, ast.Constant)]


def test_splits_and_shards_keep_our_rows(target, tmp_path):
    rng = np.random.default_rng(0)
    for _ in range(12):
        count = int(rng.integers(12, 60))
        rows = fl.arrays({"x": np.arange(count), "label": rng.integers(0, 4, count)}).skip(
            int(rng.integers(3))
        )
        parts = rows.split([0.6, 0.25, 0.15], rng.choice(["label", None]), seed=int(rng.integers(99)))
        remainder = str(rng.choice(["pad", "drop", "uneven"]))
        dataset = parts[rng.integers(3)].shard(
            3, int(rng.integers(3)), remainder, contiguous=rng.random() < 0.5
        )
        assert value_of("order", script_of(dataset, target, tmp_path), tmp_path) == column(dataset, "x")


def test_a_split_by_counts_keeps_our_rows(target, tmp_path):
    rng = np.random.default_rng(0)
    for _ in range(6):
        rows = fl.arrays({"x": np.arange(40), "label": rng.geometric(0.3, 40)})
        dataset = rows.split([30, 7, 3], "label")[rng.integers(3)]
        assert value_of("order", script_of(dataset, target, tmp_path), tmp_path) == column(dataset, "x")


def test_one_error_names_all_that_cannot_be_expressed(target, tmp_path):
    source = ("image_folder", {"path": str(export_cases.DATA / "photos")})
    steps = [
        ("Decode", {"keep_16_bit": True}),
        ("Resize", {"interpolation": "antialias"}),
        "RandomPerspective",
    ]
    document = chain(source, *steps, ("output", {"on_error": "skip"}))
    with pytest.raises(DocumentError) as caught:
        export(document, target, tmp_path / "a.py")
    for part in ("(decode)", "keep_16_bit", "(resize)", "antialias", "(random_perspective)", "on_error"):
        assert part in str(caught.value)


def test_branches_that_must_stay_paired_are_refused(target, tmp_path):
    rows = fl.arrays({"x": [1, 2], "y": [3, 4]}).shuffle()
    with pytest.raises(DocumentError, match="same random draws"):
        script_of(fl.zip(rows.project("x"), rows.project("y")), target, tmp_path)


def test_a_split_whose_members_would_differ_is_refused(target, tmp_path):
    rows = fl.arrays({"x": np.arange(9)}).filter(lambda x: x > 1)
    with pytest.raises(DocumentError, match="split's members"):
        script_of(rows.split([0.5, 0.5])[0], target, tmp_path)


def test_the_layout_of_the_column_outranks_is_hwc(target, tmp_path):
    images = fl.image_folder(export_cases.DATA / "photos").map([v.Decode(), v.ToTensor()])
    script = script_of(images.map(v.Normalize([0.5] * 3, [0.5] * 3)), target, tmp_path)
    assert ("is_hwc=False" if target == "mindspore" else '{"image": "CHW"}') in script


@pytest.mark.parametrize(
    ("content", "options"),
    [
        ('\ufeffx;y;name\r\n1,5; 2 ;"a;\nb"\r\n;3; c \r\n;;\r\n2;4;" d "\r\n', {}),
        ('x\tname\tok\n1\t5" disk\ttrue\n2\t"say ""a"""\tFALSE', {}),
        (
            "1,,b\n2,,a\n,c,b\n",
            {"column_names": ["x", "y", "z"], "types": {"z": "class"}, "fill": {"x": 7, "y": "?"}},
        ),
        ("Results\n\nx,y,\n1,2.5,\n3,,\n", {"skip_lines": 2}),
    ],
)
def test_tables_as_people_save_them_give_our_rows(target, content, options, tmp_path):
    (tmp_path / "a.csv").write_bytes(content.encode())
    dataset = fl.csv(tmp_path / "a.csv", **options)
    assert_same_rows(value_of("records", script_of(dataset, target, tmp_path), tmp_path), dataset)


PHOTOS = ("image_folder", {"path": str(export_cases.DATA / "photos")})


@pytest.mark.parametrize(
    ("steps", "named"),
    [
        ([PHOTOS, ("exclude", {"paths": ["a.jpg"]})], r"\(exclude\): it has no such op"),
        ([("csv", {"paths": str(export_cases.DATA / "weather.csv")}), "block_shuffle"], "block_shuffle"),
        (
            [("generator", {"source": "lambda: [[1]]"}), ("pack", {"columns": ["data"]})],
            r"\(pack\): it has no",
        ),
        ([("coco", {"annotations": str(export_cases.DATA / "poses.json"), "keypoints": True})], "keypoints"),
        ([("yolo", {"path": str(export_cases.DATA / "yolo")})], r"\(yolo\): it has no"),
        ([PHOTOS, ("Python", {"function": "lambda image: {'a': image}"})], "not a dict"),
        ([PHOTOS, "Decode", "mosaic"], r"\(mosaic\): it has no such op"),
        ([PHOTOS, "Decode", "Foreign"], r"\(foreign\): it has no such op"),
        ([PHOTOS, "Decode", ("CenterCrop", {"rounding": "torchvision"})], "rounding='torchvision'"),
        (
            [
                PHOTOS,
                "Decode",
                ("RandomApply", {"transforms": [{"type": "Letterbox", "params": {"size": 8}}]}),
            ],
            "Letterbox",
        ),
        ([PHOTOS, ("with_roles", {"roles": {"label": "keypoints"}})], "no role 'keypoints'"),
        ([PHOTOS, ("output", {"text": "object"})], "text='object'"),
        ([(PHOTOS[0], {**PHOTOS[1], "paths": True})], "paths=True"),
    ],
)
def test_what_the_target_was_not_written_for_is_refused_by_name(target, steps, named, tmp_path):
    ending = [] if steps[-1][0] == "output" else ["output"]
    with pytest.raises(DocumentError, match=named):
        export(chain(*steps, *ending), target, tmp_path / "a.py")


def test_a_split_by_value_and_a_url_are_refused(target, tmp_path):
    with pytest.raises(DocumentError, match="by='x'"):
        script_of(fl.arrays({"x": np.arange(9)}).split([0.5, 0.5], by="x")[0], target, tmp_path)
    with pytest.raises(DocumentError, match="reads no URL"):
        export(chain(("csv", {"paths": "http://127.0.0.1:1/a.csv"}), "output"), target, tmp_path / "a.py")


def test_a_table_in_another_compression_is_refused(target, tmp_path):
    (tmp_path / "a.csv.bz2").write_bytes(bz2.compress(b"x,y\n1,2\n"))
    with pytest.raises(DocumentError, match="not bz2"):
        script_of(fl.csv(tmp_path / "a.csv.bz2"), target, tmp_path)
