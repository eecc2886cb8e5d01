import numpy as np
import pytest

import feedline as fl
from feedline import TensorList


def boxes(*counts):
    return [np.arange(count * 4, dtype=np.float32).reshape(count, 4) for count in counts]


def test_dtype_and_element_shape_are_the_most_exact_that_fit():
    ragged = TensorList(boxes(2, 0, 3))
    assert (ragged.dtype, ragged.element_shape, len(ragged)) == (np.float32, (-1, 4), 3)
    assert ragged.is_compatible((7, 4)) and ragged.is_compatible((7, -1))
    assert not ragged.is_compatible((7, 5)) and not ragged.is_compatible((4,))
    assert TensorList().is_compatible((1, 2, 3))


@pytest.mark.parametrize(
    ("wrong", "words"),
    [(np.zeros((1, 4), np.int32), "float32"), (np.zeros((1, 5), np.float32), "element_shape")],
)
def test_set_and_append_refuse_what_does_not_fit(wrong, words):
    ragged = TensorList(boxes(1, 2))
    with pytest.raises(fl.FeedlineError, match=words):
        ragged[0] = wrong
    with pytest.raises(fl.FeedlineError, match=words):
        ragged.append(wrong)
    assert ragged == TensorList(boxes(1, 2))


def test_limits_on_index_length_and_rank():
    ragged = TensorList(boxes(1, 2), max_length=2)
    with pytest.raises(IndexError) as raised:
        ragged[2]
    assert isinstance(raised.value, fl.FeedlineError)
    with pytest.raises(fl.FeedlineError, match="full"):
        ragged.append(boxes(1)[0])
    with pytest.raises(fl.FeedlineError, match="at most 8"):
        TensorList(element_shape=[1] * 9)


def test_a_copy_is_independent_and_has_every_element():
    ragged = TensorList(boxes(2, 1))
    whole, empty = ragged.copy(), ragged.copy(data=False)
    ragged[0][:] = -1
    assert whole == TensorList(boxes(2, 1))
    assert [e.shape for e in empty] == [(2, 4), (1, 4)] and not any(e.any() for e in empty)


def test_stack_needs_one_shape_and_pad_gives_lengths():
    assert TensorList(boxes(2, 2)).stack().shape == (2, 2, 4)
    with pytest.raises(fl.FeedlineError, match="pad"):
        TensorList(boxes(2, 1)).stack()
    padded, lengths = TensorList([[1, 2, 3], [4]]).pad(-1)
    assert (padded.tolist(), lengths.tolist()) == ([[1, 2, 3], [4, -1, -1]], [3, 1])
    assert TensorList([["a", "b"], ["c"]]).pad("<pad>")[0].tolist() == [["a", "b"], ["c", "<pad>"]]


def test_encoding_is_mindspore_lites_layout_and_decodes_again():
    encoded = TensorList(boxes(2, 3)).encode()
    assert encoded.tolist() == [43, 2, -1, 4, 2, 2, 2, 4, 2, 3, 4]
    for form in (encoded, encoded.tobytes()):
        assert TensorList.decode(form) == TensorList(boxes(2, 3)).copy(data=False)
    assert len(TensorList.decode([34, 1, -1, -1])) == 0


@pytest.mark.parametrize(
    "numbers", [[], [99, 0, 0], [43, 9], [43, -1], [43, 1, 4, 2, 1, 4], [43, 1, -1, 1, 1, -5]]
)
def test_a_damaged_encoding_is_refused(numbers):
    with pytest.raises(fl.FeedlineError):
        TensorList.decode(numbers)
