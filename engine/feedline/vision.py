"""Image transforms, with MindSpore's names and parameters.

Boxes are float32 (n, 4), as x1, y1, x2, y2 in pixels. List them, their labels and the mask with the image,
and a geometric transform moves them all alike.
"""

from feedline.transforms.generic.files import ReadFile
from feedline.transforms.vision.auto_augment import RandAugment, TrivialAugmentWide
from feedline.transforms.vision.channels import ConvertColor, ConvertMode, Grayscale
from feedline.transforms.vision.colors import (
    AdjustBrightness,
    AdjustContrast,
    AdjustGamma,
    AdjustHue,
    AdjustSaturation,
    AdjustSharpness,
    AutoContrast,
    Equalize,
    GaussianBlur,
    Invert,
    Posterize,
    Solarize,
)
from feedline.transforms.vision.cropping import CenterCrop, Crop, Pad, PadToSize, RandomCrop
from feedline.transforms.vision.decode_crop import RandomCropDecodeResize
from feedline.transforms.vision.decoding import Decode
from feedline.transforms.vision.erasing import CutOut, Erase, RandomErasing
from feedline.transforms.vision.flipping import (
    HorizontalFlip,
    RandomHorizontalFlip,
    RandomVerticalFlip,
    VerticalFlip,
)
from feedline.transforms.vision.images import Border, Inter
from feedline.transforms.vision.mixing import CutMixBatch, ImageBatchFormat, MixUpBatch
from feedline.transforms.vision.random_colors import (
    RandomAdjustSharpness,
    RandomAutoContrast,
    RandomColor,
    RandomColorAdjust,
    RandomEqualize,
    RandomGrayscale,
    RandomInvert,
    RandomPosterize,
    RandomSharpness,
    RandomSolarize,
)
from feedline.transforms.vision.resizing import RandomResizedCrop, Resize, ResizedCrop
from feedline.transforms.vision.units import HWC2CHW, Normalize, Rescale, ToTensor, ToType
from feedline.transforms.vision.warping import (
    Affine,
    Perspective,
    RandomAffine,
    RandomPerspective,
    RandomRotation,
    Rotate,
)

__all__ = [
    "HWC2CHW",
    "AdjustBrightness",
    "AdjustContrast",
    "AdjustGamma",
    "AdjustHue",
    "AdjustSaturation",
    "AdjustSharpness",
    "Affine",
    "AutoContrast",
    "Border",
    "CenterCrop",
    "ConvertColor",
    "ConvertMode",
    "Crop",
    "CutMixBatch",
    "CutOut",
    "Decode",
    "Equalize",
    "Erase",
    "GaussianBlur",
    "Grayscale",
    "HorizontalFlip",
    "ImageBatchFormat",
    "Inter",
    "Invert",
    "MixUpBatch",
    "Normalize",
    "Pad",
    "PadToSize",
    "Perspective",
    "Posterize",
    "RandAugment",
    "RandomAdjustSharpness",
    "RandomAffine",
    "RandomAutoContrast",
    "RandomColor",
    "RandomColorAdjust",
    "RandomCrop",
    "RandomCropDecodeResize",
    "RandomEqualize",
    "RandomErasing",
    "RandomGrayscale",
    "RandomHorizontalFlip",
    "RandomInvert",
    "RandomPerspective",
    "RandomPosterize",
    "RandomResizedCrop",
    "RandomRotation",
    "RandomSharpness",
    "RandomSolarize",
    "RandomVerticalFlip",
    "ReadFile",
    "Rescale",
    "Resize",
    "ResizedCrop",
    "Rotate",
    "Solarize",
    "ToTensor",
    "ToType",
    "TrivialAugmentWide",
    "VerticalFlip",
]
