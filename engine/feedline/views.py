"""What a role's preview and statistics are written with: see docs/roles.md."""

from feedline.inspection.statistics.cards import balance, histogram
from feedline.inspection.statistics.counters import Distribution, Tally
from feedline.inspection.statistics.measures import Measure
from feedline.inspection.statistics.summaries import Summary
from feedline.inspection.views.overlay import Key, Shape
from feedline.inspection.views.pictures import Picture
from feedline.inspection.views.rendering import Field, Scene, View

__all__ = [
    "Distribution",
    "Field",
    "Key",
    "Measure",
    "Picture",
    "Scene",
    "Shape",
    "Summary",
    "Tally",
    "View",
    "balance",
    "histogram",
]
