"""Finding the rows of a node by their measures, their text and their paths."""
