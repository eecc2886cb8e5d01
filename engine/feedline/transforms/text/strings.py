"""Transforms that turn each string into another string, or into a number."""

from __future__ import annotations

import math
import re
import reprlib
import unicodedata
from abc import abstractmethod
from collections.abc import Sequence
from enum import Enum
from functools import cached_property, partial
from typing import Any, ClassVar, Literal

import numpy as np

from feedline.data import TEXT, Array, Column, Role, TensorSpec
from feedline.errors import DataError, PlanError
from feedline.ops import Call, Draws, Op, param
from feedline.roles import role_of
from feedline.transforms.text import _patterns
from feedline.transforms.text._base import TextTransform, check, plain, strings_of, text_array

# Unicode's Default_Ignorable_Code_Point, which its NFKC_Casefold removes.
_IGNORABLE = re.compile(
    "[\xad\u034f\u061c\u115f\u1160\u17b4\u17b5\u180b-\u180f\u200b-\u200f\u202a-\u202e\u2060-\u206f\u3164"
    "\ufe00-\ufe0f\ufeff\uffa0\ufff0-\ufff8\U0001bca0-\U0001bca3\U0001d173-\U0001d17a\U000e0000-\U000e0fff]"
)
_WHOLE = re.compile(r"[+-]?[0-9]{1,40}")
_REAL = re.compile(r"[+-]?(([0-9]++\.?[0-9]*+|\.[0-9]+)(e[+-]?[0-9]+)?|(?P<word>inf|infinity|nan))", re.I)


class NormalizeForm(Enum):
    NONE = "none"
    NFC = "nfc"
    NFKC = "nfkc"
    NFD = "nfd"
    NFKD = "nfkd"


_FORMS: dict[NormalizeForm, Literal["NFC", "NFKC", "NFD", "NFKD"]] = {
    NormalizeForm.NFC: "NFC",
    NormalizeForm.NFKC: "NFKC",
    NormalizeForm.NFD: "NFD",
    NormalizeForm.NFKD: "NFKD",
}


def normalized(text: str, form: NormalizeForm) -> str:
    return text if form is NormalizeForm.NONE else unicodedata.normalize(_FORMS[form], text)


def folded(text: str) -> str:
    if text.isascii():
        return text.lower()
    return unicodedata.normalize("NFKC", unicodedata.normalize("NFKC", _IGNORABLE.sub("", text)).casefold())


def _number_type(data_type: Any, kinds: str = "iuf") -> np.dtype[Any]:
    """A NumPy type or its name, which must be of one of these kinds."""
    try:
        dtype: np.dtype[Any] | None = None if data_type is None else np.dtype(data_type)
    except (TypeError, ValueError, SyntaxError):
        dtype = None
    if dtype is None or dtype.kind not in kinds:
        raise PlanError(f"data_type must be a number type such as 'int32' or 'float32', not {data_type!r}.")
    return dtype


class EachString(TextTransform, internal=True):
    """It treats every string alone, so it takes any shape and a whole chunk as easily as a row."""

    accepts: ClassVar[tuple[Role, ...]] = ("text", "tokens")

    @abstractmethod
    def convert(self, strings: list[str]) -> Array:
        """A vector with a value for each string."""

    def output_spec(self, spec: TensorSpec) -> TensorSpec:
        return spec.replace(dtype=TEXT)

    def infer(self, specs: Sequence[TensorSpec]) -> list[TensorSpec]:
        for spec in specs:
            check(spec)
        return [self.output_spec(spec) for spec in specs]

    def apply(self, values: Sequence[Any], draw: Draws, specs: Sequence[TensorSpec]) -> list[Any]:
        return [self.convert(strings_of(value)).reshape(plain(value).shape) for value in values]

    def apply_chunk(self, columns: Sequence[Column], draws: Draws, call: Call) -> list[Column] | None:
        return None if any(isinstance(c, list) for c in columns) else self.apply(columns, draws, call.specs)


class TypedOutput(EachString, internal=True):
    """Its `data_type` may be given as a NumPy type, and is kept as a name so that it can be saved."""

    def _assign(self, values: Any) -> None:
        if "data_type" in values:
            values = {**values, "data_type": _number_type(values["data_type"]).name}
        super()._assign(values)


class CaseFold(EachString):
    """Make text lower-case, and fold compatibility forms such as full-width letters and ß."""

    def convert(self, strings: list[str]) -> Array:
        return text_array([folded(text) for text in strings])


class NormalizeUTF8(EachString):
    """Bring text into one Unicode normal form."""

    normalize_form: NormalizeForm = param("The normal form.", default=NormalizeForm.NFKC)

    def convert(self, strings: list[str]) -> Array:
        return text_array([normalized(text, self.normalize_form) for text in strings])


class RegexReplace(EachString):
    """Replace what a regular expression matches."""

    pattern: str = param("The regular expression.", initial=r"\s+")
    replace: str = param("What takes its place. $1 stands for the first group.", initial=" ")  # type: ignore[assignment]
    replace_all: bool = param("Replace every match, not only the first.", default=True)

    def __getattribute__(self, name: str) -> Any:
        """MindSpore's name for the parameter must not hide the method that every op has."""
        return partial(Op.replace, self) if name == "replace" else super().__getattribute__(name)

    def validate(self) -> None:
        _ = self._substitution

    @cached_property
    def _substitution(self) -> tuple[re.Pattern[str], str]:
        pattern = _patterns.compiled(self.pattern, "pattern")
        return pattern, _patterns.template(self.__dict__["replace"], pattern)

    def convert(self, strings: list[str]) -> Array:
        pattern, template = self._substitution
        return text_array([pattern.sub(template, text, count=int(not self.replace_all)) for text in strings])


class ToNumber(TypedOutput):
    """Read text as a number. Anything but a number that fits the type is an error."""

    data_type: str = param("The type of the numbers.", initial="float32", editor="dtype")

    def output_spec(self, spec: TensorSpec) -> TensorSpec:
        role = spec.role if role_of(spec).is_label else None
        return spec.replace(dtype=np.dtype(self.data_type), role=role)

    def convert(self, strings: list[str]) -> Array:
        dtype = np.dtype(self.data_type)
        limits = np.finfo(dtype) if dtype.kind == "f" else np.iinfo(dtype)
        pattern, read = (_REAL, float) if dtype.kind == "f" else (_WHOLE, int)
        low, high, numbers = read(limits.min), read(limits.max), []
        for text in strings:
            if not (match := pattern.fullmatch(text.strip())):
                wanted = "a number" if dtype.kind == "f" else "a whole number"
                raise DataError(f"{reprlib.repr(text)} is not {wanted}. Clean the text or change data_type.")
            number = read(match[0])
            if not low <= number <= high and (math.isfinite(number) or not match["word"]):
                raise DataError(f"{reprlib.repr(text)} does not fit {dtype}. Choose a wider data_type.")
            numbers.append(number)
        return np.array(numbers, dtype)
