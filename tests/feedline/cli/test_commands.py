import errno
import json
import os
import runpy
import shutil
import signal
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pyarrow.parquet as pq
import pytest
import typer
from PIL import Image

import feedline as fl
from feedline import vision as v
from feedline.cli import main, terminal
from support.rows import assert_same_rows

EXAMPLES = Path(__file__).parents[3] / "assets/examples"
CLASSIFICATION = EXAMPLES / "classification.feedline"
COMMAND = [sys.executable, "-m", "feedline"]
posix_only = pytest.mark.skipif(os.name != "posix", reason="needs signals and terminals")


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def call(*arguments):
        code = main(list(map(str, arguments)))
        out, err = capsys.readouterr()
        return SimpleNamespace(
            code=code, out=out, err=err, json=json.loads(out) if "--json" in arguments else None
        )

    return call


@pytest.fixture
def numbers(tmp_path):
    np.savez(tmp_path / "numbers.npz", x=np.arange(50))
    return fl.arrays(tmp_path / "numbers.npz")


@pytest.fixture
def photos(tmp_path):
    """Five good pictures and a bad one, whose name looks like markup."""
    folder = tmp_path / "2024"
    folder.mkdir()
    for number in range(5):
        Image.new("RGB", (8, 8), (number, 0, 0)).save(folder / f"{number}.png")
    (folder / "[bold]x.png").write_bytes(b"garbage")
    return fl.image_folder(folder).map(v.Decode(), "image")


@pytest.fixture
def launches(monkeypatch):
    calls = []
    editor = SimpleNamespace(load=lambda: lambda path, trust: calls.append((path, trust)) or 7)
    monkeypatch.setattr(
        "importlib.metadata.entry_points", lambda group: [editor] * (group == "feedline.editor")
    )
    return calls


def stored(folder):
    return pq.read_table(folder).column("x").to_pylist()


def test_version(cli):
    assert cli("--version").out.startswith(f"feedline {fl.__version__} (")


def test_without_a_command_the_editor_opens(cli, launches):
    Path("run").touch()
    assert [cli().code, cli("./run").code, cli("--trust", "./run").code] == [7, 7, 7]
    assert launches == [(None, False), (Path("run"), False), (Path("run"), True)]


def test_a_mistyped_command_opens_no_editor(cli, launches):
    for result in (cli("rnu"), cli("chek", "p.feedline", "--strict")):
        assert (result.code, launches) == (2, [])
        assert "No such command" in result.err


def test_a_missing_file_opens_no_editor(cli, launches):
    result = cli("gone.feedline")
    assert (result.code, launches) == (3, [])
    assert "no such file or command" in result.err


def test_a_folder_given_for_the_script_is_named_as_it_was_typed(cli):
    Path("scripts").mkdir()
    result = cli("export", CLASSIFICATION, "-o", "scripts")
    assert result.code == 4
    assert result.err.startswith("feedline: scripts: It is a folder")


def test_run_counts_rows_batches_and_epochs(cli, numbers):
    numbers.batch(8).save("p.feedline")
    result = cli("run", "p.feedline", "--epochs", 2, "--json")
    assert (result.code, result.err) == (0, "")
    assert [result.json[key] for key in ("rows", "batches", "epochs")] == [100, 14, 2]


def test_skipped_rows_are_listed_with_file_and_reason(cli, photos):
    photos.save("p.feedline")
    failed = cli("run", "p.feedline", "--json")
    assert failed.code == 4
    assert failed.json["error"]["place"].endswith("[bold]x.png")
    assert len(failed.err.splitlines()) == 1
    skipping = cli("run", "p.feedline", "--set", "output.on_error=skip")
    assert skipping.code == 0
    assert "5 rows" in skipping.out
    assert f"[bold]x.png: {failed.json['error']['reason']}" in skipping.out


def test_control_characters_in_names_do_not_reach_the_terminal(cli):
    assert "a\\x1b[2J" in cli("run", "a\x1b[2J").err


def test_set_takes_titles_json_and_paths_from_the_working_folder(cli, photos):
    Path("project").mkdir()
    fl.image_folder(EXAMPLES / "data/photos").take(9).batch(2).save("project/p.feedline")
    settings = ["--set", "Image folder.path=2024", "--set", "batch.batch_size=4"]
    assert (
        cli("run", "project/p.feedline", *settings, "--set", 'batch.ragged=["image"]', "--json").json["rows"]
        == 6
    )


@pytest.mark.parametrize(
    ("arguments", "code", "words"),
    [
        ([], 3, "--output: 'train', 'validation'"),
        (["--output", "test"], 3, "no Output named 'test'"),
        (["--set", "batch"], 3, "node.param=value"),
        (["--set", "bach.batch_size=2"], 3, "nearest ids are: batch,"),
        (["--set", "Normalize.mean=1"], 3, "normalize, normalize_2"),
        (["--set", "batch.size=2"], 3, "batch_size, drop_remainder"),
        (["--output", "train", "--set", "batch.batch_size=many"], 3, "batch_size"),
        (["--output", "train", "--set", "image_folder.path=gone"], 4, "gone"),
        (["--output", "train", "--seed", 2**70], 3, "seed"),
        (["--ray", "somewhere"], 2, "need --out"),
        (["--epochs", 0], 2, "--epochs"),
    ],
)
def test_a_mistake_gets_a_sentence_and_its_exit_code(cli, arguments, code, words):
    result = cli("run", CLASSIFICATION, *arguments)
    assert (result.code, result.out) == (code, "")
    assert words in result.err


def test_a_bug_is_not_mistaken_for_a_finding(cli, monkeypatch):
    monkeypatch.setattr("feedline.cli.opening.read_document", lambda file: 1 / 0)
    result = cli("check", "p.feedline")
    assert (result.code, len(result.err.splitlines())) == (70, 1)


def leaves_a_mark(x):
    from pathlib import Path

    Path("ran").touch()
    return x


@pytest.mark.parametrize("command", ["run", "check", "explain", "profile", "preview"])
def test_code_runs_only_with_trust(cli, numbers, command):
    numbers.map(leaves_a_mark).save("p.feedline")
    refused = cli(command, "p.feedline")
    assert (refused.code, Path("ran").exists()) == (3, False)
    assert "--trust" in refused.err + refused.out
    assert cli(command, "p.feedline", "--trust").code == 0


def test_what_a_function_prints_stays_out_of_the_json(cli, numbers):
    numbers.take(1).map(lambda x: print("hello") or x).save("p.feedline")
    result = cli("run", "p.feedline", "--trust", "--json")
    assert (result.json["rows"], result.err) == (1, "hello\n")


def test_an_exported_script_has_the_settings_of_the_command(cli, numbers):
    numbers.shuffle().batch(8).save("p.feedline")
    assert cli("export", "p.feedline", "-o", "p.py", "--seed", 5, "--set", "batch.batch_size=3").code == 0
    assert_same_rows(runpy.run_path("p.py")["build"](), numbers.shuffle().batch(3).with_options(seed=5))
    assert "def build(" in cli("export", "p.feedline").out
    assert cli("export", "p.feedline", "-o", "p.feedline").code == 2
    assert cli("export", "p.feedline", "-o", "gone/p.py").code == 4


def test_check_fails_on_a_warning_and_on_a_broken_node(cli, numbers):
    numbers.batch(8).shuffle().save("wrong.feedline")
    numbers.shuffle().batch(8).save("right.feedline")
    wrong = cli("check", "wrong.feedline", "--json")
    assert (wrong.code, len(wrong.json["findings"])) == (1, 1)
    assert cli("check", "right.feedline").code == 0
    broken = cli("check", "right.feedline", "--set", "batch.batch_size=0")
    assert broken.code == 3
    assert "error: batch:" in broken.out


def test_explain_profile_and_preview(cli):
    chosen = CLASSIFICATION, "--output", "train"
    assert cli("explain", *chosen).out == fl.load(CLASSIFICATION, output="train").explain() + "\n"
    assert list(cli("explain", *chosen, "--json").json["columns"]) == ["image", "label"]
    profile = cli("profile", *chosen, "--json").json
    assert profile["bottleneck"] in profile["nodes"]
    sheet = cli("preview", CLASSIFICATION, "--node", "decode", "--count", 4, "-o", "s.jpg", "--json").json
    with Image.open("s.jpg") as picture:
        assert picture.size == (sheet["width"], sheet["height"])


@pytest.mark.parametrize("format", ["parquet", "tfrecord", "mindrecord"])
def test_out_writes_the_rows_of_epoch_0_in_order(cli, numbers, format):
    numbers.shuffle().save("p.feedline")
    files = cli("run", "p.feedline", "--out", "o", "--format", format, "--shard-size", 20, "--json").json[
        "shards"
    ]
    assert len(files) == 3
    assert_same_rows((row for file in files for row in getattr(fl, format)(file)), numbers.shuffle())


def test_a_rerun_writes_only_the_missing_shards(cli, numbers):
    numbers.shuffle().save("p.feedline")
    files = cli("run", "p.feedline", "--out", "o", "--shard-size", 10, "--json").json["shards"]
    expected = stored("o")
    Path(files[2]).unlink()
    assert cli("run", "p.feedline", "--out", "o", "--workers", 1, "--json").json["kept"] == 4
    assert stored("o") == expected


def fails_late(x):
    from pathlib import Path

    if x == 35 and Path("broken").exists():
        raise ValueError("not today")
    if x == 5 and not Path("broken").exists():
        raise ValueError("made a second time")
    return x


def test_a_failed_run_goes_on_after_its_last_whole_shard(cli, numbers):
    numbers.map(fails_late).save("p.feedline")
    command = "run", "p.feedline", "--out", "o", "--shard-size", 10, "--trust"
    Path("broken").touch()
    assert cli(*command).code == 4
    assert stored("o") == list(range(30))
    Path("broken").unlink()
    assert cli(*command).code == 0
    assert stored("o") == list(range(50))


def test_shards_of_other_settings_or_changed_data_are_never_mixed_in(cli, numbers):
    numbers.shuffle().save("p.feedline")
    command = "run", "p.feedline", "--out", "o"
    cli(*command)
    before = stored("o")
    assert cli(*command, "--seed", 1).code == 3
    assert cli(*command, "--format", "tfrecord").code == 3
    np.savez("numbers.npz", x=np.arange(1, 51))
    assert "data that has changed" in cli(*command).err
    assert stored("o") == before
    shutil.rmtree("o")
    assert cli(*command).code == 0


def test_endless_rows_are_not_written(cli, numbers):
    numbers.repeat().save("p.feedline")
    assert "never end" in cli("run", "p.feedline", "--out", "o").err


def test_a_missing_extra_is_named(cli, numbers, monkeypatch):
    monkeypatch.setitem(sys.modules, "ray", None)
    monkeypatch.setenv("RAY_USAGE_STATS_ENABLED", "0")
    numbers.save("p.feedline")
    result = cli("run", "p.feedline", "--out", "o", "--ray", "auto")
    assert result.code == 5
    assert "'ray' extra" in result.err


@posix_only
def test_a_terminal_gets_a_bar_and_ctrl_c_ends_an_endless_run_with_its_report(numbers, tmp_path):
    numbers.repeat().save(tmp_path / "p.feedline")
    screen, terminal = os.openpty()
    with subprocess.Popen(
        [*COMMAND, "run", tmp_path / "p.feedline", "--json"],
        stdout=subprocess.PIPE,
        stderr=terminal,
        env={**os.environ, "TERM": "xterm"},
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        shown = b""
        while shown.count(b"Rows") < 3:
            shown += os.read(screen, 4096)
        process.send_signal(signal.SIGINT)
        while b"interrupted" not in shown:
            shown += os.read(screen, 4096)
        assert json.load(process.stdout)["epochs"] == 0
    os.close(screen), os.close(terminal)
    assert process.returncode == 130
    assert b"Traceback" not in shown


@posix_only
def test_a_closed_pipe_ends_it_quietly_and_qt_is_never_loaded(numbers, tmp_path):
    numbers.save(tmp_path / "p.feedline")
    reading, writing = os.pipe()
    os.close(reading)
    script = "import sys, feedline.cli as c; code = c.main(); sys.exit('PySide6' in sys.modules or code)"
    done = subprocess.run(
        [sys.executable, "-c", script, "explain", tmp_path / "p.feedline"],
        stdout=writing,
        stderr=subprocess.PIPE,
    )
    os.close(writing)
    assert (done.returncode, done.stderr) == (141, b"")


@pytest.mark.parametrize(("filename", "code"), [(None, 141), ("what?.txt", 4)])
def test_windows_calls_a_closed_pipe_an_invalid_argument(tmp_path, monkeypatch, filename, code):
    with (tmp_path / "out").open("w") as stdout:
        stand_in = SimpleNamespace(platform="win32", stdout=stdout, stderr=sys.stderr)
        monkeypatch.setattr(terminal, "sys", stand_in)
        with pytest.raises(typer.Exit) as ended, terminal.ending_cleanly():
            raise OSError(errno.EINVAL, "Invalid argument", filename)
    assert ended.value.exit_code == code
