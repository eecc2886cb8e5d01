"""How quickly a click on a bar fills the grid, and how late the event loop runs during scans.

python tests/benchmarks/exploring.py [--rows 100000] [--only text]

It makes a folder of small JPEGs and a JSON Lines file, and prints JSON. Times are in milliseconds.
"""

import argparse
import json
import os
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import psutil
from PySide6.QtCore import Qt, QTimer
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

from feedline.service.address import Address

sys.path.insert(0, str(Path(__file__).parents[1]))
from benchmarks.editor import load, since, summary, wait_until
from feedline_studio.launch import share_one_heap
from feedline_studio.panels.stats.painting import bar_lines
from feedline_studio.safety import SafetyNet
from feedline_studio.window import Window
from support.pictures import encoded
from support.previews import drawn, source_of

CLASSES = 10


def photos(folder, rows):
    rng = np.random.default_rng(0)
    for number in range(rows):
        path = folder / f"class{number % CLASSES}" / f"{number:06}.jpg"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(encoded(rng.integers(0, 256, (8, 8, 3), np.uint8).repeat(8, 0).repeat(8, 1)))
    return drawn(
        source_of("image_folder", folder), "shuffle", "Decode", ("RandomCrop", {"size": 56}), "output"
    )


def lines(path, rows):
    """Sorted by label, so that most bars lead far into the file."""
    rng = np.random.default_rng(0)
    texts = (" ".join(f"w{word}" for word in rng.integers(0, 5000, 20)) for _ in range(rows))
    path.write_text(
        "\n".join(json.dumps({"text": t, "label": k * CLASSES // rows}) for k, t in enumerate(texts))
    )
    return drawn(source_of("jsonl", path), "output")


def watched(window, button):
    """Click it, and tell how late a 5 ms timer fires until the work is done."""
    ticks, timer = [time.perf_counter()], QTimer(interval=5)
    timer.setTimerType(Qt.TimerType.PreciseTimer)
    timer.timeout.connect(lambda: ticks.append(time.perf_counter()))
    timer.start()
    button.click()
    wait_until(lambda: window.bridge.idle and len(ticks) > 1, 1800)
    timer.stop()
    delays = np.maximum(np.diff(ticks) * 1000 - 5, 0)
    return {"seconds": round(ticks[-1] - ticks[0], 1), "event_loop_delay": summary(delays)}


def cpu_ms():
    """Of the editor and its engine. Unlike the clock, it tells something on a busy machine."""
    return 1000 * sum(sum(each.cpu_times()[:2]) for each in (psutil.Process(), *psutil.Process().children()))


def click(window, bar):
    """From the click until every tile in view is painted. No bar is clicked twice."""
    grid, board = window.show_panel("Samples").grid, window.show_panel("Stats").board
    wait_until(lambda: window.bridge.idle)
    card, box = next(each for each in zip(board.cards, board.boxes, strict=True) if each[0].column == "label")
    old, cpu, start = list(grid.cells.values()), cpu_ms(), time.perf_counter()
    stale = set(map(id, old))
    QTest.mouseClick(board.viewport(), Qt.MouseButton.LeftButton, pos=bar_lines(card, box)[bar].center())
    wait_until(lambda: all(at in grid.cells and id(grid.cells[at]) not in stale for at in grid.in_view()))
    grid.viewport().repaint()
    return since(start), cpu_ms() - cpu


def explore(window, document):
    load(window, document, "output")
    stats = window.show_panel("Stats")
    wait_until(lambda: window.bridge.idle)
    results = {"all_rows": watched(window, stats.all_button), "scope": stats.scope.text()}
    times = np.array([click(window, bar) for bar in reversed(range(CLASSES))])
    results |= {"click": summary(times[:, 0]), "click_cpu": summary(times[:, 1])}
    results["found"] = window.show_panel("Samples").finder.status.text()
    audit = window.show_panel("Audit")
    return results | {"audit": watched(window, audit.start_button), "flagged": audit.remark.text()}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rows", type=int, default=100_000, help="more than the 20,000 of a sample")
    parser.add_argument("--only", choices=["text", "images"])
    arguments = parser.parse_args()
    share_one_heap()
    with tempfile.TemporaryDirectory() as folder:
        os.environ["FEEDLINE_STUDIO_HOME"] = os.environ["FEEDLINE_CACHE"] = folder
        makers = {"text": (lines, "a.jsonl"), "images": (photos, "photos")}
        documents = {
            name: make(Path(folder, file), arguments.rows)
            for name, (make, file) in makers.items()
            if arguments.only in (None, name)
        }
        app, window = QApplication(["feedline"]), Window(Address())
        window.resize(1600, 1000)
        window.show()
        window.reset_layout()
        results = {"cpus": os.cpu_count(), "load": psutil.getloadavg()[0], "platform": app.platformName()}
        with SafetyNet(window):
            results |= {name: explore(window, document) for name, document in documents.items()}
        window.session.reset(drawn())
        window.close()
    print(json.dumps(results, indent=2))


if __name__ == "__main__":
    main()
