"""What sources share that read a folder of files, with a subfolder per class or none."""

from __future__ import annotations

import unicodedata
from bisect import bisect_right
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import accumulate, islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from feedline._wording import some
from feedline.data import Array, Schema, TensorSpec
from feedline.errors import DataError, PlanError
from feedline.ops import PathLike, param
from feedline.plan.source import Columns, IndexedReader, Source
from feedline.sources._listing import Group, Lister, files_at, left_out, places, visible_folders
from feedline.sources._paths import PATH_SPEC, PATHS_HELP, as_param, path_column
from feedline.storage import Location

if TYPE_CHECKING:
    from feedline.sources._metadata import Table

FILE_SPEC = TensorSpec(np.dtype(np.uint8), (-1,))
ADVICE = "Restore or remove it."
_FOLDERS_TO_RECOGNIZE = 2000
_MAX_NAMED_LABEL = 1_000_000


@dataclass
class Listed:
    root: Location
    groups: list[Group]
    class_names: tuple[str, ...] | None = None
    """None where there are no labels."""
    ignored: list[str] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)
    table: Table | None = None


class ClassFolders(Source, internal=True):
    """Set `suffixes` and `noun`, and open a FolderReader on `listed()`."""

    noun: ClassVar[str] = "file"

    path: PathLike = param("The folder, or a single file.", editor="folder")
    classes: Sequence[str] | Mapping[str, int] | None = param(
        "The class names in the order of their labels, or the label of each name. Give several folders the "
        "same classes so that their labels agree. Subfolders that are not named are left out.",
        default=None,
        kw_only=True,
    )
    extensions: Sequence[str] = param(
        "Read only files with these endings, in any case. Empty for all known ones.", default=(), kw_only=True
    )
    recursive: bool = param("Also read the folders within a class's folder.", default=True, kw_only=True)
    labels: bool = param("Take subfolders as classes. Off, there are no labels.", default=True, kw_only=True)
    paths: bool = param(PATHS_HELP, default=False, kw_only=True)
    metadata: PathLike | None = param(
        'A CSV, JSON Lines or Parquet file with the column "file_name". Its rows are the rows, and its other '
        'columns are added. Labels then come from its column "label", not from subfolders.',
        default=None,
        editor="file",
        kw_only=True,
    )

    def validate(self) -> None:
        if self.classes and len(set(self.classes)) < len(self.classes):
            raise PlanError("classes names a class twice. Remove one of them.")
        if self.classes and not self.labels:
            raise PlanError("classes has no effect while labels is off. Remove one of the two.")
        if isinstance(self.classes, Mapping) and any(abs(n) >= 2**31 for n in self.classes.values()):
            raise PlanError("a label in classes does not fit in an int32. Use smaller numbers.")

    @classmethod
    def recognize(cls, path: Path) -> dict[str, Any] | None:
        if not (folder := Location(path)).is_dir():
            return {"path": path} if folder.is_file() and folder.name.lower().endswith(cls.suffixes) else None
        with suppress(OSError):
            if cls.files_seen(folder, enough=1):
                from feedline.sources._metadata import table_for

                return {"path": path} | ({"metadata": as_param(file)} if (file := table_for(folder)) else {})
        return None

    @classmethod
    def files_seen(cls, folder: Location, enough: int) -> int:
        """How many of its files a quick look finds. It stops at `enough`."""
        count = 0
        for group in islice(Lister(folder, cls.suffixes).walk(""), _FOLDERS_TO_RECOGNIZE):
            if (count := count + group.count) >= enough:
                break
        return count

    def own_classes(self) -> list[str]:
        """Its class names, without listing each class."""
        if self.metadata is not None:
            from feedline.sources._metadata import Table

            table = Table(self, Location(self.metadata))
            spec = table.specs.get(table.label)
            return list((spec and spec.class_names) or ())
        return list(map(_composed, visible_folders(Location(self.path)))) if self.labels else []

    def listed(self, excluded: Location | None = None) -> Listed:
        """`excluded` is a folder within that holds something else."""
        root = Location(self.path)
        if root.is_file():
            return Listed(root.parent, [Group("", [root.name])])
        suffixes = tuple("." + ending.lstrip("*.").lower() for ending in self.extensions)
        lister = Lister(root, suffixes or self.suffixes, excluded)
        if self.metadata is not None:
            return self._in_table(lister, Location(self.metadata))
        loose, folders = lister.scan("")
        numbers = self._numbers(folders)
        groups: list[Group] = []
        for folder in folders:
            label = numbers.get(_composed(folder))
            if label is None or not (self.labels or self.recursive):
                lister.ignored.append(folder)
            else:
                groups += lister.walk(folder + "/", label, self.recursive)
        filed = sum(group.count for group in groups)
        labelled = self.labels and bool(filed or self.classes)
        if labelled and len(loose) > filed and not self.classes:
            raise DataError(
                f"it holds {len(loose)} {self.noun}s of its own and {filed} in subfolders, so it is unclear "
                f"whether the subfolders are classes. Set labels=False to read all {self.noun}s, or set "
                "classes.",
                place=str(root),
            )
        if labelled:
            lister.ignored += loose
        else:
            groups.insert(0, Group("", loose))
        if not (filed if labelled else filed + len(loose)):
            raise DataError(self._nothing_found(folders), place=str(root))
        notices = [] if self.extensions else lister.notices(self.noun)
        if labelled and not self.classes:
            advice = "Move each into a class's folder, or set classes."
            notices += left_out(root, loose, self.noun, "in no class's folder", advice)
        notices += self._merged(lister.splits, groups)
        names = _class_names(numbers) if labelled else None
        return Listed(root, groups, names, sorted(places(root, lister.ignored)), notices)

    def _in_table(self, lister: Lister, file: Location) -> Listed:
        from feedline.sources._metadata import Table

        root, there, table = lister.root, lister.paths(), Table(self, file)
        names = table.keep_rows_in(root, there)
        unlisted = list(set(there) - set(names) - table.further_paths())
        notices = [*table.notices, *([] if self.extensions else lister.notices(self.noun))]
        notices += left_out(root, unlisted, self.noun, f"not named in {file.name}", "Add or remove them.")
        folders = {name.rpartition("/")[0] + "/" for name in names}
        notices += self._merged(lister.splits, [Group(folder, [""]) for folder in folders])
        ignored = sorted(set(places(root, lister.ignored + unlisted)) - {str(file)})
        return Listed(root, [Group("", names, in_order=True)], None, ignored + table.ignored, notices, table)

    def _merged(self, splits: Sequence[str], groups: Sequence[Group]) -> list[str]:
        read = [
            split for split in splits if any(g.count and g.prefix.startswith(split + "/") for g in groups)
        ]
        if len(read) < 2 or (self.classes and "/" not in read[0]):
            return []
        return [
            f"The folders {some(read)} look like the splits of a set, and are read as one. Give each a "
            "source of its own, as feedline.open(path, split=) does."
        ]

    def _numbers(self, folders: Sequence[str]) -> dict[str, int]:
        if self.classes and isinstance(self.classes, Mapping):
            numbers = {_composed(name): number for name, number in self.classes.items()}
        else:
            numbers = {_composed(name): number for number, name in enumerate(self.classes or folders)}
        present = list(map(_composed, folders))
        unnamed = {folder.strip().casefold(): folder for folder in present if folder not in numbers}
        for name in sorted(numbers.keys() - present):
            if folder := unnamed.get(name.strip().casefold()):
                raise PlanError(f"classes names {name!r}, but the folder is {folder!r}. Spell them alike.")
        return numbers

    def row_counts(self) -> dict[tuple[str, ...], int]:
        """How many rows come from each folder that is read, by the parts of its path below `path`."""
        reader = self.reader
        assert isinstance(reader, FolderReader)
        return {tuple(_composed(group.prefix).split("/")[:-1]): group.count for group in reader.groups}

    def _nothing_found(self, folders: Sequence[str]) -> str:
        if self.classes:
            there = ", ".join(map(repr, folders[:10])) or "none"
            return f"it has no {self.noun}s of the given classes. Check them. Its subfolders are: {there}."
        endings = ", ".join(self.extensions or self.suffixes)
        return f"it holds no {self.noun}s. Choose a folder with files that end in {endings}."


def _composed(name: str) -> str:
    """macOS stores accented letters in two parts."""
    return unicodedata.normalize("NFC", name)


def _class_names(numbers: Mapping[str, int]) -> tuple[str, ...]:
    """By label. Labels that several classes share join their names, and unused ones are named by number."""
    named: dict[int, list[str]] = {}
    for name, number in numbers.items():
        named.setdefault(number, []).append(name)
    count = max(named) + 1 if max(named) <= _MAX_NAMED_LABEL else 0
    return tuple("/".join(named.get(number, [str(number)])) for number in range(count))


class FolderReader(IndexedReader):
    """The first of `columns` holds each file's bytes. A subclass reads any others."""

    def __init__(self, listed: Listed, columns: Mapping[str, TensorSpec], paths: bool) -> None:
        self.root, self.groups = listed.root, listed.groups
        self.ignored, self.notices = listed.ignored, listed.notices
        self._starts = [0, *accumulate(group.count for group in self.groups)]
        self._labels = np.array([group.label for group in self.groups], np.int32)
        self._content = next(iter(columns))
        self.count = self._starts[-1]
        specs = dict(columns)
        if listed.class_names is not None:
            specs["label"] = TensorSpec(
                np.dtype(np.int32), (), "label", class_names=listed.class_names or None
            )
        self._table, added = listed.table, listed.table.specs if listed.table else {}
        self.schema = Schema([*specs.items(), *added.items(), *([("path", PATH_SPEC)] if paths else [])])

    def read(self, indices: Array, columns: Sequence[str]) -> Columns:
        found: Columns = {"label": self._labels[self._groups_of(indices)]}
        if self._content in columns:
            found[self._content] = self.root.read_files(self.paths(indices), ADVICE)
        if "path" in columns:
            found["path"] = path_column(self.paths(indices))
        if self._table:
            found |= self._table.read(indices, columns)
        return {name: found[name] for name in columns}

    def paths(self, indices: Array) -> list[str]:
        groups, starts = self.groups, self._starts
        rows = zip(self._groups_of(indices), indices.tolist(), strict=True)
        return [groups[n].prefix + groups[n].names[index - starts[n]] for n, index in rows]

    def _groups_of(self, indices: Array) -> list[int]:
        """NumPy's search gives up the GIL, even for a few rows."""
        return [bisect_right(self._starts, index) - 1 for index in indices.tolist()]

    def all_paths(self) -> list[str]:
        return [group.prefix + name for group in self.groups for name in group.names]

    def locate(self, index: int) -> str:
        return places(self.root, self.paths(np.array([index])))[0]

    def files(self) -> Sequence[str | Location]:
        files = files_at(self.root, self.all_paths())
        return [*self._table.files(), *files] if self._table else files

    def _pinned_files(self) -> list[Location]:
        """Every run asks, so a million names are not spelled out for it."""
        return [file for file in self._table.files() if isinstance(file, Location)] if self._table else []
