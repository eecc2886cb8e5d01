"""A folder of clips to log-mel batches: Feedline beside MindSpore and a PyTorch DataLoader.

    python tests/benchmarks/sound.py [--data DIR] [--rounds 5] [--format wav]

Each decodes 16 kHz clips of 2 to 6 seconds, pads or cuts them to 4, takes 80 mel bands every 10 ms, turns
them into decibels and makes shuffled batches of 32. They take turns, and their sums must agree.
MindSpore runs from $FEEDLINE_PEERS/mindspore, which needs soundfile.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

import numpy as np
import soundfile

RATE, LENGTH, N_FFT, HOP, MELS, BATCH, CLASSES = 16000, 64000, 400, 160, 80, 32, 8
WORKERS = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()


def make(folder, clips, ending):
    rng = np.random.default_rng(0)
    for number in range(clips):
        times = np.arange(int(rng.uniform(2, 6) * RATE)) / RATE
        tones = sum(np.sin(2 * np.pi * hertz * times) for hertz in rng.uniform(100, 4000, 3))
        file = folder / f"class{number % CLASSES}" / f"{number:05}.{ending}"
        file.parent.mkdir(parents=True, exist_ok=True)
        soundfile.write(file, 0.2 * tones + rng.normal(0, 0.02, len(times)), RATE)


class Clips:
    """For the peers, of which neither reads a folder of sounds itself."""

    def __init__(self, folder, finish=lambda samples: samples):
        self.files, self.finish = sorted(folder.glob("*/*")), finish

    def __len__(self):
        return len(self.files)

    def __getitem__(self, index):
        samples = soundfile.read(self.files[index], LENGTH, dtype="float32", fill_value=0)[0]
        return self.finish(samples[None]), np.array(int(self.files[index].parent.name[5:]))


def feedline(folder):
    import feedline as fl
    from feedline import audio

    mels = audio.MelSpectrogram(RATE, N_FFT, hop_length=HOP, n_mels=MELS)
    steps = [audio.Decode(), audio.RandomCropOrPad(LENGTH, from_start=True), mels, audio.AmplitudeToDB()]
    epochs = iter(fl.audio_folder(folder).shuffle().map(steps, "audio").batch(BATCH).epochs(-1))
    return lambda: ((batch["audio"], batch["label"]) for batch in next(epochs))


def mindspore(folder):
    from mindspore import dataset
    from mindspore.dataset import audio

    clips = dataset.GeneratorDataset(Clips(folder), ["audio", "label"], num_parallel_workers=WORKERS)
    steps = [audio.MelSpectrogram(RATE, N_FFT, hop_length=HOP, n_mels=MELS), audio.AmplitudeToDB()]
    batches = clips.map(steps, "audio", num_parallel_workers=WORKERS).batch(BATCH)
    iterator = batches.create_tuple_iterator(num_epochs=-1, output_numpy=True)
    return lambda: iterator


def pytorch(folder):
    """With the calls that torchaudio's MelSpectrogram and AmplitudeToDB make."""
    import torch

    peaks = 700 * (10 ** (torch.linspace(0, 2595 * np.log10(1 + RATE / 1400), MELS + 2) / 2595) - 1)
    offsets, widths = torch.linspace(0, RATE / 2, N_FFT // 2 + 1) - peaks[:, None], peaks.diff()[:, None]
    bank = torch.minimum(offsets[:-2] / widths[:-1], -offsets[2:] / widths[1:]).clamp(min=0)
    window = torch.hann_window(N_FFT)

    def log_mel(samples):
        spectra = torch.stft(torch.from_numpy(samples), N_FFT, HOP, window=window, return_complex=True)
        decibels = 10 * (bank @ spectra.abs().pow(2)).clamp(min=1e-10).log10()
        return decibels.clamp(min=decibels.max() - 80)

    loader = torch.utils.data.DataLoader(
        Clips(folder, log_mel), BATCH, shuffle=True, num_workers=WORKERS, persistent_workers=True
    )
    return lambda: loader


LOADERS = {"feedline": feedline, "pytorch": pytorch, "mindspore": mindspore}


def contest(name, folder, seconds=4):
    """The first epoch is checked, and the quickest of the later ones counts."""
    epoch, sums, clips, times = LOADERS[name](folder), np.zeros(CLASSES), 0, []
    for sounds, labels in epoch():
        assert tuple(sounds.shape[1:]) == (1, MELS, LENGTH // HOP + 1)
        np.add.at(sums, np.asarray(labels), np.asarray(sounds).mean(axis=(1, 2, 3), dtype=float))
        clips += len(labels)
    while not times or sum(times) < seconds:
        start = time.perf_counter()
        for _ in epoch():
            pass
        times.append(time.perf_counter() - start)
    print(json.dumps({"rate": clips / min(times), "sums": sums.tolist()}), flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path(tempfile.gettempdir(), "feedline-sounds"))
    parser.add_argument("--clips", type=int, default=1024)
    parser.add_argument("--format", default="wav", choices=["wav", "flac"])
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--loaders", default=",".join(LOADERS))
    parser.add_argument("--run", choices=LOADERS, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.run:
        return contest(args.run, args.data)
    if not (folder := args.data / f"{args.format}-{args.clips}").exists():
        make(folder, args.clips, args.format)
    found = {name: [] for name in args.loaders.split(",")}
    for _ in range(args.rounds):
        for name, results in found.items():
            own = Path(os.environ.get("FEEDLINE_PEERS", ".venv-peers"), "mindspore/bin/python")
            command = [
                own if name == "mindspore" else sys.executable,
                __file__,
                "--run",
                name,
                "--data",
                folder,
            ]
            results.append(json.loads(subprocess.check_output(command, text=True).splitlines()[-1]))
            np.testing.assert_allclose(results[-1]["sums"], next(iter(found.values()))[0]["sums"], rtol=1e-3)
    rates = {name: median(each["rate"] for each in results) for name, results in found.items()}
    print("| Loader | Clips a second | Feedline's lead |\n| --- | --- | --- |")
    for name, rate in rates.items():
        print(f"| {name} | {rate:,.0f} | {rates.get('feedline', rate) / rate:.2f} |")
    return None


if __name__ == "__main__":
    main()
