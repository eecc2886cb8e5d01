"""The files of a source that reads many: which they are, their split, and what lies beside them."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import groupby, islice, takewhile
from pathlib import Path, PurePosixPath
from typing import Any, ClassVar

from feedline._wording import some
from feedline.errors import DataError, FeedlineError
from feedline.notices import notify
from feedline.ops import param
from feedline.plan.blocks import BlockReader
from feedline.plan.source import Source
from feedline.sources import _splits
from feedline.storage import Location
from feedline.storage.finding import Paths, expand, named
from feedline.storage.patterns import is_pattern, matches

PACKED = ("", ".gz", ".bz2", ".xz", ".zst", ".zstd")
_COMPANION = re.compile(
    r"[._].*|(readme|licen[cs]e|notice|citation|changelog|thumbs\.db|desktop\.ini|(md5|sha\d*)sums?)(\..*)?"
    r"|(dataset_infos?|dataset_dict|features|state|sizes|_?info|index|wids-meta|croissant|.*_stats)\.json"
    r"|.*\.(md|rst|pdf|html|py|ipynb|sh|ya?ml|toml|lock|log|md5|sha\d*|crc|idx|index|db|labels\.txt|feedline)",
    re.IGNORECASE,
)
"""Files that describe a set, and are not missed among its rows."""
MOST_PASSED = 1000
"""How many keys, features or members of one kind are listed as ignored."""
_MOST_NOTICES = 5
_FOLDERS_LOOKED_INTO = 16
_FILES_LOOKED_AT = 2000


def packed(*suffixes: str) -> tuple[str, ...]:
    return tuple(suffix + ending for ending in PACKED for suffix in suffixes)


def plain_suffix(file: Location) -> str:
    """In lower case, and without that of a compression."""
    return PurePosixPath(file.stem if file.compression else file.name).suffix.lower()


@dataclass
class Shards:
    files: list[Location] = field(default_factory=list)
    parts: list[list[str]] = field(default_factory=list)
    """Each file's path, below the folder that holds all that was named."""
    origins: dict[Location, int] = field(default_factory=dict)
    """The files that a folder or pattern gave, each with the position of that one's first file."""
    ignored: list[str] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)


class ShardReader(BlockReader):
    """It also names what it comes upon in the files and leaves out."""

    def __init__(self, shards: Shards) -> None:
        super().__init__()
        self._files = shards.files
        self.ignored: list[str] = list(shards.ignored)
        self.notices: list[str] = list(shards.notices)
        self._passed: dict[str, dict[str, object]] = {}

    def files(self) -> Sequence[Location]:
        return self._files

    def pass_over(self, noun: str, names: Iterable[str], place: str, advice: str, late: bool = True) -> None:
        """Say it once for each name. What is `late` was found in mid-run, after the run's first warning."""
        known, mine = self._passed.setdefault(noun, {}), object()
        new = [name for name in names if len(known) < MOST_PASSED and known.setdefault(name, mine) is mine]
        if not new:
            return
        self.ignored += [f"{place}, {noun} {name}" for name in new]
        plural, shown = len(new) > 1, some(list(map(repr, new)), 5)
        sentence = (
            f"The {noun}{'s' * plural} {shown} in {place} {'are' if plural else 'is'} left out. {advice}"
        )
        if len(self.notices) < _MOST_NOTICES:
            self.notices.append(sentence)
        if late:
            notify(noun, f"{sentence} ds.ignored lists any others.")


class FileSource(Source, internal=True):
    """A source whose first parameter, `paths`, takes files, patterns and folders."""

    stands_alone: ClassVar[bool] = True
    """A dropped folder is its kind only if no other data is in it."""
    nests: ClassVar[bool] = True
    """A dropped folder is its kind too if its files are all in folders."""

    split: str | None = param(
        "Read only the files of this split, such as train or test, told from their names and folders. "
        "Set it to all to read every split without a warning.",
        default=None,
        kw_only=True,
    )

    @classmethod
    def is_named_so(cls, name: str) -> bool:
        return name.lower().endswith(cls.suffixes)

    @classmethod
    def usual_files(cls, files: Sequence[Location]) -> list[Location]:
        return [file for file in files if cls.is_named_so(file.name)]

    @classmethod
    def may_read(cls, file: Location) -> bool:
        """Whether a file with another name is read from a folder that has none with the usual ones."""
        return False

    @classmethod
    def looks_like(cls, file: Location) -> bool:
        """Whether a dropped file with another name is its kind, going by its content."""
        return False

    @classmethod
    def recognize(cls, path: Path) -> dict[str, Any] | None:
        with suppress(OSError, DataError):
            place = Location(path)
            if cls._holds_its_files(place) if place.is_dir() else place.is_file() and cls._is_its(place):
                return {"paths": path}
        return None

    @classmethod
    def splits(cls, path: Path) -> dict[str, dict[str, Any]]:
        """The parameters that read each split of a folder that it recognizes."""
        with suppress(OSError, FeedlineError):
            if (folder := Location(path)).is_dir():
                files = cls._in_folder(folder, Shards())
                names = {split for split, _ in _splits.splits_of([_below(folder, file) for file in files])}
                if any(map(_splits.is_usual, names)):
                    return {name: {"paths": path, "split": name} for name in _splits.in_order(names)}
        return {}

    def shards(self, paths: Paths | None = None) -> Shards:
        given, found = named(vars(self)["paths"] if paths is None else paths), Shards()
        roots: set[str] = set()
        merged: list[str] = []

        def is_plain(path: Location) -> bool:
            # Asking a server whether each of a thousand shards is a folder would take a minute.
            is_shard = path.is_remote and (self.is_named_so(path.name) if len(given) > 1 else False)
            return not _is_pattern(path) and (is_shard or not path.is_dir())

        for plain, group in groupby(given, is_plain):
            if plain:
                found.files += (files := expand(list(group)))
                roots |= {str(file.parent) for file in files}
                continue
            for path in group:
                root = _fixed_folder(path)
                files = self._in_folder(path, found) if root == path else self._matching(path)
                files = [file.pinned() for file in files]
                merged = merged or _named_splits(root, files)
                found.origins |= dict.fromkeys(files, len(found.files))
                found.files += files
                roots.add(str(root))
                if twin := _twin(files):
                    found.notices.append(f"{twin} is there both plain and compressed, and both are read.")
        levels = zip(*map(_parts, roots), strict=False)
        depth = len(list(takewhile(lambda names: len(set(names)) == 1, levels)))
        found.parts = [_parts(str(file))[depth:] for file in found.files]
        if self.split is not None:
            self._keep_split(found, self.split)
        elif merged:
            found.notices.append(
                f"The files of the splits {some(merged, 5)} are read as one set. Choose one with "
                f"split={merged[0]!r}, or set split='all' if that is meant."
            )
        return found

    @classmethod
    def _matching(cls, pattern: Location) -> list[Location]:
        """Spark writes a table as a folder with a file's name, which *.parquet must not pass over."""
        if pattern.is_remote or not cls.is_named_so(pattern.name):
            return expand(pattern)
        if not (inside := cls.usual_files(matches(pattern / "**/*"))):
            return expand(pattern)
        return sorted({*matches(pattern), *inside}, key=_in_name_order)

    @staticmethod
    def _keep_split(found: Shards, wanted: str) -> None:
        splits = [split for split, _ in _splits.splits_of(found.parts)]
        if (split := _splits.chosen_split(wanted, set(splits))) is not None:
            found.files = [file for file, own in zip(found.files, splits, strict=True) if own == split]
            found.parts = [parts for parts, own in zip(found.parts, splits, strict=True) if own == split]

    @classmethod
    def _in_folder(cls, folder: Location, found: Shards) -> list[Location]:
        """Its own files or, if it has none, those further down. The rest are noted in `found`."""
        listing = folder.listing()
        there = [folder / name for name in sorted(listing.files) if name[0] != "."]
        below = [folder / name for name in sorted(listing.folders) if name[0] not in "._"]
        files = cls.usual_files(there)
        if not files and below:
            deeper = [f for f in folder.glob("*/**/*") if not any(p[0] == "_" for p in _below(folder, f))]
            if files := cls._chosen(deeper, usual_only=bool(cls._chosen(there))):
                _check_one_set(folder, files)
                there, below = there + deeper, []
        if not (files := files or cls._chosen(there)):
            kinds = " or ".join(suffix for suffix in cls.suffixes if suffix.count(".") == 1)
            reason = f"this folder holds no {kinds} files. Choose another folder, or name the files."
            raise DataError(reason, place=str(folder))
        read = set(files)
        rest = [file for file in there if file not in read]
        found.ignored += map(str, rest + below)
        stems = {file.name.partition(".")[0] for file in files}
        missed = [
            file for file in rest if not _COMPANION.fullmatch(file.name) and not cls.goes_with(file, stems)
        ]
        missed += [each for each in below[:_FOLDERS_LOOKED_INTO] if cls._has_its_files(each)]
        missed += below[_FOLDERS_LOOKED_INTO:]
        if missed:
            names = some(["/".join(_below(folder, each)) for each in missed], 5)
            found.notices.append(
                f"In {folder}, these are not read: {names}. To read other files, or to say that these are "
                "not wanted, give a pattern or a list in place of the folder."
            )
        if "_delta_log" in listing.folders:
            found.notices.append(
                f"{folder} is a Delta table, whose log is not read, so rows that were deleted or replaced "
                "may come back. Give the list of its current files."
            )
        return files

    @classmethod
    def _chosen(cls, files: Sequence[Location], usual_only: bool = False) -> list[Location]:
        if (usual := cls.usual_files(files)) or usual_only:
            return usual
        return [file for file in files if not _COMPANION.fullmatch(file.name) and cls.may_read(file)]

    @classmethod
    def goes_with(cls, file: Location, stems: set[str]) -> bool:
        """Whether a file only describes one of the shards with these stems."""
        return False

    @classmethod
    def _has_its_files(cls, folder: Location) -> bool:
        with suppress(OSError):
            return any(cls.is_named_so(file.name) for file in islice(_walk(folder, 2), _FILES_LOOKED_AT))
        return False

    @classmethod
    def _is_its(cls, file: Location) -> bool:
        return cls.is_named_so(file.name) or cls.looks_like(file)

    @classmethod
    def _holds_its_files(cls, folder: Location) -> bool:
        is_flat = all(name[0] in "._" for name in folder.listing().folders)
        ours = others = 0
        for file in islice(_walk(folder, 4), _FILES_LOOKED_AT):
            if _COMPANION.fullmatch(file.name):
                continue
            if not (cls.is_named_so(file.name) or (cls.may_read(file) and (ours or cls.looks_like(file)))):
                others += 1
            elif is_flat or (cls.nests and file.parent != folder):
                ours += 1
            else:  # beside folders, a table or an archive is more likely a leftover than the data
                return False
        return ours > 0 and (not others or (not cls.stands_alone if is_flat else others < ours))


def _walk(folder: Location, depth: int) -> Iterator[Location]:
    listing = folder.listing()
    yield from (folder / name for name in sorted(listing.files) if name[0] != ".")
    for name in sorted(listing.folders)[: _FOLDERS_LOOKED_INTO if depth else 0]:
        if name[0] not in "._":
            yield from _walk(folder / name, depth - 1)


def _check_one_set(folder: Location, files: Sequence[Location]) -> None:
    paths = [_below(folder, file) for file in files]
    sets: dict[str, set[str]] = {}
    for parts in paths:
        if _splits.is_usual(split := _splits.split_of(parts)[0]):
            sets.setdefault(split, set()).add(_splits.set_of(parts))
    if names := next((sorted(names) for names in sets.values() if len(names) > 1), None):
        raise DataError(
            f"it holds several sets, each with splits of its own: {some(names, 10)}. Choose one of these "
            "folders, or give a pattern or a list to read several.",
            place=str(folder),
        )


def _named_splits(root: Location, files: Sequence[Location]) -> list[str]:
    """The splits of these files, if they plainly belong to more than one."""
    names = {split for split, is_plain in _splits.splits_of([_below(root, f) for f in files]) if is_plain}
    return _splits.in_order(names) if len(names) > 1 and any(map(_splits.is_usual, names)) else []


def _twin(files: Sequence[Location]) -> Location | None:
    there = set(files)
    plain = (file.with_name(file.stem) for file in files if file.compression)
    return next((file for file in plain if file in there), None)


def _is_pattern(path: Location) -> bool:
    return is_pattern(path) and (path.is_remote or not path.exists())


def _fixed_folder(pattern: Location) -> Location:
    while _is_pattern(pattern) and pattern != pattern.parent:
        pattern = pattern.parent
    return pattern


def _in_name_order(file: Location) -> str:
    return str(file).replace(os.sep, "/")


def _parts(path: str) -> list[str]:
    return path.replace(os.sep, "/").rstrip("/").split("/")


def _below(folder: Location, file: Location) -> list[str]:
    return _parts(str(file))[len(_parts(str(folder))) :]
