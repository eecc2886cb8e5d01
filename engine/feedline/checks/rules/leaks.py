"""Rows that reach both training and validation."""

from __future__ import annotations

import hashlib
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import combinations

import numpy as np

from feedline.checks import fixes
from feedline.checks.checked_pipeline import (
    CheckedPipeline,
    image_columns,
    is_cache,
    label_column,
    pools,
    repeats,
    settings,
    shuffles,
    sources,
    step_of,
    upstream,
    varies,
)
from feedline.checks.finding import Finding, Fix, Mistake, name_of
from feedline.checks.partitions import PositionalSplit, cuts, divisions
from feedline.checks.row_reader import SAMPLED_ROWS, RowReader, only
from feedline.data import Chunk, Schema
from feedline.data.columns import cells
from feedline.data.spec import is_batched
from feedline.errors import PlanError
from feedline.plan import Concat, Map, Node, Repeat, Shuffle, Split, Take, walk
from feedline.plan.mapping import FunctionNode
from feedline.plan.node import rewrite

SPLIT_AFTER_SHUFFLE = Mistake(
    "split-after-shuffle",
    "Rows change sides, so the model is trained on its validation rows, and the validation score is "
    "better than it should be.",
)
SPLIT_AFTER_COPIES = Mistake(
    "split-after-copies",
    "A row and its copy fall on different sides, so the validation score is better than it should be.",
)
IDENTICAL = Mistake(
    "identical-files-across-split",
    "The model is scored on pictures that it was trained on, so the score is better than it should be.",
)
_SHOWN = 5


def split_after_shuffle(checked: CheckedPipeline) -> Iterator[Finding]:
    for cut in cuts(checked):
        is_lone_take = isinstance(cut.node, Take) and not cut.is_evident
        repeated = any(repeats(each) for each in upstream(cut.node))
        if (repeated and not cut.partners) or (is_lone_take and is_batched(cut.node.schema)):
            continue  # it sets the number of steps, or where to go on
        orders = [node for node in upstream(cut.node, is_cache) if node.reorders and varies(node)]
        if orders:
            kinds = sorted({cut.node.kind, *(node.kind for _, node in cut.partners)}, reverse=True)
            message = (
                f"The order changes each epoch, and {' and '.join(kinds)} then "
                f"{'choose' if kinds[1:] else 'chooses'} rows by position."
            )
            if is_lone_take:
                message += " That is fine for a random subset, but not for one side of a split."
            yield SPLIT_AFTER_SHUFFLE.at(orders[-1], message, _fixed_order(cut, orders), advice=is_lone_take)
        else:
            yield from _shuffled_apart(cut)


def _fixed_order(cut: PositionalSplit, orders: list[Node]) -> Fix | None:
    if not all(isinstance(node, Shuffle) for node in orders):
        return None
    steps = [fixes.setting(node.origin, reshuffle=False) for node in orders]
    buffer_size = getattr(orders[-1], "buffer_size", None)
    for checked, node in [(cut.checked, cut.node), *cut.partners]:
        later = checked.downstream(node)
        if not checked.is_evaluation and not is_batched(node.schema) and not any(shuffles(n) for n in later):
            last = [
                node,
                *(each for each in later if isinstance(each, Take) and not is_batched(each.schema)),
            ][-1]
            steps.append(fixes.adding_after(last.origin, "shuffle", buffer_size=buffer_size))
    return Fix("Set reshuffle=False, and shuffle the training rows afterwards", fixes.in_turn(steps))


def _shuffled_apart(cut: PositionalSplit) -> Iterator[Finding]:
    """An order that stays from epoch to epoch still leaks if the two sides do not share it."""
    for partner in cut.partners:
        pair = sorted([(cut.checked, cut.node), partner], key=lambda side: side[0].name)
        (first, _), (second, _) = pair
        orders = [[n for n in upstream(node) if n.reorders and n.is_random] for _, node in pair]
        if not any(orders):
            continue
        at, names = (orders[0] + orders[1])[-1], f"The Outputs {first.name!r} and {second.name!r}"
        if [settings(n) for n in orders[0]] != [settings(n) for n in orders[1]]:
            message = f"{names} divide the rows in different orders. Feed both from one {name_of(at)}."
            yield SPLIT_AFTER_SHUFFLE.at(at, message)
        elif (seed := first.pipeline.options.seed) != second.pipeline.options.seed:
            fix = Fix(f"Give {second.name!r} the seed {seed}", fixes.setting(second.output, seed=seed))
            message = f"{names} have different seeds, so they divide the rows in different orders."
            yield SPLIT_AFTER_SHUFFLE.at(at, message, fix)


def split_after_copies(checked: CheckedPipeline) -> Iterator[Finding]:
    """As in oversampling a class, or adding augmented rows. A split keeps only a repeat's copies together."""
    for split in checked.all(Split):
        for node in upstream(split) if split.by is None else ():  # by a column, copies stay together
            if pools(node) and _gives_copies(node):
                message = (
                    f"The {node.kind} before it gives rows of one source twice. Split first, and add the "
                    "copies to the training part."
                )
                yield SPLIT_AFTER_COPIES.at(split, message)


def _gives_copies(node: Node) -> bool:
    """Whether one input surely has every row of a source that another input reads too."""
    readers = Counter(id(source) for child in node.inputs for source in sources(child))
    return any(
        any(readers[id(source)] > 1 for source in sources(child))
        and all(not each.changes_count or isinstance(each, Concat | Repeat) for each in walk(child))
        for child in node.inputs
    )


def identical_files(checked: CheckedPipeline, reader: RowReader) -> Iterator[Finding]:
    for division in divisions(checked):
        if not all(
            any(_picture_column(n.schema) for n in walk(side)) for side in division.partitions.values()
        ):
            continue
        found = {name: _digests(side, reader) for name, side in division.partitions.items()}
        for (name, mine), (other, theirs) in combinations(found.items(), 2):
            if pairs := sorted((mine[digest], theirs[digest]) for digest in mine.keys() & theirs.keys()):
                count = "1 picture is" if len(pairs) == 1 else f"{len(pairs):,} pictures are"
                message = f"{count} in both {name} and {other}. Remove the copies from the data."
                yield IDENTICAL.at(division.node, message, details=[f"{a} = {b}" for a, b in pairs[:_SHOWN]])


def _digests(side: Node, reader: RowReader) -> dict[bytes, str]:
    """The place of each distinct picture, by its bytes before any transform."""
    plan = _untransformed(side)
    if (column := _picture_column(plan.schema)) is None or is_batched(plan.schema):
        return {}
    plan = only(plan, column)

    def measure() -> dict[bytes, str]:
        found: dict[bytes, str] = {}

        def take(chunk: Chunk, place: Callable[[int], str]) -> None:
            for row, value in enumerate(cells(chunk.columns[column])):
                if isinstance(value, np.ndarray) and value.size and value.min() != value.max():
                    found.setdefault(hashlib.sha256(value.tobytes()).digest(), place(row))

        reader.sample(plan, take)
        return found

    return reader.remembered("digests", plan, measure, 200 * SAMPLED_ROWS)


def _untransformed(side: Node) -> Node:
    """Unless a filter needs them, the transforms of pictures are left out."""

    def dropped(node: Node) -> Node:
        if not isinstance(node, Map) or (step := step_of(node)).written != step.columns:
            return node
        is_label = step.columns[0] == label_column(node.input.schema)
        return node if is_label or node.input.schema[step.columns[0]].is_text else node.input

    if not any(isinstance(node, FunctionNode) for node in walk(side)):
        with suppress(PlanError):
            plan = rewrite(side, dropped)
            _ = plan.schema
            return plan
    return side


def _picture_column(schema: Schema) -> str | None:
    unnamed = [
        name
        for name, spec in schema.items()
        if spec.role is None and spec.dtype == np.uint8 and len(spec.shape or ()) > 1
    ]
    return next(iter([*image_columns(schema, files=True), *image_columns(schema), *unnamed]), None)
