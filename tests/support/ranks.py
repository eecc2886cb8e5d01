"""Running a script as two gloo ranks on loopback."""

import json
import os
import subprocess
import sys

SETTINGS = {
    "MASTER_ADDR": "127.0.0.1",
    "MASTER_PORT": "0",  # the ranks meet through a file, so the port is only there to be read
    "GLOO_SOCKET_IFNAME": "lo",
    "WORLD_SIZE": "2",
    "LOCAL_WORLD_SIZE": "2",
    "OMP_NUM_THREADS": "1",
    "CUDA_VISIBLE_DEVICES": "",
    "HF_HUB_OFFLINE": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
}


def on_two_ranks(script, folder, seconds):
    """What each rank wrote to RANK.json in the folder."""
    with (folder / "log").open("w") as log:
        running = [
            subprocess.Popen(
                [sys.executable, script, folder],
                env={**os.environ, **SETTINGS, "RANK": rank, "LOCAL_RANK": rank},
                stdout=log,
                stderr=log,
                cwd=folder,
            )
            for rank in "01"
        ]
    try:
        assert [rank.wait(seconds) for rank in running] == [0, 0], (folder / "log").read_text()[-6000:]
    finally:
        for rank in running:
            rank.kill()
    return [json.loads((folder / f"{rank}.json").read_text()) for rank in "01"]
