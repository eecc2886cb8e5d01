import json

import numpy as np
import pytest

import feedline as fl
from support.manual import fragment
from support.peers import run_peer

SCRIPT = """
import json, sys
import mindspore
import feedline as fl

ds = fl.load(sys.argv[1])
exec(sys.argv[2])
rows = fed.create_dict_iterator(num_epochs=2, output_numpy=True)
print(json.dumps([[{name: value.tolist() for name, value in row.items()} for row in rows] for _ in range(2)]))
"""


@pytest.mark.peers
def test_generator_dataset_gets_one_epoch_after_another(tmp_path):
    columns = {"x": np.arange(20, dtype=np.float32).reshape(10, 2), "name": np.array(list("abcdefghij"))}
    ds = fl.arrays(columns).shuffle().batch(4)
    ds.save(tmp_path / "p.feedline")
    expected = [[{name: value.tolist() for name, value in row.items()} for row in ds] for _ in range(2)]
    printed = run_peer("mindspore", SCRIPT, tmp_path / "p.feedline", fragment("training.md", "MindSpore"))
    assert json.loads(printed.splitlines()[-1]) == expected
