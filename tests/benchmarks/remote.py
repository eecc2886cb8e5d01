"""From an edit to 16 refreshed samples, with the engine behind a slow network. Milliseconds, as JSON.

python tests/benchmarks/remote.py PHOTOS

A relay takes the place of ssh. It delays and paces the bytes each way, and encrypts nothing.
"""

import argparse
import json
import os
import shlex
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path
from queue import SimpleQueue

PACKET = 1400
OVERHEAD = 1.06
"""Of the headers of TCP, IP and SSH."""


def carry(source, target, seconds, bits_per_second):
    packets = SimpleQueue()

    def deliver():
        while packet := packets.get():
            time.sleep(max(packet[0] - time.monotonic(), 0))
            target.write(packet[1])
        target.close()

    threading.Thread(target=deliver, daemon=True).start()
    free = 0.0
    while data := source.read(4 * PACKET):
        free = max(free, time.monotonic()) + len(data) * 8 * OVERHEAD / bits_per_second
        packets.put((free + seconds, data))
    packets.put(None)


def relay(round_trip_ms, mbit, *ssh_arguments):
    link = float(round_trip_ms) / 2000, float(mbit) * 1e6
    pipe = subprocess.PIPE
    engine = subprocess.Popen(ssh_arguments[-1], shell=True, stdin=pipe, stdout=pipe, bufsize=0)
    threading.Thread(target=carry, args=(os.fdopen(0, "rb", 0), engine.stdin, *link), daemon=True).start()
    carry(engine.stdout, os.fdopen(1, "wb", 0), *link)


def main():
    from editor import edit_latency, imagenet, wait_until
    from PySide6.QtWidgets import QApplication

    from feedline.service.address import Address
    from feedline_studio.safety import SafetyNet
    from feedline_studio.window import Window

    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("photos", type=Path, help="a folder of ImageNet-size photos")
    parser.add_argument("--round-trip-ms", default="50")
    parser.add_argument("--mbit", default="20")
    parser.add_argument("--edits", type=int, default=30)
    arguments = parser.parse_args()
    photos = arguments.photos.absolute()
    with tempfile.TemporaryDirectory() as folder:
        words = [
            sys.executable,
            str(Path(__file__).absolute()),
            "--relay",
            arguments.round_trip_ms,
            arguments.mbit,
        ]
        Path(folder, "ssh").write_text(f'#!/bin/sh\nexec {shlex.join(words)} "$@"\n')
        Path(folder, "ssh").chmod(0o755)
        os.environ.update(FEEDLINE_STUDIO_HOME=folder, PATH=folder + os.pathsep + os.environ["PATH"])
        app = QApplication(["feedline"])
        window = Window(Address("far-away", shlex.join([sys.executable, "-m", "feedline", "serve"])))
        window.resize(1366, 768)
        window.show()
        results = {"platform": app.platformName(), "load": round(os.getloadavg()[0], 1)}
        with SafetyNet(window):
            wait_until(lambda: window.session.disk.host)
            for name, node in (("16_samples", imagenet(photos).order[-3]), ("batch_of_64", "output")):
                results[name] = edit_latency(window, photos, node, arguments.edits)
        window.session.undo_stack.setClean()
        window.close()
    print(json.dumps(results, indent=2))


if __name__ == "__main__":
    relay(*sys.argv[2:]) if sys.argv[1:2] == ["--relay"] else main()
