"""The form of the selected node, generated from its declaration."""
