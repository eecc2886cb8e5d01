"""A zip says when blank lines or lone carriage returns shift its files against each other."""

import random
import warnings

import numpy as np
import pytest

import feedline as fl
from support.tables import plain, saved

pytestmark = pytest.mark.filterwarnings("error::feedline.DataWarning")


def corpus(folder, source, target, **options):
    def lines(name, shards):
        shards = [shards] if isinstance(shards, str) else shards
        files = [saved(folder, f"{name}{n}.txt", text) for n, text in enumerate(shards)]
        return fl.text_lines(files, **options).rename({"text": name})

    return fl.zip(lines("a", source), lines("b", target))


def said(ds):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        list(ds)
    return [str(each.message) for each in caught]


@pytest.mark.parametrize(
    ("source", "target", "cause"),
    [
        ("0\n\n2\n3\n4\n", "0\n1\n2\n\n4\n", r"zip: .*a0.txt, .* blank line.*drop='none'"),
        ("0\n1\n", " \n1\n2\n", r"b0.txt, line 2 is a blank line"),
        ("0\r0\n1\n", "0\n1\r1\n", r"a0.txt, line 2 is a lone carriage return.*keep_cr=True"),
        (["0\n\n", "2\n3\n"], ["0\n1\n", "2\n\n"], r"a1.txt, line 1 is a blank line"),
    ],
)
def test_a_shift_is_named_once(tmp_path, source, target, cause):
    with pytest.warns(fl.DataWarning, match=cause) as caught:
        list(corpus(tmp_path, source, target))
    assert len(caught) == 1
    rows = plain(corpus(tmp_path, source, target, drop="none", keep_cr=True))
    assert all(row["a"][0] == row["b"][0] for row in rows if row["a"].strip() and row["b"].strip())


@pytest.mark.parametrize(
    ("source", "target"),
    [
        ("0\n\n1\n", "0\r\n \r\n1\r\n\r\n"),
        ("0\r1\r", "0\n1"),
        ("0\r\r\n1\r\r\n", "0\n1\n"),
        (["0\n\n", "1\n"], ["0\n", "1\n"]),
        (["0\n", "1\n"], "0\n1\n"),
    ],
)
def test_files_that_stay_in_step_give_no_warning(tmp_path, source, target):
    assert plain(corpus(tmp_path, source, target)) == [{"a": "0", "b": "0"}, {"a": "1", "b": "1"}]


def test_headers_and_cells_of_several_lines_are_no_shift(tmp_path):
    table = fl.csv(saved(tmp_path, "a.csv", 'n,note\n0,"x\n\ny\rz"\n1,z\n2,z\n'))
    objects = fl.jsonl(saved(tmp_path, "a.json", '[\n{"m": 0},\n\n{"m": 1}, {"m": 2}]'))
    text = fl.text_lines(saved(tmp_path, "a.txt", "0\n1\n2\n"))
    assert len(plain(fl.zip(table, objects, text, fl.arrays({"k": np.arange(3)})))) == 3


def test_an_empty_cell_of_a_one_column_table_is_a_shift(tmp_path):
    labels = fl.csv(saved(tmp_path, "a.csv", "label\n0\n\n2\n"))
    text = fl.jsonl(saved(tmp_path, "a.jsonl", '{"n": 0}\n{"n": 1}\n{"n": 2}\n'))
    with pytest.warns(fl.DataWarning, match=r"a.csv, .* blank line"):
        list(fl.zip(text, labels).batch(2))


@pytest.mark.parametrize("seed", range(8))
def test_long_files_warn_just_when_a_pair_is_wrong(tmp_path, seed):
    rng = random.Random(seed)
    source = [f"{n:40}\n" if rng.random() < 0.7 else "\n" for n in range(3000)]
    target = [line.strip() + "\n" for line in source]
    if seed % 2:
        target[rng.choice([n for n, line in enumerate(target[:-20]) if line.strip()])] = "\n"
    ds = corpus(tmp_path, "".join(source), "".join(target)).shuffle(50).batch(8)
    assert len(said(ds)) == seed % 2


def test_a_resumed_run_finds_no_shift_where_there_is_none(tmp_path):
    ds = corpus(tmp_path, *("".join(f"{n:{width}}\n\n" for n in range(3000)) for width in (1, 900)))
    run = ds.epochs(1)
    rows = iter(next(iter(run)))
    for _ in range(2500):
        next(rows)
    state = run.state_dict()
    run.close()
    assert [len(list(epoch)) for epoch in ds.epochs(1, resume=state)] == [500]
