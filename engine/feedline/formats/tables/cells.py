"""The cells of a table: telling a column's type from its text, and converting with no silent change."""

from __future__ import annotations

import math
import re
import reprlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from feedline.data import TEXT, Array
from feedline.errors import PlanError

_INTEGER = re.compile(r"[+-]?[0-9]{1,40}(\.0*)?")
_REAL = re.compile(r"[+-]?(([0-9]++\.?[0-9]*+|\.[0-9]+)(e[+-]?[0-9]+)?|inf|infinity|nan)", re.I)
_CODE = re.compile(r"(0[0-9]|\+[0-9]{7})[0-9]*")  # ids and phone numbers, which a number would change
# Numbers with thousands marks, a decimal comma, or an accountant's minus.
_DRESSED = re.compile(r"[-+(]?([0-9]{1,3}([,. '\xa0\u202f])[0-9]{3}(\2[0-9]{3})*|[0-9]+)([.,][0-9]+)?[-)]?")
_UNITS = "$€£¥% \xa0"
_ABSENT = {"", "na", "n/a", "#n/a", "nan", "null", "none", "-", "?"}
_TRUTH = {"true": True, "false": False, "1": True, "0": False}


@dataclass(frozen=True)
class CellType:
    """What the cells of the column `name` become."""

    name: str
    dtype: np.dtype[Any]
    declared: bool = False
    classes: tuple[str, ...] | None = None
    """Cells are these names, and become their positions."""
    fill: str | None = None
    """What a missing cell is read as."""
    missing: tuple[str, ...] = ("",)
    """Text that means no value, unless the column is text."""
    decimal: str = "."
    thousands: str = ""

    def convert(self, values: pa.Array) -> tuple[Array, dict[int, str]]:
        """The cells as an array, and the reason why each of the bad ones is bad."""
        if self.dtype == TEXT or self.classes is not None or not _is_number(values.type):
            values = _as_text(values)
        absent = values.is_null()
        if self.dtype != TEXT and not _is_number(values.type):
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
        if self.fill is None:
            return math.nan if self.dtype.kind == "f" else None
        plain = replace(self, declared=True, decimal=".", thousands="")
        array, faults = plain._convert_present(pa.array([self.fill], pa.large_string()))
        if faults:
            raise PlanError(
                f"the column {self.name!r} cannot hold {self.fill!r}. Change its fill or its type."
            )
        return array[0]

    def _convert_present(self, values: pa.Array) -> tuple[Array, dict[int, str]]:
        if self.dtype == TEXT:
            return values.to_numpy(zero_copy_only=False), {}
        if (array := self._convert_at_once(values)) is not None:
            return array, {}
        array, faults = np.zeros(len(values), self.dtype), {}
        # Numbers that are not text have no marks to mind.
        reader = replace(self, declared=True) if _is_number(values.type) else self
        for row, text in enumerate(values.cast(pa.large_string()).to_pylist()):
            try:
                array[row] = reader._parse(text)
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
            return None if (np.abs(array) > self._range[1]).any() else array.astype(self.dtype)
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
        as_text = f"To keep the column as text, set types={{{self.name!r}: 'str'}}."
        if self.dtype.kind == "b":
            if text.strip().lower() not in _TRUTH:
                raise ValueError(f"which is neither true nor false. {as_text}")
            return _TRUTH[text.strip().lower()]
        plain = self._plain(text)
        if not _REAL.fullmatch(plain):
            raise ValueError(f"which is not a number. {_advice(text)}{as_text}")
        number: float = float(plain)
        if self.dtype.kind != "f":
            if not self.declared and _CODE.fullmatch(plain):
                raise ValueError(f"which would lose its first character as a number. {as_text}")
            if not _INTEGER.fullmatch(plain):
                raise ValueError(f"which is not a whole number. Set types={{{self.name!r}: 'float64'}}.")
            number = int(plain.partition(".")[0])
        if not self._range[0] <= number <= self._range[1] and not plain[-1].isalpha():
            raise ValueError(f"which does not fit {self.dtype}. Choose a wider type in types. {as_text}")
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
    """The type of most of these cells. The others will be errors, wherever in the file they are."""
    counts = Counter(texts)
    present = {t: n for t, n in counts.items() if t not in cells.missing and t.strip().lower() not in _ABSENT}
    if not present:
        return np.dtype(np.float64) if texts and all(text.lower() == "nan" for text in counts) else TEXT
    half = sum(present.values()) / 2
    if sum(n for text, n in present.items() if text.strip().lower() in ("true", "false")) > half:
        return np.dtype(bool)
    number_like = list(filter(is_number_like, present))
    numbers = [cells._plain(text) for text in number_like]
    if sum(present[text] for text in number_like) < half or any(map(_CODE.fullmatch, numbers)):
        return TEXT
    numbers = [number for number in numbers if _REAL.fullmatch(number)]
    whole = [number for number in numbers if number.lstrip("+-").isdigit()]
    if not numbers or len(whole) < len(numbers):
        return np.dtype(np.float64)
    return np.dtype(np.int64) if all(len(n) < 21 and abs(int(n)) < 2**63 for n in whole) else TEXT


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


def _as_text(values: pa.Array) -> pa.Array:
    """A time with a zone is given in UTC. For any zone pyarrow needs a database, which Windows may lack."""
    if pa.types.is_timestamp(values.type) and values.type.tz:
        in_utc = values.cast(pa.timestamp(values.type.unit)).cast(pa.string())
        values = pc.binary_join_element_wise(in_utc, "Z", "")
    return values.cast(pa.large_string())


def _is_number(kind: pa.DataType) -> bool:
    return bool(pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_boolean(kind))
