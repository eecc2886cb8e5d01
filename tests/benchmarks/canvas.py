"""Times the canvas on a 500-node graph and prints JSON: python tests/benchmarks/canvas.py

The targets are 500 ms to open and 16 ms a frame. CPU time is given beside wall time, for a busy machine.
"""

import json
import os
import statistics
import time

import numpy as np
from PySide6.QtCore import QPointF
from PySide6.QtGui import QImage
from PySide6.QtWidgets import QApplication

from feedline.data import Schema, TensorSpec
from feedline.document.files.loading import parse_document
from feedline.document.files.saving import document_bytes
from feedline.document.model import edits
from feedline.document.model.catalog import new_node
from feedline.document.model.graph import IN, OUT, Document, Wire
from feedline_studio import theme
from feedline_studio.canvas.view import Canvas
from feedline_studio.editing.session import Session

NODES, SIZE = 500, (1366, 768)
KINDS = (
    "image_folder shuffle Decode RandomResizedCrop RandomHorizontalFlip Normalize HWC2CHW batch repeat output"
)


def graph():
    document, previous, kinds = Document(), None, KINDS.split()
    for number in range(NODES):
        node = new_node(document, kinds[number % len(kinds)])
        document = edits.add(document, node)
        if number % len(kinds):
            document = edits.connect(document, Wire(previous, OUT, node.id, IN))
        previous = node.id
    corners = {key: (k % 30 * 260, k // 30 * 230) for k, key in enumerate(document.nodes)}
    return edits.move(document, corners)


def fill_previews(session):
    pixels = np.random.default_rng(0).integers(0, 256, (96, 96, 3), np.uint8)
    image = QImage(pixels.data, 96, 96, QImage.Format.Format_RGB888).copy()
    schema = Schema({"image": TensorSpec("uint8", (224, 224, 3)), "label": TensorSpec("int64", ())})
    for key in session.document.nodes:
        session.update_status(key, thumbnails=(image,) * 3, schema=schema, size=2048)


def timed(canvas, change):
    """Milliseconds of wall and CPU time from a change until it is painted."""
    wall, cpu = time.perf_counter(), time.thread_time()
    change()
    canvas.repaint()
    return (time.perf_counter() - wall) * 1000, (time.thread_time() - cpu) * 1000


def frames(canvas, changes):
    summary = {}
    for clock, times in zip(
        ("wall", "cpu"), zip(*(timed(canvas, c) for c in changes), strict=True), strict=True
    ):
        summary[f"median_{clock}_ms"] = round(statistics.median(times), 1)
        summary[f"p95_{clock}_ms"] = round(statistics.quantiles(times, n=20)[-1], 1)
    return summary


def main():
    os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
    app = QApplication([])
    theme.set_theme("dark")
    saved, session = document_bytes(graph()), Session()
    canvas = Canvas(session)
    canvas.resize(*SIZE)
    canvas.show()
    app.processEvents()
    report = {"nodes": NODES, "view": SIZE}
    for name in ("first_open", "open"):  # the first also imports the file's parser
        session.reset(Document())
        wall, cpu = timed(canvas, lambda: session.reset(parse_document(saved)))
        report[name] = {"wall_ms": round(wall), "cpu_ms": round(cpu)}
    fill_previews(session)
    middle = canvas.graph.bounds().center()
    for zoom in (0.15, 0.3, 0.4, 0.5, 0.7, 1.0, 2.0):
        canvas.look_at(middle, zoom)
        steps = [QPointF(12, 5)] * 40 + [QPointF(-12, -5)] * 40
        report[f"pan_at_{zoom}"] = frames(canvas, [lambda by=by: canvas.pan_by(by) for by in steps])
    canvas.look_at(middle, 0.12)
    factors = [1.04] * 72 + [1 / 1.04] * 72
    report["zoom"] = frames(canvas, [lambda by=by: canvas.zoom_by(by) for by in factors])
    canvas.look_at(middle, 0.7)
    moves = [
        lambda x=x: session.apply("Move", edits.move(session.document, {"batch": (x, 0)})) for x in range(40)
    ]
    report["edit"] = frames(canvas, moves)
    print(json.dumps(report, indent=2))


if __name__ == "__main__":
    main()
