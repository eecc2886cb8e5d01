"""Transforms for any kind of column."""
