"""The manual's shell commands. Feedline's own are run. Those that install, test or benchmark take too long
for that, so the files, extras and flags that they name are looked for."""

import json
import re
import shlex
import shutil
import subprocess
import sys
import tomllib
from itertools import dropwhile, groupby, pairwise
from pathlib import Path
from unittest.mock import MagicMock

import pytest

import feedline as fl
from feedline import vision as v
from feedline.cli import main
from feedline.cli.commands import with_command
from feedline.document.files.loading import read_document
from feedline.document.files.saving import write_document
from feedline.document.model.edits import set_param
from support.hosts import put_ssh_on_path
from support.manual import PAGES, ROOT, blocks
from support.web_server import WebServer

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))
INLINE = re.compile(r"`((?:\w+=\w+ )?(?:[\w./]*/)?(?:pytest|pip install|python (?:tests|tools)/)[^`]*)`")
EDITOR = """
import sys
from PySide6.QtCore import QTimer
from feedline.cli import main
from feedline_studio.window import Window

def show_until_there_are_samples(window, show=Window.show):
    def look(node):
        if window.session.status(node).thumbnails:
            print(window.windowTitle())
            QTimer.singleShot(0, window.close)

    window.session.status_changed.connect(look)
    show(window)

Window.show = show_until_there_are_samples
sys.exit(main())
"""


def commands(script):
    """The words of each, without the variables that are set for it and the program's folder."""
    for line in script.replace("\\\n", "").splitlines():
        for is_joint, words in groupby(shlex.split(line, comments=True), lambda word: word == "&&"):
            if not is_joint:
                program, *arguments = dropwhile(re.compile(r"\w+=").match, words)
                yield [program.rpartition("/bin/")[2], *arguments]


def cases(wanted):
    for page in PAGES:
        scripts = [block.code for block in blocks(page) if block.language == "sh"]
        scripts += [each.replace("\n", " ") for each in INLINE.findall(page.read_text("utf-8"))]
        for program, *arguments in commands("\n".join(scripts)):
            kind = with_command(arguments)[0] if program == "feedline" else ""
            makes_environment = program == "." or "venv" in arguments[:2]
            if wanted(kind) and not makes_environment:
                yield pytest.param(
                    program, arguments, id=f"{page.name}: {program} {' '.join(arguments)[:60]}"
                )


def value_of(arguments, *flags):
    return next((value for flag, value in pairwise(arguments) if flag in flags), None)


def save(ds, path):
    ds.save(path)
    write_document(set_param(read_document(path), "output", "name", "train"), path)


@pytest.fixture
def project(tmp_path, monkeypatch):
    """The working folder, with `photos` and a `train.feedline` that reads them."""
    monkeypatch.chdir(tmp_path)
    for photo in (ROOT / "assets/examples/data/photos").glob("*/*_0[01].jpg"):
        (folder := Path("photos", photo.parent.name)).mkdir(parents=True, exist_ok=True)
        shutil.copy(photo, folder)
    steps = [v.Decode(), v.RandomResizedCrop(32)]
    save(fl.image_folder("photos").shuffle().map(steps, "image").batch(2), "train.feedline")
    return tmp_path


@pytest.fixture
def ray(monkeypatch):
    """A stand-in that joins no cluster, and runs each task here."""
    ray = MagicMock(cluster_resources=dict, wait=lambda tasks: (tasks[:1], []), get=lambda task: task())
    ray.remote = lambda work: MagicMock(remote=lambda job: lambda: work(job))
    ray.exceptions.RayError = type("RayError", (Exception,), {})
    monkeypatch.setitem(sys.modules, "ray", ray)
    monkeypatch.setenv("RAY_USAGE_STATS_ENABLED", "0")
    return ray


@pytest.mark.parametrize(
    ("program", "arguments"), list(cases(lambda kind: kind not in ("", "edit", "index")))
)
def test_a_command_runs_and_writes_what_it_names(program, arguments, project, ray):
    assert main(arguments) == 0
    if written := value_of(arguments, "-o", "--out", "--report"):
        if written.endswith(".py"):
            assert "build" in compile(Path(written).read_text("utf-8"), written, "exec").co_names
        elif written.endswith(".html"):
            assert "of 8 rows flagged" in Path(written).read_text("utf-8")
        else:
            stored, made = fl.parquet(written), fl.load("train.feedline")
            assert [row["image"].tolist() for row in stored] == [row["image"].tolist() for row in made]
    assert [call.args[0] for call in ray.init.call_args_list] == [
        *filter(None, [value_of(arguments, "--ray")])
    ]


@pytest.mark.parametrize(("program", "arguments"), list(cases(lambda kind: kind == "index")))
def test_an_index_is_published_on_the_server(program, arguments, project, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    Path("rows.jsonl").write_text("".join(json.dumps({"n": n}) + "\n" for n in range(20)))
    with WebServer(project) as server:
        save(fl.jsonl(f"{server.url}/rows.jsonl").block_shuffle(8), "train.feedline")
        assert main(arguments) == 0
    assert list(project.glob(".feedline-index-*"))


@pytest.mark.skipif(sys.platform == "win32", reason="the stand-in for ssh is a shell script")
@pytest.mark.parametrize(("program", "arguments"), list(cases(lambda kind: kind == "edit")))
def test_the_editor_opens_and_shows_samples(program, arguments, project, monkeypatch):
    monkeypatch.setenv("FEEDLINE_STUDIO_HOME", str(project / "settings"))
    home = project / "host"
    for folder in ("venv/bin", "projects"):
        (home / folder).mkdir(parents=True)
    save(fl.load("train.feedline"), home / "projects/train.feedline")
    (home / "venv/bin/feedline").write_text(
        f'#!/bin/sh\nexec {shlex.quote(sys.executable)} -m feedline "$@"\n'
    )
    (home / "venv/bin/feedline").chmod(0o755)
    login = f'cd {shlex.quote(str(home))}; export HOME="$PWD"; for last; do :; done; exec sh -c "$last"'
    put_ssh_on_path(monkeypatch, project / "bin", login)
    command = [sys.executable, "-c", EDITOR, *arguments]
    title = subprocess.check_output(command, encoding="utf-8", timeout=120).splitlines()[0]
    host = value_of(arguments, "--remote")
    assert title == (f"train[*] — Feedline on {host}" if host else "classification (copy)[*] — Feedline")


@pytest.mark.parametrize(("program", "arguments"), list(cases(lambda kind: not kind)))
def test_what_another_command_names_is_there(program, arguments, pytestconfig):
    flags = [each.partition("=")[0] for each in arguments if each.startswith("-")]
    match [program, *arguments]:
        case ["pip", "install", *_, package] | ["uv", "pip", "install", *_, package]:
            folder, *extras = re.findall(r"[^\[\],]+", package)
            assert (ROOT / folder / "pyproject.toml").is_file()
            assert set(extras) <= set(PROJECT["project"]["optional-dependencies"])
        case ["pytest", *_]:
            assert all(list(ROOT.glob(each)) for each in arguments if each.startswith("tests/"))
            assert [flag for flag in flags if pytestconfig.getoption(flag, "unknown") == "unknown"] == []
            marks = [each.partition(":")[0] for each in pytestconfig.getini("markers")]
            assert value_of(arguments, "-m") in (None, *marks)
        case ["python", script, *rest]:
            source = (ROOT / script).read_text("utf-8")
            assert [flag for flag in flags if f'add_argument("{flag}"' not in source] == []
            modes = [each for each in rest[:1] if each.isalpha() and each.islower()]
            assert [mode for mode in modes if not re.search(rf'choices=\[.*"{mode}"', source)] == []
        case _:
            assert not arguments, "give this command a case above"
            assert shutil.which(ROOT / program)
