"""A third party's role, with its view and its statistics, in one file and on public names alone."""

import numpy as np

from feedline.roles import Role
from feedline.views import Distribution, Shape, Summary, View, histogram

RED = (255, 0, 0)


class Arrows(Role, name="arrows"):
    """(n, 2, 2): the x and y of each arrow's tail and of its tip."""

    is_list = True
    annotates = True

    def pad_value(self, spec):
        return -1

    def is_per_object(self, spec):
        return True

    def moved(self, value, spec, motion):
        return motion.points(value).astype(value.dtype)


class ArrowsView(View, role="arrows"):
    def show(self, name, scene):
        for tail, tip in scene.row[name]:
            if (tail != -1).any():
                scene.draw([Shape("line", [tail, tip], colour=RED), Shape("dots", [tip], colour=RED)])


class ArrowsSummary(Summary, role="arrows"):
    def start(self):
        self.spans = Distribution()

    def add(self, value, row):
        self.spans.add(np.linalg.norm(value[:, 1] - value[:, 0], axis=1))

    def cards(self):
        yield histogram(self.name, "length of the arrows", self.spans)
