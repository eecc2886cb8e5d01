"""`python -m feedline_studio [FILE]`."""

import argparse
import sys
from pathlib import Path

from feedline_studio.launch import launch

if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        prog="python -m feedline_studio", description="Open the Feedline editor."
    )
    parser.add_argument("file", nargs="?", type=Path, help="a .feedline file, or MindSpore's serialized JSON")
    parser.add_argument("--trust", action="store_true", help="let the Python code in the file run")
    arguments = parser.parse_args()
    sys.exit(launch(arguments.file, arguments.trust))
