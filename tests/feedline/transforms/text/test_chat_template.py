import json
import random
import shutil
import warnings

import numpy as np
import pyarrow.parquet as pq
import pytest
from pyarrow.json import read_json

import feedline as fl
from feedline import text
from feedline.formats.language import template as sandbox
from support.language import MODEL, changed_model, chats, learnt_texts, text_of, turns
from support.rows import assert_same_rows

pytestmark = pytest.mark.filterwarnings("error")

CALL = {"type": "function", "function": {"name": "wind", "arguments": {"place": "é <lake>"}}}
WITH_CALL = [
    *turns("Wind?"),
    {"role": "assistant", "content": "", "tool_calls": [CALL]},
    {"role": "tool", "content": "9"},
    {"role": "assistant", "content": "Nine."},
]


def each(body):
    return "{% for m in messages %}" + body + "{% endfor %}"


def applied(*cells, model=MODEL, **settings):
    cells = (cell if isinstance(cell, str) else json.dumps(cell) for cell in cells)
    ids, labels = text.ChatTemplate(model, **settings)(*cells)
    return text_of(ids, model), learnt_texts(ids, labels, model)


def test_only_answers_and_their_end_tokens_are_learnt():
    whole, learnt = applied(
        [{"role": "system", "content": "Echo."}, *turns("Hello", "Hello", "Hello", "user")]
    )
    assert whole.startswith(
        "<|turn|>system\nEcho.<|end|>\n<|turn|>user\nHello<|end|>\n<|turn|>assistant\nHello"
    )
    assert learnt == ["Hello<|end|>", "user<|end|>"]


def test_any_words_are_found_where_they_stand():
    rng = random.Random(0)
    pieces = ["<|end|>", "<|turn|>", "assistant", "user", "\n", " ", "é", "🙂", "Can we", "{{ x }}", "a"]
    transform = text.ChatTemplate(MODEL)
    for _ in range(100):
        said = ["".join(rng.choices(pieces, k=rng.randrange(4))) for _ in range(rng.choice([2, 4]))]
        ids, labels = transform(json.dumps(turns(*said)))
        assert learnt_texts(ids, labels) == [f"{answer}<|end|>" for answer in said[1::2]]


def test_a_tool_call_is_learnt_and_its_result_is_not():
    assert applied(WITH_CALL)[1] == [
        '{"name": "wind", "arguments": {"place": "é <lake>"}}<|end|>',
        "Nine.<|end|>",
    ]


@pytest.mark.parametrize(
    "cells",
    [
        [[{"from": "human", "value": "Hi"}, {"from": "gpt", "value": "Yes"}]],
        [{"conversations": [{"from": "Human", "value": "Hi"}, {"from": "GPT", "value": "Yes"}]}],
        [[{"role": "User", "content": "Hi"}, {"role": " ASSISTANT", "content": "Yes"}]],
        [{"prompt": "Hi", "completion": "Yes"}],
        ["Hi", "Yes"],
        ["", "Hi", "Yes"],
        [turns("Hi"), turns("", "Yes")[1:]],
        [turns("Hi", "Yes"), "null"],
    ],
)
def test_other_layouts_give_the_same(cells):
    assert applied(*cells) == applied(turns("Hi", "Yes"))


def test_answers_in_a_prompt_or_of_no_weight_are_not_learnt():
    messages = turns("a", "b", "c", "d")
    assert applied(messages[:3], messages[3:])[1] == ["d<|end|>"]
    assert applied([messages[0], {**messages[1], "weight": 0}, *messages[2:]])[1] == ["d<|end|>"]


@pytest.mark.parametrize(
    ("template", "learnt"),
    [
        (each("{{ m.role }}:\n{{ m.content | trim }}{{ eos_token }}"), "Yes<|end|>"),
        (each("{{ m.role }}\n{{ m.content | upper }}<|end|>"), " YES <|end|>"),
        (each("{% if m.role == 'user' %}Yes{% else %}{% generation %}A{% endgeneration %}{% endif %}"), "A"),
    ],
)
def test_templates_that_change_or_mark_the_words(template, learnt):
    assert applied(turns("Yes", " Yes "), template=template)[1] == [learnt]


@pytest.mark.parametrize(
    "template",
    [
        "{{ messages | map(attribute='content') | join('|') | reverse }}",
        each("{{ m.content }}<|end|>") + each("{{ m.content }}<|end|>"),
    ],
)
def test_it_says_when_the_words_cannot_be_found(template):
    with pytest.raises(fl.DataError, match="cannot be found with certainty"):
        applied(turns("Hi", "Yes"), template=template)


def test_a_tokenizer_that_changes_the_text_still_gives_the_mask(tmp_path):
    model = changed_model(tmp_path, normalizer={"type": "NFD"})
    assert applied(turns("é é é", "né", "é", "ok"), model=model)[1] == ["ne\u0301<|end|>", "ok<|end|>"]


@pytest.mark.parametrize(
    ("template", "messages", "message"),
    [
        (each("{{ m.content }}<|end|>"), WITH_CALL, "does not write the tool_calls"),
        (each("{% if m.role != 'tool' %}{{ m.content }}<|end|>{% endif %}"), WITH_CALL[2:], "from 'tool'"),
        (None, [*turns("a"), {"role": "model", "content": "b"}], "only those from 'assistant'"),
        ("{{ strftime_now('%Y') }}" + each("{{ m.content }}<|end|>"), turns("a", "b"), "today's date"),
    ],
)
def test_what_a_template_passes_over_is_said(template, messages, message):
    with pytest.warns(fl.DataWarning, match=message):
        applied(messages, template=template)


def test_a_model_that_takes_control_tokens_in_messages_for_text_is_noticed(tmp_path):
    model = shutil.copytree(MODEL, tmp_path / "model")
    settings = json.loads((file := model / "tokenizer_config.json").read_text())
    file.write_text(json.dumps({**settings, "sanitize_control_tokens": True}))
    with warnings.catch_warnings(action="error"):
        applied(turns("a", "b"), model=model)
    with pytest.warns(fl.DataWarning, match="sanitize_control_tokens"):
        applied(turns("a <|end|>", "b"), model=model)


def test_tools_come_from_a_column_or_a_setting():
    template, tools = "{{ tools | tojson }}" + each("\n{{ m.content }}<|end|>"), [{"name": "b", "a": "<"}]
    whole, _ = applied(turns("a", "b"), tools, template=template)
    assert whole.startswith('[{"name": "b", "a": "<"}]')
    assert applied(turns("a", "b"), template=template, tools=tools)[0] == whole


def test_it_finds_its_columns_and_truncate_cuts_both_that_it_gives(tmp_path):
    (tmp_path / "a.jsonl").write_text(json.dumps({"id": "a", "messages": turns("Hi", "Yes")}))
    with pytest.raises(fl.PlanError, match='the type "json" in the source'):
        list(fl.jsonl(tmp_path / "a.jsonl").map(text.ChatTemplate(MODEL)))
    rows = fl.jsonl(tmp_path / "a.jsonl", types={"messages": "json"}).map(text.ChatTemplate(MODEL))
    (row,) = rows.map(text.Truncate(3))
    ids, labels = text.ChatTemplate(MODEL)(turns("Hi", "Yes"))
    assert (row["input_ids"].tolist(), row["labels"].tolist()) == (ids[:3].tolist(), labels[:3].tolist())


def test_json_lines_and_parquet_agree_and_labels_pad_with_minus_100(tmp_path):
    rows = [{"messages": WITH_CALL}, {"messages": turns("Hi", "Yes")}]
    (tmp_path / "a.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    # In pyarrow 16, from_pylist would sort the keys, and the template writes them in the file's order.
    pq.write_table(read_json(tmp_path / "a.jsonl"), tmp_path / "a.parquet")
    lines, table = (
        source(tmp_path / name, types={"messages": "json"})
        .map(text.ChatTemplate(MODEL), "messages", ["input_ids", "labels"])
        .padded_batch(2)
        for source, name in ((fl.jsonl, "a.jsonl"), (fl.parquet, "a.parquet"))
    )
    assert_same_rows(lines, table)
    (batch,) = lines
    assert (batch["input_ids"][1, -1], batch["labels"][1, -1]) == (0, -100)


@pytest.mark.parametrize(
    ("cell", "message"),
    [
        ([], "list of messages"),
        ([{"content": "a"}], 'message 1 needs "role"'),
        ([{"from": "narrator", "value": "a"}], "from 'narrator'"),
        ({"question": "a"}, "needs messages"),
    ],
)
def test_a_bad_row_is_named(cell, message):
    with pytest.raises(fl.DataError, match=rf"(?s)ChatTemplate.*row 1.*{message}"):
        list(chats(turns("a", "b"), cell).map(text.ChatTemplate(MODEL)))


def test_odd_rows_give_ids_or_a_data_error():
    rng = random.Random(1)
    values = [
        None,
        1,
        "",
        "a",
        [],
        {},
        [1],
        [{}],
        {"a": None},
        [{"type": "text", "text": "a"}],
        [CALL],
        "\ud800",
    ]
    keys, transform = ("role", "content", "tool_calls", "from", "value", "weight"), text.ChatTemplate(MODEL)
    outcomes = set()
    for _ in range(500):
        messages = turns("a", "b", "c", "d")
        rng.choice(messages)[rng.choice(keys)] = rng.choice(values)
        with warnings.catch_warnings(action="ignore"):
            try:
                ids, labels = transform(json.dumps(messages))
                outcomes.add(ids.shape == labels.shape)
            except fl.DataError as error:
                outcomes.add(type(error.__cause__))
    assert outcomes == {True, type(None)}


@pytest.mark.parametrize(
    ("template", "message"),
    [
        ("{{ messages.__class__.__name__ }}", "unsafe"),
        ("{{ messages.append(1) }}", "unsafe"),
        ("{% include 'other' %}", "refuses"),
        ("{% set found = namespace(_kept=1) %}", "unsafe"),
        ("{% set found = namespace(kept=dict(a=1)) %}{% set found._kept = 1 %}", "unsafe"),
        ("{{ dict.fromkeys('a').a }}{{ dict['a'].copy() }}", "has no attribute 'a'"),
        ("{{ 'a' * 10**9 }}", "more than"),
        ("{{ 'a' | center(10**9) }}", "more than"),
        ("{% for a in range(99999) %}{% for b in range(99999) %}{% endfor %}{% endfor %}", "ran for more"),
        ("{% for %}", "line 1"),
        ("{{ raise_exception('Roles must alternate') }}", "Roles must alternate"),
    ],
)
def test_a_template_is_confined(template, message, monkeypatch):
    monkeypatch.setattr(sandbox, "MAX_SECONDS", 0.05)
    with pytest.raises(fl.FeedlineError, match=message):
        applied(turns("a", "b"), template=template)


def test_the_limit_of_a_templates_size():
    template = each("{{ m.content }}<|end|>") + "{#"
    template = template.ljust(sandbox.MAX_TEMPLATE_CHARACTERS - 2) + "#}"
    assert np.size(text.ChatTemplate(MODEL, template)(json.dumps(turns("a", "b")))[0]) == 4
    with pytest.raises(fl.FeedlineError, match="past the limit"):
        applied(turns("a", "b"), template=template + " ")
