"""Write the benchmark inputs into a folder.

The photos come from scikit-image and scikit-learn, the text from Python's own library, and GPT-2's tokenizer
from the Hugging Face Hub.
"""

import json
import shutil
import sys
import sysconfig
from itertools import pairwise
from pathlib import Path

import cv2
import datasets
import numpy as np
from huggingface_hub import hf_hub_download
from skimage import data
from sklearn.datasets import load_sample_images

import feedline as fl

out = Path(sys.argv[1])
rng = np.random.default_rng(0)
photos = [data.astronaut(), data.coffee(), data.chelsea(), data.rocket(), *load_sample_images().images]


def view(width, height):
    photo = photos[rng.integers(len(photos))]
    y, x = rng.integers(photo.shape[0] // 6), rng.integers(photo.shape[1] // 6)
    return cv2.resize(photo[y:, x:, ::-1], (width, height), interpolation=cv2.INTER_CUBIC)


def save(folder, number, image, quality):
    path = out / folder / f"class{number % 10}" / f"{number:05}.jpg"
    path.parent.mkdir(parents=True, exist_ok=True)
    cv2.imwrite(str(path), image, [cv2.IMWRITE_JPEG_QUALITY, quality])


for number in range(2048):  # the size of an ImageNet photo
    save("imagenet", number, view(*[(500, 375), (375, 500), (500, 333)][number % 3]), 96)
for number in range(128):  # a 3-megapixel camera photo, as a mosaic so that it keeps its detail
    save("photos", number, np.vstack([np.hstack([view(512, 512) for _ in range(4)]) for _ in range(3)]), 90)
np.save(out / "small_images.npy", rng.integers(0, 256, (20000, 32, 32, 3), dtype=np.uint8))
np.save(out / "table.npy", rng.normal(size=(100000, 16)).astype(np.float32))

lengths, places = rng.integers(16, 129, (50000, 1)), np.arange(128)
mask = (places < lengths).astype(np.int64)
tokens = {"input_ids": rng.integers(1, 30000, mask.shape) * mask, "input_mask": mask}
tokens |= {"segment_ids": mask * (places > lengths // 2), "label": np.arange(len(mask))[:, None] % 2}
fl.arrays(tokens).write(out / "tokens.tfrecord")

rng, files = np.random.default_rng(0), sorted(out.glob("imagenet/*/*.jpg"))
coco = {"images": [], "annotations": [], "categories": [{"id": n, "name": f"c{n}"} for n in range(80)]}
for number, path in enumerate(files[:512]):
    height, width = cv2.imread(str(path)).shape[:2]
    name = f"{path.parent.name}/{path.name}"
    coco["images"].append({"id": number, "file_name": name, "width": width, "height": height})
    for box in rng.uniform(10, 160, (7, 4)).round(1).tolist():
        ids = {"id": len(coco["annotations"]), "image_id": number, "category_id": int(rng.integers(80))}
        coco["annotations"].append({**ids, "bbox": box})
(out / "boxes.json").write_text(json.dumps(coco))

(out / "hub").mkdir(exist_ok=True)
features = datasets.Features(image=datasets.Image(), label=datasets.ClassLabel(num_classes=10))
for shard in range(4):
    images = [{"bytes": path.read_bytes(), "path": path.name} for path in files[shard::4]]
    rows = datasets.Dataset.from_dict({"image": images, "label": np.arange(len(images)) % 10}, features)
    rows.to_parquet(out / f"hub/train-{shard:05}-of-00004.parquet", batch_size=100)

modules = sorted(Path(sysconfig.get_path("stdlib")).glob("*.py"))
text = "".join(path.read_text(errors="replace") for path in modules)
cuts = np.unique(rng.integers(0, 4_000_000, 2000)).tolist()
(out / "corpus.jsonl").write_text("".join(json.dumps({"text": text[a:b]}) + "\n" for a, b in pairwise(cuts)))
shutil.copyfile(hf_hub_download("openai-community/gpt2", "tokenizer.json"), out / "gpt2.json")
