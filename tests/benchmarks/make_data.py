"""Write the benchmark inputs into a folder. The photos come from scikit-image and scikit-learn."""

import sys
from pathlib import Path

import cv2
import numpy as np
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
