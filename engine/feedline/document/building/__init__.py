"""From a document to plans."""
