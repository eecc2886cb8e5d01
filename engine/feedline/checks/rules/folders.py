"""A folder whose subfolders are not the classes that they are taken for."""

from __future__ import annotations

import unicodedata
from collections.abc import Iterator
from pathlib import Path

from feedline.checks.checked_pipeline import CheckedPipeline
from feedline.checks.finding import Finding, Mistake, listed
from feedline.roles import role_of
from feedline.sources._class_folders import ClassFolders
from feedline.sources._listing import HIDDEN, split_folders

NOT_CLASSES = Mistake(
    "folders-are-not-classes",
    "A label is the top subfolder that a file is in, so the model learns that, and not the real classes.",
)
EMPTY = Mistake("class-without-rows", "The class has a label, but is never learned or scored.")


def not_classes(checked: CheckedPipeline) -> Iterator[Finding]:
    for source in _labelled(checked):
        if not source.classes and (message := _wrong_level(source)):
            yield NOT_CLASSES.at(source, f"{message} If no labels are needed, set labels=False.")


def _wrong_level(source: ClassFolders) -> str:
    filled = [parts for parts, count in source.row_counts().items() if count]
    classes = list(dict.fromkeys(parts[0] for parts in filled))
    if len(split_folders(classes)) > 1:
        return f"The classes are {listed(map(repr, classes))}. Read each as a dataset of its own."
    inner = [parts[-1] for parts in filled if len(parts) > 1]
    if len(classes) == 1 and len(inner) > 1:
        return (
            f"All {source.noun}s have the class {classes[0]!r}, whose folders include "
            f"{listed(map(repr, inner))}. Set path to the folder that holds the classes."
        )
    return ""


def without_rows(checked: CheckedPipeline) -> Iterator[Finding]:
    for source in _labelled(checked):
        counts = source.row_counts()
        present = dict.fromkeys(parts[0] for parts in counts)
        filled = {parts[0] for parts, count in counts.items() if count}
        names = [unicodedata.normalize("NFC", name) for name in source.classes or present]
        empty = {name for name in names if name not in filled}
        unread = list(_unread(source, empty, bool(empty - present.keys()))) if empty else []
        # An empty folder, or a name with none, may be there to keep the labels of two datasets alike.
        if unread or (empty and not source.classes):
            lacking = listed(map(repr, sorted(empty)))
            message = f"There are no {source.noun}s of {lacking}. Add some, or set classes."
            details = [f"Not read: {listed(unread)}"] if unread else []
            yield EMPTY.at(source, message, details=details, advice=not unread)


def _unread(source: ClassFolders, empty: set[str], lacks_folder: bool) -> Iterator[str]:
    """What may be the rows of these classes: files of another kind, or a folder of another name."""
    for path in map(Path, source.reader.ignored):
        if not path.is_relative_to(source.path):  # a mask
            continue
        top, *inner = parts = path.relative_to(source.path).parts
        is_theirs = unicodedata.normalize("NFC", top) in empty if inner else lacks_folder and path.is_dir()
        if is_theirs and not path.name.startswith(HIDDEN):
            yield "/".join(parts)


def _labelled(checked: CheckedPipeline) -> list[ClassFolders]:
    """The sources whose subfolders give labels that are delivered."""
    schema = checked.plan.schema
    is_used = "label" in schema or any(role_of(spec).is_label for spec in schema.values())
    folders = checked.all(ClassFolders) if is_used else []
    return [source for source in folders if "label" in source.schema and source.metadata is None]
