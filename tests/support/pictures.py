"""Small images and image files of every kind."""

import io

import cv2
import numpy as np
from PIL import Image


def picture(height, width, seed=0):
    """Smooth colours with some grain, so that a misplaced row or column shows."""
    rng = np.random.default_rng(seed)
    smooth = cv2.resize(rng.integers(0, 240, (4, 5, 3), dtype=np.uint8), (width, height))
    return smooth + rng.integers(0, 16, smooth.shape, dtype=np.uint8)


def encoded(pixels, format="JPEG", mode=None, orientation=None, **options):
    image = pixels if isinstance(pixels, Image.Image) else Image.fromarray(pixels)
    if orientation is not None:
        options["exif"] = Image.Exif()
        options["exif"][0x0112] = orientation
    file = io.BytesIO()
    (image.convert(mode) if mode else image).save(file, format, **options)
    return file.getvalue()


def any_jpeg(rng, height, width):
    """A whole JPEG file of a random kind."""
    pixels = picture(height, width, rng.integers(1000))
    kind = rng.integers(10)
    if kind < 5:
        sampling = rng.choice([0x411111, 0x221111, 0x221111, 0x211111, 0x121111, 0x111111])
        options = [cv2.IMWRITE_JPEG_SAMPLING_FACTOR, sampling, cv2.IMWRITE_JPEG_RST_INTERVAL, rng.integers(3)]
        return cv2.imencode(".jpg", pixels, list(map(int, options)))[1].tobytes()
    others = [
        {"mode": "L"},
        {"mode": "CMYK"},
        {"progressive": True},
        {"orientation": int(rng.integers(1, 9))},
    ]
    return encoded(pixels, **others[kind - 5]) if kind < 9 else encoded(pixels) + b"a trailer"


def mutated(rng, content):
    """The file cut, or with a few bytes changed, removed or put in, often where they make a marker."""
    content = bytearray(content)
    for _ in range(rng.integers(1, 4)):
        at, how = rng.integers(len(content) + 1), rng.integers(6)
        if how == 0:
            del content[at:]
        elif how == 1:
            del content[at : at + rng.integers(1, 20)]
        elif how == 2:
            content[at:at] = bytes([0xFF, rng.integers(0xC0, 0x100)])
        else:
            content[at : at + 1] = rng.bytes(1)
    return bytes(content)
