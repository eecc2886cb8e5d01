"""Image transforms, with MindSpore's names and parameters.

Boxes are float32 (n, 4), as x1, y1, x2, y2 in pixels. List them, their labels and the mask with the image,
and a geometric transform moves them all alike.
"""

from feedline.transforms.vision.cropping import CenterCrop, Crop, Pad, PadToSize, RandomCrop
from feedline.transforms.vision.decode_crop import RandomCropDecodeResize
from feedline.transforms.vision.decoding import Decode
from feedline.transforms.vision.flipping import (
    HorizontalFlip,
    RandomHorizontalFlip,
    RandomVerticalFlip,
    VerticalFlip,
)
from feedline.transforms.vision.images import Border, Inter
from feedline.transforms.vision.resizing import RandomResizedCrop, Resize, ResizedCrop
from feedline.transforms.vision.warping import (
    Affine,
    Perspective,
    RandomAffine,
    RandomPerspective,
    RandomRotation,
    Rotate,
)

__all__ = [
    "Affine",
    "Border",
    "CenterCrop",
    "Crop",
    "Decode",
    "HorizontalFlip",
    "Inter",
    "Pad",
    "PadToSize",
    "Perspective",
    "RandomAffine",
    "RandomCrop",
    "RandomCropDecodeResize",
    "RandomHorizontalFlip",
    "RandomPerspective",
    "RandomResizedCrop",
    "RandomRotation",
    "RandomVerticalFlip",
    "Resize",
    "ResizedCrop",
    "Rotate",
    "VerticalFlip",
]
