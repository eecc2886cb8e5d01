"""Labels, by the names of their classes."""

from __future__ import annotations

import numpy as np

from feedline.data import Array, TensorSpec
from feedline.inspection.views.rendering import MAX_NUMBERS, Field, Scene, View, class_name


class LabelView(View, role="label"):
    order = 6

    def show(self, name: str, scene: Scene) -> bool:
        scene.fields.append(Field(name, _label_text(scene.row[name], scene.specs[name]), "label"))
        return True


def _label_text(value: Array, spec: TensorSpec) -> str:
    """A class, a list of classes, or shares of classes as one-hot encoding, smoothing and mixing give."""
    items = value.ravel()
    if items.size > 1 and _holds_shares(items, spec):
        order = np.argsort(-items.astype(np.float64), kind="stable")[:4].tolist()
        floor = float(items.min())
        chosen = [k for k in order if items[k] > floor] if floor < items.max() or not floor else order
        if all(items[k] == 1 for k in chosen):
            return (" + ".join(class_name(k, spec) for k in chosen) or "none") + " (one-hot)"
        return " + ".join(f"{items[k]:.2f} {class_name(k, spec)}" for k in chosen)
    more = [f"… ({items.size})"] * (items.size > MAX_NUMBERS)
    return ", ".join([*(class_name(item, spec) for item in items[:MAX_NUMBERS].tolist()), *more])


def _holds_shares(items: Array, spec: TensorSpec) -> bool:
    if items.dtype.kind not in "buif" or not ((items >= 0) & (items <= 1)).all():
        return False
    if spec.shape and spec.shape[-1] == -1:  # a list of classes, one for each box
        return False
    return items.size == len(spec.class_names or ()) or abs(float(items.sum()) - 1) < 1e-3
