"""An audit as one HTML page that needs no other file, and runs no script."""

from __future__ import annotations

import base64
import io
from collections.abc import Iterator, Sequence
from html import escape
from itertools import groupby

from PIL import Image

from feedline._wording import counted
from feedline.inspection.audit.auditing import Audit
from feedline.inspection.audit.listing import OF_GROUPS, TITLES, Flagged, by_fault
from feedline.inspection.preview.cache import ResultCache
from feedline.inspection.views.rendering import Sample
from feedline.ops import PathLike
from feedline.storage.atomic import write_atomically

_MOST_SHOWN = 200
"""Rows with a picture, for each fault. The others are listed by name."""
_SIDE, _LONGEST_TEXT = 160, 600
_HEAD = """<!doctype html>
<html lang="en"><head><meta charset="utf-8"><title>Feedline audit</title>
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
      content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<style>
:root { color-scheme: light dark; font: 14px/1.4 system-ui, sans-serif }
body { max-width: 1300px; margin: 2em auto; padding: 0 1em }
td { padding: 2px 1.5em 2px 0 } td + td { text-align: right }
.rows, .group { display: flex; flex-wrap: wrap; gap: 10px; align-items: start }
.group { border: 1px solid #8886; border-radius: 6px; padding: 8px }
figure { margin: 0; width: 160px; overflow-wrap: anywhere; font-size: 12px } figure.text { width: 380px }
img { width: 160px; height: 160px; object-fit: scale-down; background: #8882; display: block }
blockquote { margin: 0; padding: 6px; background: #8882; white-space: pre-wrap; min-height: 1.4em }
small { opacity: .7; font-size: inherit; display: block } li { overflow-wrap: anywhere }
</style></head><body>
"""


def write_report(audit: Audit, path: PathLike) -> None:
    write_atomically(path, report(audit))


def report(audit: Audit) -> bytes:
    rows = audit.flagged()
    faults = by_fault(rows)
    parts = [_HEAD, "<h1>Audit</h1>"]
    parts.append(f"<p>{len(rows):,} of {counted(len(audit.table), 'row')} flagged.</p>")
    parts += [f"<p>{escape(remark)}</p>" for remark in audit.remarks]
    links = (
        f'<tr><td><a href="#{f}">{TITLES[f]}</a></td><td>{len(each):,}</td></tr>'
        for f, each in faults.items()
    )
    parts += ["<table>", *links, "</table>"]
    shown = list(
        {(row.source, row.row): row for each in faults.values() for row in each[:_MOST_SHOWN]}.values()
    )
    looks = {
        (row.source, row.row): _look(row, sample) for row, sample, _ in audit.samples(shown, ResultCache())
    }
    for fault, found in faults.items():
        parts += _section(fault, found, looks, audit.sources[0].is_image)
    return "\n".join([*parts, "</body></html>\n"]).encode(errors="backslashreplace")


def _section(
    fault: str, rows: Sequence[Flagged], looks: dict[tuple[int, int], str], is_image: bool
) -> Iterator[str]:
    yield f'<h2 id="{fault}">{TITLES[fault]}</h2><div class="rows">'
    for group, together in groupby(rows[:_MOST_SHOWN], lambda row: row.group * (fault in OF_GROUPS)):
        yield '<div class="group">' * bool(group)
        for row in together:
            remark = escape(" · ".join(filter(None, (row.label, row.remark(fault)))))
            yield '<figure class="text">' if not is_image else "<figure>"
            yield f"{looks[row.source, row.row]}<figcaption>{escape(row.path)}<small>{remark}</small>"
            yield "</figcaption></figure>"
        yield "</div>" * bool(group)
    yield "</div>"
    if rest := rows[_MOST_SHOWN:]:
        yield f"<details><summary>{len(rest):,} more</summary><ul>"
        yield from (f"<li>{escape(row.path)} ({escape(row.remark(fault))})</li>" for row in rest)
        yield "</ul></details>"


def _look(row: Flagged, sample: Sample) -> str:
    if row.error or not sample.pictures:
        failure = sample.failure.reason if sample.failure else ""
        text = row.error or failure or "\n".join(each.text for each in sample.fields)
        return f"<blockquote>{escape(text[:_LONGEST_TEXT])}</blockquote>"
    file = io.BytesIO()
    Image.fromarray(sample.pictures[0].thumbnail(_SIDE).rgb).save(file, "JPEG", quality=80)
    return f'<img alt="" src="data:image/jpeg;base64,{base64.b64encode(file.getvalue()).decode()}">'
