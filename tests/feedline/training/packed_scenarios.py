"""Run as one of two ranks, whose packed shares differ in length. Writes what each loop saw as JSON."""

import json
import os
import runpy
import sys
import warnings
from pathlib import Path

import torch
import transformers

import feedline as fl
from feedline.training import even_steps

FOLDER, RANK = Path(sys.argv[1]), int(os.environ["RANK"])
ROWS, BATCHES = (runpy.run_path(str(FOLDER / f"{name}.py")) for name in ("rows", "batches"))
PACKED = BATCHES["build"]()


def looped(loader):
    """With a collective in each step, which hangs unless both ranks take it."""
    seen, states = [], []
    for batch in loader:
        torch.distributed.all_reduce(torch.ones(1))
        seen.append(batch["x"].tolist())
        states.append(loader.state_dict())
    return seen, states


def resumed(state):
    loader = PACKED.to_dataloader()
    loader.load_state_dict(state)
    return looped(loader)[0]


class Model(torch.nn.Linear):
    def forward(self, x, labels=None):
        self.seen.append(x.tolist())
        return {"loss": super().forward(x.float()).mean()}


def fitted(script, name, checkpoint=None):
    model = Model(4, 1)
    model.seen = []
    arguments = transformers.TrainingArguments(
        FOLDER / name,
        use_cpu=True,
        ddp_backend="gloo",
        per_device_train_batch_size=2,
        max_steps=24,
        save_steps=20,
        save_strategy="no" if checkpoint else "steps",
        report_to="none",
        logging_strategy="no",
        disable_tqdm=True,
    )
    trainer = script["fit"](model, arguments, checkpoint and str(FOLDER / name / checkpoint))
    torch.distributed.barrier()
    return trainer, model.seen


def said_by(action):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", fl.DataWarning)
        action()
    return [str(each.message) for each in caught if each.category is fl.DataWarning]


def correct_use():
    if RANK == 0:
        next(iter(PACKED.to_dataloader()))  # a look by one rank alone
    results["loop"], states = looped(PACKED.to_dataloader())
    results["resumed"] = list(map(resumed, states))
    results["workers"] = looped(PACKED.to_dataloader(num_workers=1))[0]
    for name, script in (("rows", ROWS), ("batches", BATCHES)):
        results[name] = [fitted(script, name, each)[1] for each in (None, "checkpoint-20")]


if __name__ == "__main__":
    torch.set_num_threads(1)
    torch.distributed.init_process_group("gloo", (FOLDER / "group").as_uri(), world_size=2, rank=RANK)
    results = {}
    results["said"] = said_by(correct_use)
    trainer = fitted(BATCHES, "evaluated")[0]
    results["evaluated"] = said_by(lambda: trainer.evaluate(PACKED.to_dataloader()))
    trainer.train_dataset = PACKED.to_dataloader()
    results["unrepeated"] = said_by(trainer.train)
    even_steps._PATIENCE = 0.1
    results["alone"] = said_by(lambda: list(PACKED.with_options(seed=RANK + 1).to_dataloader()))
    (FOLDER / f"{RANK}.json").write_text(json.dumps(results))
    torch.distributed.barrier()
    torch.distributed.destroy_process_group()
