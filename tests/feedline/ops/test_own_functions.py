"""Functions that give dicts, take text as str, or are named by their file."""

import sys

import numpy as np
import pytest

import feedline as fl
from feedline import transforms
from feedline.document.files.loading import read_document
from feedline.export import export

TEXTS = fl.arrays({"text": np.array(["a b", "c d e"]), "label": np.arange(2)})


def plain(ds):
    return [{name: value.tolist() for name, value in row.items()} for row in ds]


def in_every_form(ds, folder):
    """As written, in worker processes, saved and loaded, and exported."""
    ds.save(folder / "saved.feedline")
    script = {"__file__": str(folder / "script.py")}
    exec(export(read_document(folder / "saved.feedline"), "python", script["__file__"]), script)
    loaded = fl.load(folder / "saved.feedline", trust=True)
    return [ds, loaded.with_options(processes=True, workers=1), loaded, script["build"]()]


def measured(text: str):
    if len(text) > 3:
        return dict(size=len(text), words=text.split())  # noqa: C408
    return {"words": text.upper().split(), "size": 0}


def test_a_dict_gives_columns_by_name_and_str_gives_text(tmp_path):
    wanted = [{"size": 0, "words": ["A", "B"], "label": 0}, {"size": 5, "words": ["c", "d", "e"], "label": 1}]
    for ds in in_every_form(TEXTS.map(measured, "text"), tmp_path):
        assert list(ds.plan.schema) == ["size", "words", "label"]
        assert plain(ds) == wanted


def test_a_column_keeps_its_role_by_name_not_by_place():
    rows = fl.arrays({"image": np.zeros((1, 4, 4, 3), np.uint8), "label": np.ones(1, int)})
    ds = rows.map(lambda image, label: {"label": label, "image": image}, ["image", "label"])
    assert {name: spec.role for name, spec in ds.schema.items()} == {"label": "label", "image": "image"}
    assert next(iter(ds))["image"].shape == (4, 4, 3)


def test_keys_that_the_code_does_not_show_are_asked_for():
    def counted(text: str):
        return {name: text.count(name) for name in "ba"}

    assert plain(TEXTS.map(counted, "text", ["a", "b"]))[0] == {"a": 1, "b": 1, "label": 0}
    with pytest.raises(fl.DataError, match=r"\['b', 'a'\].*Set output_columns"):
        plain(TEXTS.map(counted, "text"))


def test_only_the_arguments_that_ask_get_str():
    seen = []

    def look(words: list[str], text, label: str):
        seen.append((words, type(text), type(label)))
        return True

    def split(text: "str"):
        return text.split(), text

    rows = TEXTS.take(1).map(str.upper, "text").map(split, "text", ["words", "text"])
    assert len(list(rows.filter(look, ["words", "text", "label"]))) == 1
    assert seen == [(["A", "B"], np.ndarray, np.ndarray)]


@pytest.fixture
def package(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    folder = tmp_path / "my_steps"
    folder.mkdir()
    (folder / "__init__.py").write_text("")
    (folder / "limits.py").write_text("MOST = 1000\n")
    (folder / "noise.py").write_text(
        "from .limits import MOST\n\n\n"
        "def noisy(text: str, rng):\n    return {'text': text.title(), 'noise': rng.integers(MOST)}\n"
    )
    yield folder
    for name in [name for name in sys.modules if name.startswith("my_steps")]:
        del sys.modules[name]


def test_a_function_named_by_its_file_draws_saves_and_exports(package, tmp_path):
    ds = TEXTS.map(transforms.Python("noisy", file=package / "noise.py"), "text")
    wanted = plain(
        TEXTS.map(lambda text, rng: {"text": str(text).title(), "noise": rng.integers(1000)}, "text")
    )
    assert [plain(each) for each in in_every_form(ds, tmp_path)] == [wanted] * 4


def test_a_file_is_not_run_until_it_is_trusted(tmp_path):
    (tmp_path / "steps.py").write_text("open(__file__ + '.ran', 'w').close()\nsame = lambda text: text\n")
    TEXTS.map(transforms.Python("same", file=tmp_path / "steps.py"), "text").save(tmp_path / "saved.feedline")
    with pytest.raises(fl.FeedlineError, match="trust"):
        fl.load(tmp_path / "saved.feedline")
    export(read_document(tmp_path / "saved.feedline"), "python", tmp_path / "script.py")
    assert not (tmp_path / "steps.py.ran").exists()


@pytest.mark.parametrize(
    ("text", "name", "message"),
    [
        (None, "f", "No such file"),
        ("x = 1\ndef f(:\n", "f", "line 2.*not valid Python"),
        ("def f(x): return x\n", "g", "has no function g"),
        ("def f(x): return x\n", "lambda x: x", "only a name.*are: f"),
    ],
)
def test_a_wrong_file_or_name_is_named(tmp_path, monkeypatch, text, name, message):
    monkeypatch.setattr(sys, "path", list(sys.path))
    if text:
        (tmp_path / "steps.py").write_text(text)
    with pytest.raises(fl.FeedlineError, match=message):
        plain(TEXTS.map(transforms.Python(name, file=tmp_path / "steps.py"), "text"))


def test_a_resume_notices_a_change_to_the_function_but_not_to_the_rest_of_its_file(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))

    def pipeline(text):
        (tmp_path / "steps.py").write_text(text)
        return TEXTS.map(transforms.Python("f", file=tmp_path / "steps.py"), "label")

    run = pipeline("def f(x): return x + 1\n").epochs(1)
    next(next(run))
    state = run.state_dict()
    run.close()
    assert (
        plain(next(pipeline("RATE = 2\ndef f(x): return x + 1\n").epochs(1, resume=state)))[0]["label"] == 2
    )
    with pytest.raises(fl.StateError):
        pipeline("def f(x): return x + 2\n").epochs(1, resume=state)
