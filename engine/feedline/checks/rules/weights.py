"""Weights that do not do what they seem to, in a sampler or a mix."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from feedline._wording import counted
from feedline.checks import fixes
from feedline.checks.checked_pipeline import CheckedPipeline, label_column, on_trunk, upstream, varies
from feedline.checks.finding import Finding, Fix, Mistake, listed, name_of
from feedline.checks.row_reader import RowReader, only
from feedline.plan import ENDLESS, Mix, Node, Shuffle, Take
from feedline.plan.samplers import WeightedRandomSampler

TOO_FEW = Mistake(
    "fewer-weights-than-rows",
    "A weight belongs to a row, not to a class. Rows past the end of the list are never drawn.",
)
AFTER_SHUFFLE = Mistake(
    "weights-after-shuffle",
    "A weight belongs to a position. After a shuffle it falls on another row, so the wrong rows are "
    "favoured.",
)
NOT_SHARES = Mistake(
    "mix-weights-are-not-shares",
    "A dataset that has ended is no longer drawn from, so the model gets other shares than the weights say, "
    "and only one kind of row towards the end of each epoch.",
)
_NEAR = 0.1
"""A share that is off by less than this part of itself is the one that was meant."""


def too_few(checked: CheckedPipeline) -> Iterator[Finding]:
    for node in checked.all(WeightedRandomSampler):
        if (rows := node.input.size) is not None and rows > len(node.weights):
            yield _finding(node, f"{rows:,} rows")


def too_few_for_a_stream(checked: CheckedPipeline, reader: RowReader) -> Iterator[Finding]:
    for node in checked.all(WeightedRandomSampler):
        if node.input.size is None and _has_more_rows(node, reader):
            yield _finding(node, "more rows than that")


def _has_more_rows(node: WeightedRandomSampler, reader: RowReader) -> bool:
    schema, weights = node.input.schema, len(node.weights)
    plan = only(node.input, label_column(schema) or next(iter(schema)))

    def measure() -> bool:
        lengths: list[int] = []
        reader.scan(plan, lambda chunk: lengths.append(len(chunk)), weights + 1)
        return sum(lengths) > weights

    return reader.remembered(("more rows than", weights), plan, measure)


def _finding(node: WeightedRandomSampler, rows: str) -> Finding:
    message = f"It has {counted(len(node.weights), 'weight')} for {rows}. Give each row one, or 0 to omit it."
    return TOO_FEW.at(node, message)


def after_shuffle(checked: CheckedPipeline) -> Iterator[Finding]:
    for node in checked.all(WeightedRandomSampler):
        orders = [each for each in upstream(node) if each.reorders and each.is_random]
        if len(set(node.weights)) < 2 or not orders:
            continue
        fix = None
        if all(isinstance(each, Shuffle) and _only_reorders(checked, each, node) for each in orders):
            steps = (fixes.removing_on_the_way(each.origin, node.origin) for each in orders)
            fix = Fix("Remove the shuffle: the sampler draws in a random order", fixes.in_turn(steps))
        message = f"It comes after {listed(map(name_of, orders))}, so the weights are not in the rows' order."
        # Weights may have been worked out from an order that stays.
        yield AFTER_SHUFFLE.at(node, message, fix, advice=not any(map(varies, orders)))


def _only_reorders(checked: CheckedPipeline, shuffle: Node, sampler: Node) -> bool:
    """Whether the same rows reach the sampler without it."""
    between = (each for each in checked.downstream(shuffle) if on_trunk(sampler, each))
    return on_trunk(sampler, shuffle) and not any(each.changes_count for each in between)


def not_the_shares(checked: CheckedPipeline) -> Iterator[Finding]:
    for node in _mixes_to_the_end(checked):
        if None not in (sizes := [each.size for each in node.inputs]):
            yield from _other_shares(checked, node, sizes)


def not_the_shares_of_streams(checked: CheckedPipeline, reader: RowReader) -> Iterator[Finding]:
    for node in _mixes_to_the_end(checked):
        if any(each.size is None for each in node.inputs):
            yield from _other_shares(checked, node, [reader.count(each) for each in node.inputs])


def _mixes_to_the_end(checked: CheckedPipeline) -> list[Mix]:
    return [n for n in checked.all(Mix) if n.until == "all" and sum(map(bool, n.weights)) > 1]


def _other_shares(checked: CheckedPipeline, node: Mix, sizes: Sequence[int | None]) -> Iterator[Finding]:
    total = sum(node.weights)
    drawn = [(weight / total, size) for weight, size in zip(node.weights, sizes, strict=True) if weight]
    finite = [(share, size) for share, size in drawn if size is not None and size != ENDLESS]
    is_known = all(size is not None for _, size in drawn)
    if is_known and not finite:
        return
    if finite and _is_cut_short(checked, node, min(size / share for share, size in finite)):
        return
    wanted = ", ".join(f"{share:.0%}" for share, _ in drawn)
    message = f"The weights ask for {wanted}, but with until='all' they hold only until a dataset ends."
    if len(finite) == len(drawn):
        rows = max(sum(size for _, size in finite), 1)
        if all(abs(size / rows - share) <= _NEAR * share for share, size in finite):
            return
        message += f" An epoch gives every row once: {', '.join(f'{s / rows:.0%}' for _, s in finite)}."
    fix = Fix("End the epoch with the first dataset that ends", fixes.setting(node.origin, until="first"))
    yield NOT_SHARES.at(node, message, fix, advice=not is_known)


def _is_cut_short(checked: CheckedPipeline, mix: Mix, lasting: float) -> bool:
    """Whether a take ends the epoch within so many rows of the mix."""
    rows_each = 1
    for each in checked.downstream(mix):
        if isinstance(each, Take) and each.count >= 0:
            return each.count * rows_each <= lasting
        if isinstance(each, Shuffle) and each.buffer_size is None:
            break
        rows_each *= getattr(each, "batch_size", 1)
    return False
