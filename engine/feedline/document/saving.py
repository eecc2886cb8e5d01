"""The public way to save a document, for the checker's fixes."""

from feedline.document.files.saving import write_document

__all__ = ["write_document"]
