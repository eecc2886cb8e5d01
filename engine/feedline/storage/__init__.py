"""Where data files are, and how they are opened. No other package opens one."""

from feedline.storage.location import Listing, Location

__all__ = ["Listing", "Location"]
