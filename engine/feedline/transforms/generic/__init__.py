"""Transforms for any kind of column. They are public as `feedline.transforms`."""
