"""The lines that hand an exported pipeline to a trainer, as a function `fit()` after `build()`."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from feedline.document.model.graph import DocNode, Document, output_name
from feedline.errors import DocumentError
from feedline.export.graph import items_for, upstream
from feedline.export.syntax import quoted
from feedline.plan.batching import Batching

_LOOP = '''\
def fit(step, epochs=1):
    """Call `step` with each batch, a dict of tensors."""
    loader = {train}{adapter}
    for _ in range(epochs):
        for batch in loader:
            step(batch)
'''
_LIGHTNING = '''\
def fit(module, epochs=1, checkpoint=None, **settings):
    """Train a LightningModule, whose steps get dicts. `settings` are the Trainer's."""
    import lightning

    train = {train}.to_dataloader()
    validation = {loader}
    trainer = lightning.Trainer(max_epochs=epochs, **settings)
    trainer.fit(module, train, validation, ckpt_path=checkpoint)
    return trainer
'''
_TRAINER_OF_ROWS = '''\
def fit(model, arguments, checkpoint=None, **settings):
    """Train with transformers, which batches the rows and divides them among ranks."""
    import operator

    import transformers

    data = {train}
    if operator.length_hint(data, -1) < 0:
        # With no length, the Trainer needs max_steps, and resumes only within one epoch.
        data = data.repeat()
    train = data.to_torch(shard=False)
    validation = {rows}
    trainer = transformers.Trainer(
        model, arguments, train_dataset=train, eval_dataset=validation, **settings
    )
    trainer.train(checkpoint)
    return trainer
'''
_TRAINER_OF_BATCHES = '''\
def fit(model, arguments, checkpoint=None, **settings):
    """Train with transformers, on the pipeline's own batches."""
    import operator

    import transformers

    class Trainer(transformers.Trainer):
        def get_train_dataloader(self):
            return self.accelerator.prepare(self.train_dataset)

        def get_eval_dataloader(self, eval_dataset=None):
            return self.accelerator.prepare(eval_dataset or self.eval_dataset)

    data = {train}
    if operator.length_hint(data, -1) < 0:
        # With no length, the Trainer needs max_steps, and resumes only within one epoch.
        data = data.repeat()
    train = data.to_dataloader()
    validation = {loader}
    trainer = Trainer(
        model, arguments, train_dataset=train, eval_dataset=validation, **settings
    )
    trainer.train(checkpoint)
    return trainer
'''
_MODEL = '''\
def fit(model, columns, epochs=1, **settings):
    """Train a mindspore.Model on these columns: the inputs, then the label."""
    import mindspore.dataset

    data = {train}

    class Batches:
        def __len__(self):
            return len(data)

        def __iter__(self):
            for batch in data:
                yield tuple(batch[name] for name in columns)

    fed = mindspore.dataset.GeneratorDataset(Batches(), columns, shuffle=False)
    model.train(epochs, fed, **settings)
'''
_MODEL_OF_ITS_OWN = '''\
def fit(model, columns, epochs=1, **settings):
    """Train a mindspore.Model on these columns: the inputs, then the label."""
    model.train(epochs, {train}.project(columns), **settings)
'''
_KERAS = '''\
def fit(model, inputs, target, epochs=1, **settings):
    """Train a compiled Keras model. `inputs` and `target` name columns."""
    data = {train}
    batches = (batch for epoch in data.epochs(epochs) for batch in epoch)
    pairs = ((batch[inputs], batch[target]) for batch in batches)
    return model.fit(
        pairs, steps_per_epoch=len(data), epochs=epochs, shuffle=False, **settings
    )
'''
_VALIDATION = re.compile("val|eval|dev", re.IGNORECASE)


@dataclass(frozen=True)
class Trainer:
    title: str
    lines: Mapping[str, str]
    """By target, for a batched pipeline."""
    of_rows: str = ""
    """For a trainer that can batch by itself."""


TRAINERS = {
    "loop": Trainer(
        "A plain loop",
        {"python": _LOOP.replace("{adapter}", ".to_dataloader()"), "torch": _LOOP.replace("{adapter}", "")},
    ),
    "lightning": Trainer("Lightning", {"python": _LIGHTNING}),
    "transformers": Trainer("transformers' Trainer", {"python": _TRAINER_OF_BATCHES}, _TRAINER_OF_ROWS),
    "mindspore": Trainer("MindSpore's Model", {"python": _MODEL, "mindspore": _MODEL_OF_ITS_OWN}),
    "keras": Trainer("Keras", {"python": _KERAS}),
}


def trainer_lines(document: Document, outputs: Sequence[DocNode], target: str, name: str) -> str:
    """It trains on the Output that is named for that, or the first, and validates on one named for that."""
    if name not in TRAINERS or target not in TRAINERS[name].lines:
        fitting = ", ".join(key for key, each in TRAINERS.items() if target in each.lines)
        raise DocumentError(f"there is no trainer {name!r} for the target {target}. Choose from: {fitting}.")
    trainer = TRAINERS[name]
    train = min(outputs, key=lambda each: ("train" not in output_name(each).lower(), _validates(each)))
    others = [each for each in outputs if each is not train and _validates(each)]
    validation = min(others, key=lambda each: not _VALIDATION.match(output_name(each)), default=None)
    template = trainer.lines[target]
    if trainer.of_rows and not _is_batched(document, train):
        template = trainer.of_rows
    for each in (train, validation if "validation" in template else None):
        if each is not None and _is_batched(document, each) == (template is trainer.of_rows):
            reason = f"{trainer.title} needs batches here. Add a Batch node ahead of this Output."
            if template is trainer.of_rows:
                reason = "it gives batches and the training Output gives rows. Batch both, or neither."
            raise DocumentError(reason, node=each.type, origin=each.id)

    def built(output: DocNode | None, adapter: str = "") -> str:
        if output is None:
            return "None"
        return f"build({f'output={quoted(output_name(output))}' if len(outputs) > 1 else ''}){adapter}"

    loader, rows = built(validation, ".to_dataloader()"), built(validation, ".to_torch(shard=False)")
    return template.format(train=built(train), loader=loader, rows=rows)


def _validates(output: DocNode) -> bool:
    return output.params.get("purpose") == "eval" or _VALIDATION.match(output_name(output)) is not None


def _is_batched(document: Document, output: DocNode) -> bool:
    return any(issubclass(each.op_type, Batching) for each in upstream(items_for(document, [output])[-1]))
