"""Packed rows on two gloo ranks, of which the second has far fewer tokens."""

import json
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

import feedline as fl
from support.ranks import on_two_ranks

pytestmark = [
    pytest.mark.peers,
    pytest.mark.timeout(600),
    pytest.mark.skipif(sys.platform != "linux", reason="names Linux's loopback interface"),
]


@pytest.fixture(scope="module")
def ranks(tmp_path_factory):
    if not all(map(find_spec, ["accelerate", "transformers"])):
        pytest.skip("needs Accelerate and transformers")
    folder = tmp_path_factory.mktemp("packed")
    lines = (json.dumps({"x": [n] * (1 if n % 2 else 4)}) for n in range(24))
    (folder / "rows.jsonl").write_text("\n".join(lines))
    rows = fl.jsonl(folder / "rows.jsonl").pack(4, "x", method="best_fit")
    for name, ds in (("rows", rows), ("batches", rows.batch(2))):
        ds.save(folder / "saved.feedline")
        command = ["export", "saved.feedline", "--trainer", "transformers", "-o", f"{name}.py"]
        subprocess.run([sys.executable, "-m", "feedline", *command], cwd=folder, check=True)
    return on_two_ranks(Path(__file__).with_name("packed_scenarios.py"), folder, 300)


def test_the_short_rank_repeats_its_batches_until_the_long_one_ends(ranks):
    own = [[[1, 3, 5, 7], [9, 11, 13, 15]], [[17, 19, 21, 23]]]
    assert ranks[0]["loop"] == [[[n] * 4, [n + 2] * 4] for n in range(0, 24, 4)]
    assert ranks[1]["loop"] == own * 3
    assert [(rank["workers"], rank["said"]) for rank in ranks] == [(rank["loop"], []) for rank in ranks]


def test_a_resume_at_any_step_is_exact(ranks):
    for rank in ranks:
        assert rank["resumed"] == [rank["loop"][step:] for step in range(1, 7)]


@pytest.mark.parametrize("name", ["rows", "batches"])
def test_the_exported_trainer_sees_every_row_and_resumes_past_the_first_epoch(ranks, name):
    seen = {x for rank in ranks for batch in rank[name][0] for block in batch for x in block}
    assert seen == set(range(24))
    for whole, resumed in (rank[name] for rank in ranks):
        assert len(whole) == 24 and resumed == whole[20:]


def test_what_cannot_be_made_right_is_reported_with_its_remedy(ranks):
    assert [["counted twice" in each for each in rank["evaluated"]] for rank in ranks] == [[], [True]]
    for rank in ranks:
        assert rank["unrepeated"] and all("repeat()" in each for each in rank["unrepeated"])
        assert ["shard=False" in each for each in rank["alone"]] == [True]
