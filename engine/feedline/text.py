"""Text transforms and vocabularies, under MindSpore's names."""

from feedline.transforms.text.chat import ChatTemplate
from feedline.transforms.text.huggingface import HuggingFaceTokenizer
from feedline.transforms.text.sequences import AddToken, Ngram, SlidingWindow, Truncate, TruncateSequencePair
from feedline.transforms.text.strings import CaseFold, NormalizeForm, NormalizeUTF8, RegexReplace, ToNumber
from feedline.transforms.text.subwords import (
    BertTokenizer,
    Lookup,
    SentencePieceTokenizer,
    SPieceTokenizerOutType,
    WordpieceTokenizer,
)
from feedline.transforms.text.tokenizers import (
    BasicTokenizer,
    RegexTokenizer,
    UnicodeCharTokenizer,
    WhitespaceTokenizer,
)
from feedline.transforms.text.vocab import SentencePieceVocab, Vocab

__all__ = [
    "AddToken",
    "BasicTokenizer",
    "BertTokenizer",
    "CaseFold",
    "ChatTemplate",
    "HuggingFaceTokenizer",
    "Lookup",
    "Ngram",
    "NormalizeForm",
    "NormalizeUTF8",
    "RegexReplace",
    "RegexTokenizer",
    "SPieceTokenizerOutType",
    "SentencePieceTokenizer",
    "SentencePieceVocab",
    "SlidingWindow",
    "ToNumber",
    "Truncate",
    "TruncateSequencePair",
    "UnicodeCharTokenizer",
    "Vocab",
    "WhitespaceTokenizer",
    "WordpieceTokenizer",
]
