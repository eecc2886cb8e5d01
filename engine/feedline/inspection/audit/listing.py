"""An audit's flagged rows as people read them: by fault, the worst first, each with a line of words."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

TITLES = {
    "unreadable": "Unreadable",
    "duplicate": "Duplicates",
    "near_duplicate": "Near-duplicates",
    "labels_differ": "Copies with different labels",
    "crosses_split": "Copies on both sides of a split",
    "blurry": "Blurry",
    "dark": "Dark",
    "bright": "Bright",
    "blank": "Blank",
    "tiny": "Tiny",
    "odd_aspect": "Oddly shaped",
}
_SCORED_BY = {"blurry": "sharpness", "dark": "brightness", "bright": "brightness", "blank": "contrast"}
OF_GROUPS = ("duplicate", "near_duplicate", "labels_differ", "crosses_split")


@dataclass(frozen=True)
class Flagged:
    path: str
    source: int
    row: int
    faults: tuple[str, ...]
    """Its flags, and what is wrong with its group."""
    measures: Mapping[str, float]
    label: str = ""
    side: str = ""
    group: int = 0
    is_copy: bool = False
    """Another row of its group is the better one to keep."""
    error: str = ""

    @classmethod
    def of(cls, row: Mapping[str, Any], measures: Iterable[str]) -> Flagged:
        """From a row of the audit's table."""
        faults = tuple(name for name in TITLES if name in row["flags"] or row.get(name) is True)
        values = {name: float(row[name]) for name in measures if row[name] is not None}
        texts = {name: row[name] or "" for name in ("label", "side", "error")}
        return cls(
            row["path"],
            row["source"],
            row["row"],
            faults,
            values,
            group=row["group"] or 0,
            is_copy=row["is_copy"],
            **texts,
        )

    def rank(self, fault: str) -> tuple[float, ...]:
        """Lower is worse. Groups stay together, with the row to keep first."""
        if fault in OF_GROUPS:
            return self.group, self.is_copy
        return (self._score(fault)[0],)

    def remark(self, fault: str) -> str:
        return " · ".join(self.remarks(fault))

    def remarks(self, fault: str) -> list[str]:
        words = (
            (f"group {self.group}", "copy" * self.is_copy) if fault in OF_GROUPS else self._score(fault)[1:]
        )
        return list(filter(None, (*words, self.side)))

    def _score(self, fault: str) -> tuple[float, str]:
        name = _SCORED_BY.get(fault, "")
        if name in self.measures:
            value = self.measures[name]
            return -value if fault == "bright" else value, f"{name} {value:.2f}"
        if "width" not in self.measures:
            return 0, TITLES[fault].lower()
        short, long = sorted((self.measures["width"], self.measures["height"]))
        if fault == "odd_aspect":
            return short / long, f"{long / short:.1f} : 1"
        return short * long, f"{short * long:,.0f} pixels"


def by_fault(rows: Sequence[Flagged]) -> dict[str, list[Flagged]]:
    """The faults that any of them has, each with its rows, the worst first."""
    found = {fault: [row for row in rows if fault in row.faults] for fault in TITLES}
    return {fault: sorted(own, key=lambda row: row.rank(fault)) for fault, own in found.items() if own}
