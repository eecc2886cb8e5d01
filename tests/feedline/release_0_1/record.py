"""Records what the tests in this folder expect, from release 0.1 and from nothing else.

A failing test means that the engine changed, so never record to make one pass. To add a case, add it to its
test file and run this from the repository's root:

    git worktree add ../release 0b0a4f8
    PYTHONPATH=../release/engine:tests python tests/feedline/release_0_1/record.py

`git diff` must then show only additions. The inputs in `fixtures/data` are made only if that folder is
missing, since states hold their sizes and other library versions would write other bytes.
"""

import io
import json
import subprocess
import sys
import tarfile
from pathlib import Path

import numpy as np
import test_release_draws
import test_release_files
import test_release_images
from PIL import Image

import feedline as fl

RELEASE = "0b0a4f8"


def require_the_release():
    engine = Path(fl.__file__).parent
    if subprocess.run(["git", "-C", engine, "diff", "--quiet", RELEASE, "--", "."], check=False).returncode:
        sys.exit(f"{engine} is not the engine of {RELEASE}. Put a checkout of that commit on PYTHONPATH.")


def write_photos(folder):
    kinds = {
        "a/0.jpg": (64, 96, {"subsampling": "4:2:0"}),
        "a/1.jpg": (83, 61, {"subsampling": "4:4:4"}),
        "b/2.jpg": (57, 70, {"progressive": True}),
        "b/3.png": (20, 27, {}),
    }
    images, boxes = [], []
    for number, (name, (height, width, options)) in enumerate(kinds.items()):
        (path := folder / "photos" / name).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(test_release_images.pixels(number, height, width)).save(path, **options)
        images.append({"id": number, "file_name": name, "height": height, "width": width})
        boxes += [{"image_id": number, "category_id": 1, "bbox": [k, 2, 8, 9]} for k in range(number)]
    content = {"images": images, "annotations": boxes, "categories": [{"id": 1, "name": "thing"}]}
    (folder / "coco.json").write_bytes(json.dumps(content).encode())


def write_rows(folder):
    import sentencepiece

    def table(numbers):
        return fl.arrays({"x": np.array(numbers, np.int64), "word": [f"é{n}" for n in numbers]})

    sentences = [f"Row {n} of the " + "cafés " * (n % 3) + "end" for n in range(12)]
    for name, numbers in {"a": range(5), "b": range(5, 12)}.items():
        texts = {
            "csv": ["x,word", *(f'{n},"é, {n}"' for n in numbers)],
            "jsonl": [json.dumps({"x": n, "word": f"é{n}"}) for n in numbers],
            "txt": [sentences[n] for n in numbers],
        }
        for suffix, lines in texts.items():
            (folder / f"{name}.{suffix}").write_bytes("\n".join([*lines, ""]).encode())
        for suffix in ("parquet", "tfrecord"):
            table(numbers).write(folder / f"{name}.{suffix}")
        with tarfile.open(folder / f"{name}.tar.gz", "w:gz") as tar:
            for n in numbers:
                member = tarfile.TarInfo(f"{n:02}.cls")
                member.size = 2
                tar.addfile(member, io.BytesIO(b"%02d" % n))
    table(range(12)).write(folder / "rows.mindrecord")
    with (folder / "pieces.model").open("wb") as file:
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=iter(sentences),
            model_writer=file,
            vocab_size=27,
            normalization_rule_name="identity",  # the default's table takes 240 kB
            minloglevel=2,
        )


def main():
    require_the_release()
    if not (data := test_release_files.DATA).exists():
        write_photos(data)
        write_rows(data)
    for module in (test_release_draws, test_release_images, test_release_files):
        for path, values in module.record().items():
            lines = (f"{json.dumps(k)}: {json.dumps(v, separators=(',', ':'))}" for k, v in values.items())
            path.write_bytes(("{\n" + ",\n".join(lines) + "\n}\n").encode())


if __name__ == "__main__":
    main()
