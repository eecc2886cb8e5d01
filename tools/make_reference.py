"""Write docs/reference.md from the declarations of the ops."""

import inspect
import re
from collections import defaultdict
from pathlib import Path

import feedline as fl
from feedline.ops import Transform
from feedline.ops.op import brief
from feedline.ops.params import describe
from feedline.passes import Pass
from feedline.plan import Source
from feedline.plan.options import Options
from feedline.plan.samplers import Sampler
from feedline.registry import all_ops

PAGE = Path(__file__).resolve().parent.parent / "docs" / "reference.md"
INTRODUCTION = """# Reference

Every source, op, transform and method. `tools/make_reference.py` writes this page from their declarations.

Transforms are given to `ds.map(transforms, columns, output_columns)`, or called on arrays:
`vision.Resize(64)(image)`. Each random op also takes `stream=`; see [randomness](architecture.md#randomness).
Passes are in [passes.md](passes.md).
"""
MODULES = ("transforms", "vision", "text", "audio")
IN_PYTHON = {("mosaic", "image_size"): "size"}
"""Parameters that a Dataset's method names otherwise than the node does."""


def _name(op):
    if issubclass(op, Transform):
        names = ((module, name) for module in MODULES for name in getattr(fl, module).__all__)
        module, name = next(each for each in names if getattr(getattr(fl, each[0]), each[1]) is op)
        return f"{module}.{name}"
    return f"{'fl' if issubclass(op, Source | Sampler) or op.kind in fl.__all__ else 'ds'}.{op.kind}"


def _cell(text):
    """Markdown's own signs are escaped, except in code, where the escape would show."""
    parts = re.split(r"(`[^`]*`)", text)
    parts[::2] = [part.replace("<", "&lt;").replace("*", "\\*") for part in parts[::2]]
    return "".join(parts).replace("|", "\\|")


def _bounds(param):
    low, high = (
        None if n is None else f"{int(n) if n == int(n) else n:,}" for n in (param.minimum, param.maximum)
    )
    if low and high:
        return f" ({low} to {high})"
    return f" (at least {low})" if low else f" (at most {high})" if high else ""


def _entry(op):
    params = [p for p in op.params() if p.name != "stream"]
    lines = [f"### {_name(op)}", "", _cell(inspect.cleandoc(op.__doc__ or "")), ""]
    if params:
        lines += ["| Parameter | Takes | Default | Meaning |", "| --- | --- | --- | --- |"]
    for p in params:
        default = "required" if p.required else _cell(f"`{brief(p.default)}`")
        name = f"`{p.name}`{' (by name)' * p.kw_only}"
        if other := IN_PYTHON.get((op.kind, p.name)):
            name = f"`{other}` (in a document, {name})"
        lines.append(
            f"| {name} | {_cell(describe(p.annotation))}{_bounds(p)} | {default} | {_cell(p.help)} |"
        )
    return lines + [""] * bool(params)


def _function_entry(name, function):
    lines = [f"### {name}", ""]
    if callable(function):
        params = inspect.signature(function).parameters.values()
        bare = inspect.Signature([p.replace(annotation=p.empty) for p in params if p.name != "self"])
        lines += [f"`{name}{bare}`", ""]
    return [*lines, _cell(inspect.getdoc(function)), ""]


def _functions(listed):
    """The functions and methods that are no op."""
    found = {f"fl.{name}": getattr(fl, name) for name in dir(fl) if inspect.isfunction(getattr(fl, name))}
    found |= {f"ds.{name}": each for name, each in vars(fl.Dataset).items() if not name.startswith("_")}
    return [line for name in sorted(found.keys() - listed) for line in _function_entry(name, found[name])]


def reference():
    groups = defaultdict(list)
    for _, op in sorted(all_ops().items()):
        if op.__module__.startswith("feedline.") and not issubclass(op, Pass):
            groups[(not issubclass(op, Source), issubclass(op, Transform), op.category)].append(op)
    sections = defaultdict(list)
    for (*_, category), ops in sorted(groups.items()):
        sections[category] += ops
    sections["Options"] = [Options]
    bodies = {title: [line for op in ops for line in _entry(op)] for title, ops in sections.items()}
    bodies["Other functions and methods"] = _functions({_name(op) for ops in sections.values() for op in ops})
    links = (f"[{title}](#{title.lower().replace(' ', '-')})" for title in bodies)
    lines = [INTRODUCTION, " · ".join(links), ""]
    for title, body in bodies.items():
        lines += [f"## {title}", "", *body]
    return "\n".join(lines)


if __name__ == "__main__":
    PAGE.write_text(reference(), encoding="utf-8")
