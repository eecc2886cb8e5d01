"""Image transforms, with MindSpore's names and parameters.

Boxes are float32 (n, 4), as x1, y1, x2, y2 in pixels. List them, their labels, keypoints and masks with the
image, and a geometric transform moves them all alike.
"""

from feedline.transforms.generic.files import ReadFile
from feedline.transforms.vision.auto_augment import (
    AutoAugment,
    AutoAugmentPolicy,
    RandAugment,
    TrivialAugmentWide,
)
from feedline.transforms.vision.boxes import ConvertBoxes, FilterBoxes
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
from feedline.transforms.vision.describing import DescribeImage, DescribeKeypoints, DescribeMask
from feedline.transforms.vision.erasing import CutOut, Erase, RandomErasing
from feedline.transforms.vision.flipping import (
    HorizontalFlip,
    RandomHorizontalFlip,
    RandomVerticalFlip,
    VerticalFlip,
)
from feedline.transforms.vision.images import Border, Inter
from feedline.transforms.vision.many_crops import FiveCrop, TenCrop
from feedline.transforms.vision.mixing import CutMixBatch, ImageBatchFormat, MixUpBatch, MixUpOrCutMix
from feedline.transforms.vision.policies import RandomSelectSubpolicy, UniformAugment
from feedline.transforms.vision.random_colors import (
    RandomAdjustSharpness,
    RandomAutoContrast,
    RandomColor,
    RandomColorAdjust,
    RandomEqualize,
    RandomGaussianBlur,
    RandomGrayscale,
    RandomInvert,
    RandomLighting,
    RandomPosterize,
    RandomSharpness,
    RandomSolarize,
)
from feedline.transforms.vision.resizing import Letterbox, RandomResizedCrop, Resize, ResizedCrop, ResizeToFit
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
    "AutoAugment",
    "AutoAugmentPolicy",
    "AutoContrast",
    "Border",
    "CenterCrop",
    "ConvertBoxes",
    "ConvertColor",
    "ConvertMode",
    "Crop",
    "CutMixBatch",
    "CutOut",
    "Decode",
    "DescribeImage",
    "DescribeKeypoints",
    "DescribeMask",
    "Equalize",
    "Erase",
    "FilterBoxes",
    "FiveCrop",
    "GaussianBlur",
    "Grayscale",
    "HorizontalFlip",
    "ImageBatchFormat",
    "Inter",
    "Invert",
    "Letterbox",
    "MixUpBatch",
    "MixUpOrCutMix",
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
    "RandomGaussianBlur",
    "RandomGrayscale",
    "RandomHorizontalFlip",
    "RandomInvert",
    "RandomLighting",
    "RandomPerspective",
    "RandomPosterize",
    "RandomResizedCrop",
    "RandomRotation",
    "RandomSelectSubpolicy",
    "RandomSharpness",
    "RandomSolarize",
    "RandomVerticalFlip",
    "ReadFile",
    "Rescale",
    "Resize",
    "ResizeToFit",
    "ResizedCrop",
    "Rotate",
    "Solarize",
    "TenCrop",
    "ToTensor",
    "ToType",
    "TrivialAugmentWide",
    "UniformAugment",
    "VerticalFlip",
]
