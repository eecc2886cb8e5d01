import itertools
import random

import numpy as np
import pytest

import feedline as fl
from feedline import text as t
from support.rows import assert_same_rows

VOCAB = t.Vocab.from_list(["a", "b", "##c", "hello", "é"], ["[UNK]"])
CASES = [
    (t.WhitespaceTokenizer(), "a\x1cb\xa0c\u3000 d", ["a\x1cb", "c", "d"]),
    (t.WhitespaceTokenizer(), "  ", [""]),
    (t.UnicodeCharTokenizer(), "é 北", ["é", " ", "北"]),
    (t.RegexTokenizer(r"[,\s]+", ","), "a, b,c  ", ["a", "b", ",", "c"]),
    (t.RegexTokenizer(r"[\p{P}\s]|\p{N}"), "a«b 1c", ["a", "b", "c"]),
    (
        t.BasicTokenizer(True),
        "Héllo,[CLS] a\x01b 中文€4",
        ["hello", ",", "[CLS]", "a", "b", "中", "文", "€4"],
    ),
    (
        t.BasicTokenizer(keep_whitespace=True, preserve_unused_token=False),
        "[SEP]\t a",
        ["[", "SEP", "]", "  ", "a"],
    ),
    (t.WordpieceTokenizer(VOCAB), ["ac", "az", "bcc"], ["a", "##c", "[UNK]", "b", "##c", "##c"]),
    (t.WordpieceTokenizer(VOCAB, max_bytes_per_token=2, unknown_token=""), ["éc", "z"], ["éc", "z"]),
    (t.BertTokenizer(VOCAB, lower_case=True), "Héllo  AC z", ["hello", "a", "##c", "[UNK]"]),
    (t.CaseFold(), "Straße Ａ a\xadb", "strasse a ab"),
    (t.NormalizeUTF8(), ["ﬁ", "e\u0301"], ["fi", "é"]),
    (t.NormalizeUTF8("nfd"), "é", "e\u0301"),
    (t.RegexReplace("(a)(b)", r"$2\$\\$1"), "abab", "b$\\ab$\\a"),
    (t.RegexReplace("a", "x", False), "abab", "xbab"),
    (t.ToNumber(np.int8), [" -12", "+7"], [-12, 7]),
    (t.ToNumber("float32"), ["1.5e1", "inf"], [15, np.inf]),
    (t.Lookup(VOCAB, "[UNK]", np.int64), [["b", "z"]], [[2, 0]]),
    (t.AddToken("<s>"), ["a"], ["<s>", "a"]),
    (t.AddToken("</s>", begin=False), [["a"], ["b"]], [["a", "</s>"], ["b", "</s>"]]),
    (t.Truncate(2), [[1, 2, 3]], [[1, 2]]),
    (t.SlidingWindow(2), ["a", "b", "c"], [["a", "b"], ["b", "c"]]),
    (t.SlidingWindow(4), [1, 2], []),
    (t.Ngram([2, 3], ("_", 1), ("+", 5), "-"), ["a", "b"], ["_-a", "a-b", "b-+", "_-a-b", "a-b-+", "b-+-+"]),
    (t.Ngram(3), ["a"], [""]),
]


@pytest.mark.parametrize(("transform", "value", "expected"), CASES, ids=[case[0].kind for case in CASES])
def test_result_eagerly_and_in_a_pipeline_with_its_inferred_spec(transform, value, expected):
    result = transform(value)
    assert result.tolist() == expected
    dataset = fl.arrays({"x": np.array([value] * 3)}).map(transform, "x")
    assert_same_rows(dataset, [{"x": result}] * 3)
    spec = dataset.schema["x"]
    assert spec.is_text if result.dtype.kind == "U" else spec.dtype == result.dtype
    assert all(known in (-1, size) for known, size in zip(spec.shape, result.shape, strict=True))


@pytest.mark.parametrize(
    ("kind", "arguments"),
    [
        (t.WhitespaceTokenizer, ()),
        (t.UnicodeCharTokenizer, ()),
        (t.RegexTokenizer, (r"\W", ",")),
        (t.BasicTokenizer, ()),
    ],
)
def test_offsets_are_the_bytes_of_each_token(kind, arguments):
    rng = random.Random(0)
    for _ in range(50):
        text = "".join(rng.choices("ab é北😀,.", k=rng.randint(0, 12)))
        tokens, starts, ends = kind(*arguments, with_offsets=True)(text)
        assert starts.dtype == ends.dtype == np.uint32
        assert [text.encode()[a:b].decode() for a, b in zip(starts, ends, strict=True)] == tokens.tolist()
        assert tokens.tolist() == kind(*arguments)(text).tolist()


def test_offsets_of_word_pieces():
    _, starts, ends = t.BertTokenizer(VOCAB, with_offsets=True)("zz éc")
    assert (starts.tolist(), ends.tolist()) == ([0, 3, 5], [2, 5, 6])


def test_a_pair_loses_tokens_from_the_longer_list():
    for first, second, limit in itertools.product(range(6), repeat=3):
        a, b = first, second
        while a + b > limit:
            a, b = (a - 1, b) if a > b else (a, b - 1)
        assert tuple(map(len, t.TruncateSequencePair(limit)(np.arange(first), np.arange(second)))) == (a, b)


def test_ids_keep_their_role_and_the_names_of_their_tokens():
    dataset = fl.arrays({"text": ["a b"], "label": ["b"]})
    ids = dataset.map([t.WhitespaceTokenizer(), t.Lookup(VOCAB)], "text").map(t.Lookup(VOCAB), "label")
    assert [spec.role for spec in ids.schema.values()] == ["tokens", "label"]
    assert ids.schema["text"].class_names[2] == "b"


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: t.ToNumber("int32")("12x"), "not a whole number"),
        (lambda: t.ToNumber("int32")("1.9"), "not a whole number"),
        (lambda: t.ToNumber("uint8")("256"), "does not fit"),
        (lambda: t.ToNumber("float32")("1e400"), "does not fit"),
        (lambda: t.ToNumber("str"), "number type"),
        (lambda: t.Lookup(VOCAB)(["z"]), "'z' is not in the vocabulary"),
        (lambda: t.Lookup(VOCAB, "<unk>"), "special_tokens"),
        (lambda: t.Lookup(t.Vocab.from_dict({"a": 200}), data_type="int8"), "do not fit"),
        (lambda: t.RegexReplace("(", ""), "not a regular expression"),
        (lambda: t.RegexReplace("(a)", r"\1"), r"write \$1"),
        (lambda: t.RegexReplace("a", "$1"), "no group"),
        (lambda: t.RegexTokenizer(r"\p{Han}"), "general category"),
        (lambda: t.WhitespaceTokenizer()(3), "needs text"),
        (lambda: t.WhitespaceTokenizer()(["a", "b"]), "one string"),
        (lambda: t.Truncate(2)("abc"), "tokenizer before it"),
        (lambda: t.TruncateSequencePair(2)([1]), "two columns"),
    ],
)
def test_mistakes_say_what_to_do(call, message):
    with pytest.raises(fl.FeedlineError, match=message):
        call()
