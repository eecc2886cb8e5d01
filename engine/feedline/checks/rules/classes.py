"""Classes that are misnumbered, missing from one side of a split, or far out of balance."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from feedline.checks import fixes
from feedline.checks.checked_pipeline import (
    CheckedPipeline,
    class_name,
    label_column,
    pools,
    sources,
    trunk,
)
from feedline.checks.finding import Finding, Fix, Mistake, listed
from feedline.checks.partitions import Division, divisions, members, output_pairs
from feedline.checks.row_reader import RowReader, are_classes, has_random_access
from feedline.data import Array
from feedline.data.spec import is_batched
from feedline.document.model import edits
from feedline.document.model.catalog import new_node, part_port
from feedline.document.model.graph import IN, Document, Wire
from feedline.plan import ENDLESS, Node, Skip, Source, Split, Take
from feedline.roles import role_of
from feedline.sources._class_folders import ClassFolders

SORTED_AS_TEXT = Mistake(
    "classes-sorted-as-text",
    "A label is not the number in its folder's name, so predictions are read as the wrong classes.",
)
NUMBERED_APART = Mistake(
    "class-numbers-differ",
    "The same label means different classes in the two, so right answers are counted as wrong.",
)
MISSING = Mistake(
    "split-lacks-class",
    "A class that training lacks is never learned, and one that validation lacks is never scored.",
)
IMBALANCE = Mistake(
    "class-imbalance",
    "A model can score well by ignoring the rare classes, and accuracy will hide that it does.",
)
_SEVERE = 10
"""The commonest class has this many times the rows of the rarest."""


def sorted_as_text(checked: CheckedPipeline) -> Iterator[Finding]:
    for source in checked.all(ClassFolders):
        names = _class_names(source)
        if not source.classes and all(name.isdecimal() for name in names):
            ordered = sorted(names, key=int)
            if moved := next(
                (name for name, other in zip(names, ordered, strict=True) if name != other), None
            ):
                message = (
                    f"The class folders are numbers, but are sorted as text: {moved!r} gets the label "
                    f"{names.index(moved)}."
                )
                fix = Fix("Order the classes by number", fixes.setting(source.origin, classes=ordered))
                yield SORTED_AS_TEXT.at(source, message, fix)


def numbered_apart(checked: CheckedPipeline) -> Iterator[Finding]:
    groups = [sources(node) for node in checked.nodes if pools(node)]
    groups += [sources(training.plan) + sources(other.plan) for training, other in output_pairs(checked)]
    for group in groups:
        named = [source for source in group if _class_names(source)]
        for first, second in pairwise(named):
            mine, theirs = _class_names(first), _class_names(second)
            clashes = [n for n in theirs if n in mine and mine.index(n) != theirs.index(n)]
            if clashes:
                name = clashes[0]
                message = (
                    f"{name!r} has the label {theirs.index(name)} here, "
                    f"and {mine.index(name)} in the other source."
                )
                yield NUMBERED_APART.at(second, message, _shared_classes(named))


def _shared_classes(group: Sequence[Source]) -> Fix | None:
    if not all(isinstance(source, ClassFolders) for source in group):
        return None
    names = list(dict.fromkeys(name for source in group for name in _class_names(source)))
    steps = (fixes.setting(source.origin, classes=names) for source in group)
    return Fix("Give the folders the same classes", fixes.in_turn(steps))


def _class_names(source: Source) -> list[str]:
    return next((list(spec.class_names) for spec in source.schema.values() if spec.class_names), [])


def missing_from_a_side(checked: CheckedPipeline, reader: RowReader) -> Iterator[Finding]:
    for division in divisions(checked):
        found = {name: _classes(side, reader) for name, side in division.partitions.items()}
        every = sum((classes for classes, _ in found.values()), Counter[str]())
        if not all(classes for classes, _ in found.values()) or not are_classes(len(every), every.total()):
            continue
        lacks = [
            f"{name} has no rows of {listed(sorted(lacking))}"
            for name, (classes, complete) in found.items()
            if complete and name not in division.unused and (lacking := every.keys() - classes.keys())
        ]
        if lacks:
            message = "; ".join(lacks)
            yield MISSING.at(
                division.node, f"{message[0].upper()}{message[1:]}.", _stratified(division, reader)
            )


def _labelled(node: Node) -> tuple[Node, str] | None:
    """The nearest node whose rows have a class, looking back past a OneHot or the like."""
    for each in (node, *trunk(node)):
        if column := label_column(each.schema):
            return each, column
        if not each.row_wise:
            break
    return None


def _classes(side: Node, reader: RowReader) -> tuple[Counter[str], bool]:
    """The rows of each class, by its name, and whether there are surely no others."""
    if (labelled := _labelled(side)) is None:
        return Counter(), False
    node, column = labelled
    counts = Counter(reader.spread_labels(node, column).tolist())
    named = Counter({class_name(node.schema[column], label): rows for label, rows in counts.items()})
    return named, reader.labels(node, column).complete


def _stratified(division: Division, reader: RowReader) -> Fix | None:
    node = division.node
    if not node.inputs or is_batched(node.schema) or (column := label_column(node.schema)) is None:
        return None
    whole = reader.labels(node.input, column)
    if not whole.complete or min(Counter(whole.values.tolist()).values(), default=0) < len(
        division.partitions
    ):
        return None
    if isinstance(node, Split):
        fix = Fix(f"Stratify the split by {column!r}", fixes.setting(node.origin, stratify=column))
        return None if node.stratify == column or node.by is not None else fix
    used = [side for name, side in division.partitions.items() if name not in division.unused]
    counts = {
        side.count if isinstance(side, Take | Skip) and side.input == node.input else 0 for side in used
    }
    if len(counts) > 1 or not 0 < (share := round(counts.pop() / len(whole.values), 4)) < 1:
        return None
    parts, origin = {side.origin: int(isinstance(side, Skip)) for side in used}, node.origin

    def edit(document: Document) -> Document:
        feeding, position = fixes.wire_into(document, origin), document.nodes[origin].position
        split = new_node(document, "split", position, fractions=[share, round(1 - share, 4)], stratify=column)
        wires = [
            replace(wire, source=split.id, source_port=part_port(parts[wire.source]))
            if wire.source in parts
            else wire
            for wire in document.wires
        ]
        document = edits.remove(edits.add(document, split).replace(wires=tuple(wires)), parts)
        return edits.connect(document, Wire(feeding.source, feeding.source_port, split.id, IN))

    return Fix("Use a stratified split instead", edit)


def imbalance(checked: CheckedPipeline, reader: RowReader) -> Iterator[Finding]:
    if checked.is_evaluation or (labelled := _labelled(members(checked.plan))) is None:
        return
    node, column = labelled
    labels, complete = reader.spread_labels(node, column), reader.labels(node, column).complete
    counts = Counter(labels.tolist()).most_common()
    if not are_classes(len(counts), len(labels)) or counts[0][1] < max(_SEVERE * counts[-1][1], 2 * _SEVERE):
        return
    if not complete and not has_random_access(node) and _is_sorted(labels):
        return  # the first rows of a sorted stream say nothing of its balance
    spec = node.schema[column]
    if not role_of(spec).is_label and len(counts) > 2 * _SEVERE:
        return  # more likely a count or a price than a class
    (common, most), (rare, least) = counts[0], counts[-1]
    message = (
        f"Of {len(labels):,} rows{'' if complete else ' sampled'}, {most:,} are {class_name(spec, common)} "
        f"and only {least:,} {'is' if least == 1 else 'are'} {class_name(spec, rare)}."
    )
    # Sampling before the augmentations gives a repeated row draws of its own.
    chooser = next(each for each in (node, *trunk(node)) if not each.row_wise)
    fix = None
    can_sample = complete and not any(each.has_lanes for each in checked.downstream(chooser))
    if can_sample and chooser.size != ENDLESS and label_column(chooser.schema) == column:
        params = {"num_val": len(labels) // len(counts), "shuffle": True, "class_column": column}
        edit = fixes.adding_on_the_way(chooser, checked.output, "PKSampler", **params)
        fix = Fix("Draw each class equally often", edit)
    yield IMBALANCE.at(chooser, message, fix)


def _is_sorted(labels: Array) -> bool:
    shares = np.unique(labels, return_counts=True)[1] / len(labels)
    return bool((labels[1:] != labels[:-1]).mean() < (1 - (shares**2).sum()) / 2)
