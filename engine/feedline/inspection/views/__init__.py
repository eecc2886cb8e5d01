"""Rows as something to look at."""
