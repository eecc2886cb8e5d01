"""Resuming under Lightning after each way in which a run stops."""

import warnings
from contextlib import suppress

import numpy as np
import pytest

import feedline as fl

pytestmark = pytest.mark.peers


def fit(sized=True, breaks_at=None, checkpoint=None, **settings):
    """The batches of the steps that ended, the trainer, and Feedline's warnings."""
    import lightning
    import torch

    seen = []

    class Module(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            self.weight = torch.nn.Parameter(torch.ones(1))

        def training_step(self, batch):
            if self.global_step == breaks_at:
                raise ZeroDivisionError
            seen.append(batch["x"].tolist())
            return self.weight.sum()

        def configure_optimizers(self):
            return torch.optim.SGD(self.parameters(), 0.1)

    rows = fl.arrays({"x": np.arange(8)}).shuffle()
    loader = (rows if sized else rows.filter(lambda x: True, "x")).batch(2).to_dataloader()
    quiet = {"max_epochs": 3, "logger": False, "enable_progress_bar": False, "enable_model_summary": False}
    trainer = lightning.Trainer(enable_checkpointing="callbacks" in settings, **quiet | settings)
    with warnings.catch_warnings(record=True) as said, suppress(ZeroDivisionError):
        warnings.simplefilter("always")
        trainer.fit(Module(), loader, ckpt_path=checkpoint)
    return seen, trainer, [str(each.message) for each in said if each.category is fl.DataWarning]


@pytest.mark.parametrize("sized", [True, False])
@pytest.mark.parametrize("step", [4, 7])
def test_a_step_that_was_cut_short_gets_its_batch_again(tmp_path, sized, step):
    from lightning.pytorch.callbacks import OnExceptionCheckpoint

    before, _, _ = fit(
        sized, step, callbacks=[OnExceptionCheckpoint(tmp_path, "cut")], default_root_dir=tmp_path
    )
    after, _, said = fit(sized, checkpoint=tmp_path / "cut.ckpt")
    assert len(before) == step and before + after == fit(sized)[0] and not said


@pytest.mark.parametrize("sized", [True, False])
@pytest.mark.parametrize(("steps", "warns"), [(4, False), (6, True)])
def test_a_run_by_epochs_warns_of_one_that_max_steps_ended_early(tmp_path, sized, steps, warns):
    fit(sized, max_steps=steps)[1].save_checkpoint(tmp_path / "last.ckpt")
    after, _, said = fit(sized, checkpoint=tmp_path / "last.ckpt")
    assert after == fit(sized)[0][8 if warns else 4 :]
    assert ["counts epoch 1 as over" in each for each in said] == [True] * warns


@pytest.mark.parametrize("sized", [True, False])
@pytest.mark.parametrize("stops", [(4, 7, 12), (2, 3, 8, 12)])
def test_a_run_by_steps_goes_on_where_max_steps_ended_it(tmp_path, sized, stops):
    whole, checkpoint = [], None
    for stop in stops:
        seen, trainer, said = fit(sized, checkpoint=checkpoint, max_epochs=-1, max_steps=stop)
        trainer.save_checkpoint(checkpoint := tmp_path / f"{stop}.ckpt")
        whole += seen
        assert not said
    assert whole == fit(sized)[0]
