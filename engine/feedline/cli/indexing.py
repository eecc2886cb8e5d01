"""`feedline index`: finding ahead of a run where the rows of its files start."""

from __future__ import annotations

from feedline._wording import counted
from feedline.cli.terminal import progress, say, say_json
from feedline.passes.pipeline import Pipeline
from feedline.runtime.blocks.building import build_index
from feedline.storage.waiting import PROGRESS, using


def index(pipeline: Pipeline, publish: bool, as_json: bool) -> None:
    shown = 0

    def follow(doing: str, done: int, total: int | None) -> None:
        nonlocal shown
        advance(max(done - shown, 0))
        shown = done

    with progress("Indexing files", None) as advance, using(PROGRESS, follow):
        files, rows, published = build_index(pipeline.plan, publish)
    if as_json:
        say_json({"files": files, "rows": rows, "published": list(map(str, published))})
    elif files:
        say(
            f"Indexed {counted(rows, 'row')} in {counted(files, 'file')}.", *(f"Wrote {p}" for p in published)
        )
    else:
        say("No source of this pipeline needs an index.")
