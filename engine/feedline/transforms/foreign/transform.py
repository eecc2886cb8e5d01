"""The transform that holds another library's."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

from feedline.data import Column, TensorSpec
from feedline.errors import PlanError
from feedline.ops import Dice, Draws, param
from feedline.ops.function import PURE_HELP, UserCode, is_foreign, loaded
from feedline.transforms.foreign import effects
from feedline.transforms.foreign.parts import ALBUMENTATIONS, TIMM, V1, Part, family_of, part_of, settings_of

_STARTER = """from torchvision.transforms import v2

v2.RandomPhotometricDistort()
"""
_MOVABLE = (None, "image", "mask", "boxes", "keypoints", "instances", "other")


class _MayMove:
    """Asked of the class, as the palette does, it may."""

    def __get__(self, transform: Foreign | None, owner: type) -> Any:
        return transform is None or effects.may_move(transform.part)


class Foreign(UserCode):
    """Apply a transform of torchvision, timm or Albumentations.

    It gets each column in the form that its library wants for that role, and runs in worker processes, where
    every generator that it could draw from is seeded for each row.
    """

    category = "Python"

    function: Callable[..., Any] = param("The transform, such as a Compose.", initial=_STARTER)
    pure: bool = param(f"For steps of your own inside it. {PURE_HELP}", default=False)

    accepts = ("image",)
    geometric = _MayMove()

    @cached_property
    def part(self) -> Part:
        """What it is made of. Of stored code, that is as much as the text shows."""
        from feedline.transforms.foreign.parsing import part_of_code

        source = getattr(self.function, "source", None)
        return part_of_code(source) if isinstance(source, str) else part_of(self.function)

    @cached_property
    def is_random(self) -> bool:
        return effects.may_draw(self.part)

    @property
    def is_unsure(self) -> bool:
        """Whether it counts as random although the object that its code builds may be known not to be."""
        return self.is_random and not any("Random" in each.name for each in self.part.walk() if each.library)

    @property
    def is_pure(self) -> bool:
        return self.pure or effects.is_all_library(self.part)

    @property
    def wants_process(self) -> bool:
        return True

    @property
    def slow_to_load(self) -> object:
        return self.function

    def output_count(self, inputs: int) -> int | None:
        return inputs

    def infer(self, specs: Sequence[TensorSpec]) -> list[TensorSpec]:
        from feedline.transforms.foreign.samples import ONE_IMAGE_ONLY, kinds_of
        from feedline.transforms.vision.images import not_an_image

        kinds = kinds_of(specs)
        if problem := next(
            (p for k, s in zip(kinds, specs, strict=True) if k == "image" and (p := not_an_image(s))), ""
        ):
            raise PlanError(problem)
        if not {"image", "mask", None} & set(kinds):
            raise PlanError(not_an_image(specs[0]) or "it needs an image. Choose the image's column.")
        if odd := [kind for kind in kinds if kind not in _MOVABLE]:
            raise PlanError(f"no other library knows how to move {odd[0]!r}. Use Feedline's own transforms.")
        if any(spec.box_format for spec in specs):
            raise PlanError("it takes boxes as x1, y1, x2, y2 in pixels. Put ConvertBoxes after it.")
        moving = len([kind for kind in kinds if kind not in (None, "other")])
        is_single = self.part.library in (V1, TIMM) and any(
            s.library in (V1, TIMM) for s in self.part.leaves()
        )
        if moving > 1 and is_single:
            raise PlanError(ONE_IMAGE_ONLY)
        has_lists = bool({"boxes", "keypoints", "instances"} & set(kinds))
        if specs[0].ragged or (specs[0].batch_dims and (has_lists or self.part.library == ALBUMENTATIONS)):
            raise PlanError("it takes one row at a time here. Move it ahead of the batch.")
        return [effects.spec_after(self.part, s, k, has_lists) for s, k in zip(specs, kinds, strict=True)]

    def draw(self, dice: Dice, columns: Sequence[Column], specs: Sequence[TensorSpec]) -> Draws:
        return {"seed": dice.bits()}

    def apply(self, values: Sequence[Any], draw: Draws, specs: Sequence[TensorSpec]) -> Sequence[Any]:
        from feedline.transforms.foreign.samples import caller_for, kinds_of
        from feedline.transforms.foreign.seeding import seeded

        key = tuple(kinds_of(specs, values))
        if key not in self._callers:
            self._callers[key] = caller_for(self._thing, specs, values)
        with seeded(int(draw.get("seed", 0)), self._callers[key].generators):
            return self._callers[key](values, specs)  # type: ignore[no-any-return]

    def identity(self) -> list[Any]:
        """The same for a live object as for the code that builds it, so that they share resume states."""
        stream = self.stream if effects.may_draw(part_of(self._thing)) else None
        return [family_of(self._thing), settings_of(self._thing), stream]

    def as_digested(self, arguments: dict[str, Any]) -> list[Any]:
        """As release 0.1 had it. Albumentations' objects hold generators, which differ from run to run."""
        if is_foreign(self.function) and self.part.library == ALBUMENTATIONS:
            arguments = {**arguments, "function": settings_of(self.function)}
        return ["Python", arguments]

    @cached_property
    def _thing(self) -> Any:
        os.environ.setdefault("NO_ALBUMENTATIONS_UPDATE", "1")  # or importing it would ask a server
        return loaded(self.function)

    @cached_property
    def _callers(self) -> dict[tuple[str | None, ...], Any]:
        return {}

    @property
    def step_names(self) -> str:
        return ", ".join(each.name for each in self.part.leaves())

    def __repr__(self) -> str:
        return f"{self.kind}({self.step_names})"
