"""Dividing one pipeline's work among processes."""
