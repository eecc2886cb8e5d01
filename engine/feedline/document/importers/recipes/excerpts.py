"""The code of a step that stays foreign: its expression, and as much of the text as that needs."""

from __future__ import annotations

import ast
import copy
import textwrap
from collections.abc import Sequence
from typing import Any

from feedline.transforms.foreign.parsing import Found, Written, is_plain
from feedline.transforms.foreign.parts import Part

_ALIASES = {"torchvision.transforms": "T", "torchvision.transforms.v2": "v2", "albumentations": "A"}


def code_for(parts: Sequence[Part], module: str | None, found: Found) -> str:
    """With a `module`, the steps go into its Compose."""
    expressions = [_filled_in(each) for each in parts]
    statements = _needed(expressions, found)
    used = _names([*expressions, *statements])
    imports = [line for name, line in found.missing_imports.items() if name in used]
    imports += [ast.unparse(each) for each in statements if isinstance(each, ast.Import | ast.ImportFrom)]
    result = ast.unparse(expressions[0])
    if module is not None:
        imports.append(f"import {module} as {_ALIASES[module]}")
        steps = textwrap.indent("".join(f"{ast.unparse(each)},\n" for each in expressions), "    ")
        result = f"{_ALIASES[module]}.Compose([\n{steps}])"
    blocks = [ast.unparse(each) for each in statements if not isinstance(each, ast.Import | ast.ImportFrom)]
    return "\n\n".join(filter(None, ["\n".join(dict.fromkeys(imports)), *blocks, result])) + "\n"


def _filled_in(part: Part) -> ast.expr:
    """With the values that its names had at that place, which may be inside a function."""
    written: Written = part.origin
    own = {each.arg for each in ast.walk(written.expression) if isinstance(each, ast.arg)}
    own |= {
        n.id for n in ast.walk(written.expression) if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)
    }
    known = {name: value for name, value in {**written.assumed, **written.scope}.items() if name not in own}

    def expression(value: Any) -> ast.expr | None:
        if is_plain(value):
            return ast.parse(repr(value), mode="eval").body
        if isinstance(value, Part) and value.library and value.origin:
            return _filled_in(value)
        if isinstance(value, list) and all(isinstance(each, Part) for each in value):
            return ast.List([_filled_in(each) for each in value], ast.Load())
        return None

    class Filling(ast.NodeTransformer):
        def visit(self, node: ast.AST) -> Any:
            is_known = isinstance(node, ast.Name | ast.Attribute) and ast.unparse(node) in known
            return (is_known and expression(known[ast.unparse(node)])) or self.generic_visit(node)

    filled: ast.expr = Filling().visit(copy.deepcopy(written.expression))
    return filled


def _needed(expressions: Sequence[ast.AST], found: Found) -> list[ast.stmt]:
    """The imports, definitions and constants behind their names, in the text's order."""
    imports = [each for each in ast.walk(found.tree) if isinstance(each, ast.Import | ast.ImportFrom)]
    candidates: list[ast.stmt] = [
        type(each)(**{**vars(each), "names": [alias]}) for each in imports for alias in each.names
    ]
    candidates += [e for e in found.tree.body if isinstance(e, ast.FunctionDef | ast.ClassDef | ast.Assign)]
    binding: dict[str, list[ast.stmt]] = {}
    for each in candidates:
        for name in _binds(each):
            binding.setdefault(name, []).append(each)
    chosen, wanted = set[ast.stmt](), _names(expressions)
    while wanted:
        more = [each for each in binding.pop(wanted.pop(), ()) if each not in chosen]
        chosen.update(more)
        wanted |= _names(more)
    return [each for each in candidates if each in chosen]


def _binds(statement: ast.stmt) -> set[str]:
    match statement:
        case ast.Import(names=[alias]) | ast.ImportFrom(names=[alias]):
            return {alias.asname or alias.name.partition(".")[0]}
        case ast.FunctionDef(name=name) | ast.ClassDef(name=name):
            return {name}
        case ast.Assign(targets=targets):
            return {each.id for target in targets for each in ast.walk(target) if isinstance(each, ast.Name)}
    return set()


def _names(trees: Sequence[ast.AST]) -> set[str]:
    """Those that they read from outside themselves."""
    found: set[str] = set()
    for tree in trees:
        nodes = list(ast.walk(tree))
        own = {each.arg for each in nodes if isinstance(each, ast.arg)}
        own |= {each.id for each in nodes if isinstance(each, ast.Name) and isinstance(each.ctx, ast.Store)}
        found |= {each.id for each in nodes if isinstance(each, ast.Name)} - own
    return found
