"""Made-up conversations with a tokenizer for them, and made-up sounds, for the examples."""

import json
import re
from collections import Counter
from itertools import pairwise
from pathlib import Path

import numpy as np
import soundfile

DATA = Path(__file__).resolve().parent.parent / "assets" / "examples" / "data"
SPECIAL = ["<|pad|>", "<|turn|>", "<|end|>"]
TEMPLATE = """\
{% for message in messages %}
<|turn|>{{ message.role }}
{{ message.content }}{% for call in message.tool_calls %}{{ call.function | tojson }}{% endfor %}<|end|>
{% endfor %}
{% if add_generation_prompt %}
<|turn|>assistant
{% endif %}
"""
PLACES = ["the north field", "the lake", "the old mill", "the river bend", "the airstrip", "the orchard"]
DAYS = ["today", "tomorrow", "on Friday", "on Sunday", "this evening"]


def _exchange(rng):
    place, day, wind, people = rng.choice(PLACES), rng.choice(DAYS), rng.integers(2, 25), rng.integers(2, 9)
    verdict = "so we can fly" if wind < 12 else "which is too much for a balloon"
    call = {"type": "function", "function": {"name": "wind", "arguments": {"place": str(place)}}}
    turns = [
        [f"Can we fly from {place} {day}?", f"The wind will be {wind} knots {day}, {verdict}."],
        [f"What does a flight for {people} people cost?", f"It is 90 each, so {90 * people} in all."],
        [f"Where do we meet {day}?", f"We meet at {place}, an hour before the start. Bring warm clothes."],
        [f"How is the wind at {place} now?", f"It is {wind} knots at {place}, {verdict}."],
    ]
    question, answer = turns[kind := int(rng.integers(len(turns)))]
    used = [
        {"role": "assistant", "content": "", "tool_calls": [call]},
        {"role": "tool", "content": f"{wind}"},
    ]
    return [
        {"role": "user", "content": question},
        *used * (kind == 3),
        {"role": "assistant", "content": answer},
    ]


def _tokenizer(text, merges=260):
    """Byte-level BPE, as GPT-2's, in the form of a tokenizer.json."""
    odd = [*range(33), *range(127, 161), 173]
    letters = [chr(256 + odd.index(byte)) if byte in odd else chr(byte) for byte in range(256)]
    pieces = re.findall(r" ?[A-Za-z]+| ?[^\sA-Za-z0-9]+", text)
    words = Counter(tuple(letters[byte] for byte in piece.encode()) for piece in pieces)
    learnt = []
    while len(learnt) < merges:
        pairs = Counter(pair for word in words.elements() for pair in pairwise(word))
        if not pairs:
            break
        learnt.append(best := pairs.most_common(1)[0][0])
        apart = re.compile(rf"(?<!\S){re.escape(' '.join(best))}(?!\S)")
        words = Counter(
            {
                tuple(apart.sub(lambda _: "".join(learnt[-1]), " ".join(w)).split()): n
                for w, n in words.items()
            }
        )
    tokens = dict.fromkeys([*SPECIAL, *letters, *map("".join, learnt)])
    flags = dict.fromkeys(("single_word", "lstrip", "rstrip", "normalized"), False)
    bytewise = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": True, "use_regex": True}
    return {
        "version": "1.0",
        "added_tokens": [{"id": n, "content": t, **flags, "special": True} for n, t in enumerate(SPECIAL)],
        "pre_tokenizer": bytewise,
        "decoder": bytewise,
        "model": {"type": "BPE", "vocab": {t: n for n, t in enumerate(tokens)}, "merges": learnt},
    }


def chats(rng):
    system = [{"role": "system", "content": "You work at the desk of a balloon club."}]
    rows = [
        [
            *system * (rng.random() < 0.4),
            *(turn for _ in range(rng.integers(1, 4)) for turn in _exchange(rng)),
        ]
        for _ in range(120)
    ]
    lines = "".join(json.dumps({"messages": row}) + "\n" for row in rows)
    (DATA / "chats.jsonl").write_text(lines, encoding="utf-8")
    said = [f"{turn['role']}\n{turn['content']}" for row in rows for turn in row]
    said += [
        json.dumps(call["function"]) for row in rows for turn in row for call in turn.get("tool_calls", ())
    ]
    files = {
        "tokenizer.json": json.dumps(_tokenizer("\n".join(said)), ensure_ascii=False) + "\n",
        "tokenizer_config.json": json.dumps({"eos_token": "<|end|>", "pad_token": "<|pad|>"}) + "\n",
        "chat_template.jinja": TEMPLATE,
    }
    (DATA / "chat_model").mkdir(exist_ok=True)
    for name, content in files.items():
        (DATA / "chat_model" / name).write_text(content, encoding="utf-8")


def _bell(rng, time):
    pitch = rng.uniform(300, 700)
    partials = [(1, 1), (2.02, 0.6), (2.76, 0.5), (5.4, 0.3), (8.9, 0.15)]
    return sum(size * np.sin(2 * np.pi * pitch * k * time) * np.exp(-(2 + k) * time) for k, size in partials)


def _bird(rng, time):
    call = time * rng.uniform(3, 6) % 1
    pitch = rng.uniform(1500, 2500) + rng.uniform(1000, 3000) * call
    return np.sin(2 * np.pi * np.cumsum(pitch) * time[1]) * np.sin(np.pi * np.minimum(call * 1.6, 1)) ** 2


def _siren(rng, time):
    pitch = rng.uniform(600, 900) + 250 * np.sin(2 * np.pi * rng.uniform(1.5, 3) * time)
    tone = sum(np.sin(2 * np.pi * k * np.cumsum(pitch) * time[1]) / k**1.5 for k in (1, 2, 3, 5))
    return tone * np.sin(np.pi * time / time[-1]) ** 0.5


def sounds(rng):
    for name, make in {"bell": _bell, "bird": _bird, "siren": _siren}.items():
        (DATA / "sounds" / name).mkdir(parents=True, exist_ok=True)
        for number in range(8):
            samples = make(rng, np.arange(int(rng.uniform(0.8, 1.4) * 16000)) / 16000)
            samples *= rng.uniform(0.4, 0.9) / np.abs(samples).max()
            soundfile.write(DATA / "sounds" / name / f"{name}_{number}.flac", np.nan_to_num(samples), 16000)
