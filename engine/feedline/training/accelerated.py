"""What Accelerate expects of a loader that it has prepared, apart from dividing the rows."""

from __future__ import annotations

import warnings
from collections.abc import Generator
from contextlib import closing
from importlib import import_module
from typing import TYPE_CHECKING, Any

from feedline.errors import DataWarning, PlanError
from feedline.plan import ENDLESS, Batch, PaddedBatch, Shard, walk
from feedline.runtime import probing

if TYPE_CHECKING:
    from feedline.training.torch_dataset import TorchDataset


def ranks_per_share(accelerator: Any) -> int:
    """Ranks that hold parts of one model need the same rows."""
    if accelerator.split_batches and accelerator.num_processes > 1:
        raise PlanError(
            "each rank makes whole batches of its own. Leave split_batches off, and divide the batch size.",
            node="to_dataloader",
        )
    # Not those of sequence parallelism, which read batches of their own and then exchange them.
    config = getattr(accelerator, "parallelism_config", None)
    return 1 if config is None else int(config.tp_size * config.cp_size)


def prepared(
    batches: Generator[Any, None, None], accelerator: Any, data: TorchDataset
) -> Generator[Any, None, None]:
    """The batches on the accelerator's device. `accumulate` and `gather_for_metrics` learn which is last."""
    send = import_module("accelerate.utils").send_to_device
    status = _Status(data)
    accelerator.gradient_state._add_dataloader(status)
    try:
        with closing(batches):
            following = next(batches, None)
            while (batch := following) is not None:
                following = next(batches, None)
                status.end_of_dataloader = following is None
                if accelerator.device_placement:
                    batch = send(batch, accelerator.device, non_blocking=accelerator.non_blocking)
                yield batch
    finally:
        accelerator.gradient_state._remove_dataloader(status)


class _Status:
    def __init__(self, data: TorchDataset) -> None:
        self._data = data
        self.end_of_dataloader = False

    @property
    def remainder(self) -> int:
        """How many of the last step's gathered rows to keep, or 0 for all.

        Each of the last ranks may end on a row of padding, and only what ends the gathered rows can be cut.
        """
        pipeline, ranks = self._data._pipeline, self._data._ranks()[0]
        nodes = list(walk(pipeline.plan))
        batch = next((node for node in reversed(nodes) if isinstance(node, Batch | PaddedBatch)), None)
        if ranks == 1 or self._data._steps_per_epoch or any(isinstance(node, Shard) for node in nodes):
            return 0
        rows = None if batch is None else probing.size(pipeline.over(batch.input))
        if batch is None or rows is None or rows == ENDLESS:
            return -1
        padding = -rows % ranks
        last = ((rows + padding) // ranks - 1) % batch.batch_size + 1
        if not padding or (batch.drop_remainder and last < batch.batch_size):
            return 0
        if padding == 1 or last == 1:
            return last * ranks - padding
        warnings.warn(
            f"{padding} rows that pad the ranks' shares are counted twice. "
            'To tell them apart, shard the pipeline yourself with mark="padding".',
            DataWarning,
            stacklevel=4,
        )
        return 0
