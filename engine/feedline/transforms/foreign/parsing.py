"""Finding transforms in source text, which is read and never run.

Names are followed through imports and plain assignments. Whatever else a name could hold is `Unknown`.
"""

from __future__ import annotations

import ast
import time
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any

from feedline.errors import PlanError
from feedline.transforms.foreign.arithmetic import FUNCTIONS, MAX_ITEMS, OPERATORS, calculated
from feedline.transforms.foreign.fragments import parse_fragment
from feedline.transforms.foreign.names import CONSTANTS, conventional_import, plain_member
from feedline.transforms.foreign.parts import CONTAINERS, V1, Part, library_of

MAX_TEXT = 1_000_000
MAX_SECONDS = 5
"""Of the thread's own CPU time. Each name costs time at every later one, and a comprehension at each item."""


@dataclass(frozen=True)
class Unknown:
    text: str


@dataclass(frozen=True)
class _Dotted:
    """A name in a module."""

    path: str


@dataclass(frozen=True)
class Written:
    """A part's expression, and what the names in it stood for there."""

    expression: ast.expr
    scope: dict[str, Any]
    assumed: dict[str, Any] = field(default_factory=dict)
    """The options and parameters that were taken at their default."""


@dataclass
class Found:
    tree: ast.Module
    recipes: dict[str, Part] = field(default_factory=dict)
    """By the name that each is given, or else its line."""
    last: Any = None
    """What the last statement gives."""
    missing_imports: dict[str, str] = field(default_factory=dict)
    """An import statement for each customary name, such as `transforms`, that the text uses without one."""


def read_text(text: str) -> Found:
    if len(text) > MAX_TEXT:
        raise PlanError(
            f"the text is longer than {MAX_TEXT:,} characters. Give only the part with the recipe."
        )
    try:
        tree = parse_fragment(text)
        reader = _Reader(Found(tree), text)
        reader.run(tree.body)
    except SyntaxError as error:
        raise PlanError(
            f"this is not valid Python: {error.msg}.", place=f"line {error.lineno or 1}"
        ) from None
    except PlanError:
        raise
    except (ValueError, RecursionError, MemoryError):
        raise PlanError("this cannot be read as Python. Simplify it, and remove null characters.") from None
    inner = {id(each) for part in reader.found.recipes.values() for each in list(part.walk())[1:]}
    outer = {name: part for name, part in reader.found.recipes.items() if id(part) not in inner}
    whole = {name: part for name, part in outer.items() if part.name in (*CONTAINERS, "create_transform")}
    return replace(reader.found, recipes=whole or outer)


def part_of_code(source: str) -> Part:
    """The transform that a node's code ends with."""
    last = read_text(source).last
    return last if isinstance(last, Part) else Part(None, "code")


def unknowns_in(value: Any) -> list[str]:
    if isinstance(value, Part):
        return unknowns_in([*value.args, *value.kwargs.values()]) if value.library else []
    if isinstance(value, list | tuple | dict):
        items = value.values() if isinstance(value, dict) else value
        return [text for item in items for text in unknowns_in(item)]
    return [value.text] if isinstance(value, Unknown) else []


def is_plain(value: Any) -> bool:
    """Whether its repr gives it again."""
    if type(value) in (list, tuple):
        return all(map(is_plain, value))
    return type(value) in (int, float, str, bool, type(None))


def _weight(value: Any, limit: int = MAX_ITEMS) -> int:
    inner: Iterable[Any] = ()
    if isinstance(value, Part):
        inner = [*value.args, *value.kwargs.values()]
    elif isinstance(value, list | tuple | dict):
        inner = value.values() if isinstance(value, dict) else value
    total = 1 + (len(value) if isinstance(value, str) else 0) // 100
    for item in inner:
        if (total := total + _weight(item, limit - total)) > limit:
            break
    return total


class _Reader:
    def __init__(self, found: Found, text: str) -> None:
        self.found = found
        self._text = text
        self._line = 1
        self._deadline = time.thread_time() + MAX_SECONDS
        self._scope: dict[str, Any] = {}
        self._options: dict[str, Any] = {}
        self._parameters: set[str] = set()
        self._assumed: dict[str, Any] = {}
        """The defaults that the present statement rests on."""
        self._rests_on: dict[str, dict[str, Any]] = {}

    def _require_time(self) -> None:
        if time.thread_time() > self._deadline:
            reason = f"reading it takes over {MAX_SECONDS} seconds. Give only the part with the recipe."
            raise PlanError(reason, place=f"line {self._line}")

    # Statements

    def run(self, statements: Iterable[ast.stmt], assumed: dict[str, Any] | None = None) -> None:
        for statement in statements:
            self.found.last, self._assumed = None, dict(assumed or {})
            self._line = statement.lineno
            self._require_time()
            self._statement(statement)

    def _statement(self, node: ast.stmt) -> None:
        match node:
            case ast.Import(names=names):
                for each in names:
                    path = each.name if each.asname else each.name.partition(".")[0]
                    self._bind(each.asname or path, _Dotted(path))
            case ast.ImportFrom(module=module, names=names, level=level):
                for each in names:
                    path = f"{'.' * level}{module or ''}.{each.name}"
                    self._bind(each.asname or each.name, self._member(path))
            case ast.Assign(targets=[*targets], value=value):
                result = self.found.last = self._value(value)
                self._collect(ast.unparse(targets[0]), result)
                for target in targets:
                    self._assign(target, result)
            case ast.AnnAssign(target=target, value=ast.expr() as value):
                self._statement(ast.Assign([target], value))
            case ast.AugAssign(target=target, op=op, value=value):
                self._assign(target, self._value(ast.BinOp(target, op, value)))
            case ast.Expr(value=ast.Call(func=ast.Attribute() as method) as call) if self._changes(
                method, call
            ):
                pass
            case ast.Expr(value=value) | ast.Return(value=ast.expr() as value):
                self.found.last = self._value(value)
                self._collect(f"line {node.lineno}", self.found.last)
            case ast.FunctionDef() | ast.ClassDef():
                self._definition(node)
            case ast.If(test=test, body=body, orelse=orelse):
                verdict = self._value(test)
                # A parameter such as train=True chooses between recipes, and both are wanted.
                if is_plain(verdict) and not self._parameters & set(self._assumed):
                    assumed, before = self._assumed, self._scope
                    self.run(body if verdict else orelse, assumed)
                    if assumed:  # the recipes that another option would give
                        after, rests_on, self._scope = self._scope, dict(self._rests_on), before
                        self.run(orelse if verdict else body)
                        self._scope, self._rests_on, self.found.last = after, rests_on, None
                else:
                    self._branches([body, orelse])
            case ast.With(body=body):
                self.run(body)
            case ast.Try(body=body, handlers=handlers, orelse=orelse, finalbody=ending):
                are_imports = all(isinstance(each, ast.Import | ast.ImportFrom) for each in body)
                self._branches([body + orelse, *(each.body for each in handlers if not are_imports)])
                self.run(ending)
            case ast.For(target=target, body=body, orelse=orelse):
                self._assign(target, Unknown(ast.unparse(target)))
                self._branches([body, orelse, []])
            case ast.While(body=body, orelse=orelse):
                self._branches([body, orelse, []])
            case ast.Match(cases=cases):
                self._branches([*(each.body for each in cases), []])

    def _bind(self, name: str, value: Any) -> None:
        """Scopes are never changed in place, since parts keep the one that they were written in."""
        self._require_time()
        self._scope = {**{k: v for k, v in self._scope.items() if not k.startswith(f"{name}.")}, name: value}
        self._rests_on[name] = dict(self._assumed)

    def _assign(self, target: ast.expr, value: Any) -> None:
        if isinstance(target, ast.Tuple | ast.List):
            fits = isinstance(value, list | tuple) and len(value) == len(target.elts)
            for n, each in enumerate(target.elts):
                self._assign(each, value[n] if fits else Unknown(ast.unparse(each)))
        elif isinstance(target, ast.Name | ast.Attribute) and not self._holds_part(target):
            self._bind(ast.unparse(target), value)
        elif isinstance(target, ast.Attribute | ast.Subscript):
            self._forget(target.value)

    def _holds_part(self, target: ast.expr) -> bool:
        return isinstance(target, ast.Attribute) and isinstance(self._value(target.value), Part)

    def _forget(self, target: ast.expr) -> None:
        """Something inside it was changed, in a way that is not followed."""
        while isinstance(target, ast.Subscript | ast.Attribute) and ast.unparse(target) not in self._scope:
            target = target.value
        name = ast.unparse(target)
        if isinstance(held := self._scope.get(name), Part | list | dict):
            self._bind(name, Unknown(f"{name}, which is changed on line {self._line},"))
        for key, recipe in self.found.recipes.items():
            if recipe is held:
                self.found.recipes[key] = replace(recipe, args=(self._scope[name],), kwargs={})

    def _changes(self, method: ast.Attribute, call: ast.Call) -> bool:
        """Follow a statement that adds an option to a parser, or steps to a list."""
        name = ast.unparse(method.value)
        if method.attr == "add_argument":
            flags = [each for each in map(self._value, call.args) if isinstance(each, str)]
            given = {each.arg: self._value(each.value) for each in call.keywords}
            flag = given.get("dest") or next((each for each in flags if each.startswith("--")), "")
            if given.get("action") in ("store_true", "store_false"):
                given.setdefault("default", given["action"] == "store_false")
            if is_plain(given.get("default", Unknown(""))):
                self._options[str(flag).lstrip("-").replace("-", "_")] = given["default"]
        elif method.attr in ("append", "extend") and isinstance(self._scope.get(name), list) and call.args:
            more = call.args[0] if method.attr == "extend" else ast.List(call.args)
            self._bind(name, self._value(ast.BinOp(method.value, ast.Add(), more)))
        elif method.attr in ("append", "extend", "insert", "pop", "remove", "update", "reverse", "clear"):
            self._forget(method.value)
        else:
            return False
        return True

    def _definition(self, node: ast.FunctionDef | ast.ClassDef) -> None:
        outer, rests_on = self._scope, dict(self._rests_on)
        if isinstance(node, ast.FunctionDef):
            given = node.args
            plain = [*given.posonlyargs, *given.args]
            values = [*[None] * (len(plain) - len(given.defaults)), *given.defaults, *given.kw_defaults]
            for each, default in zip([*plain, *given.kwonlyargs], values, strict=True):
                value = Unknown(each.arg) if default is None else self._value(default)
                self._bind(each.arg, Unknown(each.arg) if value is None else value)
                self._rests_on[each.arg] = {} if isinstance(value, Unknown | None) else {each.arg: value}
                self._parameters.add(each.arg)
        self.run(node.body)
        inner, self._scope, self._rests_on, self._assumed = self._scope, outer, rests_on, {}
        self._bind(node.name, Unknown(node.name))
        for name, value in inner.items() if isinstance(node, ast.ClassDef) else ():
            if outer.get(name) is not value:
                self._bind(f"{node.name}.{name}", value)
        self.found.last = None

    def _branches(self, branches: list[list[ast.stmt]]) -> None:
        before, ends = self._scope, []
        for branch in branches:
            self._scope = before
            self.run(branch)
            if not branch or not isinstance(branch[-1], ast.Return | ast.Raise):
                ends.append(self._scope)
        self._scope = dict(before)
        for name in {name: None for end in ends for name in end}:
            first, *rest = [end[name] for end in ends if name in end]
            agree = all(each is first or each == first for each in rest)
            self._scope[name] = first if agree else Unknown(f"{name}, which depends on a condition,")

    def _collect(self, name: str, value: Any) -> None:
        if isinstance(value, dict):
            for key, item in value.items():
                self._collect(str(key), item)
        elif isinstance(value, tuple) and not all(
            isinstance(each, Part) and each.children is None for each in value
        ):
            for item in value:
                self._collect(name, item)
        elif isinstance(value, Part) and value.library is None:
            for item in (*value.args, *value.kwargs.values()):
                self._collect(name, item)
        elif isinstance(value, Part) and all(value is not each for each in self.found.recipes.values()):
            self.found.recipes[f"{name}, line {self._line}" if name in self.found.recipes else name] = value
        elif isinstance(value, list | tuple) and name.startswith("line "):  # a pasted list of steps
            libraries = [each.library for each in value if isinstance(each, Part) and each.library]
            self._collect(name, Part(libraries[0], "Compose", (list(value),)) if libraries else None)

    # Expressions

    def _value(self, node: ast.expr) -> Any:
        self._require_time()
        try:
            value = self._evaluate(node)
        except PlanError:
            raise
        except (TypeError, ValueError, ArithmeticError, LookupError):
            return Unknown(ast.unparse(node))
        if _weight(value) > MAX_ITEMS:
            raise PlanError(f"a value has more than {MAX_ITEMS:,} items.", place=f"line {self._line}")
        return value

    def _known(self, node: ast.expr) -> Any:
        """A Part stands for what a call gives, which may be false."""
        if isinstance(value := self._value(node), Unknown | _Dotted | Part):
            raise LookupError
        return value

    def _evaluate(self, node: ast.expr) -> Any:
        match node:
            case ast.Constant(value=value):
                return value
            case ast.Name() | ast.Attribute():
                return self._named(node)
            case ast.List(elts=items) | ast.Tuple(elts=items):
                values = self._items(items)
                if any(isinstance(each, Part) and each.library for each in values):
                    values = [self._as_step(each) for each in values]
                return values if isinstance(node, ast.List) else tuple(values)
            case ast.Dict(keys=keys, values=items):
                return {self._key(key): self._value(item) for key, item in zip(keys, items, strict=True)}
            case ast.UnaryOp(op=op, operand=operand):
                return OPERATORS[type(op)](self._known(operand))
            case ast.BinOp(left=left, op=op, right=right) | ast.Compare(left, [op], [right]):
                return calculated(type(op), self._known(left), self._known(right))
            case ast.IfExp(test=test, body=body, orelse=orelse):
                return self._value(body if self._known(test) else orelse)
            case ast.Subscript(value=value, slice=index):
                return self._known(value)[self._known(index)]
            case ast.ListComp(elt=item, generators=[ast.comprehension(ifs=[]) as loop]):
                return self._comprehension(item, loop)
            case ast.Call():
                return self._call(node)
            case ast.Lambda():
                return Part(None, "lambda", origin=Written(node, self._scope))
        raise LookupError

    def _items(self, nodes: Iterable[ast.expr]) -> list[Any]:
        groups = (self._known(n.value) if isinstance(n, ast.Starred) else [self._value(n)] for n in nodes)
        return [item for group in groups for item in group]

    def _key(self, node: ast.expr | None) -> Any:
        if node is None:
            raise LookupError
        value = self._value(node)
        return value if is_plain(value) else ast.unparse(node).rpartition(".")[2]

    def _as_step(self, value: Any) -> Any:
        """Among transforms, a name that the text defines is a function of the user's."""
        defined = (each for each in self.found.tree.body if isinstance(each, ast.FunctionDef))
        if isinstance(value, Unknown) and any(each.name == value.text for each in defined):
            return Part(None, value.text, origin=Written(ast.Name(value.text, ast.Load()), self._scope))
        return value

    def _comprehension(self, item: ast.expr, loop: ast.comprehension) -> list[Any]:
        outer, results = self._scope, []
        if any(isinstance(each, ast.ListComp) for each in ast.walk(item)):
            raise LookupError
        for value in self._known(loop.iter):
            self._assign(loop.target, value)
            results.append(self._value(item))
        self._scope = outer
        return results

    def _named(self, node: ast.Name | ast.Attribute) -> Any:
        name = ast.unparse(node)
        if name in self._scope:
            self._assumed |= self._rests_on.get(name, {})
            return self._scope[name]
        if isinstance(node, ast.Name):
            stars = self._scope.get("*")
            if name not in FUNCTIONS and (
                usual := conventional_import(name, self._text, stars and stars.path)
            ):
                self.found.missing_imports[name] = usual[1]
                return self._member(usual[0])
            return _Dotted(name) if name in FUNCTIONS else Unknown(name)
        owner = self._value(node.value)
        if isinstance(owner, _Dotted):
            return self._member(f"{owner.path}.{node.attr}")
        if node.attr in self._options and ast.unparse(node.value) in ("args", "opt", "opts", "FLAGS"):
            self._assumed[name] = self._options[node.attr]
            return self._options[node.attr]
        return Unknown(name)

    def _member(self, path: str) -> Any:
        name = path.rpartition(".")[2]
        if path.startswith(("timm.", "cv2.")) and name in CONSTANTS:
            return CONSTANTS[name]
        return plain_member(path) or _Dotted(path)

    def _call(self, node: ast.Call) -> Any:
        function = self._value(node.func)
        path = function.path if isinstance(function, _Dotted) else ""
        args = self._items(node.args)
        kwargs: dict[str, Any] = {}
        for each in node.keywords:
            value = self._value(each.value)
            kwargs |= {each.arg: value} if each.arg else value if isinstance(value, dict) else {"**": value}
        if path in FUNCTIONS:
            if unknowns_in([args, kwargs]):
                raise LookupError
            return FUNCTIONS[path](*args, **kwargs)
        name, written = (
            path.rpartition(".")[2] or ast.unparse(node.func),
            Written(node, self._scope, dict(self._assumed)),
        )
        if path == "torch.nn.Sequential" and any(isinstance(each, Part) and each.library for each in args):
            return Part(V1, "Compose", (args,), origin=written)
        is_transform = path.startswith(("torchvision.transforms.", "timm.data.", "albumentations."))
        is_made = name[:1].isupper() or name == "create_transform"
        library = library_of(path) if is_transform and is_made and "Dataset" not in name else None
        foreign = {key: Unknown(v.path) if isinstance(v, _Dotted) else v for key, v in kwargs.items()}
        positional = tuple(Unknown(each.path) if isinstance(each, _Dotted) else each for each in args)
        if library and name in CONTAINERS and positional and isinstance(positional[0], list | tuple):
            positional = ([self._as_step(each) for each in positional[0]], *positional[1:])
        return Part(library, name, positional, foreign, origin=written)
