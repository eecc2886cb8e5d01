"""An image that is moved while its boxes, points or masks stay where they were."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

from feedline.checks import fixes
from feedline.checks.checked_pipeline import CheckedPipeline, leaves, settings, step_of
from feedline.checks.finding import Finding, Fix, Mistake, listed, name_of
from feedline.data import Schema, TensorSpec
from feedline.document.building.columns import automatic_columns
from feedline.errors import PlanError
from feedline.ops.function import Python
from feedline.plan import Concat, FlatMap, Map, Mix, Node, Rename
from feedline.roles import role_of
from feedline.roles.annotations import annotation_columns
from feedline.roles.names import may_be_boxes, may_be_points

LEFT_BEHIND = Mistake(
    "geometry-leaves-annotations",
    "The boxes, points or masks no longer lie on their objects, so the model is taught the wrong places.",
)
_LOOKS = ("interpolation", "resample", "fill_value", "padding_mode")
"""Parameters that change how pixels look, and not where they go."""


@dataclass(frozen=True)
class _Track:
    """What has moved a column."""

    moves: tuple[Map, ...] = ()
    is_known: bool = True
    """False once a user's function has had it, which may move it by hand."""


def annotations_left_behind(checked: CheckedPipeline) -> Iterator[Finding]:
    tracks: dict[int, dict[str, _Track]] = {}
    left: dict[int, tuple[Map, dict[str, _Track]]] = {}
    joined = {id(child) for node in checked.nodes if isinstance(node, Concat | Mix) for child in node.inputs}
    for node in checked.nodes:
        tracks[id(node)] = _tracked(node, [tracks[id(child)] for child in node.inputs])
        if node is checked.plan or id(node) in joined:
            for name, missed in _missed(node.schema, tracks[id(node)]):
                for move in missed:
                    left.setdefault(id(move), (move, {}))[1][name] = tracks[id(node)][name]
    for move, columns in left.values():
        message = f"{name_of(move)} moves {step_of(move).columns[0]!r} and not {listed(map(repr, columns))}."
        schema = move.input.schema
        if points := [name for name in columns if name in schema and may_be_points(name, schema[name])]:
            advice = f"Give {listed(map(repr, points))} the role keypoints with with_roles, then list it too."
            yield LEFT_BEHIND.at(move, f"{message} {advice}")
            continue
        fix = _fix(move, columns)
        yield LEFT_BEHIND.at(move, message if fix else f"{message} Apply it to them all at once.", fix)
    for node in checked.nodes:
        if isinstance(node, Map) and id(node) not in left:
            yield from _labels_left_behind(node, checked.plan.schema)


def _labels_left_behind(move: Map, delivered: Schema) -> Iterator[Finding]:
    step, schema = step_of(move), move.input.schema
    drops = any(getattr(part, "loses_boxes", False) for part in leaves(step.transform))
    if drops and any(role_of(schema[name]).drops_objects for name in step.columns):
        usual = [name for name in annotation_columns(schema) if _is_of_objects(schema[name])]
        if left := [name for name in usual if name not in step.columns and name in delivered]:
            message = f"{name_of(move)} may drop boxes, and not their entries in {listed(map(repr, left))}."
            yield LEFT_BEHIND.at(move, message, _fix(move, dict.fromkeys(left, _Track())))


def _tracked(node: Node, inputs: list[dict[str, _Track]]) -> dict[str, _Track]:
    if isinstance(node, Concat | Mix):  # each input has been judged by itself
        inputs = []
    before = {name: track for each in inputs for name, track in each.items()}
    if isinstance(node, Rename):
        before = {node.names.get(name, name): track for name, track in before.items()}
    elif isinstance(node, FlatMap):
        before |= dict.fromkeys(node.written, _Track(is_known=False))
    elif isinstance(node, Map):
        step = step_of(node)
        parts, given = leaves(step.transform), [before[name] for name in step.columns]
        move = (node,) if any(part.geometric for part in parts) else ()
        is_known = not any(isinstance(part, Python) for part in parts)
        given = given if len(given) == len(step.written) else given[:1] * len(step.written)
        for name, track in zip(step.written, given, strict=True):
            before[name] = _Track(track.moves + move, track.is_known and is_known)
    return {name: before.get(name, _Track()) for name in node.schema}


def _missed(schema: Schema, tracks: Mapping[str, _Track]) -> Iterator[tuple[str, list[Map]]]:
    """For each annotation, the moves that it lacks to match the nearest image."""
    images = [
        tracks[name]
        for name, spec in schema.items()
        if not _annotates(name, spec)
        and (role_of(spec).is_decoded_image or (spec.role is None and tracks[name].moves))
    ]
    for name, spec in schema.items():
        if images and _annotates(name, spec) and tracks[name].is_known:
            own = [_effect(move) for move in tracks[name].moves]
            yield name, min(([m for m in image.moves if _effect(m) not in own] for image in images), key=len)


def _annotates(name: str, spec: TensorSpec) -> bool:
    if spec.role is None:
        return name in ("mask", "masks") or may_be_boxes(name, spec) or may_be_points(name, spec)
    return role_of(spec).annotates


def _is_of_objects(spec: TensorSpec) -> bool:
    return role_of(spec).is_label or role_of(spec).is_per_object(spec)


def _effect(move: Map) -> Any:
    return settings(step_of(move).transform, *_LOOKS)


def _fix(move: Map, left: Mapping[str, _Track]) -> Fix | None:
    step, schema = step_of(move), move.input.schema
    usual = [name for name in automatic_columns(step.transform, schema)[1:] if name not in step.columns]
    added = [name for name in left if name in schema]
    if len(added) < len(left):  # renamed later, or in another branch
        added = [name for name in usual if _annotates(name, schema[name])]
    if len(added) < len(left):
        return None
    if any(role_of(schema[name]).drops_objects for name in added):
        added += [name for name in usual if _is_of_objects(schema[name]) and name not in added]
    columns, outputs = (*step.columns, *added), (*step.outputs, *added) if step.outputs else ()
    try:
        replace(step, columns=columns, outputs=outputs).infer(schema)
    except PlanError:
        return None
    # A twin that moved the annotation by itself, with draws of its own, would now move it a second time.
    twins = {
        twin.origin
        for track in left.values()
        for twin in track.moves
        if name_of(twin) == step.name and set(step_of(twin).columns) <= set(added)
    }
    params = {"columns": list(columns), **({"output_columns": list(outputs)} if outputs else {})}
    steps = [fixes.setting(move.origin, **params), *map(fixes.removing, sorted(twins))]
    return Fix(f"Apply it to {listed(added)} too", fixes.in_turn(steps))
