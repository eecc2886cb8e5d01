import gzip

import pytest

from feedline.storage.waiting import PROGRESS, at_once, using
from support.blocks import PlainLines, check_blocks


def test_a_reader_starts_at_any_mark_and_a_compressed_file_is_one_block(tmp_path):
    text = "".join(f"line {n}\n" for n in range(30)).encode()
    (tmp_path / "a").write_bytes(text)
    (tmp_path / "b.gz").write_bytes(gzip.compress(text))
    reader = PlainLines(tmp_path).reader
    assert check_blocks(reader) == 31
    assert sum(len(parse()["text"]) for parse in reader.scan(["text"], True)) == 60
    assert reader.locate(32) == f"{tmp_path / 'b.gz'}, row 2"


def test_work_done_at_once_keeps_its_order_and_raises_the_first_error():
    seen = []
    with using(PROGRESS, lambda *progress: seen.append(progress)):
        assert at_once(str, range(100), "Counting") == list(map(str, range(100)))
    assert max(seen) == ("Counting", 100, 100)
    with pytest.raises(ValueError, match="'b'"):
        at_once(int, ["1", "b", "c", "4"])
