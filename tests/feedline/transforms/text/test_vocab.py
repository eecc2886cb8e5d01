import json
import pickle

import pytest

import feedline as fl
from feedline import text
from feedline.transforms.text.vocab import tokens_by_id, vocabulary_from_json, vocabulary_to_json

SENTENCES = [f"the {animal} number {n} sleeps" for n in range(30) for animal in ("cat", "dog")]


@pytest.fixture(scope="module")
def pieces():
    return fl.arrays({"text": SENTENCES}).build_sentencepiece_vocab(["text"], 60)


def test_ids_and_tokens_both_ways():
    vocab = text.Vocab.from_list(["a", "b"], ["<unk>"], special_first=False)
    assert vocab.vocab() == {"a": 0, "b": 1, "<unk>": 2}
    assert (vocab.tokens_to_ids("b"), vocab.tokens_to_ids(["a", "z"])) == (1, [0, -1])
    assert (vocab.ids_to_tokens(1), vocab.ids_to_tokens([0, 9])) == ("b", ["a", ""])


def test_a_vocabulary_file_saved_on_windows(tmp_path):
    (tmp_path / "v.txt").write_bytes("\ufeffé,9\r\nb,3\r\nc,1\r\n\r\n".encode())
    assert text.Vocab.from_file(tmp_path / "v.txt", ",", 2).vocab() == {"é": 0, "b": 1}
    assert len(text.Vocab.from_file(tmp_path / "v.txt")) == 3


def test_a_vocabulary_file_may_end_its_lines_with_cr_but_not_be_empty(tmp_path):
    (tmp_path / "v.txt").write_bytes(b"a\rb\r")
    assert text.Vocab.from_file(tmp_path / "v.txt").vocab() == {"a": 0, "b": 1}
    (tmp_path / "v.txt").write_bytes(b"\n")
    with pytest.raises(fl.DataError, match="no tokens"):
        text.Vocab.from_file(tmp_path / "v.txt")


@pytest.mark.parametrize("arguments", [(["a", "a"],), ("ab",), ([1],), (["a", "b"], [0, 0]), (["a"], [-1])])
def test_unclear_vocabularies_are_refused(arguments):
    with pytest.raises(fl.PlanError):
        text.Vocab(*arguments)


def test_vocabularies_survive_json_and_pickling(pieces):
    for vocab in (text.Vocab(["b", "a"]), text.Vocab.from_dict({"a": 2**30, "b": 1}), pieces):
        assert vocabulary_from_json(json.loads(json.dumps(vocabulary_to_json(vocab)))) == vocab
        assert pickle.loads(pickle.dumps(vocab)) == vocab


@pytest.mark.parametrize("data", [None, {}, {"tokens": 3}, {"sentencepiece": "!"}, {"sentencepiece": "YQ=="}])
def test_damaged_json_is_a_document_error(data):
    with pytest.raises(fl.DocumentError):
        vocabulary_from_json(data, text.Vocab)


def test_counted_tokens_are_ordered_by_frequency_then_as_text():
    tokens = fl.arrays({"text": ["c b b <pad>", "a d d d"]}).map(text.WhitespaceTokenizer())
    assert list(tokens.build_vocab(special_tokens=["<pad>"]).vocab()) == ["<pad>", "d", "b", "a", "c"]
    assert list(tokens.build_vocab(freq_range=(2, 2)).vocab()) == ["b"]
    assert list(tokens.build_vocab(top_k=1).vocab()) == ["d"]


def test_training_twice_gives_one_model(pieces):
    assert fl.arrays({"text": SENTENCES}).build_sentencepiece_vocab(["text"], 60) == pieces


def test_sentencepiece_gives_pieces_or_their_ids(pieces, tmp_path):
    pieces.save_model(tmp_path, "m.model")
    found = text.SentencePieceTokenizer(tmp_path / "m.model")("the cat").tolist()
    ids = text.SentencePieceTokenizer(pieces, "int")("the cat")
    assert "".join(found) == "▁the▁cat"
    assert [tokens_by_id(pieces)[number] for number in ids] == found


def test_a_file_that_is_no_model_says_so():
    with pytest.raises(fl.PlanError, match="not a SentencePiece model"):
        text.SentencePieceTokenizer(text.SentencePieceVocab(b"junk"))("a")


def test_a_set_of_tokens_is_refused():
    with pytest.raises(fl.PlanError, match="Sort it"):
        text.Vocab.from_list({"a", "b"})
