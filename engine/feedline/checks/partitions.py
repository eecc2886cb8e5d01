"""The ways in which a pipeline's rows are set apart from others: a split, take and skip, or two Outputs."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from feedline.checks.checked_pipeline import (
    CheckedPipeline,
    repeats,
    shuffles,
    sources,
    trunk,
    upstream,
    varies,
)
from feedline.data.spec import is_batched
from feedline.plan import ENDLESS, DeviceQueue, Node, Shard, Skip, Split, Take, walk
from feedline.plan.batching import Batching
from feedline.plan.row_maps import Span
from feedline.plan.samplers import SequentialSampler, SubsetSampler

_LEAST_SHARE = 0.05
"""A take or skip that sets apart less than this is not read as a split unless something else says so."""


@dataclass(frozen=True)
class PositionalSplit:
    """A node that keeps rows by their positions."""

    checked: CheckedPipeline
    node: Node
    partners: tuple[tuple[CheckedPipeline, Node], ...]
    """The cuts that keep other rows of the same sources, in the document's other Outputs."""

    @property
    def is_evident(self) -> bool:
        return bool(self.partners) or self.checked.is_evaluation

    @property
    def divides(self) -> bool:
        """Whether it leaves a good share of one pass on each side."""
        whole, kept = self.node.input.size, self.node.size
        if any(repeats(each) for each in upstream(self.node)):
            return False
        if whole is None or kept is None:
            return isinstance(self.node, Skip) and self.node.count > 1
        return min(kept, whole - kept) >= max(whole * _LEAST_SHARE, 2)


def cuts(checked: CheckedPipeline) -> Iterator[PositionalSplit]:
    for node in filter(_is_cut, checked.nodes):
        partners = tuple(
            (other, each)
            for other in checked.others
            for each in filter(_is_cut, other.nodes)
            if _are_complements(node, each) and not any(each == own for own in checked.nodes)
        )
        yield PositionalSplit(checked, node, partners)


def _is_cut(node: Node) -> bool:
    if isinstance(span := node.row_map, Span):
        is_all = node.does_nothing or (node.input.size is not None and node.size == node.input.size)
        return span.start > 0 or not (is_all or span.count == 0)
    return isinstance(node, SequentialSampler | SubsetSampler) and node.size != node.input.size


def _are_complements(a: Node, b: Node) -> bool:
    if isinstance(a, Take | Skip) and isinstance(b, Take | Skip) and type(a) is type(b):
        return False
    return a != b and sources(a) == sources(b)


@dataclass(frozen=True)
class Division:
    node: Node
    """Where its findings go."""
    partitions: dict[str, Node]
    """The rows of each side, by a name for messages."""
    unused: tuple[str, ...] = ()
    """Sides that nothing is known to read."""
    cut: PositionalSplit | None = None


def divisions(checked: CheckedPipeline) -> Iterator[Division]:
    """Those with fixed members. Both Outputs of a document describe the one between them alike."""
    for split in checked.all(Split):
        parts = range(len(split.fractions))
        yield Division(split, {f"part {part + 1}": split.replace(part=part) for part in parts})
    for cut in cuts(checked):
        node = cut.node
        if not isinstance(node, Take | Skip) or not (cut.is_evident or cut.divides):
            continue
        if node.input.size == ENDLESS or any(map(varies, filter(lambda n: n.reorders, upstream(node)))):
            continue
        if cut.partners:
            pair = sorted([node, cut.partners[0][1]], key=lambda each: each.kind)
            yield Division(pair[0], {_named(each): each for each in pair}, cut=cut)
        else:
            other = (Skip if isinstance(node, Take) else Take)(node.count).over(node.input)
            yield Division(node, {_named(node): node, "the other rows": other}, ("the other rows",), cut)
    for training, evaluation in output_pairs(checked):
        own = [source for source in sources(evaluation.plan) if source not in sources(training.plan)]
        if own or not any(isinstance(n, Split) or _is_cut(n) for n in training.nodes + evaluation.nodes):
            partitions = {f"the Output {each.name!r}": members(each.plan) for each in (training, evaluation)}
            yield Division((own or sources(evaluation.plan))[0], partitions)


def output_pairs(checked: CheckedPipeline) -> Iterator[tuple[CheckedPipeline, CheckedPipeline]]:
    """Each pair of a training and an evaluation Output that this one is in."""
    for other in checked.others:
        if other.looks_held_out != checked.looks_held_out:
            yield (other, checked) if checked.looks_held_out else (checked, other)


def members(plan: Node) -> Node:
    """Its rows one by one and once each: the node before the last batches, repeats, shuffles and shards."""
    found = node = plan
    while len(node.inputs) == 1:
        if isinstance(node, Batching | Shard | DeviceQueue) or repeats(node) or _only_shuffles(node):
            found = node.input
        elif not node.row_wise and not is_batched(node.schema) and not _follows_endless(node):
            break
        node = node.input
    return found


def finished_rows(plan: Node) -> Node:
    """As `members`, but with every transform applied that works on single rows, also after a shuffle."""
    rows = members(plan)
    return next(n for n in (plan, *trunk(plan)) if n is rows or (n.row_wise and not is_batched(n.schema)))


def _only_shuffles(node: Node) -> bool:
    return shuffles(node) and not node.changes_count


def _follows_endless(node: Node) -> bool:
    return any(each.size == ENDLESS for each in walk(node))


def _named(node: Node) -> str:
    return f"{node.kind}({node.count:,})" if isinstance(node, Take | Skip) else node.kind
