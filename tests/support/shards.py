"""The same rows as shards of every streamed format, sorted by class."""

import gzip
import json
import random

import pyarrow as pa
import pyarrow.parquet as pq

import feedline as fl
from support.records import example, ints, strings, write_tar, write_tfrecord

FORMATS = ["jsonl", "csv", "txt", "tfrecord", "tar", "parquet", "jsonl.gz", "jsonl.zst"]


def write_shards(folder, kind, files=16, rows=150, width=600, uneven=True):
    """Each file is one class. Returns the number of rows."""
    folder.mkdir(exist_ok=True)
    draw, count = random.Random(0), 0
    for file in range(files):
        ids = range(count, count := count + rows + uneven * draw.randrange(rows // 5 + 1))
        table = [{"id": i, "label": file, "text": "x" + draw.randbytes(width // 2).hex()} for i in ids]
        _write(folder / f"s-{file:03}.{kind}", kind, table)
    return count


def _write(path, kind, table):
    if kind == "parquet":
        pq.write_table(pa.Table.from_pylist(table), path, row_group_size=len(table) // 4 + 1)
    elif kind == "tfrecord":
        features = ({"id": ints([row["id"]]), "text": strings(row["text"].encode())} for row in table)
        write_tfrecord(path, map(example, features))
    elif kind == "tar":
        pairs = (((f"{r['id']}.cls", b"%d" % r["id"]), (f"{r['id']}.txt", r["text"].encode())) for r in table)
        write_tar(path, dict(member for pair in pairs for member in pair))
    elif kind in ("csv", "txt"):
        lines = (f"{row['id']},{row['label']},{row['text']}\n" for row in table)
        path.write_text("id,label,text\n" * (kind == "csv") + "".join(lines))
    else:
        pack = {
            "jsonl": bytes,
            "jsonl.gz": gzip.compress,
            "jsonl.zst": lambda b: pa.compress(b, "zstd", True),
        }
        path.write_bytes(pack[kind]("".join(json.dumps(row) + "\n" for row in table).encode()))


def read_shards(root, kind, files=16):
    sources = {"csv": fl.csv, "txt": fl.text_lines, "tfrecord": fl.tfrecord, "tar": fl.webdataset}
    source = {**sources, "parquet": fl.parquet}.get(kind, fl.jsonl)
    return source(f"{root}/s-{{000..{files - 1:03}}}.{kind}")
