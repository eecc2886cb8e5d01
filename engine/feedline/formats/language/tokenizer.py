"""A Hugging Face tokenizer.json and the settings beside it, for `tokenizers` 0.22 to 1.x."""

from __future__ import annotations

import hashlib
import json
import re
from collections.abc import Sequence
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from feedline._extras import require
from feedline.data import Array, TensorSpec
from feedline.errors import DataError, PlanError
from feedline.formats.language.spelling import Spelling, spelled
from feedline.limits import MAX_RECORD_BYTES
from feedline.storage import Location

_FILE = "tokenizer.json"
_SETTINGS = ("special_tokens_map.json", "tokenizer_config.json")
_USUAL = {
    "eos_token": ("<|endoftext|>", "<|end_of_text|>", "</s>", "<eos>", "[SEP]"),
    "pad_token": ("<pad>", "[PAD]", "<|pad|>"),
}
"""The names of special tokens, where a tokenizer comes without settings."""

Texts = Sequence[str] | Sequence[tuple[str, str]]


def compiled(tokenizer: Any) -> Any:
    """From version 1 on, a `Tokenizer` encodes only once it is compiled."""
    return tokenizer.compile() if hasattr(tokenizer, "compile") else tokenizer


def open_tokenizer(where: Any) -> TokenizerFile:
    """From a tokenizer's file or a model's folder. It is read again only if one of its files has changed."""
    file = Location(where)
    if file.is_dir():
        file = file / _FILE
        if not file.is_file():
            raise PlanError(
                f"the folder has no {_FILE}. transformers writes one: "
                "AutoTokenizer.from_pretrained(model).save_pretrained(folder).",
                place=str(file.parent),
            )
    elif not file.is_file():
        raise PlanError(
            f"there is no such file or folder. Give a {_FILE}, or the folder of a downloaded model.",
            place=str(file),
        )
    files = [file, *(file.with_name(name) for name in _SETTINGS if file.name == _FILE)]
    versions = [(each, each.version()) for each in files]
    return _opened(tuple(pair for pair in versions if pair[1] != "missing"))


@lru_cache(maxsize=4)
def _opened(versions: tuple[tuple[Location, str], ...]) -> TokenizerFile:
    file, *others = (location for location, _ in versions)
    settings = {name: value for other in others for name, value in read_settings(other).items() if value}
    tokenizer = TokenizerFile(file, text := read_text(file), settings)
    if not (more := _only_in_settings(tokenizer)):
        return tokenizer
    content = json.loads(text)
    content["added_tokens"] = [*content.get("added_tokens", ()), *more]
    return TokenizerFile(file, json.dumps(content), settings)


def _only_in_settings(tokenizer: TokenizerFile) -> list[dict[str, Any]]:
    """The added tokens that tokenizer.json lacks. transformers adds them, so the model knows them."""
    listed = tokenizer.settings.get("added_tokens_decoder")
    known = {token.content for token in tokenizer.added.values()}
    flags = ("single_word", "lstrip", "rstrip", "normalized", "special")
    found = [
        {"id": int(number), "content": token["content"], **{n: token.get(n, False) for n in flags}}
        for number, token in (listed.items() if isinstance(listed, dict) else ())
        if re.fullmatch("[0-9]{1,9}", number)
        and isinstance(token, dict)
        and isinstance(token.get("content"), str)
        and token["content"] not in known
    ]
    return sorted(found, key=lambda token: token["id"])


def read_text(file: Location) -> str:
    try:
        if file.size() > MAX_RECORD_BYTES:
            raise PlanError(f"it is past the limit of {MAX_RECORD_BYTES:,} bytes.", place=str(file))
        return file.read_bytes().decode("utf-8-sig")
    except OSError as error:
        raise DataError(f"{error.strerror}. Check the path.", place=str(file)) from None
    except UnicodeDecodeError:
        raise PlanError(f"it is not UTF-8 text. Give a model's {_FILE}.", place=str(file)) from None


def read_settings(file: Location) -> dict[str, Any]:
    text = read_text(file)
    try:
        return dict(json.loads(text).items())
    except json.JSONDecodeError as error:
        reason = f"it is not valid JSON: {error.msg}. Correct it, or download it again."
        raise PlanError(reason, place=f"{file}, line {error.lineno}") from None
    except (ValueError, AttributeError, RecursionError):
        raise PlanError("it is not a JSON object. Download it again.", place=str(file)) from None


class TokenizerFile:
    """Threads may share it. A text's ids never depend on the texts that are encoded with it."""

    def __init__(self, file: Location, text: str, settings: dict[str, Any]) -> None:
        self.file, self.settings, self._text = file, settings, text
        self.digest = hashlib.sha256(text.encode()).hexdigest()
        tokenizer = self._parsed()
        self.truncation = _options(tokenizer.truncation, "max_length", "strategy", "direction")
        self.padding = _options(
            tokenizer.padding, "length", "pad_to_multiple_of", "direction", "pad_id", "pad_type_id"
        )
        self._is_compiled = hasattr(tokenizer, "compile")
        self._whole = self._cutting(tokenizer, None)
        self._cutters: dict[int, Any] = {}

    def _parsed(self) -> Any:
        library = require("tokenizers")
        try:
            tokenizer = library.Tokenizer.from_str(self._text)
            if not hasattr(tokenizer, "compile"):  # which finds these faults from version 1 on
                _try_out(tokenizer)
        except BaseException as error:  # the library raises a bare Exception, or a panic that is none
            if not isinstance(error, Exception) and type(error).__name__ != "PanicException":
                raise
            raise self._refusal(error) from None
        return tokenizer

    def _refusal(self, error: BaseException) -> PlanError:
        reason = f"`tokenizers` cannot read it ({str(error)[:200]}). Give a model's {_FILE}."
        return PlanError(reason, place=str(self.file))

    def _cutting(self, tokenizer: Any, limit: int | None) -> Any:
        """Set to cut at `limit`, and not to pad: the library would pad to the longest text of a call."""
        options = {**self.truncation, "max_length": limit}
        if self._is_compiled:
            tokenizer.padding = None
            tokenizer.truncation = limit and require("tokenizers").Truncation(**options)
        else:
            tokenizer.no_padding()
            tokenizer.enable_truncation(**options) if limit else tokenizer.no_truncation()
        try:
            return compiled(tokenizer)
        except ValueError as error:
            raise self._refusal(error) from None

    def encode(
        self, texts: Texts, special: bool, limit: int | None = None, field: str = "ids"
    ) -> list[Array]:
        """The int32 "ids" or "type_ids" of each text or pair. `limit` spares the special tokens."""
        tokenizer = self._whole
        if limit is not None and (tokenizer := self._cutters.get(limit)) is None:
            tokenizer = self._cutters[limit] = self._cutting(self._parsed(), limit)
        if self._is_compiled:
            encoded = tokenizer.encode_batch(texts, add_special_tokens=special)
            return [np.from_dlpack(getattr(each, f"{field}_dlpack")).astype(np.int32) for each in encoded]
        encoded = tokenizer.encode_batch_fast(texts, add_special_tokens=special)
        return [np.array(getattr(each, field), np.int32) for each in encoded]

    @cached_property
    def added(self) -> dict[int, Any]:
        """The tokens that are matched whole, as the library's AddedToken by id."""
        return dict(self._whole.added_tokens if self._is_compiled else self._whole.get_added_tokens_decoder())

    @cached_property
    def names(self) -> tuple[str, ...] | None:
        """Each token by its id. None where the ids are too far apart to list."""
        by_id = {number: token for token, number in self._whole.get_vocab().items()}
        size = max(by_id, default=-1) + 1
        return None if size > 2 * len(by_id) + 1024 else tuple([by_id.get(n, "") for n in range(size)])

    @cached_property
    def spelling(self) -> Spelling:
        kinds = set(re.findall(r'"type":\s*"(\w+)"', self._text))
        if "ByteLevel" in kinds:
            return "bytes"
        return "words" if kinds & {"WordPiece", "WordLevel", "BPEDecoder"} else "pieces"

    @cached_property
    def pieces(self) -> dict[int, bytes]:
        """The bytes of each token by id, worked out when first asked for."""
        return _Pieces(self)

    def piece(self, number: int) -> bytes:
        if number in self.added:
            return str(self.added[number].content).encode()
        return spelled(self._whole.id_to_token(number) or "", self.spelling)

    @cached_property
    def special_tokens(self) -> dict[str, str]:
        """As the settings name them: bos_token, eos_token and so on."""
        extra = self.settings.get("extra_special_tokens")
        named = {**self.settings, **(extra if isinstance(extra, dict) else {})}
        texts = {n: v.get("content") if isinstance(v, dict) else v for n, v in named.items()}
        return {
            name: text for name, text in texts.items() if name.endswith("_token") and isinstance(text, str)
        }

    def special_id(self, name: str) -> int | None:
        ids = {token.content: number for number, token in self.added.items()}
        if name in self.special_tokens:
            number: int | None = self._whole.token_to_id(self.special_tokens[name])
            return number
        return next((ids[token] for token in _USUAL.get(name, ()) if token in ids), None)

    @cached_property
    def frame(self) -> tuple[list[int], list[int]]:
        """The ids that it puts before and after a text."""
        both = self.encode([""], True)[0].tolist()
        ids = self.encode(["a"], True)[0].tolist() if both else []
        lead = next((n for n, (a, b) in enumerate(zip(both, ids, strict=False)) if a != b), len(both))
        return both[:lead], both[lead:]

    @cached_property
    def spec(self) -> TensorSpec:
        """Of a column of its ids. See `feedline.roles.tokens` for the details."""
        before, after = self.frame
        start = before[0] if before else self.special_id("bos_token")
        end = after[-1] if after else self.special_id("eos_token")
        pad = self.padding.get("pad_id", self.special_id("pad_token"))
        spec = TensorSpec(
            np.dtype(np.int32), (-1,), "tokens", class_names=self.names, pad_value=end if pad is None else pad
        )
        special = " ".join(str(number) for number, token in sorted(self.added.items()) if token.special)
        known = {name: number for name, number in (("start", start), ("end", end)) if number is not None}
        return spec.with_details(spelling=self.spelling, special=special, **known)


class _Pieces(dict[int, bytes]):
    def __init__(self, tokenizer: TokenizerFile) -> None:
        self._tokenizer = tokenizer

    def __missing__(self, number: int) -> bytes:
        return self.setdefault(number, self._tokenizer.piece(number))


def _try_out(tokenizer: Any) -> None:
    if getattr(tokenizer.model, "dropout", None):
        raise ValueError("its dropout would give other ids each time, so set that to null")
    if tokenizer.post_processor is not None:
        tokenizer.post_processor.process(require("tokenizers").Encoding())


def _options(setting: Any, *names: str) -> dict[str, Any]:
    """Version 1 gives an object where earlier ones give a dict."""
    if setting is None:
        return {}
    return {name: setting[name] if isinstance(setting, dict) else getattr(setting, name) for name in names}
