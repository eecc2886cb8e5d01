"""A query as the function of a Filter node."""

from __future__ import annotations

import builtins
import keyword
import math
import re
from collections.abc import Mapping

from feedline.document.model.catalog import fresh_name
from feedline.inspection.finding.matching import searched
from feedline.inspection.finding.query import Condition, Field, Query
from feedline.inspection.statistics.measures import Measure
from feedline.inspection.statistics.summaries import LONGEST_NAME

_RESERVED = frozenset({*keyword.kwlist, *dir(builtins), "np", "rng", "each", "keep"})


def filter_code(query: Query, measures: Mapping[Field, Measure], drop: bool) -> tuple[str, list[str]]:
    """The code, and the columns that it takes. Users' text gets into it only as literals."""
    texts = searched(measures) if query.search else []
    fields = [*(each.field for each in query.conditions), *texts]
    names: dict[str, str] = {}
    for column in dict.fromkeys(field.column for field in fields):
        word = re.sub(r"[^a-z0-9]+", "_", column.lower()).strip("_")
        names[column] = fresh_name(word if word[:1].isalpha() else "value", {*_RESERVED, *names.values()})

    def code(field: Field) -> str:
        return measures[field].code.format(x=names[field.column])

    tests = [_test(each, measures[each.field], code(each.field)) for each in query.conditions]
    wanted = query.search.casefold()
    found = [_for_any(f"{wanted!r} in ", ".casefold()", measures[field], code(field)) for field in texts]
    tests += [f"({' or '.join(found)})"] if len(found) > 1 else found
    openings = {names[f.column]: measures[f].opening for f in fields if measures[f].opening}
    lines = [f"def keep({', '.join(names.values())}):"]
    lines += [f"    {name} = {opening.format(x=name)}" for name, opening in openings.items()]
    test = "\n        " + "\n        and ".join(tests) + "\n    " if len(tests) > 1 else tests[0]
    lines.append(f"    return {'not ' if drop else 'bool'}({test})")
    body = "\n".join(lines) + "\n"
    imports = ["import numpy as np"] * ("np." in body) + sorted({measures[f].imports for f in fields} - {""})
    return "\n".join([*imports, "", "", body]) if imports else body, list(names)


def _test(condition: Condition, measure: Measure, code: str) -> str:
    if not condition.values:
        return _for_any(f"{_number(condition.low)} <= ", f" < {_number(condition.high)}", measure, code)
    values = [repr(each) if isinstance(each, str) else _number(each) for each in condition.values]
    is_cut = any(isinstance(each, str) and len(each) >= LONGEST_NAME for each in condition.values)
    among = f" == {values[0]}" if len(values) == 1 else f" in ({', '.join(values)})"
    return _for_any("", f"[:{LONGEST_NAME}]" * is_cut + among, measure, code)


def _for_any(before: str, after: str, measure: Measure, code: str) -> str:
    if not measure.is_several:
        return f"{before}{code}{after}"
    return f"any({before}each{after} for each in {code}.tolist())"


def _number(value: float) -> str:
    if not math.isfinite(value):
        return f"float('{value}')"
    return repr(int(value) if value == int(value) and abs(value) < 1e15 else value)
