"""Run as one of two ranks: trains under each trainer, and writes the batches that the model saw as JSON."""

import json
import os
import sys
import warnings
from pathlib import Path

import accelerate
import lightning
import numpy as np
import torch
import transformers
from lightning.pytorch.callbacks import ModelCheckpoint
from lightning.pytorch.plugins.environments import LightningEnvironment
from lightning.pytorch.strategies import DDPStrategy, ModelParallelStrategy

import feedline as fl

FOLDER, RANK, EPOCHS = Path(sys.argv[1]), int(os.environ["RANK"]), 3
ROWS = (
    fl.arrays({"x": np.arange(32), "labels": np.arange(32, dtype=np.int32) % 2})
    .with_roles(labels="label")
    .shuffle()
    .map(lambda x, rng: x * 1000 + rng.integers(1000), "x")
)
SIZED, UNSIZED = ROWS.batch(4), ROWS.filter(lambda x: True, "x").batch(4)


class Model(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.layer, self.seen = torch.nn.Linear(1, 2), []

    def forward(self, x, labels):
        self.seen.append(x.tolist())
        return {"loss": torch.nn.functional.cross_entropy(self.layer(x[:, None] / 1e4), labels.long())}

    def training_step(self, batch):
        return self(**batch)

    def validation_step(self, batch):
        pass

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), lr=0.1)


class ForTrainer(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.model = Model()

    def forward(self, x, labels):
        assert labels.dtype == torch.int64
        return self.model(x, labels)


def under_lightning(name, loader, resume=None, validates=False, **saving):
    model = Model()
    saver = ModelCheckpoint(FOLDER / name, "{step}", save_top_k=-1, **saving)
    lightning.Trainer(
        accelerator="cpu",
        devices=2,
        strategy=DDPStrategy(process_group_backend="gloo", cluster_environment=LightningEnvironment()),
        max_epochs=EPOCHS,
        callbacks=[saver] if saving else [],
        enable_checkpointing=bool(saving),
        logger=False,
        enable_progress_bar=False,
        enable_model_summary=False,
    ).fit(
        model,
        loader,
        SIZED.to_dataloader() if validates else None,
        ckpt_path=resume and FOLDER / name / f"step={resume}.ckpt",
    )
    return model.seen


def lightning_runs():
    for name, ds, options in [
        ("sized", SIZED, {}),
        ("unsized", UNSIZED, {}),
        ("workers", SIZED, {"num_workers": 1}),
    ]:
        runs = {0: under_lightning(name, ds.to_dataloader(**options), every_n_train_steps=2)}
        yield name, runs | {step: under_lightning(name, ds.to_dataloader(**options), step) for step in (6, 8)}
    for name, ds, validates in [
        ("ends", UNSIZED, False),
        ("validated", SIZED, True),
        ("both", UNSIZED, True),
    ]:
        saving = {"every_n_epochs": 1, "save_on_train_epoch_end": not validates}
        whole = under_lightning(name, ds.to_dataloader(), None, validates, **saving)
        yield name, {0: whole, 8: under_lightning(name, ds.to_dataloader(), 8, validates)}
    yield "to_torch", {0: under_lightning("", torch.utils.data.DataLoader(SIZED.to_torch(), None))}


def under_accelerate(name, loader, resume=0, skips=False):
    accelerator, model = accelerate.Accelerator(cpu=True, gradient_accumulation_steps=3), Model()
    wrapped, optimizer, loader = accelerator.prepare(model, model.configure_optimizers(), loader)
    if resume:
        accelerator.load_state(FOLDER / f"{name}{resume}")
    for epoch in range(resume // 4, EPOCHS):
        is_skipping = skips and epoch == resume // 4
        for batch in accelerator.skip_first_batches(loader, resume % 4) if is_skipping else loader:
            with accelerator.accumulate(wrapped):
                accelerator.backward(wrapped(**batch)["loss"])
                optimizer.step()
                optimizer.zero_grad()
            if not resume and len(model.seen) == 6:
                accelerator.save_state(FOLDER / f"{name}6")
                accelerator.wait_for_everyone()
        assert accelerator.sync_gradients, "the last batch of an epoch must step"
    return model.seen


def accelerate_runs():
    own_shard = ROWS.shard(2, RANK).batch(4)
    for name, ds in [("sized", SIZED), ("unsized", UNSIZED), ("skipping", SIZED), ("own_shard", own_shard)]:
        whole = under_accelerate(name, ds.to_dataloader())
        yield name, {0: whole, 6: under_accelerate(name, ds.to_dataloader(), 6, name == "skipping")}
    yield "to_torch", {0: under_accelerate("rows", torch.utils.data.DataLoader(ROWS.to_torch(), 4))}


class TrainerOfBatches(transformers.Trainer):
    def get_train_dataloader(self):
        return self.accelerator.prepare(self.train_dataset)


def under_trainer(name, data, resume=None, kind=transformers.Trainer, **more):
    model = ForTrainer()
    arguments = transformers.TrainingArguments(
        FOLDER / name,
        use_cpu=True,
        ddp_backend="gloo",
        per_device_train_batch_size=4,
        num_train_epochs=EPOCHS,
        save_steps=6,
        save_strategy="no" if resume else "steps",
        report_to="none",
        logging_strategy="no",
        disable_tqdm=True,
        **more,
    )
    kind(model, arguments, train_dataset=data).train(resume and str(FOLDER / name / f"checkpoint-{resume}"))
    torch.distributed.barrier()
    return model.model.seen


def trainer_runs():
    for name, make, more in [
        ("unsaid", ROWS.to_torch, {}),
        ("said", lambda: ROWS.to_torch(shard=False), {"dataloader_num_workers": 1}),
        ("undispatched", ROWS.to_torch, {"accelerator_config": {"dispatch_batches": False}}),
        ("loader", SIZED.to_dataloader, {"kind": TrainerOfBatches}),
    ]:
        yield name, {step or 0: under_trainer(name, make(), step, **more) for step in (None, 6)}


def on_parts_of_one_model():
    """The rows that this rank gets where both ranks hold parts of one model."""

    class Parted(Model):
        def configure_model(self):
            pass

    strategy = ModelParallelStrategy(1, 2, process_group_backend="gloo")
    strategy.cluster_environment = LightningEnvironment()
    quiet = {"logger": False, "enable_checkpointing": False, "enable_progress_bar": False}
    trainer = lightning.Trainer(accelerator="cpu", devices=2, strategy=strategy, max_epochs=1, **quiet)
    trainer.fit(model := Parted(), SIZED.to_dataloader())
    return model.seen


def said_by(action):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", fl.DataWarning)
        try:
            result = action()
        except fl.FeedlineError as error:
            return {"said": [str(error)]}
    return {"result": result, "said": [str(w.message) for w in caught if w.category is fl.DataWarning]}


def mistakes():
    config = accelerate.DataLoaderConfiguration(dispatch_batches=False)
    accelerator = accelerate.Accelerator(cpu=True, dataloader_config=config)

    def read(data):
        return len(list(accelerator.prepare(torch.utils.data.DataLoader(data, 2))))

    def gathered():
        loader = accelerator.prepare(fl.arrays({"x": np.arange(13)}).batch(4).to_dataloader())
        return [x for batch in loader for x in accelerator.gather_for_metrics(batch["x"]).tolist()]

    def undivided():
        """As Accelerate prepares a loader where all ranks hold parts of one model."""
        loader = torch.utils.data.DataLoader(ROWS.to_torch(), 4)
        return len(list(accelerate.data_loader.prepare_data_loader(loader, num_processes=1, process_index=0)))

    return {
        "undivided": said_by(undivided),
        "shard=True": said_by(lambda: read(ROWS.to_torch(shard=True))),
        "own shard": said_by(lambda: read(ROWS.shard(2, RANK).to_torch())),
        "batched": said_by(lambda: read(SIZED.to_torch())),
        "unsharded": said_by(lambda: len(list(SIZED.to_dataloader(shard=False)))),
        "gathered": said_by(gathered),
    }


if __name__ == "__main__":
    torch.set_num_threads(1)
    torch.distributed.init_process_group("gloo", (FOLDER / "group").as_uri(), world_size=2, rank=RANK)
    results = {
        "accelerate": said_by(lambda: dict(accelerate_runs())),
        "mistakes": mistakes(),
        "trainer": said_by(lambda: dict(trainer_runs())),
        "lightning": said_by(lambda: dict(lightning_runs())),
        "parted": on_parts_of_one_model(),
    }
    (FOLDER / f"{RANK}.json").write_text(json.dumps(results))
    torch.distributed.destroy_process_group()
