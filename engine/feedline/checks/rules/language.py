"""Start and end tokens, and labels, that would teach a language model the wrong thing."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from feedline.checks import fixes
from feedline.checks.checked_pipeline import CheckedPipeline, step_of, trunk
from feedline.checks.finding import Finding, Fix, Mistake
from feedline.checks.row_reader import RowReader
from feedline.data import Array, Chunk, Schema
from feedline.data.columns import cell
from feedline.data.spec import is_batched
from feedline.inspection.preview.sampling import pad_values
from feedline.inspection.token_rows import TokenRow, holds_labels, ids_in
from feedline.inspection.views.rendering import class_name, members
from feedline.plan import Map, Node
from feedline.plan.batching import Padding
from feedline.plan.packing import Pack
from feedline.roles import role_of
from feedline.roles.token_labels import NOT_LEARNT
from feedline.transforms.generic.shapes import PadEnd
from feedline.transforms.text.chat import ChatTemplate
from feedline.transforms.text.huggingface import HuggingFaceTokenizer
from feedline.transforms.text.sequences import Truncate

DOUBLED_START = Mistake(
    "doubled-start-token", "The model was trained with one start token, and gets one when it is used."
)
NO_END = Mistake("no-end-token", "A model that never learns an end token does not stop writing.")
NOTHING_LEARNT = Mistake(
    "nothing-to-learn", "Such a row costs time and teaches nothing, and a batch of them has a loss of NaN."
)
ANSWER_CUT = Mistake(
    "answer-cut-off", "The model learns answers that break off, or that lack their question, and not to stop."
)
PADDING_LEARNT = Mistake(
    "padding-is-learnt", "The model learns to write padding, and the loss looks better than it is."
)
_ROWS, _SHOWN = 500, 3
_HAS_LABELS = "def keep(labels):\n    return (labels != -100).any()\n"

Row = Mapping[str, Array]


@dataclass(frozen=True)
class _Count:
    rows: int
    places: tuple[str, ...]
    """Of the rows that a test was true of."""

    def __str__(self) -> str:
        return f"{len(self.places):,} of {self.rows:,} sampled rows"

    @property
    def details(self) -> list[str]:
        return list(dict.fromkeys(filter(None, self.places)))[:_SHOWN]


def _count(reader: RowReader, node: Node, test: Callable[[Row], Any], columns: tuple[str, ...]) -> _Count:
    """Of the sampled rows in which those columns are lists."""

    def measure() -> list[tuple[Row, str]]:
        found: list[tuple[Row, str]] = []

        def take(chunk: Chunk, place: Callable[[int], str]) -> None:
            for number in set(range(len(chunk))) - chunk.failures().keys():
                row = {name: cell(chunk.columns[name], number) for name in kept}
                found.extend((member, place(number)) for member in members(row, node.schema))

        kept = [n for n, spec in node.schema.items() if spec.dtype is None or spec.dtype.kind in "iu"]
        reader.sample(node, take, _ROWS // 16 if is_batched(node.schema) else _ROWS, 2**23)
        return found

    rows = reader.remembered("token rows", node, measure, 2**23)
    rows = [each for each in rows if all(getattr(each[0].get(name), "ndim", 0) == 1 for name in columns)]
    return _Count(len(rows), tuple(place for row, place in rows if test(row)))


def _applying(checked: CheckedPipeline, *kinds: type) -> list[Map]:
    return [node for node in checked.all(Map) if isinstance(step_of(node).transform, kinds)]


def _labels(schema: Schema) -> list[str]:
    return [name for name, spec in schema.items() if holds_labels(name, spec)]


def _ids(schema: Schema) -> list[str]:
    return [name for name in schema.with_role("tokens") if not holds_labels(name, schema[name])]


def _whole_rows(checked: CheckedPipeline, start: Map, output: int) -> tuple[Node, str]:
    """The last node before its rows are packed, batched or joined, and an output's name there."""
    node: Node = start
    name = step_of(start).written[output]
    for later in checked.downstream(start):
        if len(later.inputs) > 1 or isinstance(later, Pack) or is_batched(later.schema):
            break
        if name not in later.schema:
            renamed = set(later.schema.with_role(node.schema[name].role or "")) - node.schema.keys()
            if not renamed:
                break
            name = min(renamed)
        node = later
    return node, name


def start_tokens(checked: CheckedPipeline, reader: RowReader) -> Iterator[Finding]:
    for node in _applying(checked, HuggingFaceTokenizer, ChatTemplate):
        (last, name), transform = _whole_rows(checked, node, 0), step_of(node).transform
        spec = node.schema[step_of(node).written[0]]
        if (start := spec.detail("start")) is None:
            continue
        found = _count(reader, last, lambda row: row[name][:2].tolist() == [start] * 2, (name,))  # noqa: B023
        if found.places:
            adds = isinstance(transform, HuggingFaceTokenizer) and transform.add_special_tokens
            edit = fixes.setting(node.origin, add_special_tokens=False)
            fix = Fix("Add no special tokens: the text has them", edit) if adds else None
            message = f"{found} begin with {class_name(start, spec)!r} twice."
            yield DOUBLED_START.at(node, message, fix, found.details)


def end_tokens(checked: CheckedPipeline, reader: RowReader) -> Iterator[Finding]:
    for node in _applying(checked, ChatTemplate):
        yield from _answers_without_end(node, reader)
    for pack in checked.all(Pack):
        if pack.separator_for(pack.reads[0]) is None and not pack.input.schema.with_role("token_labels"):
            yield from _rows_without_end(pack, pack.input, pack.reads[0], reader)
    if not checked.all(Pack) and _labels(checked.plan.schema):
        for node in _applying(checked, HuggingFaceTokenizer):
            yield from _rows_without_end(node, *_whole_rows(checked, node, 0), reader)


def _answers_without_end(node: Map, reader: RowReader) -> Iterator[Finding]:
    name = step_of(node).written[1]
    ends = list(ids_in(node.schema[name], "special") | ids_in(node.schema[name], "turn_ends"))

    def lacks_end(row: Row) -> bool:
        learnt = row[name][row[name] != NOT_LEARNT]
        return bool(len(learnt)) and not np.isin(learnt[-3:], ends).any()  # a line end may follow it

    if (found := _count(reader, node, lacks_end, (name,))).places:
        message = f"In {found}, no end token is learnt after the answer. Give a template that writes one."
        yield NO_END.at(node, message, details=found.details)


def _rows_without_end(at: Node, rows: Node, name: str, reader: RowReader) -> Iterator[Finding]:
    spec = rows.schema[name]
    if (end := spec.detail("end")) is None or spec.detail("separator") is not None:
        return
    marks = [end, *ids_in(spec, "turn_ends"), *[spec.detail("start", end)] * isinstance(at, Pack)]
    found = _count(reader, rows, lambda row: not np.isin(row[name], marks).any(), (name,))
    if 2 * len(found.places) > found.rows:
        token = class_name(end, spec)
        if isinstance(at, Pack):
            fix = Fix(f"Put {token!r} after each row", fixes.setting(at.origin, separator=end))
            yield NO_END.at(at, f"It joins documents with no {token!r} between them.", fix)
        else:
            assert isinstance(at, Map)
            edit = fixes.adding_after(at.origin, "Concatenate", columns=step_of(at).written[:1], append=[end])
            yield NO_END.at(at, f"{found} lack {token!r}.", Fix(f"Put {token!r} after each row", edit))


def learnt_rows(checked: CheckedPipeline, reader: RowReader) -> Iterator[Finding]:
    for node in _applying(checked, ChatTemplate):
        last, name = _whole_rows(checked, node, 1)
        found = _count(reader, last, lambda row: (row[name] == NOT_LEARNT).all(), (name,))  # noqa: B023
        if found.places:
            message = f"{found} have no token to learn: they lack an answer, or it is cut off."
            edit = fixes.adding_on_the_way(
                last, checked.output, "filter", columns=[name], function=_HAS_LABELS
            )
            yield NOTHING_LEARNT.at(node, message, Fix("Leave such rows out", edit), found.details)


def cut_answers(checked: CheckedPipeline, reader: RowReader) -> Iterator[Finding]:
    for node in (*_applying(checked, Truncate, PadEnd), *checked.all(Pack)):
        schema = node.input.schema
        setting, limit = _limit_of(node)
        if limit is None or is_batched(schema) or not (names := schema.with_role("token_labels")):
            continue
        name, longest = names[0], [0]

        def is_cut(row: Row, name: str = name, limit: int = limit, longest: list[int] = longest) -> bool:
            longest.append(len(row[name]))
            return bool((row[name][limit:] != NOT_LEARNT).any())

        if (found := _count(reader, node.input, is_cut, (name,))).places:
            needed = -(-(max(longest) + 1) // 64) * 64
            value = [needed] if setting == "pad_shape" else needed
            fix = Fix(f"Raise {setting} to {needed}", fixes.setting(node.origin, **{setting: value}))
            message = f"It cuts at {limit} tokens, before the last answer ends in {found}."
            yield ANSWER_CUT.at(node, message, fix, found.details)


def _limit_of(node: Node) -> tuple[str, int | None]:
    """A pack that joins all rows cuts them by design."""
    if isinstance(node, Pack):
        return "length", node.length if node.method == "best_fit" else None
    assert isinstance(node, Map)
    step = step_of(node)
    if not any(role_of(node.input.schema[name]).is_tokens for name in step.columns):
        return "", None
    if isinstance(step.transform, Truncate):
        return "max_seq_len", step.transform.max_seq_len
    size = next(iter(getattr(step.transform, "pad_shape", ())), None)
    return "pad_shape", None if size == -1 else size


def learnt_padding(checked: CheckedPipeline, reader: RowReader) -> Iterator[Finding]:
    plan, schema = checked.plan, checked.plan.schema
    if any("mask" in name and "attention" not in name for name in schema):
        return  # the loss has a mask of its own
    for name in _labels(schema):
        for node in (plan, *trunk(plan)):
            own = name in node.schema  # or else it is a later copy of the ids
            pad = _padding_of(node, name if own else next(iter(_ids(node.schema)), name))
            if pad in (None, NOT_LEARNT):
                continue
            if (found := _count(reader, plan, partial(_ends_in, name, schema, pad), (name,))).places:
                message = f"{name!r} is padded with {pad}, not -100, in {found}."
                yield PADDING_LEARNT.at(node, message, _padding_fix(node, name) if own else None)
                break


def _ends_in(name: str, schema: Schema, pad: Any, row: Row) -> bool:
    length = TokenRow.of(name, row, schema, pad).length
    return bool(len(row[name]) > length and (row[name][length:] == pad).all())


def _padding_of(node: Node, name: str) -> Any:
    """What it pads a column with, if it does."""
    if isinstance(node, Padding):
        return pad_values(node).get(name)
    if isinstance(node, Pack) and node.method == "best_fit":
        return node.padding_for(name) if name in node.reads else None
    step = step_of(node) if isinstance(node, Map) else None
    if step is None or not isinstance(step.transform, PadEnd) or name not in step.columns:
        return None
    given, spec = step.transform.pad_value, node.input.schema[name]
    return (role_of(spec).pad_value(spec) or 0) if given is None else given


def _padding_fix(node: Node, name: str) -> Fix | None:
    given, title = getattr(node, "pad_value", None), f"Pad {name!r} with -100"
    if isinstance(node, Map):
        alone = step_of(node).columns == (name,)
        return Fix(title, fixes.setting(node.origin, pad_value=NOT_LEARNT)) if alone else None
    if not isinstance(given, Mapping):
        given = {} if given is None else dict.fromkeys(_ids(node.input.schema), given)
    return Fix(title, fixes.setting(node.origin, pad_value={**given, name: NOT_LEARNT}))
