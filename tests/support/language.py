"""The example's small chat model, and ways to look at what is learnt."""

import json
import shutil

import numpy as np

import feedline as fl
from feedline.formats.language.tokenizer import open_tokenizer
from feedline_studio.resources import asset

MODEL = asset("examples/data/chat_model")
CHATS = asset("examples/data/chats.jsonl")
PAD, TURN, END = range(3)


def turns(*texts):
    """The user's and the assistant's, in turn."""
    return [{"role": ("user", "assistant")[n % 2], "content": text} for n, text in enumerate(texts)]


def chats(*conversations):
    return fl.arrays({"messages": np.array([json.dumps(each) for each in conversations])})


def example_chats():
    return fl.jsonl(CHATS, types={"messages": "json"})


def changed_model(folder, **parts):
    """A copy whose tokenizer.json has these parts."""
    shutil.copytree(MODEL, folder, dirs_exist_ok=True)
    content = json.loads((MODEL / "tokenizer.json").read_text(encoding="utf-8"))
    (folder / "tokenizer.json").write_text(json.dumps({**content, **parts}), encoding="utf-8")
    return folder


def framed_model(folder):
    """It puts <|turn|> before each text and <|end|> after it."""
    frame = {"type": "BertProcessing", "cls": ["<|turn|>", TURN], "sep": ["<|end|>", END]}
    return changed_model(folder, post_processor=frame)


def text_of(ids, model=MODEL):
    return b"".join(open_tokenizer(model).pieces[number] for number in np.asarray(ids).tolist()).decode()


def learnt_texts(ids, labels, model=MODEL):
    """Each stretch that has labels."""
    is_learnt = labels != -100
    assert (labels[is_learnt] == ids[is_learnt]).all()
    stretches = np.split(np.arange(len(ids)), np.flatnonzero(np.diff(is_learnt)) + 1)
    return [text_of(ids[each], model) for each in stretches if is_learnt[each[0]]]
