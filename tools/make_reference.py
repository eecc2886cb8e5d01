"""Write docs/reference.md from the declarations of the ops."""

import inspect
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

Every source, op and transform, as it is declared. `tools/make_reference.py` writes this page.

Transforms are given to `ds.map(transforms, columns, output_columns)`, or called on arrays:
`vision.Resize(64)(image)`. Each random op also takes `stream=`; see [randomness](architecture.md#randomness).
Passes are in [passes.md](passes.md).
"""


def _prefix(op):
    if issubclass(op, Transform):
        return next(name for name in ("transforms", "vision", "text") if op.kind in getattr(fl, name).__all__)
    return "fl" if issubclass(op, Source | Sampler) or op.kind in fl.__all__ else "ds"


def _cell(text):
    return text.replace("|", "\\|").replace("<", "&lt;").replace("*", "\\*")


def _entry(op):
    params = [p for p in op.params() if p.name != "stream"]
    lines = [f"### {_prefix(op)}.{op.kind}", "", _cell(inspect.cleandoc(op.__doc__ or "")), ""]
    if params:
        lines += ["| Parameter | Takes | Default | Meaning |", "| --- | --- | --- | --- |"]
    for p in params:
        default = "required" if p.required else f"`{brief(p.default)}`"
        bounds = [f"{word} {n:g}" for word, n in (("from", p.minimum), ("up to", p.maximum)) if n is not None]
        takes = _cell(" ".join([describe(p.annotation), *bounds]))
        lines.append(f"| `{p.name}`{' (by name)' * p.kw_only} | {takes} | {default} | {_cell(p.help)} |")
    return lines + [""] * bool(params)


def reference():
    groups = defaultdict(list)
    for _, op in sorted(all_ops().items()):
        if op.__module__.startswith("feedline.") and not issubclass(op, Pass):
            groups[(not issubclass(op, Source), issubclass(op, Transform), op.category)].append(op)
    sections = defaultdict(list)
    for (*_, category), ops in sorted(groups.items()):
        sections[category] += ops
    sections["Options"] = [Options]
    links = (f"[{title}](#{title.lower().replace(' ', '-')})" for title in sections)
    lines = [INTRODUCTION, " · ".join(links), ""]
    for title, ops in sections.items():
        lines += [f"## {title}", "", *(line for op in ops for line in _entry(op))]
    return "\n".join(lines)


if __name__ == "__main__":
    PAGE.write_text(reference(), encoding="utf-8")
