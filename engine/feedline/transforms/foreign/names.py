"""The names that training scripts use, by which source text is read without importing anything."""

from __future__ import annotations

import re
from typing import Any

CONSTANTS: dict[str, Any] = {
    "IMAGENET_DEFAULT_MEAN": (0.485, 0.456, 0.406),
    "IMAGENET_DEFAULT_STD": (0.229, 0.224, 0.225),
    "IMAGENET_INCEPTION_MEAN": (0.5, 0.5, 0.5),
    "IMAGENET_INCEPTION_STD": (0.5, 0.5, 0.5),
    "OPENAI_CLIP_MEAN": (0.48145466, 0.4578275, 0.40821073),
    "OPENAI_CLIP_STD": (0.26862954, 0.26130258, 0.27577711),
    "DEFAULT_CROP_PCT": 0.875,
    **{f"INTER_{name}": n for n, name in enumerate(["NEAREST", "LINEAR", "CUBIC", "AREA", "LANCZOS4"])},
    **{
        f"BORDER_{name}": n
        for n, name in enumerate(["CONSTANT", "REPLICATE", "REFLECT", "WRAP", "REFLECT_101"])
    },
    "BORDER_REFLECT101": 4,
    "BORDER_DEFAULT": 4,
}
_MEMBERS = re.compile(
    r"torchvision\..*\.(?:InterpolationMode|AutoAugmentPolicy)\.(\w+)"
    r"|PIL\.Image\.(?:Resampling\.)?(NEAREST|BILINEAR|BICUBIC|LANCZOS|ANTIALIAS|BOX|HAMMING)"
    r"|torch\.(u?int\d+|b?float\d*|double|half|long)"
)
_MODULES = {
    "A": "albumentations",
    "np": "numpy",
    **{name: name for name in ("albumentations", "torchvision", "torch", "timm", "cv2", "math", "PIL")},
}
_MEMBER_OF = {
    "v2": "torchvision.transforms",
    "InterpolationMode": "torchvision.transforms",
    "nn": "torch",
    "tv_tensors": "torchvision",
    "Image": "PIL",
    "ToTensorV2": "albumentations.pytorch",
    **dict.fromkeys(
        ["create_transform", *(name for name in CONSTANTS if name[:3] in ("IMA", "OPE"))], "timm.data"
    ),
}
_ONLY_V2 = re.compile(r"\b(ToImage|ToDtype|ToPureTensor|SanitizeBoundingBoxes|RandomIoUCrop|RandomZoomOut)\(")
_ONLY_ALBUMENTATIONS = re.compile(
    r"(?<![\w.])(HorizontalFlip|ToTensorV2|OneOf|ShiftScaleRotate|PadIfNeeded)\("
)
_CLASSES = re.compile(
    r"Compose|Normalize|Resize|CenterCrop|FiveCrop|TenCrop|Pad(IfNeeded)?|Lambda|ColorJitter|Grayscale|OneOf"
    r"|GaussianBlur|ConvertImageDtype|PILToTensor|To[A-Z]\w+|Random[A-Z]\w+|(Auto|Rand|Trivial)Augment\w*"
    r"|(Horizontal|Vertical)Flip|ShiftScaleRotate|Rotate|(Longest|Smallest)MaxSize|AugMix"
)


def plain_member(path: str) -> str | None:
    """An enum member or a dtype, as its name in lower case."""
    found = _MEMBERS.fullmatch(path)
    name = found and next(filter(None, found.groups())).lower()
    return {"float": "float32", "double": "float64", "half": "float16", "long": "int64"}.get(name or "", name)


def conventional_import(name: str, text: str, star: str | None) -> tuple[str, str] | None:
    """What a name stands for in a fragment that was copied without its imports, and the import for it."""
    if name in _MODULES:
        return _MODULES[name], f"import {_MODULES[name]}" + f" as {name}" * (name != _MODULES[name])
    module = _MEMBER_OF.get(name)
    if module is None and (name in ("transforms", "T") or _CLASSES.fullmatch(name)):
        module = "torchvision.transforms" + ".v2" * bool(_ONLY_V2.search(text))
        if name in ("transforms", "T"):
            return module, f"import {module} as {name}"
        module = star[:-2] if star else "albumentations" if _ONLY_ALBUMENTATIONS.search(text) else module
    return None if module is None else (f"{module}.{name}", f"from {module} import {name}")
