"""The cells of a table: telling a column's type from its text, and converting with no silent change."""

from __future__ import annotations

import json
import math
import re
import reprlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from feedline.data import TEXT, Array
from feedline.errors import PlanError
from feedline.formats.tables.json_text import as_text, is_json

_INTEGER = re.compile(r"[+-]?[0-9]{1,40}(\.0*)?")
_REAL = re.compile(r"[+-]?(([0-9]++\.?[0-9]*+|\.[0-9]+)(e[+-]?[0-9]+)?|inf|infinity|nan)", re.I)
# Ids, phone numbers and codes such as 038.10 or 2310009E13, which a number would change.
_CODE = re.compile(r"0[0-9]+(\.[0-9]+)?|\+[0-9]{7,}|[0-9]{3,}[eE][0-9]+")
_LONG_WHOLE = r"^[+-]?[0-9]{16,}(\.0*)?$"
_LONG_CODE = f"{_LONG_WHOLE}|^[0-9]+[eE][0-9]+$"
LARGEST_EXACT = 2**53
"""Past it, a float64 does not hold every whole number."""
# Numbers with thousands marks, a decimal comma, or an accountant's minus.
_DRESSED = re.compile(r"[-+(]?([0-9]{1,3}([,. '\xa0\u202f])[0-9]{3}(\2[0-9]{3})*|[0-9]+)([.,][0-9]+)?[-)]?")
_UNITS = "$€£¥% \xa0"
_ABSENT = {
    "", "na", "n/a", "n.a.", "<na>", "nan", "null", "\\n", "none", "-", "--", "?", ".",
    "#n/a", "#div/0!", "#value!", "#ref!", "#num!", "#name?",
}  # fmt: skip
_TRUTH = {"true": True, "false": False, "1": True, "0": False}


@dataclass(frozen=True)
class CellType:
    """What the cells of the column `name` become."""

    name: str
    dtype: np.dtype[Any]
    declared: bool = False
    classes: tuple[str, ...] | None = None
    """Cells are these names, and become their positions."""
    fill: str | float | tuple[Any, ...] | None = None
    """What a missing cell is read as. A tuple takes the place of a whole list."""
    missing: tuple[str, ...] = ("",)
    """Text that means no value, unless the column is text."""
    decimal: str = "."
    thousands: str = ""
    is_json: bool = False
    null_is_empty: bool = False
    """Null text is the empty string, as a null float is NaN."""

    def convert(self, values: pa.Array) -> tuple[Array, dict[int, str]]:
        """The cells as an array, and the reason why each of the bad ones is bad."""
        if self.dtype == TEXT or self.classes is not None or not _is_number(values.type):
            values = as_text(values)
        absent = values.is_null()
        if (self.dtype != TEXT or self.is_json) and not _is_number(values.type):
            absent = pc.or_(absent, pc.is_in(values, pa.array(self.missing, values.type)))
        if not absent.true_count:
            return self._convert_present(values)
        gaps = absent.to_numpy(zero_copy_only=False)
        found, faults = self._convert_present(values.filter(pc.invert(absent)))
        array, present = np.zeros(len(values), found.dtype), np.flatnonzero(~gaps)
        array[present] = found
        faults = {int(present[row]): reason for row, reason in faults.items()}
        if self.filling is None:
            reason = (
                f"the column {self.name!r} has no value here. Give it one with fill={{{self.name!r}: ...}}."
            )
            return array, faults | dict.fromkeys(np.flatnonzero(gaps).tolist(), reason)
        array[gaps] = self.filling
        return array, faults

    @cached_property
    def filling(self) -> Any:
        """The value of a missing cell, or None if that is an error."""
        if self.fill is not None and not isinstance(self.fill, tuple):
            return self._fitted([self.fill])[0]
        if self.is_json:
            return json.dumps(self.fill, ensure_ascii=False)
        if self.dtype == TEXT and self.null_is_empty:
            return ""
        return math.nan if self.dtype.kind == "f" else None

    @cached_property
    def list_filling(self) -> Array | None:
        """The value of a missing list, if the fill is one."""
        if not isinstance(self.fill, tuple):
            return None
        items = np.array(self.fill, object)
        return self._fitted(items.ravel().tolist()).reshape(items.shape)

    def _fitted(self, items: list[Any]) -> Array:
        plain = replace(self, declared=True, decimal=".", thousands="")
        if self.classes is not None and all(type(i) is int and str(i) not in self.classes for i in items):
            plain = replace(plain, classes=None)  # a class's number, or -1 for none
        is_number = plain.classes is None and self.dtype.kind in "iuf"
        texts = [str(int(item) if is_number and type(item) is bool else item) for item in items]
        if self.is_json:
            texts = [item if type(item) is str and is_json(item) else json.dumps(item) for item in items]
        array, faults = plain._convert_present(pa.array(texts, pa.large_string()))
        if faults or any(isinstance(item, list | tuple | dict | None) for item in items):
            raise PlanError(
                f"the column {self.name!r} cannot hold {self.fill!r}. Change its fill or its type."
            )
        return array

    def _convert_present(self, values: pa.Array) -> tuple[Array, dict[int, str]]:
        if self.dtype == TEXT:
            texts = values.to_numpy(zero_copy_only=False)
            bad = [row for row, text in enumerate(texts) if not is_json(text)] if self.is_json else []
            reason = "the column {!r} holds {}, which is not JSON. Declare it as 'str'."
            return texts, {row: reason.format(self.name, reprlib.repr(texts[row])) for row in bad}
        if (array := self._convert_at_once(values)) is not None:
            return array, {}
        array, faults = np.zeros(len(values), self.dtype), {}
        for row, text in enumerate(values.cast(pa.large_string()).to_pylist()):
            try:
                array[row] = self._parse(text)
            except ValueError as error:
                faults[row] = f"the column {self.name!r} holds {reprlib.repr(text)}, {error}"
        return array, faults

    def _convert_at_once(self, values: pa.Array) -> Array | None:
        """What `_parse` would give, or None if some cell needs a closer look."""
        if self.classes is not None:
            numbers = pc.index_in(values, pa.array(self.classes, values.type))
            return None if numbers.null_count else np.asarray(numbers.to_numpy(), self.dtype)
        from_text, target = not _is_number(values.type), pa.from_numpy_dtype(self.dtype)
        if values.type == target:
            return np.asarray(values.to_numpy(zero_copy_only=False))
        if self.dtype.kind == "b" or (from_text and self.thousands == "."):
            return None
        if from_text and self.decimal == ",":
            if pc.match_substring(values, ".").true_count:
                return None
            values = pc.replace_substring(values, ",", ".")
        try:
            numbers = values.cast(pa.float64() if self.dtype.kind == "f" else target)
        except pa.ArrowException:
            return None
        array = np.asarray(numbers.to_numpy())
        if self.dtype.kind == "f":
            sizes = np.abs(array)
            if (sizes > self._range[1]).any():
                return None
            if from_text and not self.declared and _may_hold_codes(values, sizes):
                return None
            return array.astype(self.dtype)
        return array if not from_text or numbers.cast(values.type).equals(values) else None

    @cached_property
    def _range(self) -> tuple[float, float]:
        if self.dtype.kind == "f":
            return float(np.finfo(self.dtype).min), float(np.finfo(self.dtype).max)
        return np.iinfo(self.dtype).min, np.iinfo(self.dtype).max

    @cached_property
    def _class_numbers(self) -> dict[str, int]:
        return {name: number for number, name in enumerate(self.classes or ())}

    def _parse(self, text: str) -> float:
        if self.classes is not None:
            if text not in self._class_numbers:
                raise ValueError(
                    f"which is not among {reprlib.repr(list(self.classes))}. Add it to class_names."
                )
            return self._class_numbers[text]
        keep = f"To keep the column as text, set types={{{self.name!r}: 'str'}}."
        if self.dtype.kind == "b":
            if text.strip().lower() not in _TRUTH:
                raise ValueError(f"which is neither true nor false. {keep}")
            return _TRUTH[text.strip().lower()]
        plain = self._plain(text)
        if not _REAL.fullmatch(plain):
            raise ValueError(f"which is not a number. {_advice(text)}{keep}")
        number: float = float(plain)
        if not self.declared and _CODE.fullmatch(plain):
            raise ValueError(f"which is a code that a number would change. {keep}")
        if not self.declared and self.dtype.kind == "f" and _loses_digits(plain):
            raise ValueError(f"which would lose its last digits as a float. {keep}")
        if self.dtype.kind != "f":
            if not _INTEGER.fullmatch(plain):
                raise ValueError(f"which is not a whole number. Set types={{{self.name!r}: 'float64'}}.")
            number = int(plain.partition(".")[0])
        if not self._range[0] <= number <= self._range[1] and not plain[-1].isalpha():
            raise ValueError(f"which does not fit {self.dtype}. Choose a wider type in types. {keep}")
        return number

    def _plain(self, text: str) -> str:
        """The number as Python writes it, or nothing if its marks are not the expected ones."""
        whole, mark, fraction = text.strip().replace("−", "-").partition(self.decimal)
        if self.thousands.isspace():
            whole = re.sub(r"\s", self.thousands, whole)
        if self.thousands and self.thousands in whole:
            if not re.fullmatch(r"[+-]?[0-9]{1,3}(_[0-9]{3})+", whole.replace(self.thousands, "_")):
                return ""
            whole = whole.replace(self.thousands, "")
        return "" if "." in whole else whole + "." * len(mark) + fraction


def infer_dtype(texts: Sequence[str], cells: CellType) -> np.dtype[Any]:
    """The type that holds these cells. Only a number in another notation, or a word for none, may not fit."""
    counts = Counter(texts)
    present = {t: n for t, n in counts.items() if t not in cells.missing and t.strip().lower() not in _ABSENT}
    if not present:
        return np.dtype(np.float64) if texts and all(text.lower() == "nan" for text in counts) else TEXT
    words = {text: text.strip().lower() for text in present}
    spelled = sum(present[text] for text, word in words.items() if word in ("true", "false"))
    if 2 * spelled > sum(present.values()) and _TRUTH.keys() >= set(words.values()):
        return np.dtype(bool)
    if not all(map(is_number_like, present)):
        return TEXT
    numbers = list(map(cells._plain, present))
    if any(map(_CODE.fullmatch, numbers)):
        return TEXT
    numbers = [number for number in numbers if _REAL.fullmatch(number)]
    whole = [number for number in numbers if number.lstrip("+-").isdigit()]
    if not numbers or len(whole) < len(numbers):
        return TEXT if any(map(_loses_digits, numbers)) else np.dtype(np.float64)
    return np.dtype(np.int64) if all(len(n) < 21 and abs(int(n)) < 2**63 for n in whole) else TEXT


def stray_word(texts: Sequence[str]) -> str | None:
    """A word among so many numbers that it is more likely a slip than a value."""
    words = list(islice(filter(is_word, texts), len(texts) // 20 + 1))
    if not words or len(words) > len(texts) // 20:
        return None
    return words[0] if sum(map(is_number_like, texts)) >= 20 * len(words) else None


def twin_codes(texts: Sequence[str]) -> tuple[str, str] | None:
    """Two cells such as 1.1 and 1.10, which are one number but may be two versions or codes."""
    there = set(texts)
    twins = (t for t in texts if f"{t}0" in there and re.fullmatch(r"[0-9]+\.[0-9]*[1-9]", t))
    return next(((text, f"{text}0") for text in twins), None)


def is_number_like(text: str) -> bool:
    text = text.strip().strip(_UNITS).replace("−", "-")
    return bool(_REAL.fullmatch(text) or _DRESSED.fullmatch(text))


def is_word(text: str) -> bool:
    """Neither a number nor a way to write that there is none."""
    return text.strip().lower() not in _ABSENT and not is_number_like(text)


def _advice(text: str) -> str:
    if text.strip().lower() in _ABSENT:
        return f"If it means no value, set missing=['', {text!r}]. "
    if is_number_like(text) and text.strip() != text.strip().strip(_UNITS):
        return "Take the unit out of the file, or out of the text with RegexReplace before ToNumber. "
    if is_number_like(text):
        return "Set decimal and thousands to the marks that the file uses; a minus goes in front. "
    return ""


def _loses_digits(number: str) -> bool:
    if len(number) < 16 or not re.fullmatch(_LONG_WHOLE, number):
        return False
    return len(number) > 300 or int(number.partition(".")[0]) != float(number)


def _may_hold_codes(texts: pa.Array, sizes: Array) -> bool:
    """Whether some of these floats, as large strings, start with a plus or a spare zero, or are long ids."""
    if (sizes >= LARGEST_EXACT).any() and pc.match_substring_regex(texts, _LONG_CODE).true_count:
        return True
    _, offsets, data = texts.buffers()
    bounds = np.frombuffer(offsets, np.int64, len(texts) + 1, 8 * texts.offset)
    starts, characters = bounds[:-1][np.diff(bounds) > 1], np.frombuffer(data or b"", np.uint8)
    first, second = characters[starts], characters[starts + 1]
    return bool((((first == ord("0")) & (second != ord("."))) | (first == ord("+"))).any())


def _is_number(kind: pa.DataType) -> bool:
    return bool(pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_boolean(kind))
