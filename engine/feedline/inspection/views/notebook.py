"""How a dataset shows itself in a notebook."""

from __future__ import annotations

import base64
import io
import threading
from collections.abc import Iterable, Sequence
from html import escape

from feedline.inspection.cancel import Cancel, Cancelled
from feedline.inspection.preview.sampling import Probe
from feedline.inspection.views.pictures import Picture
from feedline.inspection.views.rendering import Field, Sample
from feedline.inspection.views.sheet import drawn
from feedline.passes.pipeline import Pipeline
from feedline.plan import ENDLESS

SAMPLES = 8
PATIENCE_SECONDS = 10.0
"""Showing a dataset must not hold a notebook up, as filling a large shuffle buffer would."""
_SIDE = 128
_MAX_COLUMNS = 50
_CHIP = "background:rgba(90,140,230,.2);border-radius:3px;padding:0 3px"


def as_html(pipeline: Pipeline) -> str:
    """The schema and the first few samples of epoch 0. What goes wrong is shown, not raised."""
    parts: list[str] = []
    cancel = Cancel()
    timer = threading.Timer(PATIENCE_SECONDS, cancel.cancel)
    timer.name = "feedline-patience"
    timer.start()
    try:
        probe = Probe(pipeline, cancel=cancel)
        parts = [_summary(probe, with_rows=False)]
        samples = [probe.render(member) for member in probe.first_members(SAMPLES)]
        parts = [_summary(probe, with_rows=True), _samples(samples)]
    except Cancelled:
        parts.append(f"<p>No samples came within {PATIENCE_SECONDS:g} seconds.</p>")
    except Exception as error:
        parts.append(f"<p style='color:#d9534f'>{escape(str(error))}</p>")
    finally:
        timer.cancel()
        timer.join()
    # The classes keep MathJax from reading dollar signs in the data as formulas.
    return f"<div class='tex2jax_ignore mathjax_ignore'>{''.join(parts)}</div>"


def _summary(probe: Probe, with_rows: bool) -> str:
    unit = "batches" if probe.is_batched else "rows"
    size = {None: "unknown length", ENDLESS: "endless"}.get(probe.size) or f"{probe.size:,} {unit}"
    entries = probe.entries(0, 1 if probe.is_batched else SAMPLES) if with_rows else []
    rows = [[escape(name), escape(str(spec))] for name, spec in probe.refined_schema(entries).items()]
    return f"<p><b>Dataset</b>, {size}</p>" + _table(["column", "type"], rows[:_MAX_COLUMNS])


def _samples(samples: Sequence[Sample]) -> str:
    if any(sample.pictures for sample in samples):
        return f"<div style='display:flex;flex-wrap:wrap;gap:8px'>{''.join(map(_figure, samples))}</div>"
    names = list(dict.fromkeys(field.column for sample in samples for field in sample.fields))[:_MAX_COLUMNS]
    rows = (
        [escape(str(sample.failure.error()))]
        if sample.failure
        else list(map(_text, sample.fields[:_MAX_COLUMNS]))
        for sample in samples
    )
    return _table(names, rows)


def _figure(sample: Sample) -> str:
    notes = " ".join(note for picture in sample.pictures[:1] for note in picture.notes)
    caption = str(sample.failure.error()) if sample.failure else sample.caption
    images = "".join(map(_image, sample.pictures[:3]))
    return (
        f"<figure style='margin:0;width:{_SIDE}px;overflow-wrap:anywhere'>{images}"
        f"<figcaption>{escape(caption[:300])}<br><small>{escape(notes)}</small></figcaption></figure>"
    )


def _image(picture: Picture) -> str:
    encoded = io.BytesIO()
    drawn(picture, _SIDE).save(encoded, "PNG")
    data = base64.b64encode(encoded.getvalue()).decode()
    return f"<img alt='{escape(picture.column)}' src='data:image/png;base64,{data}'>"


def _text(field: Field) -> str:
    if field.kind != "tokens":
        return escape(field.text[:300])
    chips = [
        f"<span style='{_CHIP}{';opacity:.45' * (not token.learnt)}'>{escape(token.text[:60])}</span>"
        for token in field.abridged().tokens[:64]
    ]
    return " ".join(
        [*chips, *["…"] * (field.length > len(chips)), *[f"+ {field.padding} pad"] * bool(field.padding)]
    )


def _table(names: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """`names` are text, and the cells HTML."""
    head = "".join(f"<th style='text-align:left'>{escape(name)}</th>" for name in names)
    body = (
        "<tr>" + "".join(f"<td style='text-align:left'>{cell}</td>" for cell in row) + "</tr>" for row in rows
    )
    return f"<table><tr>{head}</tr>{''.join(body)}</table>"
