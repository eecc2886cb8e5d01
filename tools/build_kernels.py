"""Compiles engine/feedline/native. Installing does this; run the file itself after editing the C sources.

It follows $CC and $CFLAGS. Without a compiler the install goes on, and Feedline uses its plain kernels.
"""

import os
import runpy
import shlex
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

LIBRARY = runpy.run_path(str(Path(__file__).resolve().parents[1] / "engine/feedline/native/library.py"))
# Fused multiply-adds would round the scaling weights otherwise than OpenCV and Pillow do.
FLAGS = ["-O3", "-shared", "-fPIC", "-fvisibility=hidden", "-ffp-contract=off"]


def compile_into(folder: Path) -> Path:
    target = folder / LIBRARY["path"]().name
    for old in folder.glob("kernels-*.so"):
        old.unlink()
    compiler = shlex.split(f"{os.environ.get('CC', 'cc')} {os.environ.get('CFLAGS', '')}")
    sources = [source for source in LIBRARY["sources"]() if source.suffix == ".c"]
    subprocess.run([*compiler, *FLAGS, *sources, "-o", target, "-lm", "-ldl"], check=True)
    return target


if __name__ == "__main__":
    print(compile_into(LIBRARY["path"]().parent))
else:
    from hatchling.builders.hooks.plugin.interface import BuildHookInterface

    class CompileKernels(BuildHookInterface):
        def initialize(self, version: str, build_data: dict) -> None:
            self._scratch = tempfile.TemporaryDirectory()
            in_place = version == "editable"
            try:
                built = compile_into(LIBRARY["path"]().parent if in_place else Path(self._scratch.name))
            except (OSError, subprocess.CalledProcessError) as error:
                print(f"Feedline will use its plain kernels: {error}", file=sys.stderr)
                return
            if not in_place:
                build_data["force_include"][str(built)] = f"feedline/native/{built.name}"
                platform = sysconfig.get_platform().replace("-", "_").replace(".", "_")
                build_data.update(pure_python=False, tag=f"py3-none-{platform}")
