"""Parsing code as people copy it: from the middle of a function, a list or a notebook."""

from __future__ import annotations

import ast
import re
import textwrap
import warnings
from contextlib import suppress

_NOTEBOOK_COMMAND = re.compile(r"^[%!].*", re.MULTILINE)
_INDENTS_TRIED = 3


def parse_fragment(text: str) -> ast.Module:
    text = text.removeprefix("\ufeff").replace("\r\n", "\n")
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        tree = _parsed(text)
    *leading, last = tree.body or [ast.Pass()]
    values = [each.value for each in leading if isinstance(each, ast.Expr)]
    tuples = [each for each in values if isinstance(each, ast.Tuple)]
    if leading and len(tuples) == len(leading) and isinstance(last, ast.Expr):  # the lines inside a list
        ending = last.value.elts if isinstance(last.value, ast.Tuple) else [last.value]
        steps = ast.List([*(item for each in tuples for item in each.elts), *ending], ast.Load())
        tree.body = [ast.copy_location(ast.Expr(steps), leading[0])]
    return tree


def _parsed(text: str) -> ast.Module:
    try:
        return ast.parse(textwrap.dedent(text).lstrip(" \t"))
    except SyntaxError:
        text = _NOTEBOOK_COMMAND.sub("", text)
        # A selection often starts after the first line's indentation.
        indents = sorted({"", *re.findall(r"^[ \t]+(?=\S)", text, re.MULTILINE)}, key=len)
        for indent in indents[: _INDENTS_TRIED + 1]:
            with suppress(SyntaxError):
                return ast.parse(textwrap.dedent(indent + text))
        raise
