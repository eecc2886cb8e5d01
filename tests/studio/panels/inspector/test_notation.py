from collections.abc import Mapping, Sequence
from typing import Any

import pytest

from feedline.ops.params import Param
from feedline_studio.panels.inspector import notation


@pytest.mark.parametrize(
    ("annotation", "text", "value"),
    [
        (int | Sequence[int], "224", 224),
        (int | Sequence[int], "224, 256", [224, 256]),
        (int | Sequence[int], "(224, 256)", [224, 256]),
        (Sequence[float], ".5", [0.5]),
        (float | None, "", None),
        (float, "1e-3", 0.001),
        (Sequence[str], "cat, dog", ["cat", "dog"]),
        (Sequence[str], "007, 8", ["007", "8"]),
        (Sequence[str], '"a, b", "c"', ["a, b", "c"]),
        (str, " 12 ", " 12 "),
        (str | Sequence[str], "text", "text"),
        (Mapping[str, int] | int, "{'a': 1}", {"a": 1}),
        (int, "twelve", "twelve"),
        (Any, "__import__('os')", "__import__('os')"),
    ],
)
def test_text_is_read_as_the_annotation_asks(annotation, text, value):
    assert notation.parse(text, Param("p", annotation, default=None)) == value


@pytest.mark.parametrize(
    ("annotation", "value"),
    [
        (Sequence[str], ["a, b", " c", "", "7"]),
        (Sequence[str], ["1", "2"]),
        (int | Sequence[int], [3]),
        (int | str, "3"),
        (Sequence[float], [0.1 + 0.2, 1e-30]),
        (Sequence[Sequence[int]], [[1, 2]]),
        (Sequence[int] | None, []),
        (Any, {"k": [None, True]}),
    ],
)
def test_what_is_shown_reads_back_as_the_same_value(annotation, value):
    param = Param("p", annotation, default=None)
    assert notation.parse(notation.spell(value, param), param) == value


def test_a_nudge_keeps_whole_numbers_whole_and_stays_in_range():
    assert notation.nudged([3, 9], -5, Param("p", int | Sequence[int], minimum=1)) == [1, 4]
    assert notation.nudged(0.95, 10, Param("p", float, minimum=0, maximum=1)) == 1
    assert notation.nudged(0, 1, Param("p", float, minimum=0, maximum=1)) == 0.01
