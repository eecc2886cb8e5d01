import pytest
from PySide6.QtCore import QPointF
from PySide6.QtTest import QTest

from feedline.text import SentencePieceVocab, Vocab
from feedline_studio.resources import asset
from support.documents import dataset_of


def test_typed_names_alone_turn_a_csv_into_padded_ids_and_a_saved_vocabulary(user, tmp_path):
    (tmp_path / "reviews.csv").write_text("text,label\ngood good fun,yes\nbad <unk>,no\n")
    user.hand.drop(QPointF(0, 0), tmp_path / "reviews.csv")
    user.until(lambda: user.session.current)
    for name in ("whitespace", "lookup", "build vocab", "bucket", "output"):
        user.settle()
        user.add(name)
    assert {("lookup", "bucket_by_length"), ("bucket_by_length", "output")} <= user.hand.links
    assert user.hand.steps == 6
    assert user.params("lookup")["unknown_token"] == "<unk>"

    user.session.select(["build_vocab"])
    button = user.window.inspector.report.save_button
    user.until(button.isVisible)
    user.will_choose(tmp_path / "vocab.txt")
    user.click(button)
    user.until(lambda: user.window.status.message.text().startswith("Saved 5 tokens"))

    vocabulary = Vocab.from_file(tmp_path / "vocab.txt")
    (batch,) = dataset_of(user.session.document)
    words = [vocabulary.ids_to_tokens(row) for row in batch["text"]]
    assert words == [["good", "good", "fun"], ["bad", "<unk>", "<pad>"]]


def test_a_sentencepiece_model_learns_the_text_alone_and_is_saved(user, tmp_path):
    pytest.importorskip("sentencepiece")
    user.hand.drop(QPointF(0, 0), asset("examples/data/reviews.csv"))
    user.until(lambda: user.session.current)
    for name in ("sentence", "build sentence"):
        user.settle()
        user.window.canvas.offer_nodes(name)
        QTest.keyClick(user.window.canvas.search.field, "\r")
    assert ("csv", "sentence_piece_tokenizer") in user.hand.links
    assert user.params("build_sentencepiece_vocab")["columns"] == ["text"]

    button = user.window.inspector.report.save_button
    user.until(button.isVisible)
    user.will_choose(tmp_path / "vocab.model")
    user.click(button)
    user.until(lambda: user.window.status.message.text().startswith("Saved"))
    count = len(SentencePieceVocab.from_file(tmp_path / "vocab.model"))
    assert user.window.status.message.text().startswith(f"Saved {count} tokens")
