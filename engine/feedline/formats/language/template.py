"""Rendering a chat template as transformers does, in a sandbox that bounds its time and its output."""

from __future__ import annotations

import json
import re
import time
from collections.abc import Callable, Iterable, Mapping, Sized
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import wraps
from typing import Any

from jinja2 import TemplateError, TemplateSyntaxError, nodes, pass_context
from jinja2.exceptions import SecurityError
from jinja2.ext import Extension
from jinja2.parser import Parser
from jinja2.sandbox import ImmutableSandboxedEnvironment
from jinja2.utils import Namespace
from jinja2.visitor import NodeTransformer

from feedline.errors import DataError, FeedlineError, PlanError
from feedline.limits import MAX_LINE_CHARACTERS

MAX_TEMPLATE_CHARACTERS = 2**18
MAX_SECONDS = 3
"""Of the rendering thread's own CPU time, so that a busy machine does not reach it."""

_MARK = re.compile("\ufdd0(\\w+):(-?\\d+)\ufdd1")
"""Between two characters that Unicode keeps for a program's own use."""
_GENERATION = "generation"
_ITEM = 32
"""An item of a list counts as so many characters, for the time that writing or comparing it takes."""
_LARGE = 2**16
_WIDENING = {
    "batch",
    "center",
    "expandtabs",
    "indent",
    "ljust",
    "rjust",
    "round",
    "slice",
    "to_bytes",
    "zfill",
}
_REPEATING = {"indent", "join", "replace", "translate", "wordwrap"}
_WIDE_FIELD = re.compile(r"[%:][^%:{}\s]{0,3}(\d{7}|\*|\{)")


class TemplateLimitError(DataError):
    """The template ran too long or made too much."""


@dataclass(frozen=True)
class Traced:
    """A rendering, with the places (start, stop) that parts of the template wrote."""

    text: str
    generated: list[tuple[int, int]]
    """What `{% generation %}` blocks wrote."""
    by_message: list[tuple[int, int, int]]
    """What a loop's body wrote while it was at a message, after that message's number."""


@dataclass
class _Rendering:
    deadline: float
    numbers: Mapping[int, int] | None
    """While tracing: each message's number, by the message's `id`."""
    open_loops: set[str] = field(default_factory=set)
    steps: int = 0
    sizes: dict[int, tuple[int, Any]] = field(default_factory=dict)
    """By `id`, of the lists and dicts met so far. Each is held, so that no other gets its `id`."""


_CURRENT: ContextVar[_Rendering] = ContextVar("rendering")


class Template:
    def __init__(self, source: str, place: str) -> None:
        if len(source) > MAX_TEMPLATE_CHARACTERS:
            reason = f"the chat template is past the limit of {MAX_TEMPLATE_CHARACTERS:,} characters."
            raise PlanError(reason, place=place)
        sandbox = _Sandbox()
        try:
            tree = _Instrument().visit(sandbox.parse(source))
            self._template = sandbox.from_string(tree.set_environment(sandbox))
        except (TemplateSyntaxError, SyntaxError, RecursionError, ValueError) as error:
            line = f" in its line {error.lineno}" if isinstance(error, TemplateSyntaxError) else ""
            raise PlanError(f"the chat template has a fault{line}: {error}", place=place) from None
        self.has_generation_marks = any(each.name == "_generated" for each in tree.find_all(nodes.Filter))

    def render(self, messages: list[Any], variables: Mapping[str, Any]) -> str:
        return self._render(messages, variables, None)

    def trace(self, messages: list[Any], variables: Mapping[str, Any]) -> Traced:
        """Its text differs from `render`'s if the template works on what a loop or block has written."""
        traced = {} if self.has_generation_marks else {id(each): n for n, each in enumerate(messages)}
        parts = _MARK.split(self._render(messages, variables, traced))
        found = Traced("".join(parts[::3]), [], [])
        at, opened = 0, dict[str, tuple[int, int]]()
        for before, name, number in zip(parts[::3], parts[1::3], map(int, parts[2::3]), strict=False):
            at += len(before)
            if (earlier := opened.pop(name, None)) is not None:
                if name == _GENERATION:
                    found.generated.append((earlier[1], at))
                else:
                    found.by_message.append((*earlier, at))
            if number >= 0:
                opened[name] = number, at
        return found

    def _render(
        self, messages: list[Any], variables: Mapping[str, Any], numbers: dict[int, int] | None
    ) -> str:
        token = _CURRENT.set(_Rendering(time.thread_time() + MAX_SECONDS, numbers))
        try:
            return self._template.render({**variables, "messages": messages})
        except FeedlineError:
            raise
        except Exception as error:
            raise DataError(f"the chat template refuses this conversation: {str(error)[:300]}") from None
        finally:
            _CURRENT.reset(token)


def _step(is_large: bool = False) -> _Rendering:
    rendering = _CURRENT.get()
    rendering.steps += 1
    if (is_large or rendering.steps % 16 == 0) and time.thread_time() > rendering.deadline:
        raise TemplateLimitError(f"the chat template ran for more than {MAX_SECONDS} seconds on one row.")
    return rendering


def _require_room(size: float) -> None:
    if size > MAX_LINE_CHARACTERS:
        raise TemplateLimitError(f"the chat template makes more than {MAX_LINE_CHARACTERS:,} characters.")


def _bounded(value: Any) -> Any:
    if (size := _size(value)) > _LARGE:
        _require_room(size)
        _step(is_large=True)
    return value


def _size(value: Any) -> int:
    """Written out, so a list that is held twice counts twice."""
    if isinstance(value, str | bytes):
        return len(value)
    if not isinstance(value, list | tuple | dict):
        return 0
    _require_room(_ITEM * len(value))
    if id(value) not in (sizes := _CURRENT.get().sizes):
        items = [*value, *value.values()] if isinstance(value, dict) else value
        sizes[id(value)] = _ITEM * len(value) + sum(map(_size, items)), value
    return sizes[id(value)][0]


def _joined(parts: Iterable[str]) -> str:
    kept, size = [], 0
    for part in parts:
        _require_room(size := size + len(part))
        kept.append(part)
    return "".join(kept)


def _check_call(name: str, values: Iterable[Any]) -> None:
    """Refuse beforehand the filters and methods whose result could be far larger than their arguments."""
    values = list(values)
    sizes = sorted(len(value) for value in values if isinstance(value, Sized))
    numbers = [abs(value) for value in values if isinstance(value, int)]
    if name in _WIDENING and numbers:
        _require_room(max(numbers) * max([1024, *sizes]))
    if name in _REPEATING and len(sizes) > 1:
        _require_room(sizes[-1] * sizes[-2] / 64)
    if name == "format" and isinstance(values[0], str) and _WIDE_FIELD.search(values[0]):
        _require_room(float("inf"))


def _guarded(name: str, function: Callable[..., Any]) -> Callable[..., Any]:
    skipped = int(hasattr(function, "jinja_pass_arg"))

    @wraps(function)
    def guarded(*args: Any, **kwargs: Any) -> Any:
        _step()  # outside a rendering it raises, so Jinja works out no constant filter while it compiles
        _check_call(name, [*args[skipped:], *kwargs.values()])
        return _bounded(function(*args, **kwargs))

    return guarded


def _mark(name: str, number: int) -> str:
    return f"\ufdd0{name}:{number}\ufdd1"


@pass_context
def _looping(_: Any, item: Any, loop: str) -> str:
    """At the top of a loop's body with its item, and after the loop with None."""
    rendering = _step()
    if not rendering.numbers:
        return ""
    if (number := rendering.numbers.get(id(item))) is not None:
        rendering.open_loops.add(loop)
        return _mark(loop, number)
    if loop in rendering.open_loops:
        rendering.open_loops.remove(loop)
        return _mark(loop, -1)
    return ""


def _generated(text: str) -> str:
    return text if _CURRENT.get().numbers is None else _mark(_GENERATION, 0) + text + _mark(_GENERATION, -1)


def _to_json(
    value: Any,
    ensure_ascii: bool = False,
    indent: Any = None,
    separators: Any = None,
    sort_keys: bool = False,
) -> str:
    """Jinja's own escapes HTML and sorts the keys."""
    _check_call("indent", [indent])
    return json.dumps(
        value, ensure_ascii=ensure_ascii, indent=indent, separators=separators, sort_keys=sort_keys
    )


def _raise_exception(message: str) -> None:
    raise TemplateError(message)


def _filtered(value: Any, name: str, *arguments: Any) -> nodes.Filter:
    return nodes.Filter(value, name, [nodes.Const(each) for each in arguments], [], None, None)


class _Generation(Extension):
    tags = {_GENERATION}  # noqa: RUF012

    def parse(self, parser: Parser) -> nodes.Node:
        line = next(parser.stream).lineno
        body = parser.parse_statements(("name:endgeneration",), drop_needle=True)
        return nodes.FilterBlock(body, _filtered(None, "_generated")).set_lineno(line)


class _Instrument(NodeTransformer):
    """Makes each loop report its rounds, and each `~`, slice, list and dict its size."""

    loops = 0

    def visit_For(self, node: nodes.For) -> list[nodes.Node]:
        self.generic_visit(node)
        self.loops += 1
        name, nothing = f"loop{self.loops}", nodes.Const(None)
        item = nodes.Name(node.target.name, "load") if isinstance(node.target, nodes.Name) else nothing
        top, after = (nodes.Output([_filtered(each, "_looping", name)]) for each in (item, nothing))
        node.body.insert(0, top.set_lineno(node.lineno))
        if node.test is not None:
            node.test = _filtered(node.test, "_bounded")
        return [node, after.set_lineno(node.lineno)]

    def visit_Concat(self, node: nodes.Node) -> nodes.Node:
        self.generic_visit(node)
        return _filtered(node, "_bounded")

    visit_List = visit_Dict = visit_Concat

    def visit_Tuple(self, node: nodes.Tuple) -> nodes.Node:
        return self.visit_Concat(node) if node.ctx == "load" else node

    def visit_Getitem(self, node: nodes.Getitem) -> nodes.Node:
        return self.visit_Concat(node) if isinstance(node.arg, nodes.Slice) else self.generic_visit(node)


class _Namespace(Namespace):
    """Python and Jinja look for hooks under names with an underscore, so a template may set none."""

    def __init__(self, /, *args: Any, **kwargs: Any) -> None:
        Namespace.__init__(self)
        for name, value in dict(*args, **kwargs).items():
            self[name] = value

    def __setitem__(self, name: str, value: Any) -> None:
        if str(name).startswith("_"):
            raise SecurityError(f"the name {name!r} in a namespace is unsafe. Leave out the underscore.")
        Namespace.__setitem__(self, name, value)

    def __repr__(self) -> str:
        """Its content can change, so no size is known for it."""
        return "<Namespace>"


class _Dict:
    """In place of the class itself, which would hand a template types to work with, as in dict["a"]."""

    __call__: Any = staticmethod(dict)
    fromkeys: Any = staticmethod(dict.fromkeys)


class _Sandbox(ImmutableSandboxedEnvironment):
    intercepted_binops = frozenset({"+", "*", "**", "%"})
    concat = staticmethod(_joined)

    def __init__(self) -> None:
        super().__init__(
            trim_blocks=True, lstrip_blocks=True, extensions=[_Generation, "jinja2.ext.loopcontrols"]
        )
        filters = {**self.filters, "tojson": _to_json, "_bounded": _bounded}
        self.filters = {name: _guarded(name, function) for name, function in filters.items()}
        self.filters |= {"_looping": _looping, "_generated": _generated}
        self.globals.update(raise_exception=_raise_exception, namespace=_Namespace, dict=_Dict())
        del self.globals["lipsum"]  # random, and of any length

    def call_binop(self, context: Any, operator: str, left: Any, right: Any) -> Any:
        if operator == "+":
            return _bounded(left + right)
        if operator == "%":
            _check_call("format", [left])
        elif isinstance(left, int) and isinstance(right, int):
            bits = left.bit_length() * right if operator == "**" else left.bit_length() + right.bit_length()
            _require_room(bits * 1024)
        elif operator == "*":
            _require_room(_count(left) * _count(right))
        return _bounded(super().call_binop(context, operator, left, right))

    def call(self, context: Any, function: Any, /, *args: Any, **kwargs: Any) -> Any:
        _step()
        name = getattr(function, "__name__", "").removesuffix("_map")
        if name in _WIDENING or name in _REPEATING or name == "format":
            owner = getattr(getattr(function, "__wrapped__", function), "__self__", None)
            _check_call(name, [owner, *args, *kwargs.values()])
        return _bounded(super().call(context, function, *args, **kwargs))


def _count(value: Any) -> int:
    """Its size, or how often a number repeats the other side."""
    return value if isinstance(value, int) else _size(value)
