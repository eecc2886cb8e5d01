"""A model's folder and a file of tokens come from strangers, and may be damaged or made to do harm."""

import json

import numpy as np
import pytest

import feedline as fl
from feedline import text
from feedline.formats.language import template
from support.language import MODEL, changed_model

BPE = json.loads((MODEL / "tokenizer.json").read_text(encoding="utf-8"))["model"]
UNKNOWN_TOKEN = [{"SpecialToken": {"id": "x", "type_id": 0}}, {"Sequence": {"id": "A", "type_id": 0}}]


@pytest.mark.parametrize(
    "parts",
    [
        {"model": {**BPE, "dropout": 0.3}},
        {"normalizer": {"type": "Precompiled", "precompiled_charsmap": None}},
        {
            "post_processor": {
                "type": "TemplateProcessing",
                "single": UNKNOWN_TOKEN,
                "pair": [],
                "special_tokens": {},
            }
        },
    ],
    ids=["random", "panics when read", "panics when used"],
)
def test_a_tokenizer_that_cannot_give_the_same_ids_each_time_is_refused(tmp_path, parts):
    with pytest.raises(fl.PlanError, match=r"tokenizer\.json.*cannot read it"):
        text.HuggingFaceTokenizer(changed_model(tmp_path, **parts))("Can we fly?")


def rendered(source):
    return template.Template(source, "").render([], {})


@pytest.mark.parametrize("twice", ["[a, a]", "(a, a)", "{1: a, 2: a}", "dict(b=a, c=a)", "[a] + [a]"])
def test_a_template_cannot_double_a_value_by_nesting_it(twice):
    with pytest.raises(template.TemplateLimitError, match="more than"):
        rendered("{% set a = 1 %}" + f"{{% set a = {twice} %}}" * 24)


def test_a_namespace_is_not_written_out():
    assert len(rendered("{% set a = 1 %}" + "{% set a = namespace(b=a, c=a) %}" * 12 + "{{ a }}")) < 20


def test_a_size_given_by_name_is_checked_beforehand():
    with pytest.raises(template.TemplateLimitError, match="more than"):
        rendered("{{ (1).to_bytes(length=10**15) }}")


@pytest.mark.parametrize("step", ["a[1:]", "a + 'b'", "a * 1"])
def test_time_counts_outside_loops_too(step, monkeypatch):
    monkeypatch.setattr(template, "MAX_SECONDS", -1)
    with pytest.raises(template.TemplateLimitError, match="ran for more"):
        template.Template(f"{{% set b = {step} %}}", "").render([], {"a": "a" * 10**6})


def test_tuples_and_slices_work_as_in_jinja():
    source = "{% set a, b = 1, (2, 3) %}{% for k, v in {'x': [a]}.items() %}{{ k, v, b[::-1] }}{% endfor %}"
    assert rendered(source) == "('x', [1], (3, 2))"


def test_a_header_is_noticed_in_any_file_of_tokens(tmp_path):
    np.arange(8, dtype="<u2").tofile(tmp_path / "a.bin")
    with (tmp_path / "b.bin").open("wb") as file:
        np.save(file, np.arange(8, dtype="<u2"))
    with pytest.raises(fl.DataError, match=r"b\.bin.*\.npy file"):
        list(fl.token_file(tmp_path, "uint16", 4))


def with_settings(folder, content):
    (changed_model(folder) / "tokenizer_config.json").write_text(content)
    return text.HuggingFaceTokenizer(folder)


def test_tokens_that_only_the_settings_list_are_added_as_transformers_does(tmp_path):
    size = len(BPE["vocab"])
    listed = {size + 1: {"content": "</call>"}, size: {"content": "<call>"}, 2: {"content": "<|end|>"}}
    tokenizer = with_settings(tmp_path, json.dumps({"added_tokens_decoder": listed}))
    assert tokenizer("<call></call><|end|>").tolist() == [size, size + 1, 2]


@pytest.mark.parametrize(
    ("content", "message"),
    [('{\n"a": 1,\n}', "line [23].*not valid JSON"), ("9" * 5000, "not a JSON object")],
    ids=[1, 2],
)
def test_faulty_settings_are_named(tmp_path, content, message):
    with pytest.raises(fl.PlanError, match=message):
        with_settings(tmp_path, content)("a")
