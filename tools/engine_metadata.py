"""Gives engine/pyproject.toml the project's own metadata, less what only the editor needs."""

import re
import tomllib
from pathlib import Path

from hatchling.metadata.plugin.interface import MetadataHookInterface

EDITOR_ONLY = {"matplotlib", "pygments", "pyside6-essentials", "qtawesome"}
FOR_DEVELOPERS = {"test", "bench", "dev"}


class FromTheProject(MetadataHookInterface):
    def update(self, metadata):
        project = tomllib.loads((Path(self.root).parent / "pyproject.toml").read_text("utf-8"))["project"]
        metadata.update({key: project[key] for key in ("version", "license", "requires-python", "scripts")})
        metadata["dependencies"] = [
            each
            for each in project["dependencies"]
            if re.match(r"[\w-]+", each)[0].lower() not in EDITOR_ONLY
        ]
        metadata["optional-dependencies"] = {
            name: [each.replace("feedline[", "feedline-engine[") for each in needs]
            for name, needs in project["optional-dependencies"].items()
            if name not in FOR_DEVELOPERS
        }
