"""Where Feedline keeps what it can make again."""

from __future__ import annotations

import os
from pathlib import Path


def cache_folder(name: str) -> Path:
    if chosen := os.environ.get("FEEDLINE_CACHE"):
        return Path(chosen, name)
    from platformdirs import user_cache_path

    return user_cache_path("feedline", appauthor=False) / name
