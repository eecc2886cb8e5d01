"""Listing the folders of a source that has a file per row, and naming what it passes over."""

from __future__ import annotations

import os
import re
from collections.abc import Collection, Iterable, Iterator, Sequence

from feedline._wording import counted, some
from feedline.storage import Location

HIDDEN = (".", "__MACOSX", "@eaDir")
_COMPANION = (
    r"(?i)(readme|licen[cs]e|notice|citation|changelog|copying|(md5|sha\d*)sums?|icon\r|_success)(\..*)?"
    r"|.*\.(txt|md|rst|pdf|html?|xml|jsonl?|[ct]sv|xlsx?|ya?ml|toml|cfg|ini|db|log|cache|names|labels|data|mat|xmp|aae"
    r"|py|ipynb|sh|md5|sha\d*|feedline)|.*:zone\.identifier"
)
"""Files that describe a set, and are not missed among its rows."""
_SPLIT = re.compile(
    r"(.+[ _-])?(train(ing|val)?|val(id(ation)?)?|test(ing)?|dev|eval)[ _-]?(set|data|images|\d*)",
    re.IGNORECASE,
)


class Group:
    """The files of one folder. A million of them cost a million short strings and nothing more."""

    def __init__(self, prefix: str, names: list[str], label: int = 0, in_order: bool = False) -> None:
        self.prefix, self.label, self.count = prefix, label, len(names)
        self._names, self._is_sorted = names, in_order

    @property
    def names(self) -> list[str]:
        """Sorted on first use, since the first batch needs few of the folders."""
        if not self._is_sorted:
            self._names = sorted(self._names)  # a copy: another thread may be reading the list
            self._is_sorted = True
        return self._names


class Lister:
    """Paths are relative to `root`, with "/". A prefix is a folder's path with a last "/", or empty."""

    def __init__(self, root: Location, suffixes: tuple[str, ...], excluded: Location | None = None) -> None:
        self.root, self._suffixes, self._excluded = root, suffixes, excluded
        self.ignored: list[str] = []
        self.foreign: list[str] = []
        """Those of the ignored files that have another ending, and are not hidden."""
        self.splits: list[str] = []
        """The first folders seen side by side that are named like train and test."""

    def scan(self, prefix: str) -> tuple[list[str], list[str]]:
        """The names of a folder's wanted files, and the sorted ones of its subfolders."""
        place = within(self.root, prefix)
        files, folders, others = place.listing()
        self.ignored += [prefix + name for name in others]
        self.ignored += [prefix + name for name in folders if name.startswith(HIDDEN)]
        excluded = self._excluded.name if self._excluded and self._excluded.parent == place else None
        folders = sorted(name for name in folders if not name.startswith(HIDDEN) and name != excluded)
        if not self.splits and len(splits := split_folders(folders)) > 1:
            self.splits = [prefix + name for name in splits]
        return self._wanted(files, prefix), folders

    def _wanted(self, files: list[str], prefix: str) -> list[str]:
        # Most folders hold one kind of file and nothing else, which two searches show for all names at once.
        joined = "/".join(["", *files, ""]).lower()
        ending = next((each for each in self._suffixes if joined.endswith(each + "/")), None)
        if ending and "/." not in joined and joined.count(ending + "/") == len(files):
            return files
        wanted = []
        for name in files:
            if name[0] != "." and name.lower().endswith(self._suffixes):
                wanted.append(name)
            else:
                self.ignored.append(prefix + name)
                if name[0] != ".":
                    self.foreign.append(prefix + name)
        return wanted

    def walk(self, start: str, label: int = 0, recursive: bool = True) -> Iterator[Group]:
        """A folder's own files come before those of its subfolders. Links are not followed in circles."""
        pending: list[tuple[str, tuple[Location, ...]]] = [(start, (self.root.resolve(),) if start else ())]
        while pending:
            prefix, above = pending.pop()
            real = within(self.root, prefix).resolve()
            if real in above or (prefix != start and not recursive):
                self.ignored.append(prefix[:-1])
                continue
            files, folders = self.scan(prefix)
            yield Group(prefix, files, label)
            pending += [(f"{prefix}{folder}/", (*above, real)) for folder in reversed(folders)]

    def paths(self, start: str = "", recursive: bool = True) -> list[str]:
        return [group.prefix + name for group in self.walk(start, 0, recursive) for name in group.names]

    def notices(self, noun: str) -> list[str]:
        """About the files that may be rows in a format that is not read."""
        missed = [path for path in self.foreign if not re.fullmatch(_COMPANION, path.rpartition("/")[2])]
        reason = f"not named like {noun}s that can be read"
        return left_out(self.root, missed, "file", reason, "Convert or rename what belongs to the data.")


def left_out(root: Location, paths: Sequence[str], noun: str, reason: str, advice: str) -> list[str]:
    """A notice, if there are any paths."""
    if not paths:
        return []
    are = "is" if len(paths) == 1 else "are"
    return [
        f"In {root}, {counted(len(paths), noun)} {are} left out, {reason}: {some(sorted(paths))}. {advice}"
    ]


def is_split_name(name: str) -> bool:
    return _SPLIT.fullmatch(name) is not None


def split_folders(folders: Collection[str]) -> list[str]:
    """Those named like a split, if most are. One among many may be a class: a train is also a vehicle."""
    splits = sorted(filter(is_split_name, folders)) if len(folders) < 100 else []
    return splits if 2 * len(splits) > len(folders) else []


def visible_folders(folder: Location) -> list[str]:
    return sorted(name for name in folder.listing().folders if not name.startswith(HIDDEN))


def named(names: Iterable[str], *wanted: str) -> str | None:
    """The first wanted name that is there, in the case that it has."""
    there = {name.lower(): name for name in sorted(names, reverse=True)}
    return next((there[name] for name in wanted if name in there), None)


def subfolder(folder: Location, *wanted: str) -> str | None:
    return named(visible_folders(folder), *wanted)


def within(folder: Location, path: str) -> Location:
    return folder / path.rstrip("/") if path.rstrip("/") else folder


def stem(path: str) -> str:
    return path.rpartition(".")[0]


def places(root: Location, paths: Iterable[str]) -> list[str]:
    """Whole paths, to show."""
    return list(map(str, files_at(root, paths)))


def files_at(root: Location, paths: Iterable[str]) -> Sequence[str | Location]:
    """For `Reader.files`. Local ones are text, since an object for each of a million files is slow."""
    if root.is_remote:
        return [root / path for path in paths]
    prefix = str(root).rstrip(os.sep) + os.sep
    return [
        str(root / path) if path[:1] in "./" or ":" in path else prefix + path.replace("/", os.sep)
        for path in paths
    ]
