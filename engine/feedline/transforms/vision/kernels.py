"""Which kernels are in use."""

from __future__ import annotations

from feedline.native import images, library
from feedline.transforms.vision.native_tones import can_jitter


def describe() -> str:
    if library.is_off():
        return f"plain kernels, since {library.SWITCH}=0"
    if library.load() is None:
        return "plain kernels; installing with a C compiler adds faster ones"
    works = {
        "JPEG regions": images.can_decode(),
        "linear scaling": images.can_scale_linear(),
        "pilcubic scaling": images.cubic_rule() is not None,
        "colour jitter": can_jitter(),
    }
    lacking = ", ".join(name for name, does in works.items() if not does)
    return f"compiled kernels, except for {lacking}" if lacking else "compiled kernels"
