import numpy as np
import pytest

import feedline as fl
from feedline import audio, text, transforms
from feedline.checks import check_document
from support.checking import fixed, rules, saved
from support.language import END, MODEL, chats, example_chats, framed_model, turns
from support.sounds import SOUNDS

CHAT = text.ChatTemplate(MODEL)
BOTH = ["input_ids", "labels"]
NO_END = "{% for m in messages %}{{ m.role }}: {{ m.content }}\n{% endfor %}"


def chat():
    return example_chats().take(24).shuffle().map(CHAT)


def plain(model=MODEL, start="", **settings):
    texts = np.array([start + "Can we fly" + " today" * number for number in range(12)])
    return fl.arrays({"text": texts}).shuffle().map(text.HuggingFaceTokenizer(model, **settings))


def copied(rows):
    return rows.map(transforms.Duplicate(), "text", BOTH)


def sounds(rate=None):
    return fl.audio_folder(SOUNDS).shuffle().map(audio.Decode(rate))


def named_sounds(**settings):
    names = fl.arrays({"path": ["bell/bell_0.flac", "bird/bird_0.flac"]})
    return names.map([transforms.ReadFile(SOUNDS, **settings), audio.Decode()])


MISTAKES = [
    ("doubled-start-token", lambda model: plain(model, "<|turn|>")),
    ("no-end-token", lambda _: plain().pack(8)),
    ("no-end-token", lambda _: copied(plain())),
    ("nothing-to-learn", lambda _: chats(turns("a", "b"), turns("c")).map(CHAT)),
    ("answer-cut-off", lambda _: chat().map(text.Truncate(64), BOTH).padded_batch(4)),
    ("answer-cut-off", lambda _: chat().pack(64, method="best_fit")),
    ("padding-is-learnt", lambda _: chat().padded_batch(4, pad_value=0)),
    ("padding-is-learnt", lambda _: chat().pack(256, method="best_fit", pad_value={"labels": 0}).batch(2)),
    ("padding-is-learnt", lambda _: chat().map(transforms.PadEnd([256], 0), "labels")),
    ("padding-is-learnt", lambda model: copied(plain(model)).padded_batch(4)),
    ("sample-rate-mismatch", lambda _: sounds(8000).map(audio.MelSpectrogram())),
    ("sample-rate-mismatch", lambda _: named_sounds().map(audio.MFCC(44100))),
]


@pytest.mark.parametrize(("rule", "make"), MISTAKES, ids=[rule for rule, _ in MISTAKES])
def test_a_mistake_is_found_and_its_fix_ends_it(rule, make, tmp_path):
    dataset = make(framed_model(tmp_path / "model"))
    assert rules(dataset.check()) == [rule]
    document = saved(dataset, tmp_path)
    (finding,) = check_document(document, trust=True)
    assert not check_document(fixed(document, finding), trust=True)


@pytest.mark.parametrize(
    ("expected", "make"),
    [
        (["no-end-token"], lambda: chats(turns("a", "b")).map(text.ChatTemplate(MODEL, NO_END))),
        (["answer-cut-off", "nothing-to-learn"], lambda: chat().map(text.Truncate(4), BOTH)),
        (["sample-rate-mismatch"], lambda: sounds(8000) + sounds()),
    ],
)
def test_other_mistakes(expected, make):
    assert rules(make().check()) == expected


def test_labels_copied_from_padded_ids(tmp_path):
    assert rules(copied(plain(framed_model(tmp_path)).padded_batch(4)).check()) == ["padding-is-learnt"]


@pytest.mark.parametrize(
    "make",
    [
        lambda _: fl.load(MODEL.parents[1] / "chat.feedline"),
        lambda _: fl.load(MODEL.parents[1] / "sound.feedline"),
        lambda _: named_sounds(sound=True).map(audio.MFCC()),
        lambda _: chat().padded_batch(4),
        lambda _: chat().pack(64).batch(2),
        lambda _: chat().map(text.Truncate(256), BOTH).bucket_by_length("input_ids", [80], 4),
        lambda _: plain().padded_batch(4),
        lambda _: copied(plain().pack(8, separator=END)).batch(2),
        lambda model: plain(model, max_length=8).pack(8),
        lambda model: copied(plain(model)).padded_batch(4, pad_value={"labels": -100}),
    ],
)
def test_correct_pipelines_are_clean(make, tmp_path):
    assert rules(make(framed_model(tmp_path)).check()) == []
