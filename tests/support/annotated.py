"""Small annotated sets, laid out as their tools write them."""

import numpy as np

from support.pictures import encoded

HEIGHT, WIDTH = 40, 80
BOX = [20, 10, 60, 20]
YOLO_LINE = "1 0.5 0.375 0.5 0.25\n"


def painted(format="PNG", **options):
    """White on black, in BOX."""
    pixels = np.zeros((HEIGHT, WIDTH, 3), np.uint8)
    pixels[10:20, 20:60] = 255
    return encoded(pixels, format, **options)


def tree(root, files):
    """A file given as None is the painted image."""
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        content = painted() if content is None else content
        (root / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return root


def yolo_files(counts=(("train", 2), ("val", 1)), line=YOLO_LINE, more=""):
    files = {"data.yaml": "path: ../datasets/pets\ntrain: images/train\nval: images/val\ntest:\n"}
    files["data.yaml"] += f"names:\n  0: cat\n  1: dog\n{more}"
    for split, count in counts:
        for n in range(count):
            files |= {f"images/{split}/{split}{n}.png": None, f"labels/{split}/{split}{n}.txt": line}
    return files


def voc_xml(*names, box=(21, 11, 60, 20), size=(WIDTH, HEIGHT), difficult=()):
    corners = "".join(
        f"<{side}>{n}</{side}>" for side, n in zip(("xmin", "ymin", "xmax", "ymax"), box, strict=True)
    )
    part = "<part><name>hand</name><bndbox><xmin>1</xmin><ymin>1</ymin></bndbox></part>"
    objects = "".join(
        f"<object>\n{part}<name>{name}</name><difficult>{int(name in difficult)}</difficult>\n"
        f"<bndbox>{corners}</bndbox></object>\n"
        for name in names
    )
    head = (
        f"<size><width>{size[0]}</width><height>{size[1]}</height></size><owner><name>Someone</name></owner>"
    )
    return f"<annotation><filename>stale.jpg</filename>{head}\n{objects}</annotation>"


def box_around_white(row):
    ys, xs = np.nonzero(row["image"][..., 0] > 127)
    return [xs.min(), ys.min(), xs.max() + 1, ys.max() + 1]
