"""Telling from a file or folder which source reads it, for `feedline.open` and for a drop on the canvas."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, cast

from feedline._wording import some
from feedline.errors import DataError, FeedlineError, PlanError
from feedline.ops.params import UNSET
from feedline.plan.source import Source
from feedline.registry import all_ops
from feedline.sources._class_folders import ClassFolders
from feedline.sources._listing import named, split_folders, visible_folders
from feedline.sources._paths import as_param
from feedline.sources._splits import chosen_split, in_order, split_of
from feedline.sources.image_folder import ImageFolder
from feedline.storage import Location
from feedline.storage.faults import StorageError
from feedline.storage.finding import expand, files_in

_WRAPPERS = 3
"""How many folders that hold only the next are looked through, as unpacking an archive leaves them."""
_COUNTED = 200
_TEXT = {".txt", ".csv", ".jsonl"}


@dataclass(frozen=True)
class Choice:
    source: type[Source]
    params: Mapping[str, Any]

    @property
    def rank(self) -> int:
        """Sets of all kinds hold text files and plain pictures, so those count only if nothing else fits."""
        if issubclass(self.source, ClassFolders):
            return 0 if self.params.keys() & {"masks", "metadata"} else 2
        return int(_goes_by_ending(self.source) or not _TEXT.isdisjoint(self.source.suffixes))

    def guesses(self) -> dict[str, Any]:
        """For the parameters that it needs and the files do not tell."""
        needed = (each for each in self.source.params() if each.required and each.name not in self.params)
        return {each.name: each.initial for each in needed if each.initial is not UNSET}

    def __str__(self) -> str:
        shown = {name: str(Location(v)) if _is_place(self, name) else v for name, v in self.params.items()}
        first = [repr(shown.pop(name)) for name in [self.source.params()[0].name] if name in shown]
        rest = (f"{name}={_short(value)}" for name, value in shown.items())
        return f"feedline.{self.source.kind}({', '.join([*first, *rest])})"


def _is_place(choice: Choice, name: str) -> bool:
    editors = {each.name: each.editor for each in choice.source.params()}
    return editors.get(name) in ("file", "folder") and isinstance(choice.params.get(name), str | Path)


def _short(value: Any) -> str:
    return f"[{some(list(map(repr, value)))}]" if isinstance(value, list) else repr(value)


@dataclass(frozen=True)
class Layout:
    splits: dict[str, Choice]
    """Training's comes first. A set without splits has one named ""."""
    passed: list[str] = field(default_factory=list)
    """What lies beside the folders that are read."""

    @property
    def first(self) -> Choice:
        return next(iter(self.splits.values()))

    def names_for(self, split: str | None) -> list[str]:
        if split is None:
            return list(self.splits)[:1]
        if (name := split if split in self.splits else chosen_split(split, self.splits)) is not None:
            return [name]
        return list(self.splits)

    def rest(self, read: Iterable[str]) -> str:
        """A sentence on what is not read, or nothing."""
        others = [name for name in self.splits if name not in read]
        parts = [f"Other splits: {some(others, 8)}."] if others else []
        return " ".join(parts + ([f"Not read: {some(self.passed)}."] if self.passed else []))


def all_sources() -> list[type[Source]]:
    return [op for _, op in sorted(all_ops().items()) if issubclass(op, Source)]


def layouts(place: Location) -> list[Layout]:
    """Those that fit best, which are at least one. It raises if there is none."""
    if not place.exists():  # a pattern, or nothing
        by_first = (layout.first for layout in layouts(expand(place)[0]))
        given = [
            Choice(each.source, {"paths": as_param(place)}) for each in by_first if "paths" in each.params
        ]
        if not given:
            raise DataError("such files are not read by a pattern. Give their folder.", place=str(place))
        return [_with_splits_in_names(choice, place) for choice in given]
    found, inner, passed = _at(place), place, list[str]()
    for _ in range(_WRAPPERS):
        if not inner.is_dir() or any(each.first.rank < 2 or "" not in each.splits for each in found):
            break
        if (name := _only_data_folder(inner)) is None:
            break
        passed += [each for each in visible_folders(inner) if each != name]
        passed += _other_files(inner)
        inner /= name
        deeper = [each for each in _at(inner) if name.lower() == "images" or _is_more_than_a_class(each)]
        found = [replace(each, passed=passed + each.passed) for each in deeper] or found
    if not found:
        raise DataError(_nothing_fits(place), place=str(place))
    if found[0].first.rank == 2 and not found[0].passed and place.is_dir():  # they may be annotations
        return [replace(each, passed=_other_files(place, (".json", ".xml", *_TEXT))) for each in found]
    return found


def only_layout(place: Location) -> Layout:
    first, *others = found = layouts(place)
    if others:
        calls = " and ".join(str(layout.first) for layout in found)
        raise DataError(f"several layouts fit it: {calls}. Call the one that you mean.", place=str(place))
    return first


def _other_files(folder: Location, suffixes: tuple[str, ...] = ()) -> list[str]:
    names = (file.name for file in files_in(folder, suffixes))
    return [name for name in names if not name.lower().startswith(("readme", "licen"))]


def _only_data_folder(folder: Location) -> str | None:
    """Its one subfolder, or "images" beside a few that hold none."""
    folders = visible_folders(folder)
    if len(folders) < 5 and (images := named(folders, "images")):
        folders = [name for name in folders if name == images or ImageFolder.files_seen(folder / name, 1)]
    return folders[0] if len(folders) == 1 else None


def _is_more_than_a_class(layout: Layout) -> bool:
    source = layout.first.source
    if layout.first.rank < 2 or "" not in layout.splits or not issubclass(source, ClassFolders):
        return True
    return len(source(**layout.first.params).own_classes()) > 1


def _with_splits_in_names(choice: Choice, pattern: Location) -> Layout:
    told = [split_of([file.parent.name, file.name]) for file in expand(pattern)]
    names = in_order({name for name, is_plain in told if is_plain})
    if len(names) < 2 or all(each.name != "split" for each in choice.source.params()):
        return Layout({names[0] if len(names) == 1 else "": choice})
    return Layout({name: replace(choice, params={**choice.params, "split": name}) for name in names})


def _at(place: Location) -> list[Layout]:
    found = {each.first.source: each for each in _recognized(place)}
    folders = visible_folders(place) if place.is_dir() else []
    if splits := in_order(split_folders(folders)):
        inside = {
            name: [each.first for each in _best(_recognized(place / name), place / name)] for name in splits
        }
        for source in dict.fromkeys(each.source for each in next(filter(None, inside.values()), [])):
            if source not in found or "" in found[source].splits:
                # Where a split lacks annotations, as a test set does, it is read as what it is.
                own = {
                    n: next((c for c in cs if c.source is source), cs[0]) for n, cs in inside.items() if cs
                }
                by_folder = Layout(_same_classes(own), [name for name in folders if name not in own])
                if source not in found or by_folder.first.rank <= found[source].first.rank:
                    found[source] = by_folder
    return _best(list(found.values()), place)


def _recognized(place: Location) -> list[Layout]:
    found, path = [], cast("Path", as_param(place))
    # A plugin's recognize expects a Path.
    for source in (each for each in all_sources() if not place.is_remote or _takes_urls(each)):
        with _unless_unreadable():
            if _goes_by_ending(source):
                splits = _by_ending(source, place)
            elif (params := source.recognize(path)) is not None:
                splits = getattr(source, "splits", lambda path: {})(path) or {"": params}
            else:
                continue
            if splits:
                found.append(Layout({name: Choice(source, splits[name]) for name in in_order(splits)}))
    return found


@contextmanager
def _unless_unreadable() -> Iterator[None]:
    """Without its annotations a set would be taken for plain pictures, so a Git LFS pointer is an error."""
    try:
        yield
    except StorageError:
        raise
    except (OSError, FeedlineError):
        pass


def _takes_urls(source: type[Source]) -> bool:
    return source.__module__.startswith("feedline.") or _goes_by_ending(source)


def _goes_by_ending(source: type[Source]) -> bool:
    return next(base for base in source.__mro__ if "recognize" in vars(base)) is Source


def _by_ending(source: type[Source], place: Location) -> dict[str, dict[str, Any]]:
    """One file, or a folder with one for each split, such as train.bin and val.bin."""
    if not source.suffixes:
        return {}
    if not place.is_dir():
        files = {"": place} if place.name.lower().endswith(source.suffixes) else {}
    elif len(files := {file.stem: file for file in files_in(place, source.suffixes)}) > len(
        split_folders(files)
    ):
        files = {"": files.popitem()[1]} if len(files) == 1 and not visible_folders(place) else {}
    return {name: {source.params()[0].name: as_param(file)} for name, file in files.items()}


def _best(found: list[Layout], place: Location) -> list[Layout]:
    plain = {
        id(each): source.files_seen(place, _COUNTED)
        for each in found
        if len(found) > 1 and each.first.rank == 2 and issubclass(source := each.first.source, ClassFolders)
    }
    most = max(plain.values(), default=0)
    # One array among a thousand pictures holds their mean, and one picture among sounds is their cover.
    found = [
        each for each in found if most < 2 or not _goes_by_ending(each.first.source) or "" not in each.splits
    ]
    found = [each for each in found if 4 * plain.get(id(each), most) >= most]
    return [each for each in found if each.first.rank == min(other.first.rank for other in found)]


def _same_classes(splits: dict[str, Choice]) -> dict[str, Choice]:
    """A class that one split lacks would shift its labels against the others'."""
    own: dict[str, list[str]] = {}
    for name, choice in splits.items():
        if issubclass(choice.source, ClassFolders):
            with suppress(OSError, FeedlineError):
                own[name] = choice.source(**choice.params).own_classes()
    first = set(next(iter(own.values()), ()))
    own = {name: classes for name, classes in own.items() if first.intersection(classes)}
    if len(set(map(tuple, own.values()))) < 2:
        return splits
    classes = sorted({each for classes in own.values() for each in classes})
    return splits | {n: replace(splits[n], params={**splits[n].params, "classes": classes}) for n in own}


def _nothing_fits(place: Location) -> str:
    files = files_in(place) if place.is_dir() else []
    kinds = [
        each.kind for each in all_sources() if any(f.name.lower().endswith(each.suffixes) for f in files)
    ]
    if kinds:
        mixed = " and ".join(kinds) + " with others" * (len(kinds) == 1)
        return f"it mixes files for {mixed}. Give one file, or a pattern."
    endings = ", ".join(sorted({suffix for source in all_sources() for suffix in source.suffixes[:1]}))
    return f"its layout is not known. Give images, sounds, a YOLO, VOC or COCO set, or one of: {endings}."


def validation_params(source: type[Source], params: Mapping[str, Any]) -> dict[str, Any] | None:
    """If these read a set's training split: the same for its validation split, or else its test split."""
    where = params.get(source.params()[0].name)
    if not isinstance(where, str | Path):
        return None
    given = Choice(source, params)
    settings = {name: value for name, value in params.items() if not _is_place(given, name)}
    above = [place := Location(where), place.parent, place.parent.parent]
    is_named_so = any(split_of([each.name])[1] for each in above[:2])
    for folder in above if is_named_so else above[:1]:
        with suppress(OSError, FeedlineError):
            for layout in layouts(folder):
                if len(layout.splits) > 1 and _reads_the_same(given, layout.first):
                    for wanted in ("validation", "test"):
                        with suppress(PlanError):
                            other = layout.splits[layout.names_for(wanted)[0]]
                            if other.source is source and other != layout.first:
                                return {**settings, **other.params}
    # A folder is read for one task, and may hold files for others, as COCO's does for poses.
    is_told_by_one_file = len(settings) == len(params) - 1 and not params.get("split") and not place.is_dir()
    if is_told_by_one_file and split_of([place.name])[1]:
        for name in (re.sub("train(ing)?", word, place.name) for word in ("val", "valid", "validation")):
            if name != place.name and (place.parent / name).exists():
                return {**settings, source.params()[0].name: as_param(place.parent / name)}
    return None


def _reads_the_same(given: Choice, known: Choice) -> bool:
    def files(choice: Choice) -> list[Location | None]:
        names = (choice.source.params()[0].name, "masks", "metadata")
        return [Location(choice.params[name]) if _is_place(choice, name) else None for name in names]

    if given.source is not known.source:
        return False
    defaults = {each.name: each.default for each in given.source.params()}
    if not given.source.suffixes:  # without a split, these read the first
        defaults["split"] = known.params.get("split")
    chosen = (name for name in ("split", "usage") if name in known.params)
    is_same_split = all((given.params.get(name) or defaults[name]) == known.params[name] for name in chosen)
    return files(given) == files(known) and is_same_split
