"""Pipelines that exercise every op of the MindSpore and PyTorch exports."""

import json
from pathlib import Path

import numpy as np
from PIL import Image

import feedline as fl
from feedline import text
from feedline import transforms as t
from feedline import vision as v

EXAMPLES = Path(__file__).parents[2] / "assets" / "examples"
DATA = EXAMPLES / "data"
HOSTILE = "a\"b'\\n\n{c}"


def _odd_folder(folder):
    """With an EXIF turn, a grey image, upper-case endings, and files to ignore."""
    pixels = np.random.default_rng(0).integers(0, 256, (6, 9, 3), np.uint8)
    for name in ("b/inner", "a", ".git"):
        (folder / name).mkdir(parents=True)
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(pixels).save(folder / "a" / "turned.JPG", exif=exif, subsampling=0)
    Image.fromarray(pixels[..., 0]).save(folder / "b" / "z.png")
    Image.fromarray(pixels).save(folder / "b" / "inner" / "a.png")
    (folder / "a" / "._turned.JPG").write_text("junk")
    (folder / "a" / "notes.txt").write_text("junk")
    return fl.image_folder(folder).map(v.Decode())


def _sources(folder):
    (folder / "a.txt").write_text("Héllo, [MASK] wörld!\n\n  \nＡ b  c's 你好\n", encoding="utf-8")
    (folder / "a.csv").write_text(
        '\ufeffx;y;name\r\n1,5; 2 ;"a;\nb"\r\n;3; c \r\n;;\r\n2;4;" d "\r\n', encoding="utf-8"
    )
    (folder / "a.jsonl").write_text("".join(json.dumps({"x": [k] * k, "s": "a"}) + "\n" for k in (1, 3, 2)))
    (folder / "train-images-idx3-ubyte").write_bytes(
        np.array([2051, 2, 2, 3], ">u4").tobytes() + bytes(range(12))
    )
    (folder / "train-labels-idx1-ubyte").write_bytes(np.array([2049, 2], ">u4").tobytes() + b"\3\7")
    (folder / "data_batch_1.bin").write_bytes((np.arange(2 * 3073) % 7).astype(np.uint8).tobytes())
    table = fl.arrays({"x": np.arange(6, dtype=np.float32).reshape(3, 2), "n": [4, 5, 6], "s": list("abc")})
    for suffix in ("parquet", "mindrecord", "tfrecord"):
        table.write(folder / f"a.{suffix}")
    return {
        "image_folder": _odd_folder(folder / "odd"),
        "text_lines": fl.text_lines(folder / "a.txt"),
        "csv": fl.csv(folder / "a.csv"),
        "jsonl": fl.jsonl(folder / "a.jsonl"),
        "mnist": fl.mnist(folder),
        "cifar": fl.cifar(folder),
        "parquet": fl.parquet(folder / "a.parquet"),
        "mindrecord": fl.mindrecord(folder / "a.mindrecord"),
        "tfrecord": fl.tfrecord(folder / "a.tfrecord"),
        "generator": fl.generator(lambda: ((k, k / 2) for k in range(3)), ["a", "b"]),
        "coco": fl.coco(DATA / "scenes" / "annotations.json").take(4).map(v.Decode(), "image"),
    }


def deterministic(folder):
    cases = _sources(folder)
    rows = fl.arrays({"x": np.arange(23), "label": np.arange(23, dtype=np.int32) % 3})
    lines, lists, scenes = cases["text_lines"], cases["jsonl"], cases["coco"]
    words = lines.map(text.WhitespaceTokenizer())
    vocab = text.Vocab.from_list(["b", "c", "##'s"], ["[UNK]"])
    photos = fl.image_folder(DATA / "photos").take(3).map(v.Decode())
    masks = fl.image_folder(DATA / "scenes" / "images", masks=DATA / "scenes" / "masks").take(3)
    masks = masks.map(v.Decode(), ["image", "mask"])
    with_boxes = ["image", "boxes", "labels"]
    cases |= {
        "split": rows.split([0.7, 0.3], seed=3)[1],
        "stratified": rows.rename({"label": "y"}).skip(2).split([0.8, 0.1, 0.1], "y")[0].split([0.5, 0.5])[1],
        "repeat": rows.skip(19).repeat().take(9).batch(2).repeat(2).skip(1).take(8),
        "hostile": rows.rename({"x": HOSTILE}).project([HOSTILE]).cache().batch(5, True),
        "filter": rows.filter(lambda x: x % 2, "x").take(5).map(lambda x: (x, x / 2), "x", ["a", "b"]),
        "flat_map": rows.flat_map(lambda x: [x, -x], "x").shard(3, 2),
        "zip": fl.zip(rows.project("x").skip(3), rows.project("label")),
        "concat": fl.concat(rows.take(2), rows.skip(20)).batch(2),
        "samplers": rows.sample(fl.SequentialSampler(2, 9)).sample(fl.SubsetSampler([5, 0, 5])),
        "DistributedSampler": rows.sample(fl.DistributedSampler(4, 3, False)),
        "padded_batch": lists.padded_batch(2, pad_value=-1, lengths=True),
        "pad_shape": lists.padded_batch(2, pad_shape={"x": [5]}),
        "bucket": lists.bucket_by_length("x", [2, 5], 2, pad_to_boundary=True),
        "OneHot": rows.map(t.OneHot(3, 0.1), "label").map(t.TypeCast("float32"), "label"),
        "values": lists.map([t.PadEnd([2], 9), t.Concatenate(0, [7]), t.Slice("1:"), t.Mask(">", 2)], "x"),
        "Duplicate": rows.map(t.Duplicate(), "x", ["x", "y"]).map(t.Fill(3), "y"),
        "strings": lines.map([text.NormalizeUTF8(), text.CaseFold(), text.UnicodeCharTokenizer()]),
        "regex": lines.map([text.RegexReplace("l+", "_"), text.RegexTokenizer(" +"), text.Ngram(2)]),
        "BasicTokenizer": lines.map(text.BasicTokenizer()),
        "lower_case": lines.map(text.BasicTokenizer(True)),
        "BertTokenizer": lines.map(text.BertTokenizer(vocab)),
        "WordpieceTokenizer": words.map(text.WordpieceTokenizer(vocab)),
        "Lookup": words.map([text.AddToken("b"), text.Truncate(3), text.Lookup(vocab, "[UNK]")]),
        "ToNumber": fl.arrays({"s": ["1.5", "2"]}).map(text.ToNumber("float32")),
        "boxes": scenes.map([v.Resize(100), v.CenterCrop(51), v.HorizontalFlip()], with_boxes).batch(2),
        "turned boxes": scenes.map(v.Rotate(20, "linear"), with_boxes),
        "masks": masks.map([v.Resize((50, 70)), v.Pad(3, 9), v.VerticalFlip()], ["image", "mask"]),
        "Compose": photos.map(t.Compose([v.Invert(), v.HWC2CHW()], stream=1), "image", "pixels"),
        "after Python": photos.map(lambda image: image[::2], "image").map(v.CenterCrop(9), "image"),
        "workers": photos.map(v.CenterCrop(9)).batch(2).with_options(workers=2),
        "CHW": photos.map([v.ToTensor(), v.Normalize([0.5, 0.4, 0.3], [0.9, 1, 1])]),
        "batched": photos.map(v.Resize((9, 9))).batch(2).map([v.Normalize([1], [1]), v.HWC2CHW()]),
    }
    for remainder in ("pad", "drop", "uneven"):
        cases[f"shard {remainder}"] = rows.shard(4, 3, remainder)
        cases[f"block {remainder}"] = rows.shard(4, 3, remainder, contiguous=True)
    for mode in ("nearest", "linear", "cubic", "area", "pilcubic"):
        cases[f"Resize {mode}"] = photos.map(v.Resize(53, mode))
    corners = [(0, 0), (99, 0), (99, 99), (0, 99)], [(9, 5), (95, 0), (99, 99), (5, 90)]
    ops = [
        *(v.Crop((3, 5), (20, 30)), v.CenterCrop((33, 501)), v.ResizedCrop(3, 5, 40, 50, 21)),
        *(v.Pad((1, 2), (9, 8, 7)), v.PadToSize(400), v.Erase(3, 4, 10, 20, (1, 2, 3))),
        *(v.Rotate(20, "linear", center=(30, 40), fill_value=(200, 9, 0)), v.Perspective(*corners)),
        v.Affine(15, (0.1, -0.2), 0.9, (5, 9), "linear", (200, 9, 0)),
        *(
            v.Invert(),
            v.Posterize(3),
            v.Solarize(100),
            v.Equalize(),
            v.AutoContrast(),
            v.GaussianBlur((5, 3)),
        ),
        *(v.AdjustBrightness(1.3), v.AdjustContrast(1.4), v.AdjustSaturation(0.5), v.AdjustHue(0.1)),
        *(v.AdjustGamma(0.7), v.AdjustSharpness(2), v.Grayscale(), v.ConvertColor("rgb2bgr")),
        *(v.Rescale(0.5, 1), v.ToType("float32"), v.HWC2CHW(), v.Normalize([9, 8, 7], [1, 2, 3])),
    ]
    return cases | {op.kind: photos.map(op) for op in ops}


def random():
    """Each gives many rows whose means and spreads can be compared."""
    photo = fl.image_folder(DATA / "photos").take(1).map([v.Decode(), v.Resize((24, 32))])
    photo = fl.arrays({"image": next(iter(photo))["image"][None]}).repeat(200)
    encoded = fl.image_folder(DATA / "photos").take(1).repeat(100)
    mask = (np.arange(400) // 3).astype(np.uint8).reshape(20, 20)
    paired = (
        fl.arrays({"image": np.dstack([mask] * 3)[None], "mask": mask[None]})
        .with_roles(mask="mask")
        .repeat(30)
    )
    moves = [
        v.RandomResizedCrop(16, interpolation="nearest"),
        v.RandomRotation(30),
        v.RandomCrop(12, 2),
        v.RandomHorizontalFlip(),
    ]
    parts = [v.Invert(), v.AdjustBrightness(0.5)]
    ops = [
        *(v.RandomResizedCrop(16), v.RandomCrop(20, 4), v.RandomHorizontalFlip(0.2), v.RandomVerticalFlip()),
        *(v.RandomRotation((10, 60), fill_value=(200, 9, 0)), v.RandomAffine((0, 40), (-0.2, 0.2), (0.7, 1))),
        *(v.RandomInvert(0.3), v.RandomEqualize(), v.RandomAutoContrast(), v.RandomAdjustSharpness(3)),
        *(v.RandomGrayscale(0.5), v.RandomColor(), v.RandomSharpness(), v.RandomPosterize((1, 4))),
        *(
            v.RandomSolarize(),
            v.RandomColorAdjust(0.4, 0.4, 0.4, 0.1),
            v.RandAugment(),
            v.TrivialAugmentWide(),
        ),
        *(v.RandomErasing(ratio=(2, 4)), v.CutOut(12), t.RandomApply(parts, 0.3), t.RandomChoice(parts)),
        t.RandomOrder(parts),
    ]
    rows = fl.arrays({"x": np.arange(300), "label": np.arange(300) // 100})
    return {op.kind: photo.map(op) for op in ops} | {
        "shuffle": rows.shuffle().split([0.5, 0.5], "label")[0],
        "buffer": rows.shuffle(20).take(200).batch(2).shuffle(),
        "RandomSampler": rows.sample(fl.RandomSampler(True)),
        "SubsetRandomSampler": rows.sample(fl.SubsetRandomSampler(range(50))),
        "WeightedRandomSampler": rows.sample(fl.WeightedRandomSampler([1] * 50 + [5] * 50)),
        "PKSampler": rows.sample(fl.PKSampler(120, shuffle=True)),
        "RandomCropDecodeResize": encoded.map(v.RandomCropDecodeResize(8)),
        "paired": paired.map(moves, ["image", "mask"]).map(
            lambda a, b: (a[..., 0] == b).mean() > 0.99, ["image", "mask"], "same"
        ),
        "mix": fl.mix([rows.take(9), rows.skip(200)]),
        "rng": rows.map(lambda x, rng: rng.random(), "x"),
    }
