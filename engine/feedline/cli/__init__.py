"""The `feedline` command."""

from __future__ import annotations

import os
import sys
from collections.abc import Sequence

__all__ = ["main"]


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command, and return its exit code."""
    if sys.stdout is None:  # pythonw has no console
        sys.stdout = sys.stderr = open(os.devnull, "w", encoding="utf-8")  # noqa: PTH123, SIM115
    try:
        from feedline.cli.commands import app, with_command

        app(with_command(sys.argv[1:] if arguments is None else arguments), prog_name="feedline")
    except KeyboardInterrupt:  # while typer is still loading
        return 130
    except SystemExit as end:
        return int(end.code or 0)
    except Exception as error:  # Python's own exit code, 1, would pass for a finding
        if sys.flags.dev_mode:
            raise
        print(f"feedline: a bug: {error!r}. Set PYTHONDEVMODE=1 to see its traceback.", file=sys.stderr)
        return 70
    return 0
