"""What a run would raise or warn of: transforms and functions that fail on a row, and notices."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from feedline.checks import fixes
from feedline.checks.checked_pipeline import CheckedPipeline, sources
from feedline.checks.finding import Finding, Fix, Mistake, name_of
from feedline.checks.partitions import finished_rows
from feedline.checks.row_reader import RowReader
from feedline.checks.rules import sound
from feedline.checks.rules.bad_values import READERS, SKIPPED, kinds_in
from feedline.data import Chunk
from feedline.data.spec import is_batched
from feedline.errors import FeedlineError
from feedline.notices import Notice
from feedline.plan import Batch, Map, Node
from feedline.runtime.context import source_notice
from feedline.runtime.skips import SkipLog, SkippedRow

FAILING = Mistake("failing-rows", "Training stops with an error when it gets there, perhaps hours in.")
PASSED_OVER = Mistake(
    "data-passed-over", "The model never sees what is left out, or sees it as something else."
)
NOTICE = Mistake(
    "data-notice", "The run goes on, but the data may not mean what the pipeline takes it to mean."
)
_SHOWN = 5


@dataclass(frozen=True)
class _Trial:
    good: int
    failures: tuple[SkippedRow, ...]
    notices: tuple[Notice, ...]
    error: FeedlineError | None
    """What ended it, which no skipping gets past."""


def passed_over(checked: CheckedPipeline) -> Iterator[Finding]:
    for source in sources(checked.plan):
        if notice := source_notice(source):
            yield PASSED_OVER.at(source, notice.message)


def failures_and_notices(checked: CheckedPipeline, reader: RowReader) -> Iterator[Finding]:
    rows = finished_rows(checked.plan)
    after = checked.downstream(rows)
    works_on_batches = any(isinstance(n, Map) or not n.is_pure for n in after if is_batched(n.schema))
    trial = _tried(checked.plan if works_on_batches else rows, reader)
    nodes = {node.origin: node for node in checked.nodes}
    said = [source_notice(source) for source in sources(checked.plan)]
    ruled = {(each.origin, each.message) for each in sound.rates(checked)}
    for notice in trial.notices:
        if notice not in said and (notice.origin, notice.message) not in ruled:
            yield NOTICE.at(nodes.get(notice.origin, checked.plan), notice.message)
    by_origin: dict[str, list[str]] = {}
    for bad in trial.failures:
        if bad.node not in READERS:
            by_origin.setdefault(bad.origin, []).append(_line(bad))
    for origin, lines in by_origin.items():
        if (node := nodes.get(origin)) and _is_no_reader(node):
            yield _failing(checked, node, sorted(set(lines)), trial.good)
    error = None if trial.failures else trial.error
    if error and (node := nodes.get(error.origin)) and _is_no_reader(node) and not isinstance(node, Batch):
        yield FAILING.at(node, f"{name_of(node)} fails, which ends the run.", details=[_line(error)])


def _is_no_reader(node: Node) -> bool:
    """Files that cannot be read have a rule of their own."""
    return bool(node.inputs) and not any(kind in READERS for kind in kinds_in(node))


def _line(bad: SkippedRow | FeedlineError) -> str:
    return ": ".join(filter(None, (bad.place, bad.reason)))


def _failing(checked: CheckedPipeline, node: Node, lines: list[str], good: int) -> Finding:
    name, count = name_of(node), "a sampled row" if len(lines) == 1 else f"{len(lines):,} sampled rows"
    if not good:
        return FAILING.at(node, f"{name} fails on {count}, and none gets through.", details=lines[:_SHOWN])
    if checked.pipeline.options.on_error == "skip":
        return SKIPPED.at(node, f"{name} fails on {count}, which will be skipped.", details=lines[:_SHOWN])
    fix = Fix("Skip bad rows, with on_error='skip'", fixes.setting(checked.output, on_error="skip"))
    return FAILING.at(node, f"{name} fails on {count}.", fix, lines[:_SHOWN])


def _tried(node: Node, reader: RowReader) -> _Trial:
    def measure() -> _Trial:
        failures: list[SkippedRow] = []
        good: list[int] = []
        logs: list[SkipLog] = []

        def take(chunk: Chunk, place: Callable[[int], str]) -> None:
            bad = chunk.failures()
            good.append(len(chunk) - len(bad))
            failures.extend(
                SkippedRow(f.node, f.place or place(r), f.reason, f.origin) for r, f in bad.items()
            )

        error = reader.sample(node, take, nbytes=2**27, log=logs.append)
        failures += [row for log in logs for row in log.rows()]
        notices = tuple(notice for log in logs for notice in log.notices.found.values())
        return _Trial(sum(good), tuple(failures), notices, error)

    return reader.remembered("trial", node, measure)
