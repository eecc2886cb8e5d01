from __future__ import annotations

from feedline.errors import PlanError
from feedline.passes.base import NodePass
from feedline.plan import IndexedReader, Map, Node, Repeat, Source, Split
from feedline.plan.deferring import ReadReferences
from feedline.plan.node import chain
from feedline.plan.selecting import Selection, has_fixed_members
from feedline.plan.source import INDEX_COLUMN, Parse, Read, RecordReader

_DOING: dict[type, str] = {Read: "reading ", Parse: "parsing "}


class PushDown(NodePass):
    """Shuffle, shard, split, sample, skip and take before transforming, and if possible before reading.

    Then nothing is read or parsed that is not delivered, and resuming skips by arithmetic.
    """

    def leave_selection(self, node: Selection) -> Node | None:
        return self._sunk(node, past_random=not node.renews_identities)

    def leave_repeat(self, node: Repeat) -> Node | None:
        """A repeat goes down too, to clear the way for the ops after it."""
        return self._sunk(node, past_random=True)

    def _sunk(self, node: Node, past_random: bool) -> Node | None:
        passed, below = movable(node.input, past_random)
        if isinstance(below, Source) and isinstance(below.reader, IndexedReader | RecordReader):
            reading = Map.reading(below) if isinstance(below.reader, IndexedReader) else Map.parsing(below)
            passed, below = [reading, *passed], reading.input
        if isinstance(node, Split) and node.by is not None and not _is_fixed_by_index(node.by, passed, below):
            return None
        if node.reorders and passed and _discards_most(passed[0]):  # it holds rows, so let them be small
            if not node.has_lanes:  # which must stay at its source
                below = passed.pop(0)
            elif isinstance(node.input, Source):
                return None
        if not passed or not _same_columns(result := chain(below, [node, *passed]), node):
            return None
        steps = [step for each in passed if isinstance(each, Map) for step in each.steps]
        names = [_DOING.get(type(step.transform), "") + step.name for step in steps]
        self.note(f"Moved {node.kind} ahead of {', '.join(names or [each.kind for each in passed])}.")
        return result


def movable(node: Node, past_random: bool = True) -> tuple[list[Node], Node]:
    """The row-wise nodes up to `node` that may run later instead, in order, and what lies before them."""
    passed: list[Node] = []
    while (
        node.row_wise
        and node.is_pure
        and (past_random or not node.is_random)
        and not isinstance(node, ReadReferences)
    ):
        passed.append(node)
        node = node.input
    return passed[::-1], node


def _is_fixed_by_index(column: str, passed: list[Node], below: Node) -> bool:
    """Whether one scan tells a column's value for every row that `below` gives, in any epoch."""
    if list(below.schema) != [INDEX_COLUMN] or not has_fixed_members(below, once=False):
        return False
    wanted = {column}
    for node in reversed(passed):
        if (needed := node.pruned(node.inputs, wanted)) is not node.input and needed.is_random:
            return False
        wanted = node.needed_columns(wanted)
    return True


def _discards_most(node: Node) -> bool:
    """Whether it parses records of which little is used."""
    parse = node.steps[0].transform if isinstance(node, Map) and node.steps else None
    if not isinstance(parse, Parse) or not isinstance(reader := parse.source.reader, RecordReader):
        return False
    return reader.is_mostly_unused(list(parse.source.schema))


def _same_columns(a: Node, b: Node) -> bool:
    """A shard's mark is a new column, which a project or a rename on the way would treat differently."""
    try:
        return list(a.schema) == list(b.schema)
    except PlanError:
        return False
