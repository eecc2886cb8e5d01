"""What another library's transform is made of. A live object and its source text give the same tree."""

from __future__ import annotations

import inspect
import random
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from enum import Enum
from typing import Any

import numpy as np

from feedline.ops.function import FOREIGN_PACKAGES, is_foreign

V1, V2, TIMM, ALBUMENTATIONS = "torchvision", "torchvision.v2", "timm", "albumentations"
CONTAINERS = ("Compose", "Sequential", "RandomApply", "RandomChoice", "RandomOrder", "OneOf", "SomeOf")
MAKE_TENSORS = ("ToTensor", "PILToTensor", "ToImage", "MaybeToTensor", "MaybePILToTensor", "ToTensorV2")
_NEED_TENSORS = (
    *("Normalize", "ConvertImageDtype", "ToDtype", "RandomErasing", "GaussianNoise"),
    *("LinearTransformation", "ToPILImage"),
)
_NOT_SETTINGS = ("params", "training", "seed", "check_each_transform")


@dataclass(frozen=True)
class Part:
    """One constructor call. An enum member or a dtype among its arguments is its name in lower case."""

    library: str | None
    """None for the user's own code."""
    name: str
    args: tuple[Any, ...] = ()
    kwargs: Mapping[str, Any] = field(default_factory=dict)
    defaults: frozenset[str] = frozenset()
    """Those of `kwargs` that have their default value."""
    origin: Any = field(default=None, compare=False)
    """The object, or the expression, that it was read from."""

    @property
    def children(self) -> list[Part] | None:
        """The steps of a container."""
        if self.library is None or self.name not in CONTAINERS:
            return None
        inner = self.kwargs.get("transforms", self.args[0] if self.args else None)
        inner = self.args if isinstance(inner, Part) else inner
        is_known = isinstance(inner, list | tuple) and all(isinstance(each, Part) for each in inner)
        return list(inner) if is_known else None

    def walk(self) -> Iterator[Part]:
        yield self
        for child in self.children or ():
            yield from child.walk()

    def leaves(self) -> list[Part]:
        return [each for each in self.walk() if each.children is None]

    @property
    def takes_tensors(self) -> bool:
        """Whether it was written for tensors, since it needs one before it makes one."""
        steps = (each for each in self.leaves() if each.library not in (None, ALBUMENTATIONS))
        return next((s.name for s in steps if s.name in MAKE_TENSORS + _NEED_TENSORS), "") in _NEED_TENSORS


def library_of(module: str) -> str | None:
    if module.startswith("torchvision.transforms.v2"):
        return V2
    package = module.partition(".")[0]
    return package if package in FOREIGN_PACKAGES else None


def family_of(thing: Any) -> str:
    """How an object is called: as Albumentations, as v2 with boxes and masks, or with one image."""
    libraries = {library_of(kind.__module__) for kind in type(thing).__mro__}
    steps = part_of(thing).children or []
    if ALBUMENTATIONS in libraries:
        return ALBUMENTATIONS
    is_v2 = V2 in libraries or (len(steps) > 0 and all(step.library == V2 for step in steps))
    return V2 if is_v2 else V1


def part_of(thing: Any) -> Part:
    kind = type(thing)
    if kind.__module__.startswith("torch.nn.") and kind.__name__ == "Sequential":
        return Part(V1, "Compose", ([part_of(each) for each in thing],), origin=thing)
    if (library := library_of(kind.__module__)) is None or not is_foreign(thing):
        return Part(None, getattr(thing, "__name__", kind.__name__), origin=thing)
    given, defaults = arguments_of(thing)
    kwargs = {name: _plain(value) for name, value in given.items()}
    if "transforms" in given:
        kwargs["transforms"] = [part_of(each) for each in given["transforms"]]
    return Part(library, kind.__name__, (), kwargs, defaults, thing)


def arguments_of(thing: Any) -> tuple[dict[str, Any], frozenset[str]]:
    """What its constructor was given, as far as its attributes show, and which of that is a default."""
    declared = list(inspect.signature(type(thing).__init__).parameters.values())[1:]
    known = {each.name: getattr(thing, each.name) for each in declared if hasattr(thing, each.name)}
    for key, name in (("bboxes", "bbox_params"), ("keypoints", "keypoint_params")):
        if any(each.name == name for each in declared) and key in thing.processors:
            known[name] = thing.processors[key].params
    if library_of(type(thing).__module__) == TIMM:
        known |= _timm_arguments(thing)
    elif type(thing).__name__ == "ColorJitter":  # it keeps "no change" as None
        known = {name: value for name, value in known.items() if value is not None}
    elif type(thing).__name__ == "ImageClassification":
        known |= {name: known[name][0] for name in ("crop_size", "resize_size")}
    elif type(thing).__name__ == "ShiftScaleRotate":
        known["scale_limit"] = tuple(round(each - 1, 12) for each in thing.scale["x"])
        known["rotate_limit"] = thing.rotate
        known.pop("shift_limit", None)
    same = (each.name for each in declared if _is_default(known.get(each.name), each.default))
    return known, frozenset(same) & frozenset(known)


def _timm_arguments(thing: Any) -> dict[str, Any]:
    """Those that timm keeps in another form than it takes."""
    if hasattr(thing, "log_aspect_ratio"):
        least, most = (round(float(np.exp(each)), 12) for each in thing.log_aspect_ratio)
        is_even = abs(least * most - 1) < 1e-9
        return {"min_aspect": least, "max_aspect": None if is_even else most}
    if hasattr(thing, "interpolation"):
        mode = thing.interpolation
        return {"interpolation": "random" if isinstance(mode, tuple) else _plain(mode)}
    return {}


def _is_default(value: Any, default: Any) -> bool:
    value, default = _plain(value), _plain(default)
    return bool(value == default or (default is None and value == {}))


def _plain(value: Any) -> Any:
    if isinstance(value, Enum):
        return value.name.lower()
    if type(value).__module__ == "torch" and type(value).__name__ == "dtype":
        return str(value).removeprefix("torch.")
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, list | tuple):
        return tuple(map(_plain, value))
    if isinstance(value, Mapping):
        return {getattr(key, "__name__", key): _plain(item) for key, item in value.items()}
    return part_of(value) if is_foreign(value) else value


def is_generator(value: Any) -> bool:
    is_torch = type(value).__name__ == "Generator" and type(value).__module__.startswith("torch")
    return is_torch or isinstance(value, random.Random | np.random.Generator | np.random.RandomState)


def settings_of(value: Any) -> Any:
    """All that decides what an object does, as nested tuples. The user's own code stays as it is."""
    if isinstance(value, list | tuple):
        return tuple(map(settings_of, value))
    if isinstance(value, Mapping):
        return tuple((getattr(key, "__name__", key), settings_of(item)) for key, item in value.items())
    kind = type(value)
    if inspect.isfunction(value) and library_of(value.__module__):
        return value.__name__
    if isinstance(value, Enum) or not hasattr(value, "__dict__") or hasattr(value, "tolist"):
        return _plain(value)
    if kind.__name__ in ("Sequential", "ModuleList") and kind.__module__.startswith("torch.nn."):
        return settings_of(list(value))
    if library_of(kind.__module__) is None:
        return value
    if kind.__name__.endswith("Processor"):  # the rest of it is left over from the latest call
        return settings_of(value.params)
    held = {**vars(value), **getattr(value, "_modules", {})}
    if kind.__name__ != "Compose":  # Albumentations hands these down to each step
        held.pop("processors", None)
    names = sorted(
        n for n, v in held.items() if n[0] != "_" and n not in _NOT_SETTINGS and not is_generator(v)
    )
    return library_of(kind.__module__), kind.__name__, settings_of({name: held[name] for name in names})
