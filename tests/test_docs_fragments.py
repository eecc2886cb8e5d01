"""The manual's `py` blocks, files and output, each given the model, server or data it takes for granted."""

import json
import shutil
import subprocess
import sys
import tomllib

import numpy as np
import pytest

import feedline as fl
from feedline.document.files.loading import read_document
from feedline.export import export
from support.export_cases import EXAMPLES
from support.manual import fragment
from support.peers import run_peer
from support.rows import assert_same_rows
from support.shards import write_shards
from support.web_server import WebServer

ROWS = fl.arrays({"x": np.arange(12, dtype=np.float32)[:, None], "labels": np.arange(12) % 2}).shuffle()


def batches_of(epochs):
    return [batch["x"].ravel().tolist() for epoch in ROWS.batch(4).epochs(epochs) for batch in epoch]


def test_shards_behind_a_url(tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    write_shards(tmp_path / "made", "tar", files=128, rows=2)
    for number, file in enumerate(sorted((tmp_path / "made").iterdir())):
        file.rename(tmp_path / f"train-{number:03}.tar")
    code, names = fragment("remote-data.md", "Remote and sharded data"), {}
    with WebServer(tmp_path) as server:
        code = code.replace("https://example.org", server.url)
        assert code.count("://") == code.count(server.url) == 1
        exec(code, names)
        keys = [key for batch in names["ds"] for key in batch["__key__"]]
    assert sorted(keys) == sorted(row["__key__"] for row in fl.webdataset(tmp_path / "*.tar"))


def test_the_document_loads(tmp_path):
    shutil.copytree(EXAMPLES / "data/photos", tmp_path / "photos")
    (tmp_path / "train.feedline").write_text(fragment("documents.md", "The file", "json"))
    loaded = fl.load(tmp_path / "train.feedline", output="train")
    assert_same_rows(loaded, fl.image_folder(tmp_path / "photos").shuffle().with_options(seed=7))


def test_the_checker_prints_what_its_page_shows(monkeypatch, capsys):
    monkeypatch.chdir(EXAMPLES / "data")
    exec(fragment("checks.md", "The checker", "python"), {})
    assert capsys.readouterr().out == fragment("checks.md", "The checker", "text")


def test_the_entry_point_ships_the_page_s_transform(tmp_path):
    declared = tomllib.loads(fragment("passes.md", "Shipping a plugin", "toml"))["project"]["entry-points"]
    ((group, entries),) = declared.items()
    ((name, module),) = entries.items()
    files = {
        "fog-1.dist-info/METADATA": "Name: fog\nVersion: 1\n",
        "fog-1.dist-info/entry_points.txt": f"[{group}]\n{name} = {module}\n",
        f"{module.replace('.', '/')}.py": fragment("passes.md", "Writing a transform", "python").split(
            "next("
        )[0],
    }
    for path, text in files.items():
        (tmp_path / path).parent.mkdir(exist_ok=True)
        (tmp_path / path).write_text(text)
    code = "from feedline.document.model.catalog import node_types; print(node_types()['RandomFog'].summary)"
    printed = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True)
    assert printed == "Blend the image with white.\n"


@pytest.mark.peers
def test_the_tutorial_s_loop_learns_from_an_exported_script(tmp_path):
    pytest.importorskip("torch")
    script = tmp_path / "photos_data.py"
    script.write_text(export(read_document(EXAMPLES / "classification.feedline"), "python", script), "utf-8")
    code = "import torch; torch.manual_seed(0)\n" + fragment("tutorial.md", "6. Export and train")
    right, _, count, _ = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path).split()
    assert int(right) > int(count) / 2  # guessing gets a quarter


@pytest.mark.peers
def test_mindspore_reads_written_padded_batches(tmp_path):
    ds = fl.load(EXAMPLES / "text.feedline")
    ds.write(tmp_path / "train.mindrecord")
    code = f"import mindspore, os\nos.chdir({str(tmp_path)!r})\n" + fragment("editor.md", "Write data")
    printed = run_peer("mindspore", code + "print(ids.tolist())")
    assert json.loads(printed.splitlines()[-1]) in [batch["text"].tolist() for batch in next(ds.epochs(1))]


@pytest.fixture
def model(tmp_path, monkeypatch):
    """It keeps the rows of each step in `seen`."""
    monkeypatch.chdir(tmp_path)
    for name in ("HF_HUB_OFFLINE", "HF_HUB_DISABLE_TELEMETRY", "ACCELERATE_USE_CPU"):
        monkeypatch.setenv(name, "1")
    torch, seen = pytest.importorskip("torch"), []

    class Model(torch.nn.Linear):
        def forward(self, x, labels):
            seen.append(x.ravel().tolist())
            return {"loss": torch.nn.functional.cross_entropy(super().forward(x), labels)}

    model = Model(1, 2)
    model.seen, model.optimizer = seen, torch.optim.SGD(model.parameters(), lr=0.01)
    return model


@pytest.mark.peers
def test_lightning(model):
    lightning = pytest.importorskip("lightning")

    class Module(lightning.LightningModule):
        def training_step(self, batch):
            return self.model(**batch)

        def configure_optimizers(self):
            return model.optimizer

    module = Module()
    module.model = model
    names = {"lightning": lightning, "module": module, "ds": ROWS.batch(4), "checkpoint": None}
    exec(fragment("training.md", "Lightning"), names)
    assert model.seen == batches_of(10)


@pytest.mark.peers
def test_accelerate_goes_on_from_its_checkpoint(model):
    accelerate = pytest.importorskip("accelerate")
    first = accelerate.Accelerator()
    _, _, loader = first.prepare(model, model.optimizer, ROWS.batch(4).to_dataloader())
    for _ in loader:
        first.save_state("saved")
        break
    names = {"accelerator": accelerate.Accelerator(), "model": model, "optimizer": model.optimizer}
    names |= {"ds": ROWS.batch(4), "checkpoint": "saved", "train_step": lambda batch: model(**batch)}
    exec(fragment("training.md", "Accelerate"), names)
    assert model.seen == batches_of(10)[1:]


@pytest.mark.peers
def test_transformers_trainer(model):
    transformers = pytest.importorskip("transformers")
    arguments = transformers.TrainingArguments(
        "out", use_cpu=True, per_device_train_batch_size=4, save_strategy="no", report_to="none"
    )
    names = {"transformers": transformers, "model": model, "arguments": arguments}
    exec(fragment("training.md", "transformers' Trainer"), names | {"rows": ROWS, "checkpoint": None})
    assert model.seen == batches_of(3)
