"""A Python node's code, taken apart so that it can share a script with other nodes' code. It is never run."""

from __future__ import annotations

import ast
import re
import symtable
import textwrap
from dataclasses import dataclass

from feedline.export.syntax import INDENT
from feedline.ops.stored_function import parse, result_of


@dataclass(frozen=True)
class Import:
    """`import module` or `from module import member`, with or without `as alias`."""

    module: str
    member: str | None = None
    alias: str | None = None

    @staticmethod
    def parse(statement: str | ast.stmt) -> list[Import]:
        match ast.parse(statement).body[0] if isinstance(statement, str) else statement:
            case ast.Import(names=names):
                return [Import(each.name, None, each.asname) for each in names]
            case ast.ImportFrom(module=str(module), names=names, level=0):
                return [Import(module, each.name, each.asname) for each in names]
        return []

    @property
    def name(self) -> str:
        return self.alias or self.member or self.module.partition(".")[0]

    def agrees_with(self, other: Import | None) -> bool:
        """Whether both give their name the same meaning, as `import os` and `import os.path` do."""
        plain = other is not None and not (self.member or self.alias or other.member or other.alias)
        return self == other or plain or self.member == "*"

    def __str__(self) -> str:
        text = f"from {self.module} import {self.member}" if self.member else f"import {self.module}"
        return f"{text} as {self.alias}" if self.alias else text


class Snippet:
    """`imports` go to the top of the script, `body` above `build()`, and `result` where it is used."""

    def __init__(self, source: str) -> None:
        self._source = source = source.replace("\r\n", "\n").replace("\r", "\n")
        self._tree = tree = parse(source)
        result = result_of(tree)
        assert result is not None
        statements = list(tree.body)
        written = ast.get_source_segment(source, result) if isinstance(statements[-1], ast.Expr) else None
        self.result = written if written and "\n" not in written else ast.unparse(result)
        self.long_call = written if written and "\n" in written and isinstance(result, ast.Call) else ""
        """The result as it was written, where that is a call of several lines, such as a Compose."""
        moved = [statements.pop()] if written else []
        # Only the leading imports move, since code before a later one may prepare for it.
        while statements and Import.parse(statements[0]):
            moved.append(statements.pop(0))
        every = [each for statement in moved for each in Import.parse(statement)]
        self.imports = [each for each in every if each.module != "__future__"]
        self._statements = statements
        self._read = {each.id for each in ast.walk(tree) if isinstance(each, ast.Name)} | {self.result}
        self.defined = _bound_names(ast.unparse(ast.Module(statements, [])))
        self.names = self.defined | {each.name for each in self.imports}
        self.body = self._text_without(moved)

    def _text_without(self, moved: list[ast.stmt]) -> str:
        """As the user wrote it, comments and all, unless statements share a line."""
        spans = [set(range(each.lineno, (each.end_lineno or each.lineno) + 1)) for each in self._tree.body]
        if sum(map(len, spans)) > len(set().union(*spans)):
            return "\n\n\n".join(map(ast.unparse, self._statements))
        gone = {
            line for each, span in zip(self._tree.body, spans, strict=True) if each in moved for line in span
        }
        rows = dict(enumerate(self._source.split("\n"), 1))
        for each in self._statements:
            if (
                isinstance(each, ast.Assign)
                and isinstance(each.value, ast.Lambda)
                and each.end_lineno == each.lineno
            ):
                rows[each.lineno] += "  # noqa: E731"
        return "\n".join(row for number, row in rows.items() if number not in gone).strip()

    def remark(self, imported: Import) -> str:
        """An import that nothing uses may be there for its side effects."""
        if imported.member == "*":
            return "  # noqa: F403"
        return "" if imported.name in self._read else "  # noqa: F401"

    def can_rename(self, clashes: set[str]) -> bool:
        """Whether the only clash is the name of the final def, which nothing else mentions."""
        mentions = re.findall(rf"\b{re.escape(self.result)}\b", self._source)
        return (
            clashes == {self.result}
            and isinstance(self._tree.body[-1], ast.FunctionDef)
            and len(mentions) == 1
        )

    def renamed(self, name: str) -> Snippet:
        return Snippet(re.sub(rf"\b{re.escape(self.result)}\b", name, self._source))

    def as_factory(self, name: str) -> str:
        """A function that returns the result, and keeps all other names to itself."""
        imports = [f"{each}{self.remark(each)}" for each in self.imports if each.member != "*"]
        parts = ["\n".join(imports), re.sub("\n{3,}", "\n\n", self.body), f"return {self.result}"]
        text = f"def {name}():\n" + textwrap.indent("\n\n".join(filter(None, parts)), INDENT)
        inner = [
            *(ast.parse(line).body[0] for line in imports),
            *self._statements,
            ast.parse(parts[-1]).body[0],
        ]
        meant = ast.parse(f"def {name}(): pass")
        assert isinstance(meant.body[0], ast.FunctionDef)
        meant.body[0].body = [_GlobalToNonlocal().visit(each) for each in inner]
        # Indenting changes a string that spans lines.
        return text if ast.dump(ast.parse(text)) == ast.dump(meant) else ast.unparse(meant)


class _GlobalToNonlocal(ast.NodeTransformer):
    def visit_Global(self, node: ast.Global) -> ast.Nonlocal:
        return ast.Nonlocal(node.names)


def _bound_names(source: str) -> set[str]:
    symbols = symtable.symtable(source, "<code>", "exec").get_symbols()
    return {
        each.get_name()
        for each in symbols
        if each.is_assigned() or each.is_imported() or each.is_declared_global()
    }
