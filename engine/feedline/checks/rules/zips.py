"""A zip that pairs the wrong rows, or loses some."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

from feedline.checks import fixes
from feedline.checks.checked_pipeline import (
    CheckedPipeline,
    counts_by_content,
    is_cache,
    settings,
    sources,
    trunk,
    upstream,
    varies,
)
from feedline.checks.finding import Finding, Fix, Mistake, listed, name_of
from feedline.checks.row_reader import RowReader
from feedline.document.model.graph import Document
from feedline.plan import ENDLESS, Filter, Map, Node, Shard, Shuffle, Zip, walk
from feedline.plan.row_maps import Chosen
from feedline.plan.samplers import Sampler

MISALIGNED = Mistake(
    "zip-misaligned",
    "A zip pairs rows by position, so inputs get the labels of other rows, and the model learns noise.",
)
UNEQUAL = Mistake(
    "zip-unequal-lengths",
    "A zip ends with its shortest input and drops the rest. A row that is missing from one input also "
    "shifts every pair after it.",
)


def misaligned(checked: CheckedPipeline) -> Iterator[Finding]:
    for node in checked.all(Zip):
        if _is_unpaired(node) or not (apart := _apart(node)):
            continue
        names = listed(name_of(each) for branch in apart for each in branch)
        message = f"Its inputs are ordered or filtered apart, by {names}."
        yield MISALIGNED.at(node, message, _fix(node, apart))


def _is_unpaired(node: Zip) -> bool:
    """Repeating an input of another length without end says that the rows are not meant to match."""
    lengths = {tuple(source.size for source in sources(child)) for child in node.inputs}
    return len(lengths) > 1 and any(child.size == ENDLESS for child in node.inputs)


def _apart(node: Zip) -> list[list[Node]]:
    """For each input, its nodes that order or filter, from the first in which the inputs differ."""
    branches = [[each for each in walk(child) if _arranges(each)] for child in node.inputs]
    while all(branches) and all(_effect(each[0]) == _effect(branches[0][0]) for each in branches):
        branches = [each[1:] for each in branches]
    return branches if any(branches) else []


def _arranges(node: Node) -> bool:
    if is_cache(node):
        return any(each.reorders and varies(each) for each in upstream(node, is_cache))
    if isinstance(node, Shard):
        return node.count > 1
    if node.reorders:
        return getattr(node, "buffer_size", 0) != 1
    return counts_by_content(node) or (isinstance(node.row_map, Chosen) and not isinstance(node, Sampler))


def _effect(node: Node) -> Any:
    """A node that looks into its rows does the same only to the same rows."""
    if counts_by_content(node) or getattr(node, "label_column", None):
        return node
    return "cache" if is_cache(node) else (settings(node, "mark"), getattr(node, "part", 0))


def _fix(node: Zip, apart: Sequence[Sequence[Node]]) -> Fix | None:
    found = [each for branch in apart for each in branch]
    if not all(_can_follow(node, each) for each in found):
        return None
    if all(isinstance(each, Shuffle) for each in found):
        title, kept = "Shuffle once, after the zip", found[:1]
    elif all(isinstance(each, Filter) for each in found):
        title, kept = "Filter after the zip", found
    else:
        return None
    reads = {each.origin: list(each.reads) for each in found if isinstance(each, Filter)}
    moved = list(dict.fromkeys(each.origin for each in kept))
    removed, target = {each.origin for each in found} - set(moved), node.origin

    def edit(document: Document) -> Document:
        for origin in sorted(removed):
            document, ids = fixes.unshared(document, origin, target)
            document = fixes.removing(ids[origin])(document)
        for origin in reversed(moved):
            if origin in reads:
                document = fixes.setting(origin, columns=reads[origin])(document)
            document = fixes.moving_after(origin, target)(document)
        return document

    return Fix(title, edit)


def _can_follow(node: Zip, moved: Node) -> bool:
    """Whether it does the same after the zip."""
    for child in node.inputs:
        for each in (child, *trunk(child)):
            if each is moved:
                return True
            if isinstance(moved, Filter) and not isinstance(each, Filter):
                written = (
                    {name for step in each.steps for name in step.written} if isinstance(each, Map) else ()
                )
                if not each.row_wise or any(n in written or n not in each.schema for n in moved.reads):
                    break
            elif not each.row_wise and not isinstance(each, Shuffle | Filter):
                break
    return False


def unequal_lengths(checked: CheckedPipeline) -> Iterator[Finding]:
    for node in checked.all(Zip):
        if None not in (sizes := [child.size for child in node.inputs]):
            yield from _unequal(node, sizes)


def unequal_counts(checked: CheckedPipeline, reader: RowReader) -> Iterator[Finding]:
    """The same for inputs whose length takes a scan."""
    for node in checked.all(Zip):
        if any(child.size is None for child in node.inputs) and not _apart(node):
            yield from _unequal(node, [reader.count(each) for each in node.inputs])


def _unequal(node: Zip, sizes: Sequence[int | None]) -> Iterator[Finding]:
    known = [size for size in sizes if size is not None and size != ENDLESS]
    if len(set(known)) > 1:
        message = (
            f"Its inputs have {listed(f'{size:,}' for size in known)} rows. "
            "Find the missing ones, or use take to say that fewer are meant."
        )
        yield UNEQUAL.at(node, message)
