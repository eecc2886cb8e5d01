"""The `fit()` that an export can end with, run under each real trainer."""

import json
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import feedline as fl
from feedline.document.files.loading import read_document
from feedline.errors import DocumentError
from feedline.export import export
from feedline.export.trainers import TRAINERS
from support.documents import chain, numbers
from support.export_cases import EXAMPLES
from support.manual import fragment
from support.peers import run_peer

ROWS = fl.arrays({"x": np.arange(12, dtype=np.float32)[:, None], "labels": np.arange(12, dtype=np.int32) % 2})
ROWS = ROWS.with_roles(labels="label").shuffle()
BATCHES = ROWS.batch(4)
EXPECTED = [batch["x"].ravel().tolist() for epoch in BATCHES.epochs(3) for batch in epoch]


def written(ds, folder, trainer, target="python"):
    ds.save(folder / "a.feedline")
    script = folder / f"for_{trainer}.py"
    script.write_text(export(read_document(folder / "a.feedline"), target, script, trainer=trainer))
    return script


def fit_of(script):
    names = {"__file__": str(script)}
    exec(script.read_text(), names)
    return names["fit"]


def test_every_trainer_s_script_passes_ruff_and_finds_training_and_validation(tmp_path):
    document = read_document(EXAMPLES / "classification.feedline")
    for name in TRAINERS:
        text = export(document, "python", tmp_path / "a.py", trainer=name)
        (tmp_path / f"for_{name}.py").write_text(text, encoding="utf-8")
        used = re.findall(r'build\(output="(\w+)"\)', text)
        assert used == ["train", "validation"][: 1 + (name in ("lightning", "transformers"))]
    for command in (["check", "--select", "E4,E7,E9,F,I,B,UP"], ["format", "--diff"]):
        arguments = [sys.executable, "-m", "ruff", *command, "--isolated", "--no-cache"]
        done = subprocess.run(arguments, cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout


def test_the_command_adds_the_lines():
    arguments = ["export", EXAMPLES / "classification.feedline", "--trainer", "keras"]
    assert b"model.fit(" in subprocess.check_output([sys.executable, "-m", "feedline", *arguments])


def test_a_trainer_that_does_not_fit_is_refused(tmp_path):
    document = chain(numbers(tmp_path), "output")
    with pytest.raises(DocumentError, match="Add a Batch node"):
        export(document, "python", tmp_path / "a.py", trainer="keras")
    with pytest.raises(DocumentError, match=r"Choose from: loop\."):
        export(document, "torch", tmp_path / "a.py", trainer="keras")


@pytest.mark.peers
@pytest.mark.timeout(600)
def test_a_plain_loop_lightning_and_transformers_see_each_epoch_in_turn(tmp_path, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.setenv("HF_HUB_DISABLE_TELEMETRY", "1")
    torch, lightning, transformers = map(pytest.importorskip, ["torch", "lightning", "transformers"])
    seen = []

    class Model(torch.nn.Linear):
        def forward(self, x, labels):
            seen.append(x.ravel().tolist())
            return {"loss": torch.nn.functional.cross_entropy(super().forward(x), labels)}

    class Module(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            self.model = Model(1, 2)

        def training_step(self, batch):
            return self.model(**batch)

        def configure_optimizers(self):
            return torch.optim.SGD(self.parameters(), lr=0.1)

    fit_of(written(BATCHES, tmp_path, "loop"))(lambda batch: Model(1, 2)(**batch), 3)
    quiet = {"accelerator": "cpu", "logger": False, "enable_checkpointing": False}
    fit_of(written(BATCHES, tmp_path, "lightning"))(Module(), 3, **quiet)
    arguments = transformers.TrainingArguments(
        tmp_path, use_cpu=True, per_device_train_batch_size=4, save_strategy="no", report_to="none"
    )
    fit_of(written(ROWS, tmp_path, "transformers"))(Model(1, 2), arguments)
    trainer = fit_of(written(BATCHES, tmp_path, "transformers"))(Model(1, 2), arguments)
    assert seen == EXPECTED * 4
    assert trainer.evaluate(BATCHES.to_dataloader())["eval_loss"] > 0 and seen[-3:] == EXPECTED[:3]
    seen.clear()
    fit_of(written(BATCHES, tmp_path, "loop", "torch"))(lambda batch: seen.extend(batch["x"].ravel()), 2)
    assert sorted(seen) == sorted([*range(12)] * 2)


MINDSPORE = """
import json, runpy, sys
import mindspore
from mindspore import nn

seen = []

class Network(nn.Dense):
    def construct(self, x):
        seen.append(x.asnumpy().ravel().tolist())
        return super().construct(x)

network = Network(1, 2)
model = mindspore.Model(network, nn.CrossEntropyLoss(), nn.SGD(network.trainable_params()))
runpy.run_path(sys.argv[1])["fit"](model, ["x", "labels"], 3)
print(json.dumps(seen))
"""


@pytest.mark.peers
@pytest.mark.parametrize("target", ["python", "mindspore"])
def test_mindspore_s_model_sees_each_epoch_in_turn(target, tmp_path):
    source = {"PYTHONPATH": str(Path(fl.__file__).parents[1])}
    printed = run_peer("mindspore", MINDSPORE, written(BATCHES, tmp_path, "mindspore", target), env=source)
    seen = json.loads(printed.splitlines()[-1])
    assert np.sort(np.reshape(seen, (3, 12))).tolist() == [list(range(12))] * 3
    assert seen == EXPECTED or target == "mindspore"


@pytest.fixture
def jax(monkeypatch, tmp_path):
    for name, value in {"JAX_PLATFORMS": "cpu", "KERAS_BACKEND": "jax", "KERAS_HOME": str(tmp_path)}.items():
        monkeypatch.setenv(name, value)
    return pytest.importorskip("jax")


PICTURES = BATCHES.rename({"x": "image", "labels": "label"})


@pytest.mark.peers
def test_keras_sees_each_epoch_in_turn_from_the_script_and_from_the_docs(jax, tmp_path):
    keras, seen = pytest.importorskip("keras"), []

    class Model(keras.Sequential):
        def train_step(self, state, data):
            seen.append(np.ravel(data[0]).tolist())
            return super().train_step(state, data)

    model = Model([keras.Input((1,)), keras.layers.Dense(2, activation="softmax")])
    model.compile("sgd", "sparse_categorical_crossentropy", run_eagerly=True)
    fit_of(written(BATCHES, tmp_path, "keras"))(model, "x", "labels", 3)
    exec(fragment("training.md", "Keras"), {"ds": PICTURES, "model": model})
    assert seen == EXPECTED * 2


@pytest.mark.peers
def test_the_jax_fragment_of_the_docs_compiles_once_and_sees_each_epoch(jax):
    traced = []

    @jax.jit
    def train_step(params, images, labels):
        traced.append(images.shape)
        return jax.numpy.roll(params, -1, axis=0).at[-1].set(images.ravel())

    names = {"ds": PICTURES, "train_step": train_step, "params": jax.numpy.zeros((9, 4))}
    exec(fragment("training.md", "JAX"), names)
    assert names["params"].tolist() == EXPECTED and len(traced) == 1
