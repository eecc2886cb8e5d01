import inspect
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import feedline as fl
from feedline.document.files.loading import read_document
from feedline.document.model import edits
from feedline.document.model.catalog import node_types
from feedline.document.model.graph import OUT, Wire
from feedline.export import export
from feedline.ops import Transform
from support.documents import (
    chain,
    dataset_of,
    exported,
    extend,
    numbers,
    random_pipeline,
    sentences,
    two_epochs,
)
from support.rows import column

TESTS = Path(__file__).parents[2]


def assert_ruff_accepts(folder, formatted=True):
    commands = [["check"], ["check", "--select", "E4,E7,E9,F,I,B,UP"], *[["format", "--diff"]] * formatted]
    for command in commands:
        arguments = [sys.executable, "-m", "ruff", *command, "--isolated", "--no-cache", "-q", "."]
        done = subprocess.run(arguments, cwd=folder, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr


def test_scripts_of_random_pipelines_give_the_same_bytes_with_any_workers_and_passes(tmp_path):
    for seed in range(100, 120):
        dataset = random_pipeline(np.random.default_rng(seed))
        dataset.save(tmp_path / "a.feedline")
        build, expected = (
            exported(read_document(tmp_path / "a.feedline"), tmp_path / f"s{seed}.py"),
            two_epochs(dataset),
        )
        for workers, optimize in ((1, None), (2, False), (4, True)):
            assert (
                two_epochs(build().with_options(workers=workers).with_passes(optimize=optimize)) == expected
            ), seed
    assert_ruff_accepts(tmp_path, formatted=False)


def test_a_script_reads_as_written_by_hand(tmp_path):
    (tmp_path / "photos").mkdir()
    (tmp_path / "photos" / "a.jpg").touch()
    crop = ("RandomResizedCrop", {"size": 224, "scale": [0.5, 1], "interpolation": "cubic"})
    source = ("image_folder", {"path": str(tmp_path / "photos")})
    document = chain(
        source, "shuffle", "Decode", crop, "RandomHorizontalFlip", "batch", ("output", {"seed": 7})
    )
    assert export(document, "python", tmp_path / "a.py") == inspect.cleandoc('''
        """An input pipeline, exported from Feedline."""

        from pathlib import Path

        import feedline as fl
        from feedline import vision as v

        HERE = Path(__file__).resolve().parent


        def build(photos_path=HERE / "photos"):
            """The dataset. Each loop over it is an epoch."""
            return (
                fl.image_folder(photos_path)
                .shuffle()
                .map(
                    [
                        v.Decode(),
                        v.RandomResizedCrop(224, scale=(0.5, 1.0), interpolation=v.Inter.CUBIC),
                        v.RandomHorizontalFlip(),
                    ],
                    "image",
                )
                .batch(32)
                .with_options(seed=7)
            )
    ''') + "\n"  # fmt: skip


def test_scripts_of_the_corpus_and_of_every_transform_are_formatted_and_build(tmp_path):
    for path in sorted((TESTS / "conformance" / "corpus" / "cases").glob("[!e]*.json"))[::3]:
        assert (
            exported(read_document(path), tmp_path / f"{path.stem}.py")().plan.schema
            == fl.load(path).plan.schema
        )
    for kind, described in node_types().items():
        needs_a_file = any(each.required and each.editor in ("file", "folder") for each in described.params)
        if needs_a_file or kind == "Foreign":  # whose script imports torchvision
            continue
        if described.is_a(Transform) and len(described.inputs) == 1 and not described.param("transforms"):
            document = chain(("generator", {"source": "lambda: [1]"}), kind, "output")
            (step,) = exported(document, tmp_path / f"only_{kind.lower()}.py")().plan.steps
            assert step.transform.kind == kind
    assert_ruff_accepts(tmp_path)


def test_outputs_share_a_split_and_a_vocabulary_that_the_script_builds(tmp_path):
    document = chain(sentences(tmp_path), "WhitespaceTokenizer", ("split", {"fractions": [2, 1]}))
    document = extend(document, ("split", "part0"), "shuffle", ("take", {"count": 1}), "build_vocab")
    document = edits.set_param(document, "build_vocab", "special_tokens", ["<unk>"])
    for port, name in (("part0", "train"), ("part1", 'va"l\n')):
        steps = ("Lookup", {"unknown_token": "<unk>"}), "shuffle", ("output", {"name": name, "seed": 3})
        document = extend(document, ("split", port), *steps)
        document = edits.connect(document, Wire("build_vocab", OUT, list(document.nodes)[-3], "vocab"))
    document, passes = edits.lay_out_default_passes(document, "output")
    document = edits.bypass(document, passes[:2])
    build = exported(document, tmp_path / "all.py")
    for name in ("train", 'va"l\n'):
        assert two_epochs(build(output=name)) == two_epochs(dataset_of(document, name))
    one = exported(document, tmp_path / "one.py", "train")()
    assert two_epochs(one) == two_epochs(build())
    assert f'disable=["{passes[0]}", "{passes[1]}"]' in (tmp_path / "one.py").read_text(encoding="utf-8")
    assert_ruff_accepts(tmp_path)


def test_quotes_newlines_and_backslashes_stay_text(tmp_path):
    odd = '"""\'\n\\N{x}\r\u2028é # {0}'
    folder = tmp_path / ("it's" if sys.platform == "win32" else odd)
    folder.mkdir()
    document = chain(numbers(folder), ("rename", {"names": {"data": odd}}), "take", ("output", {"name": odd}))
    document = edits.update(extend(document, "rename", "output"), "rename", title=odd)
    assert column(exported(document, tmp_path / "a.py")(output=odd), odd) == list(range(10))
    assert_ruff_accepts(tmp_path)


def test_default_paths_move_with_the_script_and_others_can_be_given(tmp_path):
    (project := tmp_path / "project").mkdir()
    exported(chain(numbers(project), "output"), project / "a.py")
    script = Path(shutil.move(project, tmp_path / "moved"), "a.py")
    build = runpy.run_path(str(script))["build"]
    assert (len(build()), len(build(numbers(tmp_path, 3)[1]["data"]))) == (10, 3)


def test_the_code_of_several_nodes_keeps_its_meaning_in_one_script(tmp_path):
    sources = [
        "def transform(x):\n    return x + 1\n",
        "def transform(x):\n    return x * 2\n",
        "import numpy as np\n\nK = 3\n\n\ndef transform(x):\n    # A comment.\n    return np.add(x, K)\n",
        'import math as np\nK = len("""a\nb""") + 2\nlambda x: x * K + np.floor(1.5)',
        "v = 0\ndef build(x):\n    global v\n    v = 10\n    return x + v",
        "import os; numbers_path = 4; lambda x: x - numbers_path",
        "from operator import neg",
    ]
    document = chain(numbers(tmp_path), *(("Python", {"function": each}) for each in sources), "output")
    assert two_epochs(exported(document, tmp_path / "a.py")()) == two_epochs(dataset_of(document))
    assert "# A comment." in (tmp_path / "a.py").read_text(encoding="utf-8")
    assert_ruff_accepts(tmp_path, formatted=False)


def test_streams_are_written_only_where_they_are_not_the_default(tmp_path):
    document = chain(numbers(tmp_path), "shuffle", "shuffle", "shuffle", "output")
    assert "stream" not in export(document, "python", tmp_path / "a.py")
    document = edits.bypass(document, ["shuffle_2"])
    assert ".shuffle().shuffle(stream=2)" in export(document, "python", tmp_path / "a.py")


def test_a_fault_is_named_but_data_need_not_be_at_hand(tmp_path):
    document = chain(("image_folder", {"path": str(tmp_path / "absent")}), "take", "output")
    assert '"absent"' in export(document, "python", tmp_path / "a.py")
    with pytest.raises(fl.PlanError, match="take: count must be"):
        export(edits.set_param(document, "take", "count", -5), "python", tmp_path / "a.py")
    with pytest.raises(fl.DataError, match="absent"):  # it might have masks, which Decode would take along
        export(extend(document, "take", "Decode", "output"), "python", tmp_path / "a.py")


def test_far_away_data_goes_by_its_absolute_path(tmp_path):
    document = chain(numbers(tmp_path), "output")
    assert 'HERE / "../../' in export(document, "python", tmp_path / "a/b/s.py")
    for script in (tmp_path / "a/b/c/d/s.py", Path(tmp_path.anchor, "elsewhere/s.py")):
        text = export(document, "python", script)
        assert tmp_path.as_posix() in text and ".." not in text and "HERE" not in text
        names = {}
        exec(text, names)
        assert two_epochs(names["build"]()) == two_epochs(dataset_of(document))


def test_a_url_stays_a_url(tmp_path):
    url = "http://127.0.0.1:1/a.csv"
    text = export(chain(("csv", {"paths": url}), "output"), "python", tmp_path / "a.py")
    assert f'"{url}"' in text and "HERE" not in text
