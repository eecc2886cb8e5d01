"""The audit's accuracy on planted faults, and its speed beside CleanVision.

    python tests/benchmarks/audit.py PHOTOS [--cleanvision PYTHON] [--rounds 5]

PHOTOS is a folder of distinct JPEG photos. PYTHON is that of an environment with cleanvision installed.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

import feedline as fl
from support.dirty import dirty_folder

TIMED = """
import os, sys, time
{imports}
start, cpu = time.perf_counter(), sum(os.times()[:4])
{work}
print(time.perf_counter() - start, sum(os.times()[:4]) - cpu)
"""
OURS = TIMED.format(
    imports="import feedline as fl, cv2, pyarrow", work="fl.image_folder(sys.argv[1]).audit()"
)
THEIRS = TIMED.format(imports="from cleanvision import Imagelab", work="Imagelab(sys.argv[1]).find_issues()")


def seconds(python, code, folder):
    """By the clock and of CPU, in a new process, not counting the imports."""
    done = subprocess.run([python, "-c", code, folder], capture_output=True, text=True, check=True)
    return [float(each) for each in done.stdout.split()[-2:]]


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("photos", type=Path)
    parser.add_argument("--cleanvision")
    parser.add_argument("--rounds", type=int, default=5)
    arguments = parser.parse_args()
    photos = sorted(path for path in arguments.photos.rglob("*") if path.suffix.lower() in (".jpg", ".jpeg"))
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, "photos")
        os.environ["FEEDLINE_CACHE"] = str(Path(scratch, "cache"))
        planted = dirty_folder(folder, (path.read_bytes() for path in photos), arguments.rounds)
        flags = {row["path"]: row["flags"] for row in fl.image_folder(folder).audit().to_pylist()}
        for path in (path for path, flag in planted.items() if flag == "unreadable"):
            (folder / path).unlink()  # a cut-off file ends CleanVision's scan
        os.environ["FEEDLINE_CACHE"] = str(Path(scratch, "empty cache"))
        ours, again = (seconds(sys.executable, OURS, folder) for _ in range(2))
        print(f"{len(flags):,} files: {ours[0]:.2f} s ({ours[1]:.2f} s of CPU), then {again[0]:.2f} s")
        if arguments.cleanvision:
            wall, cpu = seconds(arguments.cleanvision, THEIRS, folder)
            print(
                f"CleanVision: {wall:.2f} s ({cpu:.2f} s of CPU), which is {wall / ours[0]:.1f} times as long"
            )
    missed = [f"{path} {flags[path]}" for path, flag in planted.items() if flag not in flags[path]]
    print(f"Planted: {len(planted) - len(missed)} of {len(planted)} flagged", *missed, sep="\n    ")
    clean = [found for path, found in flags.items() if path not in planted]
    print(
        f"Clean: {sum(map(bool, clean))} of {len(clean)} flagged",
        dict(Counter(f for each in clean for f in each)),
    )


if __name__ == "__main__":
    main()
