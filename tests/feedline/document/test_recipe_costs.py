"""Text is read before anyone has trusted it, so no text may take long."""

import pytest

import feedline as fl
from feedline.document.importers.recipes import excerpts
from feedline.transforms.foreign import parsing


@pytest.mark.parametrize(
    "text", ["a = [0] * 5000\nb = [max(a) for x in a]", "import " + "a, " * 10**5 + "a"], ids=[1, 2]
)
def test_reading_ends_at_the_time_limit(text, monkeypatch):
    monkeypatch.setattr(parsing, "MAX_SECONDS", 0.02)
    with pytest.raises(fl.PlanError, match="only the part with the recipe"):
        parsing.read_text(text)


def test_rounding_to_very_many_digits_is_quick():
    assert parsing.read_text("round(7, -10000000000), round(1.26, 1), round(1.6), round(15, 0)").last == (
        0,
        1.3,
        2,
        15,
    )


def test_each_definition_that_a_step_needs_is_looked_through_once(monkeypatch):
    text = "".join(f"def f{n}(x):\n    return f{n + 1}(x)\n" for n in range(30)) + "def other(): pass\n"
    found, names, seen = parsing.read_text(text + "T.Lambda(f0)"), excerpts._names, []
    monkeypatch.setattr(excerpts, "_names", lambda trees: seen.extend(trees) or names(trees))
    assert excerpts.code_for([found.last], None, found).count("def ") == 30
    assert len(seen) < 100
