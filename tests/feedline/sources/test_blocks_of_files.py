"""Each reader can start at any row whose place it gave, and reads every compression."""

import bz2
import csv
import gzip
import io
import json
import lzma
import random
import tarfile

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import feedline as fl
from support.blocks import check_blocks
from support.records import ints, strings, write_tar, write_tfrecord
from support.rows import assert_same_rows
from support.tables import saved

pytestmark = pytest.mark.filterwarnings("error::feedline.DataWarning")
PACKERS = {
    "gz": gzip.compress,
    "bz2": bz2.compress,
    "xz": lzma.compress,
    "zst": lambda data: pa.compress(data, "zstd", asbytes=True),
}


def words(rng, letters="ab é€"):
    return "".join(rng.choices(letters, k=rng.randrange(9)))


def examples(folder):
    rows = [{"n": n, "text": "é" * (n % 7) + "x"} for n in range(30)]
    lines = "".join(f"{row['n']},{row['text']}\n" for row in rows)
    return {
        fl.csv: saved(folder, "a.csv", "n,text\n" + lines),
        fl.text_lines: saved(folder, "a.txt", lines),
        fl.jsonl: saved(folder, "a.jsonl", "".join(json.dumps(row) + "\n" for row in rows)),
        fl.tfrecord: write_tfrecord(
            folder / "a.tfrecord", [{"n": ints([n]), "s": strings(b"x" * n)} for n in range(30)]
        ),
        fl.webdataset: write_tar(
            folder / "a.tar", {f"{n}.{e}": b"%d" % n for n in range(30) for e in ("cls", "txt")}
        ),
    }


def test_every_row_of_a_plain_file_is_a_place_to_start(tmp_path):
    for source, path in examples(tmp_path).items():
        assert check_blocks(source(path).plan.reader) == 30, path


@pytest.mark.parametrize("ending", PACKERS)
def test_a_compressed_shard_gives_the_plain_rows_or_an_error(tmp_path, ending):
    for source, path in examples(tmp_path).items():
        (folder := tmp_path / path.suffix[1:]).mkdir()
        data, pack = path.read_bytes(), PACKERS[ending]
        packed = saved(folder, f"{path.name}.{ending}", pack(data[:100]) + pack(data[100:]))
        assert_same_rows(source(folder), source(path))
        assert check_blocks(source(folder).plan.reader) == 1
        packed.write_bytes(packed.read_bytes()[:-5])
        with pytest.raises(fl.DataError, match=r"whole|cut off"):
            list(source(folder))


@pytest.mark.parametrize("seed", range(12))
def test_lines_start_where_their_offsets_say(tmp_path, seed):
    rng = random.Random(seed)
    encoding = ["utf-8-sig", "cp1252", "utf-8"][seed % 3]
    content = "".join(words(rng) + rng.choice(["\n", "\r\n", "\r", "\n\n"]) for _ in range(40))
    data = content.encode(encoding).replace(b"bb", b"\x81")
    options = {"drop": rng.choice(["blank", "empty", "none"]), "keep_cr": seed % 4 == 0, "encoding": encoding}
    assert check_blocks(fl.text_lines(saved(tmp_path, "a.txt", data), **options).plan.reader, most=99) > 20


def test_utf_16_is_one_block(tmp_path):
    path = saved(tmp_path, "a.txt", "a\nb\nc\n".encode("utf-16"))
    assert check_blocks(fl.text_lines(path, encoding="utf-16").plan.reader) == 1


@pytest.mark.filterwarnings("ignore::feedline.DataWarning")
@pytest.mark.parametrize("seed", range(20))
def test_csv_rows_start_where_their_offsets_say_whatever_their_quotes(tmp_path, seed):
    rng, text = random.Random(seed), io.StringIO()
    csv.writer(text).writerows([words(rng, 'aé ,"\n\r') for _ in range(2)] for _ in range(30))
    content = list(text.getvalue())
    for _ in range(seed % 4):
        content[rng.randrange(len(content))] = '"'
    path = saved(tmp_path, "a.csv", "\ufeffTitle\r\na,b\r\n" + "".join(content) + "Total,1\r\n")
    ds = fl.csv(path, delimiter=",", skip_lines=1, infer_types=False, tidy=seed % 3 > 0)
    assert check_blocks(ds.plan.reader, most=99) > 15


@pytest.mark.parametrize("form", [tarfile.USTAR_FORMAT, tarfile.GNU_FORMAT, tarfile.PAX_FORMAT])
def test_a_sample_starts_at_the_first_of_its_headers(tmp_path, form):
    keys = [f"{'folder/' * n * 3}é{n}" for n in range(10)]
    with tarfile.open(tmp_path / "a.tar", "w", format=form) as archive:
        for key in keys:
            info = tarfile.TarInfo(f"{key}.txt")
            info.size, info.mtime = len(key) * 100, 1.5
            archive.addfile(info, io.BytesIO(b"x" * info.size))
    ds = fl.webdataset(tmp_path / "a.tar")
    assert [(row["__key__"].item(), len(row["txt"].item())) for row in ds] == [
        (k, len(k) * 100) for k in keys
    ]
    assert check_blocks(ds.plan.reader) == 10


def test_row_groups_are_the_blocks_of_parquet(tmp_path):
    with pq.ParquetWriter(tmp_path / "a.parquet", pa.schema({"n": pa.int64()})) as writer:
        for numbers in ([], range(40), [], range(3), range(5)):
            writer.write_table(pa.table({"n": pa.array(numbers, pa.int64())}))
    assert check_blocks(fl.parquet(tmp_path).plan.reader) == 3
