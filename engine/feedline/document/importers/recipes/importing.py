"""A recipe's steps, one by one, as Feedline's own transforms or as Foreign ones."""

from __future__ import annotations

import inspect
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from importlib import import_module
from typing import Any

from feedline.document.importers.recipes import albumentations_rules, torchvision_rules
from feedline.document.importers.recipes.chain import Chain, NoCounterpart, require, sometimes
from feedline.document.importers.recipes.excerpts import code_for
from feedline.errors import DataWarning, PlanError
from feedline.ops import Transform
from feedline.ops.compose import Compose
from feedline.ops.function import is_foreign
from feedline.ops.stored_function import StoredFunction
from feedline.transforms.foreign.parsing import Found, Written, read_text, unknowns_in
from feedline.transforms.foreign.parts import ALBUMENTATIONS, MAKE_TENSORS, TIMM, V1, V2, Part, part_of
from feedline.transforms.foreign.transform import Foreign
from feedline.transforms.generic.choosing import RandomChoice, RandomOrder

_RULES = {
    V1: torchvision_rules.RULES,
    V2: torchvision_rules.RULES,
    TIMM: torchvision_rules.TIMM_RULES,
    ALBUMENTATIONS: albumentations_rules.RULES,
}
_MODULES = {V1: "torchvision.transforms", V2: "torchvision.transforms.v2", ALBUMENTATIONS: "albumentations"}
_BOX_LIMITS = ("min_area", "min_visibility", "min_width", "min_height", "max_accept_ratio")


@dataclass
class Imported:
    transforms: list[Transform] = field(default_factory=list)
    foreign: list[str] = field(default_factory=list)
    """Each step that has no counterpart, with the reason."""
    unknown: list[str] = field(default_factory=list)
    """What the text gives no value for."""
    assumed: dict[str, Any] = field(default_factory=dict)

    @property
    def assumption(self) -> str:
        taken = ", ".join(f"{name} = {value!r}" for name, value in self.assumed.items())
        return taken and f"The recipe's defaults were taken: {taken}."


def from_recipe(recipe: Any, name: str | None = None, keep_foreign: bool = False) -> list[Transform]:
    try:
        imported = _of_text(recipe, name) if isinstance(recipe, str) else convert(_of_object(recipe))
        if imported.unknown:
            raise PlanError(no_value(imported.unknown))
        if imported.foreign and not keep_foreign:
            raise PlanError(
                f"Feedline has no counterpart for {'; '.join(imported.foreign)}. "
                "Pass keep_foreign=True to run such steps in their own library, as Foreign transforms."
            )
    except PlanError as error:
        raise error.at("from_recipe") from None
    if imported.foreign:
        warnings.warn(f"These steps stay foreign: {'; '.join(imported.foreign)}.", DataWarning, stacklevel=3)
    if imported.assumed:
        warnings.warn(imported.assumption, DataWarning, stacklevel=3)
    return imported.transforms


def no_value(unknown: Sequence[str]) -> str:
    return (
        f"the text does not show the value of {', '.join(dict.fromkeys(unknown))}. "
        "Write the value in its place, or assign it above the recipe."
    )


def _of_object(recipe: Any) -> Part:
    steps = list(recipe) if isinstance(recipe, list | tuple) else [recipe]
    if not any(map(is_foreign, steps)):
        raise PlanError(
            f"it takes a torchvision, timm or Albumentations transform, or its source text, not {recipe!r}."
        )
    parts = [part_of(each) for each in steps]
    library = next((each.library for each in parts if each.library in _MODULES), V1)
    return parts[0] if len(parts) == 1 else Part(library, "Compose", (parts,))


def _of_text(text: str, name: str | None) -> Imported:
    found = read_text(text)
    if not found.recipes:
        raise PlanError("the text holds no transform of torchvision, timm or Albumentations.")
    if name not in found.recipes and (name is not None or len(found.recipes) > 1):
        raise PlanError(f"choose a recipe with name=, out of: {', '.join(map(repr, found.recipes))}.")
    return convert(found.recipes[name or next(iter(found.recipes))], found)


def recipes_in(text: str) -> dict[str, Imported]:
    found = read_text(text)
    return {name: convert(recipe, found) for name, recipe in found.recipes.items()}


def convert(recipe: Part, found: Found | None = None) -> Imported:
    """`found` is the text that the recipe is from, if any."""
    conversion = _Conversion(recipe, found)
    first = next((each.name for each in recipe.leaves() if each.name in _STARTS), "")
    chain = Chain(is_tensor=recipe.takes_tensors, owes_chw=first in ("ToDtype", "ConvertImageDtype"))
    conversion.imported.transforms = [*conversion.steps([recipe], chain), *chain.settle()]
    for part in recipe.walk():
        conversion.imported.assumed |= part.origin.assumed if isinstance(part.origin, Written) else {}
    return conversion.imported


_STARTS = (*MAKE_TENSORS, "ToPILImage", "Normalize", "ToDtype", "ConvertImageDtype")


class _Conversion:
    def __init__(self, recipe: Part, found: Found | None) -> None:
        self.imported = Imported()
        self._found = found
        self._library = recipe.library if recipe.library in _MODULES else V1

    def steps(self, parts: Sequence[Part], chain: Chain) -> list[Transform]:
        """Neighbours that stay foreign share one transform, and so one trip to a worker."""
        made: list[Transform] = []
        kept: list[Part] = []
        parts = _flattened(parts)
        for position, part in enumerate(parts):
            trial = replace(chain)
            try:
                is_last = position == len(parts) - 1
                require(
                    is_last or part.name not in ("FiveCrop", "TenCrop"), "ahead of code that takes a tuple"
                )
                native = self._native(part, trial)
            except NoCounterpart as error:
                self.imported.foreign.append(f"{part.name} {error}".strip())
                made += chain.settle()
                kept.append(part)
                chain.is_tensor |= any(each.name in MAKE_TENSORS for each in part.leaves())
                continue
            made += [*self._foreign(kept), *native]
            kept = []
            vars(chain).update(vars(trial))
        return made + self._foreign(kept)

    def _native(self, part: Part, chain: Chain) -> list[Transform]:
        require(part.library, "")
        own = [value for value in (*part.args, *part.kwargs.values()) if not _is_steps(value, part)]
        if unknown := unknowns_in(own):
            self.imported.unknown += unknown
            raise NoCounterpart(f"(with {', '.join(unknown)})")
        if part.children is not None:
            return self._container(part, part.children, chain)
        rule = _RULES[str(part.library)].get(part.name)
        require(rule, "")
        assert rule is not None
        taken = inspect.signature(rule).parameters
        given = {name: v for name, v in part.kwargs.items() if name in taken or name not in part.defaults}
        if given.pop("always_apply", False):
            given["p"] = 1.0
        odd = [name for name in given if name not in taken and given[name] not in (None, 0, (0,))]
        require(not odd, f"(with {', '.join(odd)})")
        try:
            made = rule(chain, *part.args, **{name: v for name, v in given.items() if name in taken})
        except NoCounterpart as error:
            raise NoCounterpart(f"({error})") from None
        except PlanError as error:
            raise NoCounterpart(f"({error.reason.rstrip('.')})") from None
        except (TypeError, ValueError, LookupError, ArithmeticError):
            raise NoCounterpart("(with these arguments)") from None
        return [t for each in made for t in (self._native(each, chain) if isinstance(each, Part) else [each])]

    def _container(self, part: Part, children: list[Part], chain: Chain) -> list[Transform]:
        is_theirs = part.library == ALBUMENTATIONS
        chance = _given_chance(part)
        usual = 1 if part.name == "Compose" else 0.5
        before, reported = replace(chain), len(self.imported.foreign)
        try:
            # Albumentations' RandomOrder is a SomeOf: it applies only `n` of its steps.
            require(not (is_theirs and part.name in ("SomeOf", "RandomOrder")), "")
            is_weighted = part.name == "RandomChoice" and isinstance(chance, list | tuple)
            numbers = chance if is_weighted else [0 if chance is None else chance]
            require(all(isinstance(each, int | float) for each in numbers), "(with these arguments)")
            require(not _box_limits(part), f"(with {', '.join(_box_limits(part))})")
            if part.name in ("RandomChoice", "OneOf", "RandomOrder"):
                weights = [_chance_of(each) for each in children] if is_theirs else numbers
                require(all(each == weights[0] for each in weights), "(with unequal chances)")
                forced = [
                    replace(each, kwargs={**each.kwargs, "p": 1.0}) if is_theirs else each
                    for each in children
                ]
                branches = [self.steps([each], chain) for each in forced]
                require(all(branches), "(with a choice that does nothing)")
                inner = [each[0] if len(each) == 1 else Compose(each) for each in branches]
                made: list[Transform] = [(RandomOrder if part.name == "RandomOrder" else RandomChoice)(inner)]
                chance = chance if is_theirs else 1
            else:
                made = self.steps(children, chain)
            require(
                len(self.imported.foreign) == reported,
                f"(with {', '.join(self.imported.foreign[reported:])})",
            )
            require(chain == before, "(which changes the pixels' form by chance)")
        finally:
            del self.imported.foreign[reported:]
        return sometimes(usual if chance is None else chance, *made)

    def _foreign(self, parts: list[Part]) -> list[Transform]:
        if not parts:
            return []
        library = next((each.library for each in parts if each.library in _MODULES), self._library)
        module = _MODULES[str(library)]
        is_whole = len(parts) == 1 and parts[0].library is not None
        if self._found is not None:
            return [Foreign(StoredFunction(code_for(parts, None if is_whole else module, self._found)))]
        things = [each.origin for each in parts]
        return [Foreign(things[0] if is_whole else import_module(module).Compose(things))]


def _given_chance(container: Part) -> Any:
    place = 4 if container.name == "Compose" else 1
    return container.kwargs.get("p", container.args[place] if len(container.args) > place else None)


def _flattened(parts: Sequence[Part]) -> list[Part]:
    def is_plain(part: Part) -> bool:
        return part.name == "Compose" and _given_chance(part) in (None, 1) and not _box_limits(part)

    groups = (_flattened(p.children) if p.children is not None and is_plain(p) else [p] for p in parts)
    return [part for group in groups for part in group]


def _is_steps(value: Any, part: Part) -> bool:
    return part.children is not None and isinstance(value, list | tuple) and list(value) == part.children


def _box_limits(part: Part) -> list[str]:
    """The settings of an Albumentations Compose by which it drops boxes."""
    if part.library != ALBUMENTATIONS or part.name != "Compose":
        return []
    boxes = part.kwargs.get("bbox_params", part.args[1] if len(part.args) > 1 else None)
    if isinstance(boxes, Part):
        boxes = {**dict(zip(_BOX_LIMITS, boxes.args[2:], strict=False)), **boxes.kwargs}
    settings = boxes if isinstance(boxes, dict) else getattr(boxes, "__dict__", {})
    return [name for name in _BOX_LIMITS if settings.get(name)]


def _chance_of(part: Part) -> Any:
    rule = albumentations_rules.RULES.get(part.name)
    usual = inspect.signature(rule).parameters["p"].default if rule else 0.5
    return part.kwargs.get("p", usual)
