"""Folders of pictures with faults planted in them."""

import io

import cv2
import numpy as np
from PIL import Image, ImageEnhance, ImageFilter


def scene(seed, width=224, height=168):
    """Overlapping discs of all sizes, which have the statistics of a photo."""
    rng = np.random.default_rng(seed)
    pixels = np.full((height, width, 3), rng.integers(40, 200, 3), np.uint8)
    for radius in np.sort((width / 60 / np.sqrt(rng.uniform(0.003, 1, 250))).astype(int))[::-1]:
        centre = int(rng.integers(width)), int(rng.integers(height))
        cv2.circle(pixels, centre, int(radius), rng.integers(0, 256, 3).tolist(), -1, cv2.LINE_AA)
    return Image.fromarray(pixels)


def jpeg(image, quality=88):
    file = io.BytesIO()
    image.convert("RGB").save(file, "JPEG", quality=quality)
    return file.getvalue()


def trimmed(image, left, top, right, bottom):
    width, height = image.size
    return image.crop(
        (int(left * width), int(top * height), int((1 - right) * width), int((1 - bottom) * height))
    )


def blurred(image, share):
    return image.filter(ImageFilter.GaussianBlur(share * min(image.size)))


SPOILED = {
    "unreadable": [lambda i: jpeg(i)[:1500], lambda i: b"", lambda i: b"<html>404</html>"],
    "blurry": [lambda i, share=share: jpeg(blurred(i, share)) for share in (0.012, 0.02, 0.05)],
    "dark": [lambda i, gain=gain: jpeg(ImageEnhance.Brightness(i).enhance(gain)) for gain in (0.08, 0.25)],
    "bright": [lambda i: jpeg(i.point(lambda v: v + 170)), lambda i: jpeg(i.point(lambda v: 205 + v // 5))],
    "blank": [lambda i, grey=grey: jpeg(Image.new("RGB", i.size, (grey,) * 3)) for grey in (0, 128, 255)],
    "tiny": [lambda i: jpeg(i.resize((16, 12))), lambda i: jpeg(i.resize((48, 48)))],
    "odd_aspect": [lambda i: jpeg(trimmed(i, 0, 0.42, 0, 0.42)), lambda i: jpeg(i.resize((120, 600)))],
}
"""Ways to give a picture each flag."""
COPIED = {
    "compressed": lambda i: jpeg(i, 30),
    "halved": lambda i: jpeg(i.reduce(2)),
    "lighter": lambda i: jpeg(ImageEnhance.Brightness(i).enhance(1.2)),
    "grey": lambda i: jpeg(i.convert("L")),
    "mirrored": lambda i: jpeg(i.transpose(Image.Transpose.FLIP_LEFT_RIGHT)),
    "trimmed": lambda i: jpeg(trimmed(i, 0.05, 0.05, 0.05, 0.05)),
    "shifted": lambda i: jpeg(trimmed(i, 0.04, 0.04, 0, 0)),
}
"""Ways to make a near-duplicate."""


def dirty_folder(root, files, rounds=1):
    """Write these distinct image files into two classes, spoiling or copying the first ones.

    Returns the flag that each planted path must get. The originals of copies are among them.
    """
    planted, files = {}, enumerate(files)

    def write(number, name, content, flag=None):
        path = root / ("cat", "dog")[number % 2] / f"{name}_{number:05}.jpg"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
        planted.update({path.relative_to(root).as_posix(): flag} if flag else {})

    ways = [(flag, flag, spoil) for flag, spoilers in SPOILED.items() for spoil in spoilers]
    ways += [("near_duplicate", *way) for way in COPIED.items()] + [("duplicate", "copy", None)] * 2
    for (flag, name, change), (number, content) in zip(ways * rounds, files, strict=False):
        if flag.endswith("duplicate"):
            write(number, "photo", content, flag)
        write(
            number, name, change(Image.open(io.BytesIO(content)).convert("RGB")) if change else content, flag
        )
    for number, content in files:
        write(number, "photo", content)
    return planted
