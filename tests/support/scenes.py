"""Images of painted rectangles, with every kind of annotation, and the check that those still fit."""

import cv2
import numpy as np

import feedline as fl
from feedline import vision as v

COLOURS = np.array([(255, 0, 0), (0, 255, 0), (0, 0, 255), (255, 255, 0)], np.uint8)
COLUMNS = ["image", "boxes", "labels", "keypoints", "instances", "mask", "ids"]
ROLES = {
    "image": "image",
    "boxes": "boxes",
    "labels": "label",
    "keypoints": "keypoints",
    "instances": "instances",
    "mask": "mask",
}


def scene(number):
    """Up to four rectangles, each of its class's colour. `ids` is 10 times the row plus the class."""
    rng = np.random.default_rng(number)
    height, width = rng.integers(90, 130, 2)
    labels = rng.permutation(4)[: number % 5]
    image, mask = np.zeros((height, width, 3), np.uint8), np.zeros((height, width), np.uint8)
    boxes, instances = np.zeros((len(labels), 4), np.float32), np.zeros((len(labels), height, width), bool)
    keypoints = np.full((len(labels), 3, 3), 2, np.float32)
    for n, (label, quarter) in enumerate(zip(labels, rng.permutation(4), strict=False)):
        top, left = np.multiply(divmod(quarter, 2), (height // 2, width // 2)) + rng.integers(2, 8, 2)
        bottom, right = rng.integers(28, 36, 2) + np.array([top, left])
        image[top:bottom, left:right], mask[top:bottom, left:right] = COLOURS[label], label + 1
        boxes[n], instances[n, top:bottom, left:right] = (left, top, right, bottom), True
        keypoints[n, :, :2] = ((left + right) / 2, top + 9), (left + 9, bottom - 9), (right - 9, bottom - 9)
    values = image, boxes, labels, keypoints, instances, mask, labels + 10 * number
    return dict(zip(COLUMNS, values, strict=True))


def scenes(count):
    rows = [scene(number) for number in range(count)]
    columns = {name: [row[name] for row in rows] for name in COLUMNS}
    return (
        fl.arrays({**columns, "row": np.arange(count)})
        .with_roles(ROLES)
        .map(v.DescribeKeypoints(["nose", "left_foot", "right_foot"], [(0, 1), (0, 2)]), "keypoints")
        .map(v.DescribeMask(255), "mask")
    )


def painted(image, label):
    return (np.abs(image.astype(int) - COLOURS[label]) < 100).all(axis=-1)


def _within(inner, outer, slack):
    grown = cv2.dilate(outer.astype(np.uint8), np.ones((2 * slack + 1,) * 2, np.uint8), borderValue=1)
    return not (inner & (grown == 0)).any()


def _core(region, slack):
    kernel = np.ones((2 * slack + 1,) * 2, np.uint8)
    return cv2.erode(region.astype(np.uint8), kernel, borderValue=0) > 0


def assert_on_their_objects(row, slack=2, tight=True):
    """A box around a turned rectangle may be larger than what is left of it, and is then not `tight`."""
    image, boxes, labels, keypoints, instances, mask, ids = (row[name] for name in COLUMNS)
    assert len(boxes) == len(labels) == len(keypoints) == len(instances) == len(ids)
    assert (ids % 10 == labels).all()
    assert instances.shape[1:] == mask.shape == image.shape[:2]
    assert set(np.unique(mask)) <= {0, 1, 2, 3, 4, 255}
    for label in range(4):
        paint = painted(image, label)
        for marked in mask == label + 1, instances[labels == label].any(axis=0):
            assert _within(_core(paint, slack), marked, 0) and _within(_core(marked, slack), paint, 0)
    for box, label, points, instance in zip(boxes, labels, keypoints, instances, strict=True):
        ys, xs = np.nonzero(instance)
        if len(xs):
            margins = (np.array([xs.min(), ys.min(), xs.max() + 1, ys.max() + 1]) - box) * (1, 1, -1, -1)
            assert margins.min() > -slack and (not tight or margins.max() < slack), margins
        for x, y, _ in points[points[:, 2] > 0].astype(int):
            near = np.s_[max(y - 1, 0) : y + 2, max(x - 1, 0) : x + 2]
            assert painted(image[near], label).any()
        if (points[:, 2] > 0).all():  # left and right keep their sides, also in a mirror image
            (ax, ay), (bx, by) = points[1:, :2] - points[0, :2]
            assert ax * by - ay * bx < 0
