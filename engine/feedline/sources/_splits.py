"""Telling a set's splits, such as train and test, from the names of its files and folders."""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence

from feedline.errors import PlanError

ALL = "all"
_FAMILIES = {
    "train": "train", "training": "train",
    "validation": "validation", "valid": "validation", "val": "validation", "dev": "validation",
    "test": "test", "testing": "test", "eval": "test", "evaluation": "test",
}  # fmt: skip
_WORDS = re.compile(r"[A-Z]?[a-z]+|[A-Z]+")
_HUB_NAME = re.compile(r"(\w+)-\d+-of-\d+")
_TFDS_NAME = re.compile(r".+-(\w+)\.\w+-\d+-of-\d+")
_NUMBERED = re.compile(r"[-_\d]*(\..*)?$")


def split_of(parts: Sequence[str]) -> tuple[str, bool]:
    """The split of the file at this relative path, and whether its name plainly is one."""
    for folder in parts[:-1]:
        if word := _split_word(folder):
            return folder if folder.isidentifier() else word, True
    name = parts[-1]
    found = _TFDS_NAME.match(name) or _HUB_NAME.match(name)
    word = _split_word(found[1] if found else name) or _split_word(name)
    if found and (not word or _split_word(found[1])):
        return found[1], True
    if word:
        return word, True
    stem = _NUMBERED.sub("", name)
    return stem or (parts[-2] if len(parts) > 1 else name), False


def splits_of(paths: Sequence[Sequence[str]]) -> list[tuple[str, bool]]:
    """As `split_of`, but a folder such as train_data has no say if its files name several splits."""
    own = [split_of(parts[-1:]) for parts in paths]
    named: dict[tuple[str, ...], set[str]] = {}
    for parts, (split, _) in zip(paths, own, strict=True):
        named.setdefault(tuple(parts[:-1]), set()).update(filter(is_usual, [split]))
    return [
        split if split[1] and len(named[tuple(parts[:-1])]) > 1 else split_of(parts)
        for parts, split in zip(paths, own, strict=True)
    ]


def is_usual(split: str) -> bool:
    return bool(_split_word(split))


def set_of(parts: Sequence[str]) -> str:
    """The folders above the split, which the Hub calls a configuration."""
    ends = (k for k, folder in enumerate(parts[:-1]) if _split_word(folder) or "=" in folder)
    return "/".join(parts[: next(ends, -1)])


def chosen_split(wanted: str, splits: Collection[str]) -> str | None:
    """The split that `wanted` means: "val" finds "validation". None stands for all files."""
    family = _FAMILIES.get(wanted.lower())
    alike = [split for split in splits if family and _FAMILIES.get(_split_word(split)) == family]
    if wanted in splits or len(alike) == 1:
        return wanted if wanted in splits else alike[0]
    has_splits = any(map(is_usual, splits))
    if wanted == ALL or (family == "train" and not has_splits):
        return None
    if not has_splits:
        raise PlanError(f"the files are not named by split, so there is no {wanted!r}. Leave split out.")
    raise PlanError(f"there is no split {wanted!r}. Choose from: {', '.join(map(repr, in_order(splits)))}.")


def in_order(splits: Collection[str]) -> list[str]:
    ranks = {"train": 0, "validation": 1, "test": 2}
    return sorted(splits, key=lambda split: (ranks.get(_FAMILIES.get(_split_word(split), ""), 3), split))


def _split_word(name: str) -> str:
    return next((word for word in map(str.lower, reversed(_WORDS.findall(name))) if word in _FAMILIES), "")
