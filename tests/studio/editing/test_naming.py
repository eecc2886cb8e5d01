import pytest

from feedline.data import Schema, TensorSpec
from feedline.plan import ENDLESS
from feedline_studio.editing.naming import sentence, size_caption


def test_sizes_agree_with_their_number():
    rows, batches = Schema({"x": TensorSpec()}), Schema({"x": TensorSpec(batch_dims=1)})
    assert [size_caption(size, batches) for size in (1, 2)] == ["1 batch", "2 batches"]
    assert [size_caption(size, rows) for size in (2048, ENDLESS, None)] == ["2,048 rows", "endless", ""]


@pytest.mark.parametrize(
    "reason", ["photos/a.jpg: it is cut off.", "a.csv, line 3: bad.", "c:\\a: gone.", "top_k is 0."]
)
def test_a_sentence_gets_a_capital_but_a_path_or_name_keeps_its_case(reason):
    assert sentence(reason) == reason
    assert sentence("it has no input.") == "It has no input."
