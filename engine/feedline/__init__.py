"""Feedline: input pipelines whose preview is, bit for bit, the batch in training."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING, Any

from feedline.data import Schema, TensorList, TensorSpec
from feedline.dataset import Dataset
from feedline.entry import concat, from_recipe, load, mix, source_function, zip
from feedline.errors import (
    DataError,
    DataWarning,
    DocumentError,
    FeedlineError,
    MissingExtraError,
    PlanError,
    StateError,
    UnknownLengthError,
)
from feedline.opening import open as open  # not in __all__, where `import *` would hide Python's own
from feedline.ops.execute import Execute
from feedline.passes import NodePass, Pass, TreePass
from feedline.plan.samplers import (
    DistributedSampler,
    PKSampler,
    RandomSampler,
    SequentialSampler,
    SubsetRandomSampler,
    SubsetSampler,
    WeightedRandomSampler,
)

if TYPE_CHECKING:
    from feedline import audio, text, transforms, vision  # noqa: F401

__version__ = "0.2.0"

_MODULES = ("audio", "roles", "text", "transforms", "views", "vision")
_SOURCES = (
    "arrays", "audio_folder", "cifar", "coco", "csv", "generator", "image_folder", "jsonl", "mindrecord",
    "mnist", "parquet", "text_lines", "tfrecord", "token_file", "voc", "webdataset", "yolo",
)  # fmt: skip

__all__ = [
    "DataError",
    "DataWarning",
    "Dataset",
    "DistributedSampler",
    "DocumentError",
    "Execute",
    "FeedlineError",
    "MissingExtraError",
    "NodePass",
    "PKSampler",
    "Pass",
    "PlanError",
    "RandomSampler",
    "Schema",
    "SequentialSampler",
    "StateError",
    "SubsetRandomSampler",
    "SubsetSampler",
    "TensorList",
    "TensorSpec",
    "TreePass",
    "UnknownLengthError",
    "WeightedRandomSampler",
    "concat",
    "from_recipe",
    "load",
    "mix",
    "zip",
]
__all__ += [*_MODULES, *_SOURCES]


def __getattr__(name: str) -> Any:
    """Sources and transform modules are imported on first use: most need a library that is slow to load."""
    from feedline.ops.op import DECLARED
    from feedline.plan import Source

    if name in _MODULES:
        return import_module(f"feedline.{name}")
    if name in _SOURCES:
        import_module(f"feedline.sources.{name}")
    elif not name.startswith("_") and name not in DECLARED and _is_no_module(name):
        import_module("feedline.registry").all_ops()  # it may be a plugin's source
    source = DECLARED.get(name)
    if source is None or not issubclass(source, Source):
        raise AttributeError(f"module 'feedline' has no attribute {name!r}")
    return globals().setdefault(name, source_function(source))


def __dir__() -> list[str]:
    return sorted([*__all__, "open"])


def _is_no_module(name: str) -> bool:
    """`from feedline import plan` asks for the attribute before it imports the module."""
    from importlib.util import find_spec

    return name.isidentifier() and find_spec(f"feedline.{name}") is None
