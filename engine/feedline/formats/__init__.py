"""Byte-level readers and writers, which know nothing of plans."""
