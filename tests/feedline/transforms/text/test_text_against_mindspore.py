import json
import random

import pytest

from feedline import text
from support.peers import run_peer

VOCAB = ["[UNK]", "a", "b", "##a", "##b", "ab", "é", "北", ",", "[CLS]", "ss"]
TRANSFORMS = [
    "WhitespaceTokenizer(True)",
    "UnicodeCharTokenizer(True)",
    r"RegexTokenizer(r'[\p{P}\s]', ',', True)",
    "BasicTokenizer(with_offsets=True)",
    "BasicTokenizer(True, True, preserve_unused_token=False, with_offsets=True)",
    "BertTokenizer(vocab)",  # for a half-known word, MindSpore gives more offsets than tokens
    "BertTokenizer(vocab, lower_case=True, preserve_unused_token=False)",
    "CaseFold()",
    "NormalizeUTF8()",
    r"RegexReplace(r'(a)\s*(\p{L})', '$2-$1')",
]
SCRIPT = """
def results(text, job):
    names = {**vars(text), "vocab": text.Vocab.from_list(job["vocab"])}
    found = {}
    for call in job["transforms"]:
        outputs = map(eval(call, names), job["texts"])
        found[call] = [[a.tolist() for a in (o if isinstance(o, tuple) else [o])] for o in outputs]
    return found
"""
MAIN = """
import json, pathlib, sys
import mindspore.dataset.text
job = json.loads(pathlib.Path(sys.argv[1]).read_text())
pathlib.Path(sys.argv[2]).write_text(json.dumps(results(mindspore.dataset.text, job)))
"""


@pytest.mark.peers
def test_random_text_is_transformed_as_mindspore_does(tmp_path):
    rng = random.Random(0)
    pieces = [*"aabb  ,.éÉß北Ａ€«\t\u3000\u200b😀", "e\u0301", "[CLS]", "[unused3]"]
    texts = ["".join(rng.choices(pieces, k=rng.randint(0, 10))) for _ in range(200)]
    job = {"vocab": VOCAB, "transforms": TRANSFORMS, "texts": texts}
    (tmp_path / "job.json").write_text(json.dumps(job))
    run_peer("mindspore", SCRIPT + MAIN, tmp_path / "job.json", tmp_path / "found.json")
    shared = {}
    exec(SCRIPT, shared)
    ours = shared["results"](text, job)
    for call, theirs in json.loads((tmp_path / "found.json").read_text()).items():
        assert list(zip(texts, ours[call], strict=True)) == list(zip(texts, theirs, strict=True)), call
