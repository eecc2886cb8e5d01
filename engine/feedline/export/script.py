"""What every target's script has: imports, the user's code, and a `build()` that takes the data paths."""

from __future__ import annotations

import builtins
import keyword
import re
import sys
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path, PurePath

from feedline.document.files.paths import folder_of, relative
from feedline.document.model.catalog import fresh_name
from feedline.export.syntax import INDENT, Brackets, Code, call, lines, listed, mapping, prefixed, quoted
from feedline.export.user_code import Import, Snippet
from feedline.storage.urls import is_url

_SHORT_PATH = 48
_MOST_CLIMBS = 3
_ALWAYS_TAKEN = (
    *dir(builtins),
    *keyword.kwlist,
    "HERE",
    "build",
    "fit",
    "dataset",
    "output",
    "outputs",
    "l",
    "O",
    "I",
)


class Script:
    """`libraries` are the import statements that the target may `use`, and `sources` all the user's code.

    Both are given first, so that no variable takes a name that they need.
    """

    def __init__(self, path: Path, libraries: Iterable[str], sources: Iterable[str] = ()) -> None:
        self._path = path
        statements = ["from pathlib import Path", *libraries]
        self._libraries = {each.name: each for text in statements for each in Import.parse(text)}
        self._imports: dict[Import, str] = {}
        self._snippets = {source: Snippet(source) for source in sources}
        self._taken = {*_ALWAYS_TAKEN, *self._libraries}
        self._wanted = {name for each in self._snippets.values() for name in each.names}
        self._blocks: list[str] = []
        self._functions: dict[str, str] = {}
        self._arguments: dict[tuple[str, ...] | str, tuple[str, Code]] = {}
        self._uses_here = False
        self.body: list[str] = []
        """The lines of `build()`."""

    def use(self, name: str) -> str:
        """Import the library that goes by this name."""
        self._imports[self._libraries[name]] = ""
        return name

    def imported(self, module: str, name: str) -> str:
        """Import something that is not among the libraries. Returns what to call it."""
        known = next(
            (each.name for each in self._imports if (each.module, each.member) == (module, name)), None
        )
        alias = known or self.name(name, keep_case=True)
        self._libraries[alias] = Import(module, name, None if alias == name else alias)
        return self.use(alias)

    def name(self, wanted: str, keep_case: bool = False) -> str:
        """A new variable, named as nearly as can be after any text."""
        words = re.findall("[A-Za-z0-9]+", wanted if keep_case else wanted.lower())
        stem = "_".join(words)[:30].rstrip("_") or "data"
        name = fresh_name("data_" * stem[0].isdigit() + stem, self._taken | self._wanted)
        self._taken.add(name)
        return name

    def define(self, block: str | Sequence[str]) -> None:
        """Add a constant, function or class above `build()`."""
        self._blocks.append(block if isinstance(block, str) else "\n".join(block))

    def function(self, source: str) -> str:
        """Add the user's code, once. Returns the expression that gives its function."""
        if source not in self._functions:
            snippet = self._snippets.get(source) or Snippet(source)
            clashes = snippet.defined & self._taken
            clashes |= {
                each.name
                for each in snippet.imports
                if each.name in self._taken and not each.agrees_with(self._libraries.get(each.name))
            }
            if clashes and snippet.can_rename(clashes):
                snippet, clashes = snippet.renamed(self.name(clashes.pop(), keep_case=True)), set()
            if clashes:
                factory = self.name("make_function")
                self.define(snippet.as_factory(factory))
                self._functions[source] = f"{factory}()"
            else:
                self._taken |= snippet.defined | {each.name for each in snippet.imports}
                self._libraries |= {each.name: each for each in snippet.imports}
                self._blocks += filter(None, [snippet.body])
                self._functions[source] = self.name("recipe") if snippet.long_call else snippet.result
                if snippet.long_call:
                    self.define(f"{self._functions[source]} = {snippet.long_call}")
            for each in snippet.imports:
                if not clashes or each.member == "*":
                    self._imports[each] = self._imports.get(each, snippet.remark(each)) and snippet.remark(
                        each
                    )
        return self._functions[source]

    def path(self, paths: str | PurePath | Sequence[str | PurePath], name: str = "") -> str:
        """The argument of `build()` that holds a path or a list of them, by default named after the first."""
        key = str(paths) if isinstance(paths, str | PurePath) else tuple(map(str, paths))
        if key not in self._arguments:
            every = [key] if isinstance(key, str) else key
            defaults = [self._default(each) for each in every]
            stem = name or PurePath(every[0]).name.partition(".")[0]
            argument = self.name(stem[:20] + ("_path" if isinstance(key, str) else "_paths"))
            self._arguments[key] = argument, defaults[0] if isinstance(key, str) else listed(defaults, "()")
        return self._arguments[key][0]

    def _default(self, path: str) -> Code:
        """Data near the script moves with it. Data that is far away stays where it is."""
        if is_url(path):
            return quoted(path)
        self.use("Path")
        short = relative(path, self._path)
        climbs = short.split("/").count("..")
        if PurePath(short).is_absolute() or climbs > min(
            _MOST_CLIMBS, max(len(folder_of(self._path).parents) - 1, 0)
        ):
            return call("Path", quoted(PurePath(path).as_posix()))
        self._uses_here = True
        return _from_here(short)

    def return_one_of(self, results: Mapping[str, Code]) -> None:
        """End `build()` by returning what its `output` argument names. The first is the default."""
        self._arguments[""] = "output", quoted(next(iter(results)))
        self.body += lines(prefixed("outputs = ", mapping((quoted(k), v) for k, v in results.items())))
        self.body.append(f"{INDENT}return outputs[output]")

    def text(self, summary: str, returns: str) -> str:
        """The whole script. `summary` and `returns` are our own sentences, for the docstrings."""
        arguments = [prefixed(f"{name}=", default) for name, default in self._arguments.values()]
        heading = lines(Brackets("def build(", arguments, ")"), 0, ":")
        here = ["HERE = Path(__file__).resolve().parent"] if self._uses_here else []
        blocks = [*here, *self._blocks, "\n".join([*heading, f'{INDENT}"""{returns}"""', *self.body])]
        text = f'"""{summary}"""\n\n{_import_block(self._imports)}'
        for before, block in zip(["", *blocks], blocks, strict=False):
            starts = next((line for line in block.split("\n") if not line.startswith("#")), "")
            ends = next((line for line in reversed(before.split("\n")) if line[:1].isalpha()), "")
            apart = any(line.startswith(("def ", "class ", "@", "async ")) for line in (starts, ends))
            text += "\n" * (2 + apart) + block
        return text + "\n"


def _from_here(path: str) -> Code:
    """A long path is written as a call, which can be broken into lines."""
    text = quoted(path)
    return f"HERE / {text}" if len(text) <= _SHORT_PATH else call("Path", "HERE", text)


def _import_block(imports: Mapping[Import, str]) -> str:
    """Sorted and merged as isort would: the standard library first, and `import` before `from`."""
    sections: list[dict[tuple[object, ...], list[Import]]] = [{}, {}]
    for each in sorted(imports, key=_member_order):
        alone = each.member is None or each.alias or imports[each]
        key = (each.member is not None, each.module.lower(), each.member == "*", each if alone else None)
        sections[each.module.partition(".")[0] not in sys.stdlib_module_names].setdefault(key, []).append(
            each
        )
    texts = []
    for section in filter(None, sections):
        groups = [group for _, group in sorted(section.items(), key=lambda item: item[0][:2])]
        texts.append("\n".join(line for group in groups for line in _import_lines(group, imports[group[0]])))
    return "\n\n".join(texts)


def _member_order(each: Import) -> tuple[int, str, str]:
    member = each.member or ""
    kind = 0 if member.isupper() and len(member) > 1 else 1 if member[:1].isupper() else 2
    return kind, member.lower(), each.alias or ""


def _import_lines(group: Sequence[Import], remark: str) -> list[str]:
    if len(group) == 1:
        return [f"{group[0]}{remark}"]
    members = [str(each.member) for each in group]
    broken = lines(Brackets(f"from {group[0].module} import (", members, ")"), 0)
    return broken if len(broken) > 1 else [f"from {group[0].module} import {', '.join(members)}"]
