"""The ways in which a pipeline's rows are set apart from others: a split, take and skip, or two Outputs."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from feedline.checks.checked_pipeline import CheckedPipeline, sources, upstream, varies
from feedline.data.spec import is_batched
from feedline.plan import ENDLESS, DeviceQueue, Node, Repeat, Shard, Shuffle, Skip, Split, Take, walk
from feedline.plan.batching import Batching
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
        if any(isinstance(each, Repeat) and each.count != 1 for each in upstream(self.node)):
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
    if isinstance(node, Take):
        return node.count > 0 and (node.input.size is None or node.size != node.input.size)
    if isinstance(node, Skip):
        return node.count > 0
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
        if other.is_evaluation != checked.is_evaluation:
            yield (other, checked) if checked.is_evaluation else (checked, other)


def members(plan: Node) -> Node:
    """Its rows one by one and once each: the node before the last batches, repeats, shuffles and shards."""
    found = node = plan
    while len(node.inputs) == 1:
        if isinstance(node, Batching | Repeat | Shuffle | Shard | DeviceQueue):
            found = node.input
        elif not node.row_wise and not is_batched(node.schema) and not _follows_endless(node):
            break
        node = node.input
    return found


def _follows_endless(node: Node) -> bool:
    return any(each.size == ENDLESS for each in walk(node))


def _named(node: Node) -> str:
    return f"{node.kind}({node.count:,})" if isinstance(node, Take | Skip) else node.kind
