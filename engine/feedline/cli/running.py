"""`feedline run`: reading a pipeline to its end, or writing its rows as shards."""

from __future__ import annotations

import time
from typing import Any

from feedline._wording import counted
from feedline.cli.terminal import located, progress, say, say_json
from feedline.data.spec import is_batched
from feedline.inspection.profiling.profile import rows_in
from feedline.passes.pipeline import Pipeline
from feedline.plan import ENDLESS
from feedline.runtime import probing
from feedline.runtime.skips import SkippedRow
from feedline.runtime.tree import ExecutionTree
from feedline.storage import Location
from feedline.writing.shard_folder import ShardFolder

_MOST_LISTED = 20


def read(pipeline: Pipeline, epochs: int, as_json: bool) -> None:
    """An interrupted run still reports what it has read, since an endless one ends no other way."""
    pipeline = pipeline.without_device()
    size, schema = probing.size(pipeline), pipeline.plan.schema
    items = rows = done = 0
    with ExecutionTree(pipeline, epochs) as tree:
        start = time.perf_counter()
        try:
            with progress(
                _unit(pipeline), None if size in (None, ENDLESS) else (size or 0) * epochs
            ) as advance:
                while done < epochs:
                    for chunk in tree.chunks():
                        items, rows = items + len(chunk), rows + rows_in(chunk, schema)
                        advance(len(chunk))
                    done += 1
        except KeyboardInterrupt as interrupt:
            stopped: KeyboardInterrupt | None = interrupt
        else:
            stopped = None
        seconds = time.perf_counter() - start
    batches = items if _unit(pipeline) == "Batches" else None
    facts = {"rows": rows, "batches": batches, "epochs": done, "seconds": seconds}
    text = counted(rows, "row") + ("" if batches is None else f" in {counted(batches, 'batch')}")
    text += f", {counted(done, 'epoch')}, {seconds:.2f} s: {rows / seconds:,.0f} rows/s"
    _report({**facts, "rows_per_second": rows / seconds}, text, tree.context.skip_log.rows(), as_json)
    if stopped is not None:
        raise stopped


def write(
    pipeline: Pipeline, out: str, format: str, shard_size: int | None, address: str | None, as_json: bool
) -> None:
    pipeline, start = pipeline.without_device(), time.perf_counter()
    folder = ShardFolder(pipeline, out, format, shard_size)
    written = folder.finished()
    if written is None and address is not None:
        from feedline.cli.cluster import write_on_cluster

        written = write_on_cluster(pipeline, folder, address)
    if written is None:
        with progress(_unit(pipeline), probing.size(pipeline)) as advance:
            written = folder.write(pipeline, advance)
    folder.finish(written)
    seconds = time.perf_counter() - start
    noun = "batch" if _unit(pipeline) == "Batches" else "row"
    text = f"{counted(written.items, noun)} in {counted(written.shards, 'shard')}"
    text += f" in {Location(out)}, {seconds:.2f} s"
    text += (
        f" ({written.kept:,} already there)"
        if written.kept
        else f": {written.items / seconds:,.0f} {_unit(pipeline).lower()}/s"
    )
    files = [str(folder.files.path(number)) for number in range(written.shards)]
    facts = {"rows": written.items, "seconds": seconds, "shards": files, "kept": written.kept}
    _report(facts, text, written.skipped, as_json)


def _report(facts: dict[str, Any], text: str, skipped: list[SkippedRow], as_json: bool) -> None:
    if as_json:
        say_json({**facts, "skipped": list(map(located, skipped))})
        return
    say(text)
    if skipped:
        say(f"Skipped {counted(len(skipped), 'bad row')}:", *(f"  {row}" for row in skipped[:_MOST_LISTED]))
    if len(skipped) > _MOST_LISTED:
        say(f"  and {len(skipped) - _MOST_LISTED:,} more, which --json lists")


def _unit(pipeline: Pipeline) -> str:
    return "Batches" if is_batched(pipeline.plan.schema) else "Rows"
