"""What an editor must know of the engine's machine: its folders and its plugins."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

import feedline
from feedline.service.plugins import Plugins
from feedline.service.request import FileRequest

_EXAMPLES = ("feedline_studio/assets/examples", "../assets/examples")
"""From the folder that holds this package: where an install has them, and where a checkout does."""


@dataclass(frozen=True)
class Machine:
    home: Path
    working_folder: Path
    examples: Path | None
    plugins: Plugins


@dataclass(frozen=True)
class DescribeMachine(FileRequest[Machine]):
    def perform(self) -> Machine:
        places = ((Path(feedline.__file__).parents[1] / each).resolve() for each in _EXAMPLES)
        return Machine(Path.home(), Path.cwd(), next(filter(Path.is_dir, places), None), Plugins.installed())
