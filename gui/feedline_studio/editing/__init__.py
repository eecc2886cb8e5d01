"""The open document and its edits, as undo steps."""
