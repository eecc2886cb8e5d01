"""The editor's responsiveness on a folder of photos, printed as JSON.

python tests/benchmarks/editor.py PHOTOS

It opens real windows, or draws off screen with QT_QPA_PLATFORM=offscreen. Times are in milliseconds.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import psutil
from PySide6.QtCore import QEventLoop, Qt, QTimer
from PySide6.QtWidgets import QApplication

from feedline.document.model import edits
from feedline.service.address import Address

sys.path.insert(0, str(Path(__file__).parents[1]))
from feedline_studio.launch import share_one_heap
from feedline_studio.safety import SafetyNet
from feedline_studio.window import Window
from support.previews import drawn, source_of

CROP = "random_resized_crop"
SPIN = """
import os, pathlib
def spin(image):
    pathlib.Path({marks!r}, str(os.getpid())).touch()
    while True:
        pass
"""
# The `feedline` command, which prints its CPU time at the first paint and at the first thumbnail.
START = """
import os, sys, time
from PySide6.QtWidgets import QMainWindow
from feedline.cli import main
painted = []

def paint(window, event):
    def status(node):
        if window.session.status(node).thumbnails:
            print(time.process_time(), flush=True)
            os._exit(0)

    if not painted:
        painted.append(window.session.status_changed.connect(status))
        print(time.process_time(), flush=True)

QMainWindow.paintEvent = paint
main(sys.argv[1:])
"""


def imagenet(photos, *more):
    return drawn(
        source_of("image_folder", photos),
        "shuffle",
        "Decode",
        ("RandomResizedCrop", {"size": 224}),
        "RandomHorizontalFlip",
        ("Normalize", {"mean": [123.7, 116.3, 103.5], "std": [58.4, 57.1, 57.4]}),
        "HWC2CHW",
        ("batch", {"batch_size": 64}),
        *more,
        "output",
    )


def wait_until(condition, seconds=120):
    loop, timer, deadline = QEventLoop(), QTimer(interval=1), time.monotonic() + seconds
    timer.setTimerType(Qt.TimerType.PreciseTimer)
    timer.timeout.connect(lambda: (condition() or time.monotonic() > deadline) and loop.quit())
    timer.start()
    loop.exec()
    timer.stop()
    if time.monotonic() > deadline:  # the condition may be false again, as when the checker has just begun
        raise TimeoutError("the editor did not get there")


def since(start):
    return (time.perf_counter() - start) * 1000


def summary(times):
    points = {"median": 50, "p99": 99, "max": 100}
    return {name: round(float(np.percentile(times, point)), 1) for name, point in points.items()}


def load(window, document, node):
    window.session.reset(document)
    window.session.select([node])
    wait_until(lambda: window.bridge.idle)


def edit_crop(window, number):
    """Every edit is new, so that no cached result can answer it."""
    scale = [0.08 + number / 10_000, 1.0]
    window.session.apply("Edit", edits.set_param(window.session.document, CROP, "scale", scale))


def refreshed(window, change):
    """From a change until the first 16 samples, which arrive together, are painted."""
    panel, start = window.show_panel("Samples"), time.perf_counter()
    old = panel.grid.cells[0, 0]
    change()
    wait_until(lambda: panel.grid.cells[0, 0] is not old)
    panel.grid.viewport().repaint()
    return since(start)


def edit_latency(window, photos, node, count=30):
    load(window, imagenet(photos), node)
    edited, undone = [], []
    for number in range(1, count + 1):
        edited.append(refreshed(window, lambda number=number: edit_crop(window, number)))
        wait_until(lambda: window.bridge.idle)
        if number % 3 == 0:
            undone.append(refreshed(window, window.session.undo_stack.undo))
            wait_until(lambda: window.bridge.idle)
    return {"edit": summary(edited), "undo": summary(undone)}


def flat_out(window, photos, seconds=8):
    """How late a 5 ms timer fires during a run, and how long Stop then takes to end every thread."""
    load(window, imagenet(photos, ("repeat", {"count": -1})), "output")
    ticks, rates, timer = [], [], QTimer(interval=5)
    timer.setTimerType(Qt.TimerType.PreciseTimer)
    timer.timeout.connect(lambda: ticks.append(time.perf_counter()))
    window.runner.progress.connect(lambda rows, total, rate, epoch: rates.append(rate))
    window.runner.start()
    timer.start()
    loop = QEventLoop()
    QTimer.singleShot(seconds * 1000, loop.quit)
    loop.exec()
    timer.stop()
    start = time.perf_counter()
    window.runner.stop()
    wait_until(lambda: window.bridge.idle)
    stop = round(since(start), 1)
    delays = np.maximum(np.diff(ticks) * 1000 - 5, 0)
    return {"event_loop_delay": summary(delays), "rows_per_second": round(np.median(rates)), "stop": stop}


def stop_endless_loop(window, photos, folder, count=5):
    """Until the process that spins is gone and the run's threads have ended."""
    marks, times = folder / "spinning", []
    code = SPIN.format(marks=str(marks))
    marks.mkdir()
    document = drawn(source_of("image_folder", photos), ("Python", {"function": code}), "output")
    window.trust.open(document, None, trusted=True)

    def spinning():
        return [mark for mark in marks.iterdir() if psutil.pid_exists(int(mark.name))]

    for _ in range(count):
        window.runner.start()
        wait_until(spinning)
        start = time.perf_counter()
        window.runner.stop()
        wait_until(lambda: window.bridge.idle and not spinning())
        times.append(since(start))
    return summary(times)


def memory(window, photos, count):
    """Resident megabytes of editor and engine along the way. The cache of rows fills at first."""
    load(window, imagenet(photos), imagenet(photos).order[-3])
    readings = {}
    for number in range(1, count + 1):
        refreshed(window, lambda number=number: edit_crop(window, number))
        if number % 20 == 0:
            wait_until(lambda: window.bridge.idle)
        if number % max(count // 10, 1) == 0:
            family = [psutil.Process(), *psutil.Process().children()]
            readings[number] = sum(each.memory_info().rss for each in family) >> 20
    return readings


def start_up(options, count=5):
    """From starting Python. Beside wall time is the editor's own CPU time."""
    times = {name: [] for name in ("window", "window_cpu", "first_image", "first_image_cpu")}
    for _ in range(count):
        start = time.perf_counter()
        with subprocess.Popen([sys.executable, "-c", START, *options], stdout=subprocess.PIPE) as editor:
            for name in ("window", "first_image"):
                times[f"{name}_cpu"].append(float(editor.stdout.readline()) * 1000)
                times[name].append(since(start))
    return {name: round(np.median(each)) for name, each in times.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("photos", type=Path, help="a folder of ImageNet-size photos")
    parser.add_argument("--edits", type=int, default=1000, help="how many edits to watch the memory over")
    parser.add_argument("--in-process", action="store_true", help="run the engine in threads, not in a child")
    arguments = parser.parse_args()
    photos = arguments.photos.absolute()
    share_one_heap()
    with tempfile.TemporaryDirectory() as folder:
        os.environ["FEEDLINE_STUDIO_HOME"] = folder
        results = {
            "cpus": os.cpu_count(),
            "load": round(psutil.getloadavg()[0], 1),
            "start_up": start_up(["--in-process"] * arguments.in_process),
        }
        app = QApplication(["feedline"])
        window = Window(None if arguments.in_process else Address())
        window.resize(1366, 768)
        window.show()
        results["platform"] = app.platformName()
        with SafetyNet(window):
            results["16_samples"] = edit_latency(window, photos, imagenet(photos).order[-3])
            results["batch_of_64"] = edit_latency(window, photos, "output")
            results["flat_out"] = flat_out(window, photos)
            results["stop_endless_loop"] = stop_endless_loop(window, photos, Path(folder))
            results["resident_mb_by_edit"] = memory(window, photos, arguments.edits)
        window.session.reset(drawn())
        window.close()
    print(json.dumps(results, indent=2))


if __name__ == "__main__":
    main()
