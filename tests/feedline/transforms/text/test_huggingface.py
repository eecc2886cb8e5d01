import json

import numpy as np
import pytest
import tokenizers

import feedline as fl
from feedline import text
from feedline.formats.language.tokenizer import compiled
from support.language import END, MODEL, TURN, changed_model, framed_model
from support.rows import column

TEXTS = ["Can we fly today?", "", " é🙂 東京\n\n", "a<|end|>b", "x" * 300]


def texts():
    return fl.arrays({"text": np.array(TEXTS)})


@pytest.mark.parametrize("special", [True, False])
def test_ids_are_the_librarys_from_a_file_or_a_folder(tmp_path, special):
    folder = framed_model(tmp_path)
    library = compiled(tokenizers.Tokenizer.from_file(str(folder / "tokenizer.json")))
    wanted = [list(library.encode(each, add_special_tokens=special).ids) for each in TEXTS]
    for path in (folder, folder / "tokenizer.json"):
        transform = text.HuggingFaceTokenizer(path, special)
        assert column(texts().map(transform), "text") == wanted
        assert [transform(each).tolist() for each in TEXTS] == wanted


def test_cutting_keeps_the_end_token(tmp_path):
    ids = text.HuggingFaceTokenizer(framed_model(tmp_path), max_length=5)(TEXTS[-1]).tolist()
    assert (len(ids), ids[0], ids[-1]) == (5, TURN, END)


def test_a_pair_has_type_ids(tmp_path):
    ids, types = text.HuggingFaceTokenizer(framed_model(tmp_path), pair=True)("a", "b")
    assert (ids[[0, 2, 4]].tolist(), types.tolist()) == ([TURN, END, END], [0, 0, 0, 1, 1])


def test_a_files_own_cut_is_said_and_its_padding_ignores_other_rows(tmp_path):
    cut = {"max_length": 8, "strategy": "LongestFirst", "direction": "Right", "stride": 0}
    padding = {"strategy": "BatchLongest", "direction": "Right", "pad_to_multiple_of": 4}
    padding |= {"pad_id": 0, "pad_type_id": 0, "pad_token": "<|pad|>"}
    transform = text.HuggingFaceTokenizer(changed_model(tmp_path, truncation=cut, padding=padding))
    with pytest.warns(fl.DataWarning, match="cuts rows to 8 ids"):
        rows = column(texts().map(transform), "text")
    assert [len(row) for row in rows] == [8, 0, 8, 4, 8]


@pytest.mark.parametrize("make", [text.HuggingFaceTokenizer, text.ChatTemplate])
def test_the_files_content_is_part_of_caches_and_states(tmp_path, make):
    folder = changed_model(tmp_path / "model")
    rows = fl.arrays({"x": np.array([json.dumps([{"role": "user", "content": "Can we"}])] * 3)})

    def first(dataset):
        return column(dataset, next(iter(dataset.schema)))[0]

    def cached():
        return rows.map(make(folder), "x").cache(tmp_path / "cache")

    before = first(cached())
    with rows.map(make(folder), "x").epochs(1) as run:
        next(iter(next(iter(run))))
        state = run.state_dict()
    model = json.loads((MODEL / "tokenizer.json").read_text(encoding="utf-8"))["model"]
    changed_model(folder, model={**model, "merges": []})
    assert len(first(cached())) > len(before)
    with pytest.raises(fl.FeedlineError, match="state"):
        rows.map(make(folder), "x").epochs(1, resume=state)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "no tokenizer.json"),
        (b"{}", "cannot read it"),
        (b"\xff\xfe", "not UTF-8"),
        (b"", "cannot read"),
    ],
)
def test_a_faulty_file_is_named(tmp_path, content, message):
    if content is not None:
        (tmp_path / "tokenizer.json").write_bytes(content)
    with pytest.raises(fl.FeedlineError, match=message):
        list(texts().map(text.HuggingFaceTokenizer(tmp_path)))


def test_an_end_token_is_kept_or_its_loss_is_said(tmp_path):
    vocab = text.Vocab.from_list(["a", "</s>"])
    words = fl.arrays({"text": np.array(["a a a a", "a"])})
    ended = words.map([text.WhitespaceTokenizer(), text.AddToken("</s>", begin=False)])
    model = texts().map(text.HuggingFaceTokenizer(framed_model(tmp_path)))
    for rows, end in ((ended, "</s>"), (ended.map(text.Lookup(vocab)), 1), (model, END)):
        with pytest.warns(fl.DataWarning, match="cuts the end token '<"):
            list(rows.map(text.Truncate(3)))
        assert {row[-1] for row in column(rows.map(text.Truncate(3, keep_end=True)), "text")} == {end}
