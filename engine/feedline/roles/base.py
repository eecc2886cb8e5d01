"""The base of roles, and their registry."""

from __future__ import annotations

import pkgutil
from collections.abc import Mapping
from functools import cache
from importlib import import_module
from typing import Any, ClassVar, Protocol, TypeVar

from feedline._plugins import load_plugins
from feedline.data import Array, TensorSpec

T = TypeVar("T")


class Motion(Protocol):
    """What a geometric transform does to one image. Places are in pixels: the image spans 0, 0 to w, h."""

    @property
    def size_before(self) -> tuple[int, int]:
        """Height and width."""

    @property
    def size_after(self) -> tuple[int, int]: ...

    @property
    def mirrors(self) -> bool:
        """Whether left and right change places."""

    @property
    def crops(self) -> bool:
        """Whether parts of the image may be lost."""

    def points(self, xy: Array) -> Array:
        """Where points of the shape (..., 2) land, as float64."""

    def shows(self, xy: Array) -> Array:
        """For each of these points, given as they were before, whether it is still in the image."""

    def boxes(self, corners: Array) -> Array:
        """The upright boxes around moved ones of the shape (n, 4), as float64, clipped if it crops."""

    def classes(self, pixels: Array, outside: int = 0) -> Array:
        """An HW or HWC array moved without blending values. New pixels hold `outside`."""


class Role:
    """`class Points(Role, name="points")` declares the role of columns whose spec has that name.

    This base is the role of a column that has none: it stacks, pads with 0, and stays where it is.
    """

    name: ClassVar[str | None] = None

    is_image: ClassVar[bool] = False
    """Pixels of colour, which annotations lie on."""
    is_file: ClassVar[bool] = False
    """The bytes of a file, still to be decoded."""
    is_mask: ClassVar[bool] = False
    """A class for each pixel."""
    is_label: ClassVar[bool] = False
    """What a model is to predict: a class of the row, or one for each object or token."""
    is_tokens: ClassVar[bool] = False
    """A sequence of tokens, as text or as ids."""

    is_list: ClassVar[bool] = False
    """Where its rows vary in shape, `batch` gives a TensorList in place of an error."""
    annotates: ClassVar[bool] = False
    """It lies on an image, so the editor lists it with the image, and geometry calls `moved`."""
    drops_objects: ClassVar[bool] = False
    """It has an entry per object, and `remains` says which of them a crop has left."""
    survives_code: ClassVar[bool] = True
    """A user's function most likely gives a column of the same role back."""
    class_noun: ClassVar[str] = "classes"
    """What its spec's `class_names` name."""

    def __init_subclass__(cls, name: str | None = None) -> None:
        if name is not None:
            cls.name = name
            declare(_ROLES, name, cls())

    @property
    def is_decoded_image(self) -> bool:
        return self.is_image and not self.is_file

    @property
    def is_image_file(self) -> bool:
        return self.is_image and self.is_file

    def pad_value(self, spec: TensorSpec) -> Any:
        """What a padded batch fills it with unless told otherwise. None for 0 or the empty string."""
        return spec.pad_value

    def is_per_object(self, spec: TensorSpec) -> bool:
        """Whether its first axis counts objects, so that it loses the entry of one that is dropped."""
        return self.drops_objects

    def moved_spec(self, spec: TensorSpec, height: int, width: int) -> TensorSpec:
        """The spec once the image has this size, -1 where it varies. A PlanError if it cannot be moved."""
        return spec

    def moved(self, value: Array, spec: TensorSpec, motion: Motion) -> Array:
        """One row's value, after `motion`. It must keep every object, and not change `value` in place."""
        return value

    def remains(self, moved: Array, spec: TensorSpec) -> Array:
        """For each object of a moved value, whether it is still there."""
        raise NotImplementedError(f"the role {self.name!r} sets drops_objects, so it must define remains().")


_ROLES: dict[str | None, Role] = {None: Role()}


def declare(registry: dict[Any, Any], name: str, entry: Any) -> None:
    """A plugin's entry does not displace a built-in one, whichever is imported first."""
    if name not in registry or not registry[name].__module__.startswith("feedline."):
        registry[name] = entry


@cache
def import_package(name: str) -> None:
    """Import each file of a package, which declares what it holds."""
    for module in pkgutil.iter_modules(import_module(name).__path__, f"{name}."):
        import_module(module.name)


def role_of(spec: TensorSpec) -> Role:
    """A role that nothing declares, as a file written with a plugin may name, is treated as none."""
    import_package("feedline.roles")
    if spec.role not in _ROLES:
        load_plugins()
    return _ROLES.get(spec.role) or _ROLES[None]


def entry_for(spec: TensorSpec, registry: Mapping[str, T]) -> T | None:
    """What is registered for the column's role, or else for the nearest role that it derives from."""
    names = (getattr(each, "name", "") for each in type(role_of(spec)).__mro__)
    return next((registry[name] for name in names if name in registry), None)


def role_names() -> list[str]:
    """Of Feedline's own roles and those of plugins."""
    import_package("feedline.roles")
    load_plugins()
    return sorted(name for name in _ROLES if name is not None)
