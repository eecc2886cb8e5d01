"""A user's function that gives two results for one row."""

from __future__ import annotations

import ast
import hashlib
import random
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from itertools import islice
from typing import Any

import numpy as np

from feedline.checks import fixes
from feedline.checks.checked_pipeline import CheckedPipeline, leaves, step_of
from feedline.checks.finding import Finding, Fix, Mistake
from feedline.checks.row_reader import RowReader, only
from feedline.data import Chunk, TensorSpec
from feedline.data.columns import cell
from feedline.errors import FeedlineError
from feedline.ops import Dice, Transform
from feedline.ops.function import Python, call_with_row, takes_rng
from feedline.ops.stopping import STOP_WANTED
from feedline.ops.stored_function import StoredFunction
from feedline.ops.worker import pack, watched_worker
from feedline.plan import Map, Node
from feedline.plan.mapping import FunctionNode
from feedline.sources.generator import Generator, is_indexable, may_run_out

GLOBAL = Mistake(
    "global-randomness",
    "Its draws ignore the seed and depend on the workers, so the preview is not what training gets, a run "
    "cannot be repeated or resumed, and worker processes may all draw alike.",
)
_ROWS = 24
_ITEMS = 64
"""Of a function that yields, and may do so without end."""
_METHODS = {
    **{
        f"np.random.{n}": n
        for n in ("random", "uniform", "normal", "choice", "permutation", "shuffle", "beta")
    },
    "np.random.randint": "integers",
    "random.random": "random",
    "random.uniform": "uniform",
}
"""Calls whose arguments mean the same to a method of a NumPy generator."""


def two_results(checked: CheckedPipeline, reader: RowReader) -> Iterator[Finding]:
    for node in checked.nodes:
        if (call := _call_of(node)) and reader.remembered(
            "twice", node, partial(_varies, node, call, reader)
        ):
            advice = "Give it an argument named rng, and draw from that."
            if isinstance(node, Generator):
                advice = "Move the random part into a map whose function takes an argument named rng."
            message = (
                f"The function draws from a global generator, or gives two results for one row. {advice}"
            )
            yield GLOBAL.at(node, message, _with_rng(node))


def _call_of(node: Node) -> Callable[..., Any] | None:
    """The user's code in a node, as a function of a row's number and values that a worker can be sent."""
    if isinstance(node, Map) and any(isinstance(each, Python) for each in leaves(step_of(node).transform)):
        step = step_of(node)
        return partial(_transformed, step.transform, node.input.schema.require(step.columns))
    if isinstance(node, FunctionNode):
        return partial(_called, node.function)
    if isinstance(node, Generator) and not may_run_out(node.source):
        return partial(_generated, node.source)
    return None


def _transformed(
    transform: Transform, specs: Sequence[TensorSpec], number: int, values: Sequence[Any]
) -> Any:
    dice, columns = Dice.for_rows(0, np.array([number], np.int64)), [[value] for value in values]
    draws = transform.draw(dice, columns, specs) if transform.is_random else {}
    return transform.apply(values, {name: drawn[0] for name, drawn in draws.items()}, specs)


def _called(function: Callable[..., Any], number: int, values: Sequence[Any]) -> Any:
    return call_with_row(function, values, np.random.default_rng(number) if takes_rng(function) else None)


def _generated(source: Any, number: int, values: Sequence[Any]) -> Any:
    if is_indexable(source):
        return [source[row] for row in range(0, len(source), max(len(source) // _ROWS, 1))]
    return islice(source() if callable(source) else source, _ROWS)


def _varies(node: Node, call: Callable[..., Any], reader: RowReader) -> bool:
    rows, options = _inputs(node, reader), reader.options
    parts = leaves(step_of(node).transform) if isinstance(node, Map) else [node]
    isolated = options.processes or options.timeout or any(getattr(n, "processes", False) for n in parts)
    with suppress(FeedlineError), reader.in_time() as limit:
        if not isolated:
            return any(_differs(call, *row) for row in enumerate(rows) if not limit.cancelled)
        outer = STOP_WANTED.set(lambda: limit.cancelled)
        try:
            with watched_worker() as worker:
                worker.define(0, pack(partial(_differs, call)))
                return any(worker.call(0, row) for row in enumerate(rows))
        finally:
            STOP_WANTED.reset(outer)
    return False


def _inputs(node: Node, reader: RowReader) -> list[list[Any]]:
    if not isinstance(node, Map | FunctionNode):
        return [[]]
    names = step_of(node).columns if isinstance(node, Map) else node.reads
    rows: list[list[Any]] = []

    def take(chunk: Chunk, _: object) -> None:
        good = sorted(set(range(len(chunk))) - chunk.failures().keys())
        rows.extend([cell(chunk.columns[name], row) for name in names] for row in good)

    reader.sample(only(node.input, *names), take, _ROWS, 2**26)
    return rows


def _differs(call: Callable[..., Any], number: int, values: Sequence[Any]) -> bool:
    """A rare branch seldom shows in two results, but its draw moves the generator every time."""
    try:
        first, second = (_digest([_digest(call(number, values)), _generator_states()]) for _ in range(2))
    except Exception:
        return False  # a run reports the error
    return first != second


def _generator_states() -> list[Any]:
    torch = sys.modules.get("torch")
    states = [hash(random.getstate()[1]), np.random.get_state()]
    return states if torch is None else [*states, torch.get_rng_state().numpy()]


def _digest(value: Any) -> bytes:
    if isinstance(value, Mapping):
        value = list(value.items())
    if hasattr(value, "__array_interface__") or hasattr(value, "numpy"):
        array = np.asarray(value)
        content = repr(array.tolist()).encode() if array.dtype.kind in "OT" else array.tobytes()
    elif isinstance(value, Iterable) and not isinstance(value, str | bytes):
        content = b"".join(map(_digest, islice(value, _ITEMS) if isinstance(value, Iterator) else value))
    else:
        content = ascii(value if isinstance(value, str | bytes | int | float) else type(value)).encode()
    return hashlib.sha256(content).digest()


def _with_rng(node: Node) -> Fix | None:
    """Rewrite stored code whose every draw has a plain counterpart in the row's generator."""
    function = getattr(step_of(node).transform if isinstance(node, Map) else node, "function", None)
    if not isinstance(function, StoredFunction):
        return None
    tree = ast.parse(function.source)
    if not isinstance(last := tree.body[-1], ast.FunctionDef):
        return None
    called = [each.func for each in ast.walk(tree) if isinstance(each, ast.Call)]
    draws = {
        each: ast.unparse(each).replace("numpy.", "np.") for each in called if "random." in ast.unparse(each)
    }
    draws = {each: name for each, name in draws.items() if "(" not in name}
    inside, is_taken = set(ast.walk(last)), any(getattr(n, "id", "") == "rng" for n in ast.walk(tree))
    parameters = [*last.args.posonlyargs, *last.args.args, *filter(None, [last.args.vararg])]
    if (
        not draws
        or is_taken
        or not parameters
        or last.args.defaults
        or last.args.kwonlyargs
        or last.args.kwarg
    ):
        return None
    if takes_rng(function) or not all(each in inside and name in _METHODS for each, name in draws.items()):
        return None
    lines = function.source.encode().splitlines(keepends=True)  # the parser counts columns in bytes
    changes = [
        (n.lineno, n.col_offset, n.end_col_offset, f"rng.{_METHODS[name]}") for n, name in draws.items()
    ]
    end = parameters[-1].end_col_offset or 0
    for line, start, stop, text in sorted(
        [*changes, (parameters[-1].lineno, end, end, ", rng")], reverse=True
    ):
        lines[line - 1] = lines[line - 1][:start] + text.encode() + lines[line - 1][stop:]
    return Fix("Draw from an rng argument", fixes.setting(node.origin, function=b"".join(lines).decode()))
