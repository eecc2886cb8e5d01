import time

import numpy as np
import pytest

import feedline as fl
from support.rows import column

pytestmark = pytest.mark.filterwarnings("error::feedline.DataWarning")


def the_iterator_itself(rows):
    return lambda: rows


def a_loop_over_it(rows):
    def wrapped():
        for row in rows:  # noqa: UP028 (`yield from` would close it)
            yield row

    return wrapped


def an_object_that_holds_it(rows):
    class Rows:
        def __init__(self):
            self.rows = rows

        def __iter__(self):
            yield from self.rows

    return Rows()


@pytest.mark.parametrize("wrap", [the_iterator_itself, a_loop_over_it, an_object_that_holds_it])
def test_an_iterator_loses_no_row_to_a_look_and_says_when_it_is_used_up(wrap):
    ds = fl.generator(wrap({"x": i} for i in range(300)))
    assert ds.schema["x"].dtype == np.int64
    ds.check()
    assert column(ds, "x") == list(range(300))
    with pytest.raises(fl.DataError, match=r"generator: .*used up"):
        list(ds)


def test_a_pass_that_goes_on_in_the_same_iterator_is_reported():
    rows = ({"x": i} for i in range(10**9))
    ds = fl.generator(a_loop_over_it(rows)).take(3)
    assert column(ds, "x") == [0, 1, 2]
    with pytest.warns(fl.DataWarning, match="same iterator"):
        list(ds)


def test_a_function_that_rewinds_its_file_gives_every_epoch(tmp_path):
    (tmp_path / "a.txt").write_text("a\nb\n")
    with (tmp_path / "a.txt").open() as file:

        def lines():
            file.seek(0)
            return ({"x": line.strip()} for line in file)

        assert [column(epoch, "x") for epoch in fl.generator(lines).epochs(2)] == [["a", "b"]] * 2


@pytest.mark.parametrize("lazily", [False, True])
def test_rows_from_one_open_file_are_read_one_at_a_time(tmp_path, lazily):
    (path := tmp_path / "rows.bin").write_text("".join(f"{i:08}" for i in range(100)))

    class Rows:
        files = {} if lazily else {"only": path.open("rb")}

        def __len__(self):
            return 100

        def __getitem__(self, index):
            file = self.files.get("only") or self.files.setdefault("only", path.open("rb"))
            file.seek(8 * index)
            time.sleep(0.001)  # lets another thread in
            return (int(file.read(8)),)

    assert column(fl.generator(Rows(), "x").with_options(workers=4), "x") == list(range(100))
    Rows.files["only"].close()


def test_an_iterable_dataset_with_a_length_is_iterated():
    class IterableDataset:
        def __getitem__(self, index):
            raise AssertionError

    class Rows(IterableDataset):
        def __len__(self):
            return 3

        def __iter__(self):
            return iter([4, 5, 6])

    assert column(fl.generator(Rows()), "data") == [4, 5, 6]


def test_a_key_that_only_later_rows_have_is_named_once():
    rows = [{"x": 0}, {"x": 1, "note": 2}, {"x": 2, "note": 3}]
    for source in (rows, lambda: iter(rows)):
        ds = fl.generator(source)
        with pytest.warns(fl.DataWarning, match="'note'") as said:
            list(ds.epochs(2).__next__())
        assert (len(said), ds.ignored) == (1, ["note"])
        assert column(fl.generator(source, "x"), "x") == [0, 1, 2]
