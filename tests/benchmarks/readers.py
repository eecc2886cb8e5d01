"""Rows per second of each table and record reader: `python tests/benchmarks/readers.py FOLDER [NAME...]`.

The files are made in FOLDER on the first run. It also runs on release 0.1.
"""

import io
import json
import sys
import tarfile
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq

import feedline as fl

ROWS = 200_000
CASES = {
    "csv": (fl.csv, "plain.csv"),
    "csv_quoted": (fl.csv, "quoted.csv"),
    "csv_crlf": (fl.csv, "crlf.csv"),
    "csv_shards": (fl.csv, "shards"),
    "jsonl": (fl.jsonl, "a.jsonl"),
    "text": (fl.text_lines, "a.txt"),
    "text_accents": (fl.text_lines, "accents.txt"),
    "parquet": (fl.parquet, "a.parquet"),
    "parquet_lists": (fl.parquet, "lists.parquet"),
    "tfrecord": (fl.tfrecord, "a.tfrecord"),
    "mindrecord": (fl.mindrecord, "a.mindrecord"),
    "webdataset": (fl.webdataset, "a.tar"),
}


def make(folder):
    rng = np.random.default_rng(0)
    words = np.array(["the", "of", "batch", "preview", "training", "row", "a", "pipeline"])
    texts = [" ".join(row) for row in rng.choice(words, (ROWS, 12))]
    table = pa.table({"id": np.arange(ROWS), "score": rng.random(ROWS).round(4), "text": texts})
    lines = ["id,score,text\n", *(",".join(map(str, row.values())) + "\n" for row in table.to_pylist())]
    (folder / "shards").mkdir(parents=True)
    for start in range(1, ROWS // 2, 500):
        (folder / "shards" / f"{start:06}.csv").write_text("".join([lines[0], *lines[start : start + 500]]))
    (folder / "plain.csv").write_text("".join(lines))
    (folder / "crlf.csv").write_text("".join(lines), newline="\r\n")
    pyarrow.csv.write_csv(table, folder / "quoted.csv")
    (folder / "a.jsonl").write_text("".join(json.dumps(row) + "\n" for row in table.to_pylist()))
    (folder / "a.txt").write_text("\n".join(texts * 3))
    (folder / "accents.txt").write_text("é\n".join(texts * 3), encoding="utf-8")
    pq.write_table(pa.concat_tables([table] * 3), folder / "a.parquet")
    ids = rng.integers(30_000, size=(ROWS // 4, 32))
    pq.write_table(pa.table({"ids": ids.tolist()}), folder / "lists.parquet")
    fl.arrays({"ids": np.tile(ids, (4, 1))}).write(folder / "a.tfrecord")
    fl.arrays({"ids": ids[:10_000], "label": np.arange(10_000)}).write(folder / "a.mindrecord")
    with tarfile.open(folder / "a.tar", "w") as archive:
        for row in range(5000):
            for name, data in ((f"{row}.cls", b"1"), (f"{row}.txt", texts[row].encode())):
                member = tarfile.TarInfo(name)
                member.size = len(data)
                archive.addfile(member, io.BytesIO(data))


def main(folder, names):
    if not folder.exists():
        make(folder)
    for name in names or CASES:
        source, file = CASES[name]
        times = []
        for _ in range(5):
            wall, cpu = time.perf_counter(), time.process_time()
            rows = sum(len(next(iter(batch.values()))) for batch in source(folder / file).batch(512))
            times.append((time.perf_counter() - wall, time.process_time() - cpu))
        wall, cpu = np.min(times, axis=0)
        print(f"{name:14} {rows / wall:12,.0f} rows/s {rows / cpu:12,.0f} rows per CPU second", flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:])
