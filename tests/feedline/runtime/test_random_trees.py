import json
import random

import pytest

import feedline as fl
from feedline.passes.order import default_passes
from feedline.plan import ENDLESS, walk
from support.random_trees import Trees, as_lists, outcome


@pytest.mark.parametrize("block", range(6))
def test_random_trees_give_what_plain_python_gives(block):
    for seed in range(block * 40, block * 40 + 40):
        ds, rows = Trees(random.Random(seed)).pipeline()
        for variant in (ds, ds.with_passes(optimize=False)):
            assert outcome(variant) == ([rows, rows], None), f"seed {seed}"
        # A stream that is repeated without end is taken to have rows.
        hopeful = any(node.size == ENDLESS and node.input.size is None for node in walk(ds.plan))
        if ds.plan.size is not None and not hopeful:
            assert len(ds) == len(rows), f"seed {seed}"


@pytest.mark.parametrize("block", range(6))
def test_workers_and_passes_change_neither_rows_nor_errors(block):
    for seed in range(block * 25, block * 25 + 25):
        rng = random.Random(seed)
        ds, _ = Trees(rng, wild=True).pipeline()
        expected = outcome(ds.with_passes(optimize=False).with_options(workers=1))
        passes = list(default_passes())
        variants = [ds.with_options(workers=workers) for workers in (1, 2, 4)]
        variants += [
            ds.with_passes([rng.choice(passes)]),
            ds.with_passes(rng.sample(passes * 2, len(passes) * 2)),
        ]
        for variant in variants:
            assert outcome(variant) == expected, f"seed {seed}\n{variant.explain()}"


@pytest.mark.parametrize("block", range(6))
def test_resuming_at_any_position_gives_the_rest_and_so_does_resuming_again(block):
    for seed in range(block * 10, block * 10 + 10):
        rng = random.Random(seed)
        ds, _ = Trees(rng, wild=True).pipeline()
        rows, states, error = run_noting_states(ds.take(20), None)
        for position, state in enumerate(states):
            other = (
                ds.take(20).with_options(workers=rng.choice([1, 3])).with_passes(optimize=rng.random() < 0.7)
            )
            rest = run_noting_states(other, json.loads(json.dumps(state)))
            assert rest == (rows[position + 1 :], states[position + 1 :], error), (
                f"seed {seed}, row {position}"
            )


def run_noting_states(ds, state):
    run, rows, states = ds.epochs(2, resume=state), [], []
    try:
        for epoch in run:
            for row in epoch:
                rows.append((epoch.number, as_lists([row])))
                states.append(run.state_dict())
    except fl.FeedlineError as error:
        return rows, states, str(error)
    return rows, states, None
