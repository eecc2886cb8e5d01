"""Operators that are slow to import. Each file is named as its node's kind, and loaded when one is run."""
