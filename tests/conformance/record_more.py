"""Run under real MindSpore: records pipelines beyond the corpus into a folder, in the corpus's form.

A case whose name starts with "random" is compared by shapes and dtypes only, and one that starts with "lost"
must be refused.
"""

import json
import os
import sys
from pathlib import Path

import mindspore as ms
import mindspore.dataset as ds
import numpy as np
from mindspore.dataset import text as x
from mindspore.dataset import transforms as t
from mindspore.dataset import vision as v

DATA, OUT = map(Path, sys.argv[1:3])
ds.config.set_num_parallel_workers(1)
VOCAB = x.Vocab.from_list(["[UNK]", "the", "and", "##s", "amber"])
PK = ds.PKSampler(3)
CORNERS = [[0, 0], [30, 0], [30, 30], [0, 30]]


def images(*operations, decode=True, batch=0):
    rows = ds.ImageFolderDataset(str(DATA / "images_same"), shuffle=False, decode=decode)
    if batch:
        rows = rows.map(t.OneHot(2), "label").batch(batch)
        return rows.map(list(operations), ["image", "label"])
    return rows.map(list(operations), "image")


def digits(**options):
    return ds.MnistDataset(str(DATA / "mnist"), "train", **options)


def records(*parts, **options):
    files = [str(DATA / f"tfrecord/part-{part}.tfrecord") for part in parts or [0]]
    return ds.TFRecordDataset(files, **{"shuffle": False, **options})


def lines(*operations, outputs=None, **options):
    rows = ds.TextFileDataset(str(DATA / "text/prose.txt"), **{"shuffle": False, **options})
    return rows.map(list(operations), "text", outputs) if operations else rows


def table(*names, **options):
    return ds.CSVDataset([str(DATA / f"csv/{name}.csv") for name in names], **{"shuffle": False, **options})


def schema_file(**content):
    (OUT / "schema.txt").write_text(json.dumps(content))
    return str(OUT / "schema.txt")


def schema(**columns):
    made = ds.Schema()
    for name, (kind, shape) in columns.items():
        made.add_column(name, kind, shape)
    return made


def with_sampler(rows, sampler):
    rows.use_sampler(sampler)
    return rows


CASES = {
    "affine": lambda: images(v.Affine(20, [0.1, 0], 1.2, 5, fill_value=(1, 2, 200))),
    "erase_grey": lambda: images(v.Erase(2, 3, 5, 6, 9)),
    "blur": lambda: images(v.GaussianBlur((3, 5), 1.5)),
    "pad_to_size": lambda: images(v.PadToSize([70, 80], fill_value=(1, 2, 3))),
    "pad_to_size_offset": lambda: images(v.PadToSize([70, 80], (2, 5))),
    "perspective": lambda: images(v.Perspective(CORNERS, [[2, 1], [28, 3], [29, 27], [1, 30]])),
    "resized_crop": lambda: images(v.ResizedCrop(1, 2, 20, 24, (10, 12))),
    "resized_crop_one_size": lambda: images(v.ResizedCrop(1, 2, 20, 24, 10)),
    "rescale_to_type": lambda: images(v.Rescale(0.5, 1), v.ToType(np.int16)),
    "to_tensor_half": lambda: images(v.ToTensor(np.float16)),
    "solarize": lambda: images(v.Solarize(100)),
    "auto_contrast": lambda: images(v.AutoContrast()),
    "fixed_rotation": lambda: images(v.RandomRotation((30, 30), v.Inter.BILINEAR, fill_value=(200, 9, 1))),
    "fixed_affine": lambda: images(
        v.RandomAffine((9, 9), (0.1, 0.1, 0, 0), (1.1, 1.1), (4, 4), v.Inter.BILINEAR, (200, 9, 1))
    ),
    "fixed_color_adjust": lambda: images(v.RandomColorAdjust(brightness=(1.2, 1.2))),
    "fixed_equalize": lambda: images(v.RandomEqualize(1), v.RandomAutoContrast(2, [3], 1)),
    "fixed_sharpness": lambda: images(v.RandomAdjustSharpness(2, 1)),
    "fixed_color": lambda: images(v.RandomColor((0.5, 0.5))),
    "fixed_choice": lambda: images(t.RandomChoice([v.Invert(), t.Compose([v.Invert()])])),
    "random_sharpness": lambda: images(v.RandomSharpness(), v.RandomSolarize((10, 90)), v.RandomPosterize()),
    "random_affine": lambda: images(v.RandomAffine(10), v.RandomRotation(5, center=(1, 2))),
    "random_color_adjust": lambda: images(v.RandomColorAdjust(0.4, 0.4, 0.4, 0.1)),
    "random_resized_crop": lambda: images(v.RandomResizedCrop(16)),
    "random_crop_decode": lambda: images(v.RandomCropDecodeResize((8, 9)), decode=False),
    "random_crop": lambda: images(v.RandomCrop(70, (1, 2), True, 5)),
    "random_augment": lambda: images(v.RandAugment(), v.TrivialAugmentWide()),
    "random_cut_out": lambda: images(v.CutOut(4, 2)),
    "random_mix_up": lambda: images(v.MixUpBatch(0.4), batch=4),
    "random_cut_mix": lambda: images(v.CutMixBatch(v.ImageBatchFormat.NHWC), batch=4),
    "random_erasing": lambda: images(v.ToTensor(), v.RandomErasing()),
    "random_pillow": lambda: images(v.ToPIL(), v.RandomGrayscale(), v.RandomPerspective(), v.ToTensor()),
    "lost_pillow_decode": lambda: images(v.Decode(to_pil=True), v.Resize(9), v.ToTensor(), decode=False),
    "random_order": lambda: images(t.RandomOrder([v.Invert(), v.Equalize()])),
    "random_lighting": lambda: images(v.RandomLighting()),
    "lost_unknown": lambda: images(v.NormalizePad([0.0] * 3, [1.0] * 3)),
    "lost_lookup": lambda: lines(x.WhitespaceTokenizer(), x.Lookup(VOCAB, "[UNK]")),
    "lost_basic": lambda: lines(x.BasicTokenizer()),
    "lost_wordpiece": lambda: lines(x.WhitespaceTokenizer(), x.WordpieceTokenizer(VOCAB), x.Ngram(2)),
    "lost_regex": lambda: lines(x.RegexReplace("a", "b"), x.NormalizeUTF8(), x.RegexTokenizer(" ")),
    "lost_filter": lambda: digits(shuffle=False).filter(lambda label: label > 1, "label"),
    "lost_per_batch": lambda: digits().batch(2, per_batch_map=lambda a, _: (a,), input_columns=["label"]),
    "lost_buckets": lambda: records().bucket_batch_by_length(["vec"], [3], [2, 2]),
    "lost_generator": lambda: ds.NumpySlicesDataset({"a": [1, 2]}),
    "bert_offsets": lambda: lines(x.BertTokenizer(VOCAB, with_offsets=True), outputs=["a", "b", "c"]),
    "char_offsets": lambda: lines(x.CaseFold(), x.UnicodeCharTokenizer(True), outputs=["a", "b", "c"]),
    "unique": lambda: records(columns_list=["vec"]).batch(2).map(t.Unique(), "vec", ["a", "b", "c"]),
    "mask_fraction": lambda: records().map(t.Mask(t.Relational.GE, 2.5), "id"),
    "mask_wraps": lambda: digits(shuffle=False).map(t.Mask(t.Relational.LT, 300), "image"),
    "mask_float": lambda: records().map([t.Fill(0.1), t.Mask(t.Relational.EQ, 0.1)], "score"),
    "mask_text": lambda: table("a").map(t.Mask(t.Relational.EQ, "1", ms.int8), "id"),
    "fill_wraps": lambda: digits(shuffle=False).map(t.Fill(-3), "image"),
    "fill_text": lambda: table("a").map(t.Fill("z")),
    "pad_end_fraction": lambda: records().map(t.PadEnd([9], 2.5), "vec"),
    "pad_end_image": lambda: digits(shuffle=False).map(t.PadEnd([20, 30, 2], -7), "image"),
    "cast_to_bool": lambda: records().map(t.TypeCast(ms.bool_), "id"),
    "duplicate_chain": lambda: records().map([t.TypeCast(ms.int8), t.Duplicate()], "id", ["a", "b"]),
    "map_first_column": lambda: digits(shuffle=False).project(["label", "image"]).map(t.TypeCast(ms.int8)),
    "default_column": lambda: digits(shuffle=False).map(t.Duplicate(), output_columns=["a", "b"]),
    "files_sorted": lambda: table("c", "a", "b"),
    "text_shard_wraps": lambda: lines(num_shards=4, shard_id=3),
    "csv_shard_wraps": lambda: table("a", "c", num_shards=5, shard_id=4, num_samples=1),
    "records_by_file": lambda: records(2, 0, 1, num_shards=2, shard_id=1, num_samples=2),
    "records_schema_columns": lambda: records(
        schema=schema(id=(ms.int16, [1]), vec=(ms.int64, [-1]), name=(ms.uint8, None)),
        columns_list=["vec", "name"],
    ),
    "records_schema_file": lambda: records(
        schema=schema_file(
            numRows=2,
            columns={
                "score": {"type": "float32", "rank": 0},
                "id": {"type": "int64", "rank": 1, "shape": [1]},
                "name": {"type": "uint8", "rank": 1},
            },
        )
    ),
    "concat_sharded": lambda: with_sampler(
        digits(shuffle=False) + digits(shuffle=False), ds.DistributedSampler(3, 2, False)
    ),
    "concat_mixed": lambda: with_sampler(
        digits(shuffle=False).take(4) + digits(shuffle=False), ds.DistributedSampler(3, 2, False)
    ),
    "concat_streams": lambda: with_sampler(table("a") + table("b"), ds.DistributedSampler(3, 1, False)),
    "random_weighted_many": lambda: digits(sampler=ds.WeightedRandomSampler([1, 2, 3], 15)),
    "sampler_offset": lambda: digits(sampler=ds.DistributedSampler(4, 1, False, offset=2)),
    "sampler_offset_late": lambda: digits(sampler=ds.DistributedSampler(4, 3, False, offset=2)),
    "sampler_offset_zero": lambda: digits(sampler=ds.DistributedSampler(4, 3, False, offset=0)),
    "tokens_batched": lambda: lines(x.UnicodeCharTokenizer(), x.Truncate(1)).batch(2),
    "records_batched": lambda: records().project(["id", "vec"]).batch(3),
    "doubled": lambda: records().map([t.Duplicate(), t.Concatenate(0, np.array([1]), np.array([2]))], "vec"),
    "nested_mask": lambda: records().map(t.RandomApply([t.Mask(t.Relational.GE, 2.5)], 1), "id"),
    "sampler_start": lambda: digits(sampler=ds.SequentialSampler(7, 9)),
    "split": lambda: digits(shuffle=False).split([0.3, 0.7], randomize=False)[1],
    "split_stream": lambda: table("a").split([0.5, 0.5], randomize=False)[1],
    "random_split": lambda: digits(shuffle=False).split([0.3, 0.7])[1],
    "random_sampler": lambda: digits(num_samples=4),
    "random_sampler_many": lambda: digits(sampler=ds.RandomSampler(True, 15)),
    "random_subset": lambda: digits(sampler=ds.SubsetRandomSampler([1, 2, 5], 2)),
    "random_weighted": lambda: digits(sampler=ds.WeightedRandomSampler([1, 2, 3], 5)),
    "random_weighted_all": lambda: digits(sampler=ds.WeightedRandomSampler([1, 2, 3])),
    "random_pk": lambda: with_sampler(ds.ImageFolderDataset(str(DATA / "images_same"), decode=True), PK),
    "random_shards": lambda: digits(num_shards=3, shard_id=1),
    "random_records": lambda: records(0, 1, columns_list=["id"], shuffle=ds.Shuffle.GLOBAL, num_samples=3),
    "random_record_files": lambda: records(0, 1, columns_list=["id"], shuffle=ds.Shuffle.FILES),
    "random_lines": lambda: lines(shuffle=True, num_shards=2, shard_id=0),
}  # fmt: skip


def record(name):
    rows = CASES[name]()
    if not name.startswith("lost"):
        found = enumerate(rows.create_dict_iterator(num_epochs=1, output_numpy=True))
        np.savez(
            OUT / name, **{f"0/{k}/{column}": value for k, row in found for column, value in row.items()}
        )
    ds.serialize(CASES[name](), str(OUT / f"{name}.json"))  # last, since it damages Python operations


for case in CASES:
    # A process each, since MindSpore crashes on some mistakes.
    if os.fork() == 0:
        try:
            record(case)
        except Exception as error:
            print(case, error, flush=True)
        os._exit(0)
    if status := os.wait()[1]:
        print(case, "crashed", status, flush=True)
