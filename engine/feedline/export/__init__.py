"""Scripts from documents, with one generator per target."""

from __future__ import annotations

import os
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path

from feedline.document.building.built import choose_output
from feedline.document.model.graph import Document, output_name
from feedline.errors import DocumentError
from feedline.export.trainers import trainer_lines


@dataclass(frozen=True)
class Target:
    title: str
    module: str
    """It has `generate(document, outputs, script_path) -> str`, where `outputs` are Output nodes."""


TARGETS = {
    "python": Target("Feedline", "feedline.export.python"),
    "mindspore": Target("MindSpore", "feedline.export.mindspore"),
    "torch": Target("PyTorch", "feedline.export.torch"),
}


def export(
    document: Document,
    target: str,
    script_path: str | os.PathLike[str],
    output: str | None = None,
    trainer: str | None = None,
) -> str:
    """The text of a script for one Output, or all. Its default paths are relative to `script_path`.

    With a `trainer`, it ends with a `fit()` for that one. Nothing is written,
    and none of the document's code is run.
    """
    if target not in TARGETS:
        raise DocumentError(f"there is no target {target!r}. Choose from: {', '.join(TARGETS)}.")
    names = [output] if output is not None or not document.outputs else map(output_name, document.outputs)
    outputs = [choose_output(document, name) for name in names]
    text: str = import_module(TARGETS[target].module).generate(document, outputs, Path(script_path))
    return text if trainer is None else f"{text}\n\n{trainer_lines(document, outputs, target, trainer)}"
