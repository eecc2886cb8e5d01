import json
from itertools import islice

import pytest

from support.shards import read_shards, write_shards

pytestmark = pytest.mark.peers


def test_a_loader_stopped_on_two_ranks_goes_on_with_four(server, monkeypatch):
    pytest.importorskip("torch")
    from feedline.training.torch_dataset import TorchDataset

    write_shards(server.root, "jsonl", rows=60, uneven=False)

    def steps(ranks, count=None, state=None, **options):
        """The rows in their global order, and the last rank's state."""
        shares = []
        for rank in range(ranks):
            monkeypatch.setattr(TorchDataset, "_world", lambda self, rank=rank: (ranks, rank))
            ds = read_shards(server.url, "jsonl").block_shuffle(100).batch(16 // ranks)
            loader = ds.to_dataloader(**options)
            if state:
                loader.load_state_dict(json.loads(json.dumps(state)))
            shares.append([row for batch in islice(loader, count) for row in batch["id"].tolist()])
        return [row for rows in zip(*shares, strict=True) for row in rows], loader.state_dict()

    head, state = steps(2, 25)
    assert head + steps(4, state=state, num_workers=2)[0] == steps(1)[0]
