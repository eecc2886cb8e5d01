"""Real tokenizers and chat templates beside transformers. Their files are downloaded, or come with trl."""

import json
import re
from importlib.resources import files

import numpy as np
import pytest

import feedline as fl
from feedline import text
from support.language import MODEL, example_chats, learnt_texts, turns

pytestmark = pytest.mark.peers

FILES = ["tokenizer.json", "tokenizer_config.json", "special_tokens_map.json", "chat_template.jinja"]
PLACE = {"type": "object", "properties": {"place": {"type": "string", "description": "Where"}}}
TOOLS = [{"type": "function", "function": {"name": "wind", "description": "<now> & é", "parameters": PLACE}}]
CALL = {"type": "function", "id": "abcdefghi", "function": {"name": "wind", "arguments": {"place": "lake"}}}
ECHO = turns("Say hello", "Say hello", "Again, é🙂", "Say hello")
SYSTEM = [{"role": "system", "content": "Be brief."}, *turns("Hi", "Yes.")]
CALLING = [
    *turns("Wind?"),
    {"role": "assistant", "content": "", "tool_calls": [CALL]},
    {"role": "tool", "name": "wind", "tool_call_id": "abcdefghi", "content": "RESULT"},
    {"role": "assistant", "content": "Nine knots."},
]
TEMPLATES = {  # each with its end-of-turn token, and whether it writes tool calls
    "llama3_1": ("<|eot_id|>", True),
    "qwen2_5": ("<|im_end|>", True),
    "qwen3": ("<|im_end|>", True),
    "mistral_nemo": ("</s>", True),
    "gemma3": ("<end_of_turn>", False),
    "phi3": ("<|end|>", False),
    "deepseekv3": ("<｜end▁of▁sentence｜>", False),
    "tinyllama": ("</s>", False),
}


@pytest.fixture(scope="module")
def transformers():
    return pytest.importorskip("transformers")


def downloaded(model):
    return pytest.importorskip("huggingface_hub").snapshot_download(model, allow_patterns=FILES)


def shipped(name):
    pytest.importorskip("trl")
    return (files("trl") / "chat_templates" / f"{name}.jinja").read_text(encoding="utf-8")


def theirs(tokenizer, messages, **settings):
    made = tokenizer.apply_chat_template(messages, return_dict=True, **settings)
    return made["input_ids"], np.array(made.get("assistant_masks", ()), bool)


@pytest.mark.parametrize(
    "model", ["openai-community/gpt2", "google-bert/bert-base-uncased", "google-t5/t5-small"]
)
def test_ids_are_those_of_the_models_file(transformers, model):
    folder = downloaded(model)
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_file=f"{folder}/tokenizer.json")
    texts = ["Hello, World!", "", "  two  spaces\n\n", "naïve 東京 🙂", "</s> [SEP] <|endoftext|>"]
    rows = fl.arrays({"text": np.array(texts)}).map(text.HuggingFaceTokenizer(folder))
    assert [row["text"].tolist() for row in rows] == tokenizer(texts)["input_ids"]


@pytest.mark.parametrize("messages", [ECHO, SYSTEM, turns("a", " 12\n\n", "b", "\n東京")])
def test_a_model_without_generation_marks(transformers, messages):
    folder = downloaded("HuggingFaceTB/SmolLM2-135M-Instruct")
    # AutoTokenizer rebuilds this one without the file's rule for digits.
    tokenizer = transformers.PreTrainedTokenizerFast.from_pretrained(folder)
    ids, labels = text.ChatTemplate(folder)(json.dumps(messages))
    assert ids.tolist() == theirs(tokenizer, messages)[0]
    marked = (
        "{% for m in messages %}{% if loop.first and m.role != 'system' %}<|im_start|>system\n"
        "You are a helpful AI assistant named SmolLM, trained by Hugging Face<|im_end|>\n{% endif %}"
        "<|im_start|>{{ m.role }}\n"
        "{% if m.role == 'assistant' %}{% generation %}{{ m.content }}<|im_end|>{% endgeneration %}"
        "{% else %}{{ m.content }}<|im_end|>{% endif %}{{ '\n' }}{% endfor %}"
    )
    same, mask = theirs(tokenizer, messages, chat_template=marked, return_assistant_tokens_mask=True)
    assert (ids.tolist(), (labels != -100).tolist()) == (same, mask.tolist())


@pytest.mark.filterwarnings("ignore:.*today's date")
@pytest.mark.parametrize(("messages", "tools"), [(ECHO, None), (SYSTEM, None), (SYSTEM, TOOLS)])
def test_a_model_with_generation_marks(transformers, messages, tools):
    folder = downloaded("HuggingFaceTB/SmolLM3-3B")
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    ids, labels = text.ChatTemplate(folder, tools=tools)(json.dumps(messages))
    wanted, mask = theirs(tokenizer, messages, tools=tools, return_assistant_tokens_mask=True)
    assert (ids.tolist(), (labels != -100).tolist()) == (wanted, mask.tolist())


@pytest.mark.filterwarnings("ignore:.*today's date")
@pytest.mark.parametrize("name", TEMPLATES)
def test_other_models_templates(transformers, name, tmp_path):
    """With a small tokenizer that is given the template's special tokens. trl has each with marks too."""
    (end, calls), template = TEMPLATES[name], shipped(name)
    tokenizer = transformers.PreTrainedTokenizerFast(
        tokenizer_file=str(MODEL / "tokenizer.json"),
        bos_token="<s>",
        eos_token="</s>",
        chat_template=template,
    )
    special = re.findall(r"<[|｜][\w▁]+[|｜]>|<(?:start|end)_of_turn>|\[/?[A-Z_]{4,}\]", template)
    tokenizer.add_tokens(sorted(set(special)), special_tokens=True)
    tokenizer.save_pretrained(tmp_path)
    for messages, tools in [(ECHO, None), (SYSTEM, None), *[(CALLING, TOOLS)] * calls]:
        ids, labels = text.ChatTemplate(tmp_path, tools=tools)(json.dumps(messages))
        assert ids.tolist() == theirs(tokenizer, messages, tools=tools)[0]
        learnt = learnt_texts(ids, labels, tmp_path)
        answers = [each["content"] + end for each in messages if each["role"] == "assistant"]
        if tools:
            assert re.fullmatch(rf'(?s)[^?]*"wind".*"lake".*{re.escape(end)}', learnt.pop(0))
        assert learnt == answers[bool(tools) :]

        marked = shipped(f"{name}_training")
        wanted, mask = theirs(
            tokenizer, messages, tools=tools, chat_template=marked, return_assistant_tokens_mask=True
        )
        if wanted == ids.tolist():  # trl's marks also take in line ends and empty reasoning
            assert mask[labels != -100].all()
        ids, labels = text.ChatTemplate(tmp_path, marked, tools)(json.dumps(messages))
        assert (ids.tolist(), (labels != -100).tolist()) == (wanted, mask.tolist())


def test_a_tiny_language_model_learns_from_the_packed_example(transformers):
    torch = pytest.importorskip("torch")
    torch.manual_seed(0)
    packed = fl.load(MODEL.parents[1] / "chat.feedline")
    size = len(packed.schema["input_ids"].class_names)
    config = transformers.GPT2Config(vocab_size=size, n_positions=256, n_embd=48, n_layer=1, n_head=2)
    model, losses = transformers.GPT2LMHeadModel(config), []
    optimizer, loader = torch.optim.AdamW(model.parameters(), 5e-3), packed.to_dataloader()
    for _ in range(8):
        for batch in loader:
            inputs = {name: batch[name].long() for name in ("input_ids", "position_ids", "labels")}
            (loss := model(**inputs).loss).backward()
            optimizer.step()
            optimizer.zero_grad()
            losses.append(loss.item())
    assert losses[0] > 5.5
    assert np.mean(losses[-10:]) < 1.5
    learnt = sum(int((row["labels"] != -100).sum()) for row in example_chats().map(text.ChatTemplate(MODEL)))
    assert sum(int((batch["labels"] != -100).sum()) for batch in loader) == learnt
