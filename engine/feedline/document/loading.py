"""The public way to open a document, for the checker's fixes."""

from feedline.document.files.loading import read_document

__all__ = ["read_document"]
