"""Feedline against other loaders, in one run. Prints Markdown tables.

    python tests/benchmarks/run.py [--parts rates,memory,first,gil,workers,passes,error,scaling]

What is missing is made first: the peers' environments under $FEEDLINE_PEERS, and the inputs under --data.
"""

import argparse
import json
import os
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from statistics import harmonic_mean, median

import psutil

HERE = Path(__file__).resolve().parent
PEERS = {"mindspore": "MindSpore", "tensorflow": "tf.data", "torch": "PyTorch", "dali": "DALI"}
NAMES = PEERS | {
    "pillow": "PyTorch, Pillow",
    "albumentations": "Albumentations",
    "grain": "Grain",
    "spdl": "SPDL",
}
NAMES |= {"datasets": "datasets", "feedline": "Feedline"}
THREADED = ["albumentations", "grain", "spdl"]
PACKAGES = {
    "mindspore": ["mindspore"],
    "tensorflow": ["tensorflow-cpu"],
    "dali": ["nvidia-dali-cuda120", "numpy"],
}
ENTRANTS = {
    "imagenet": [*PEERS, *THREADED],
    "deit": ["torch", "pillow"],
    "detection": ["torch", "albumentations"],
    "hub": ["datasets"],
    "busy": ["torch", *THREADED, "dali"],
    "tokens": ["datasets"],
    "photos": list(PEERS),
    "small": ["mindspore", "tensorflow", "torch"],
    "table": ["mindspore", "tensorflow", "torch"],
    "records": ["mindspore", "tensorflow"],
}
JPEG_WORKLOADS = ("imagenet", "deit", "detection", "hub", "busy", "photos")
SCALED = {"passes": {"enable": ["scaled_decode"]}}


def python_of(loader):
    if loader not in PACKAGES:
        return sys.executable
    folder = Path(os.environ.get("FEEDLINE_PEERS", ".venv-peers"), loader).absolute()
    if not folder.exists():
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        subprocess.run([folder / "bin/python", "-m", "pip", "install", "-q", *PACKAGES[loader]], check=True)
    return folder / "bin/python"


def start(loader, workload, mode, settings=None):
    command = [
        python_of(loader),
        HERE / "contestant.py",
        loader,
        workload,
        ARGS.data,
        mode,
        json.dumps(settings or {}),
    ]
    cached = {**os.environ, "PYTHONDONTWRITEBYTECODE": ""}  # as after an ordinary install
    cached |= (settings or {}).get("environment", {})
    return subprocess.Popen(command, env=cached, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


def result_of(process):
    out, errors = process.communicate()
    if not out.strip():
        sys.exit(f"{process.args} failed:\n{errors[-3000:]}")
    return json.loads(out.splitlines()[-1])


def rates(workload, entrants, rounds):
    """Each entrant's median rate. They take turns, and each must do the work that the first does.

    A peer that is far behind the fastest one in the first round runs only that round.
    """
    found = {name: [] for name in entrants}
    for turn in range(rounds):
        peers = {name: found[name][0]["rate"] for name in found if turn and entrants[name][0] != "feedline"}
        for name, (loader, settings) in entrants.items():
            if name in peers and peers[name] < 0.75 * max(peers.values()):
                continue
            found[name].append(result_of(start(loader, workload, "rate", settings)))
            ours, theirs = next(iter(found.values()))[0], found[name][-1]
            same = all(ours[key] == theirs[key] for key in ("rows", "shape", "dtype"))
            if workload == "tokens":  # datasets drops a partial block every 1,000 documents, and gives int64
                same = ours["shape"] == theirs["shape"] and 0 <= ours["rows"] - theirs["rows"] <= 2
            if not same or any(abs(ours[key] - theirs[key]) > 0.06 * ours["std"] for key in ("mean", "std")):
                sys.exit(f"{name} does other work on {workload}:\n{ours}\n{theirs}")
    return {name: median(each["rate"] for each in results) for name, results in found.items()}


def table(header, rows):
    print(
        "",
        *("| " + " | ".join(row) + " |" for row in [header, ["---"] * len(header), *rows]),
        sep="\n",
        flush=True,
    )


def part_rates():
    results, rows = {}, []
    for workload in ARGS.workloads:
        entrants = {"feedline": ("feedline", None)} | {peer: (peer, None) for peer in ENTRANTS[workload]}
        if workload in JPEG_WORKLOADS and ARGS.variants:
            entrants["plain"] = "feedline", {"environment": {"FEEDLINE_NATIVE": "0"}}
        if workload == "photos" and ARGS.variants:
            entrants["scaled"] = "feedline", SCALED
        found = results[workload] = rates(workload, entrants, ARGS.rounds)
        plain, scaled = found.pop("plain", None), found.pop("scaled", None)
        ranked = sorted(ENTRANTS[workload], key=found.get, reverse=True)
        peers = "; ".join(f"{NAMES[peer]} {found[peer]:,.0f}" for peer in ranked)
        without = f"{lead(found | {'feedline': plain}):.2f}" if plain else ""
        rows.append([workload, f"{found['feedline']:,.0f}", peers, f"{lead(found):.2f}", without])
        if scaled:
            ratio = lead(found | {"feedline": scaled})
            rows.append(["photos, scaled_decode", f"{scaled:,.0f}", "the same", f"{ratio:.2f}", ""])
        print(rows[-1 - bool(scaled)], file=sys.stderr, flush=True)
    table(["Rows per second", "Feedline", "Peers", "Over the fastest", "With plain kernels"], rows)
    if ARGS.chart:
        chart(results)


def lead(found):
    return found["feedline"] / max(rate for name, rate in found.items() if name != "feedline")


def chart(results):
    from matplotlib.figure import Figure

    figure = Figure(figsize=(9, 4.6), dpi=130, layout="constrained")
    for axes, (name, found) in zip(figure.subplots(2, 3).flat, results.items(), strict=False):
        names = [NAMES[loader] for loader in found]
        bars = axes.barh(names, list(found.values()), color=["#2f6fde"] + ["#aab2bf"] * (len(names) - 1))
        axes.bar_label(bars, fmt="{:,.0f}", padding=3, fontsize=8)
        axes.set(xticks=[], xlim=(0, max(found.values()) * 1.35), ylim=(max(len(names), 4) - 0.4, -0.6))
        axes.set_title(f"{name}: {lead(found):.1f}×", loc="left", fontsize=10, fontweight="bold")
        axes.tick_params(length=0, labelsize=9)
        axes.spines[["top", "right", "bottom"]].set_visible(False)
    figure.suptitle("Rows per second, and Feedline over the fastest peer", x=0.01, ha="left", fontsize=11)
    figure.savefig(ARGS.chart)


def peak_megabytes(loader):
    """The proportional set size of all its processes, so that shared pages count once."""
    process, peak = start(loader, "imagenet", "memory"), 0
    while process.poll() is None:
        with suppress(psutil.Error):
            family = [root := psutil.Process(process.pid), *root.children(recursive=True)]
            peak = max(peak, sum(each.memory_full_info().pss for each in family))
        time.sleep(0.03)
    result_of(process)
    return peak / 2**20


def seconds_to_first_batch(loader):
    began = time.time()
    return result_of(start(loader, "imagenet", "first"))["at"] - began


def least_of(title, measure, rounds, digits):
    turns = [[measure(loader) for loader in ["feedline", *PEERS]] for _ in range(rounds)]
    ours, *theirs = [median(each) for each in zip(*turns, strict=True)]
    row = [title, *(f"{value:,.{digits}f}" for value in [ours, *theirs]), f"{ours / min(theirs):.2f}"]
    table(["imagenet", "Feedline", *PEERS.values(), "Over the best peer"], [row])


def part_memory():
    least_of("Peak memory, MB", peak_megabytes, 1, 0)


def seconds_to_import_libraries():
    began = time.time()
    code = "import time, numpy, cv2, simplejpeg; print(time.time())"
    return float(subprocess.check_output([sys.executable, "-c", code])) - began


def part_first():
    least_of("Seconds to the first batch", seconds_to_first_batch, 3 * ARGS.rounds, 2)
    seconds = median(seconds_to_import_libraries() for _ in range(3 * ARGS.rounds))
    print(f"\nStarting Python and importing NumPy, OpenCV and simplejpeg alone takes {seconds:.2f} s.")


def part_gil():
    """The share of CPU time that holds the GIL. Its inverse is the most cores that one process can fill."""
    meter = ARGS.data.absolute() / "gil.so"
    subprocess.run(["cc", "-O2", "-shared", "-fPIC", HERE / "gil.c", "-o", meter, "-ldl"], check=True)
    rows = []
    for workload in (each for each in ARGS.workloads if each != "busy"):
        rows.append([workload])
        for workers in 2, 16:
            settings = {"environment": {"LD_PRELOAD": str(meter)}, "options": {"workers": workers}}
            runs = [result_of(start("feedline", workload, "gil", settings)) for _ in range(ARGS.rounds)]
            share = median(each["share"] for each in runs)
            rows[-1].append(f"{share:.1%}")
        rows[-1].append(f"{1 / share:.1f}")
    table(["Time with the GIL", "2 workers", "16 workers", "Most cores"], rows)


def part_workers():
    """Single epochs take turns, since a shared machine's speed drifts within seconds."""
    import feedline as fl
    from feedline import vision as v

    ops = [v.Decode(), v.RandomResizedCrop(224), v.RandomHorizontalFlip()]
    ops += [v.Normalize([123.675, 116.28, 103.53], [58.395, 57.12, 57.375]), v.HWC2CHW()]
    ds = fl.image_folder(ARGS.data / "imagenet").shuffle().map(ops, "image").batch(64)

    def rate(workers):
        began = time.perf_counter()
        rows = sum(len(batch["label"]) for batch in ds.with_options(workers=workers))
        return rows / (time.perf_counter() - began)

    rate(2)
    one, two = map(harmonic_mean, zip(*((rate(1), rate(2)) for _ in range(7 * ARGS.rounds)), strict=True))
    table(
        ["imagenet", "1 worker", "2 workers", "Ratio"],
        [["Rows per second", f"{one:,.0f}", f"{two:,.0f}", f"{two / one:.2f}"]],
    )


def part_passes():
    """What each pass is worth: the rate with all passes, over the rate without that one."""
    from feedline.passes.order import default_passes

    active = {
        "imagenet": [
            "push_down",
            "fuse_maps",
            "fuse_decode_crop",
            "pointwise_table",
            "whole_chunks",
            "batch_in_place",
            "autotune",
        ],
        "photos": ["fuse_decode_crop", "pointwise_table", "autotune"],
        "small": ["push_down", "fuse_maps", "pointwise_table", "whole_chunks", "batch_in_place", "autotune"],
        "table": ["push_down", "autotune"],
        "records": ["push_down", "parse_by_chunk", "autotune"],
    }
    worth = {}
    for workload in (each for each in ARGS.workloads if each in active):
        entrants = (
            {"all": {}}
            | {name: {"disable": [name]} for name in active[workload]}
            | {"every pass": {"optimize": False}}
        )
        found = rates(
            workload, {name: ("feedline", {"passes": how}) for name, how in entrants.items()}, ARGS.rounds
        )
        worth[workload] = {name: f"{found['all'] / rate:.2f}" for name, rate in found.items()}
    names = [each.kind for each in default_passes() if any(each.kind in found for found in worth.values())]
    table(
        ["Speed-up from", *worth],
        [[name, *(found.get(name, "") for found in worth.values())] for name in [*names, "every pass"]],
    )


def part_error():
    """How far scaled_decode moves the pixels of the photos workload, before Normalize."""
    import numpy as np

    import feedline as fl
    from feedline import vision as v

    exact = fl.image_folder(ARGS.data / "photos").map([v.Decode(), v.Resize(256), v.CenterCrop(224)], "image")
    pairs = zip(exact, exact.with_passes(**SCALED["passes"]), strict=True)
    errors = np.abs([a["image"].astype(np.int16) - b["image"] for a, b in pairs])
    row = ["Levels of 255", f"{errors.mean():.1f}", f"{np.percentile(errors, 99):.0f}", str(errors.max())]
    table(["scaled_decode's error", "Mean", "99th percentile", "Largest"], [row])


def part_scaling():
    subprocess.run([sys.executable, HERE / "scaling.py", ARGS.data], check=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--data", type=Path, default=Path("build/benchmark-data"))
    parser.add_argument("--parts", default="rates,memory,first,gil,workers,passes,error,scaling")
    parser.add_argument("--workloads", type=lambda names: names.split(","), default=list(ENTRANTS))
    parser.add_argument("--without", type=lambda names: names.split(","), default=[], help="peers")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--variants", action="store_true", help="also plain kernels and scaled_decode")
    parser.add_argument("--chart", type=Path)
    ARGS = parser.parse_args()
    ENTRANTS = {name: [p for p in peers if p not in ARGS.without] for name, peers in ENTRANTS.items()}
    if not (ARGS.data / "gpt2.json").exists():
        subprocess.run([sys.executable, HERE / "make_data.py", ARGS.data], check=True)
    for part in ARGS.parts.split(","):
        globals()[f"part_{part}"]()
