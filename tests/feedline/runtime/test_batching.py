import numpy as np
import pytest

import feedline as fl
from support.rows import column


def sequences(*lengths):
    return fl.arrays({"seq": [np.arange(1, n + 1) for n in lengths], "n": np.array(lengths)})


def test_padded_batch_pads_to_the_longest_or_a_given_shape():
    (batch,) = sequences(1, 3).padded_batch(2, pad_value=-1, lengths=True)
    assert {k: v.tolist() for k, v in batch.items()} == {
        "seq": [[1, -1, -1], [1, 2, 3]],
        "n": [1, 3],
        "seq_length": [1, 3],
    }
    assert column(sequences(1, 2).padded_batch(2, pad_shape={"seq": [3]}), "seq") == [[[1, 0, 0], [1, 2, 0]]]
    with pytest.raises(fl.DataError, match="row 1: column 'seq'"):
        list(sequences(1, 4).padded_batch(2, pad_shape={"seq": [3]}))


def test_buckets_hold_rows_of_similar_length():
    ds = sequences(1, 5, 2, 9, 4, 2, 3)
    assert column(ds.bucket_by_length("seq", [3, 6], [2, 2, 4]), "n") == [[1, 2], [5, 4], [2], [3], [9]]
    assert column(ds.bucket_by_length("seq", [3, 6], 2, drop_remainder=True), "n") == [[1, 2], [5, 4]]
    widths = [batch["seq"].shape[1] for batch in ds.bucket_by_length("seq", [4, 12], 9, pad_to_boundary=True)]
    assert widths == [3, 11]


def test_text_is_numpy_unicode_no_wider_than_its_own_batch_needs():
    ds = fl.arrays({"t": ["a", "bb", "a much longer one"]})
    assert [(row["t"].shape, row["t"].dtype.str) for row in ds.take(1)] == [((), "<U1")]
    assert [batch["t"].dtype.str for batch in ds.batch(2)] == ["<U2", "<U17"]


def test_the_schema_learns_from_one_row_what_a_function_gives():
    calls = []
    ds = sequences(*range(1, 50)).map(lambda n: calls.append(0) or np.zeros(3, np.float32), "n").project("n")
    spec = ds.shuffle().batch(8).schema["n"]
    assert (spec.dtype, spec.shape, len(calls)) == (np.float32, (-1, -1), 1)


@pytest.mark.peers
def test_device_queue_delivers_tensors_and_resumes():
    torch = pytest.importorskip("torch")
    plain = sequences(1, 2, 3, 4, 5).shuffle().batch(2, ragged="seq")
    ds = plain.device_queue("cpu")
    assert ds.explain().split("Runs as:")[1].split()[:2] == ["device_queue()", "epoch_control(-1)"]
    run = ds.epochs(2)
    batches = [(batch, run.state_dict()) for epoch in run for batch in epoch]
    assert all(torch.is_tensor(batch["n"]) and torch.is_tensor(batch["seq"][0]) for batch, _ in batches)
    expected = [n for epoch in plain.epochs(2) for n in column(epoch, "n")]
    assert [batch["n"].tolist() for batch, _ in batches] == expected
    assert [n for epoch in ds.epochs(2, resume=batches[1][1]) for n in column(epoch, "n")] == expected[2:]
    assert next(iter(plain.device_queue("meta")))["n"].device.type == "meta"
    with pytest.raises(fl.PlanError, match="device_queue"):
        list(plain.device_queue("no such device"))
