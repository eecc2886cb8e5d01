"""Input past these limits is refused before any work is done on it."""

MAX_IMAGE_PIXELS = 2**28
MAX_RECORD_BYTES = 2**30
MAX_LINE_CHARACTERS = 2**26
"""One line of a text or JSON Lines file, or one row of a CSV file."""
MAX_DESCRIPTION_BYTES = 2**20
"""A YOLO set's data.yaml."""
MAX_DOCUMENT_BYTES = 2**26
MAX_DOCUMENT_NODES = 10_000
MAX_PLAN_DEPTH = 200
"""Dataset ops between a source and the output. Neighbouring transforms count as one."""
MAX_PLAN_NODES = 20_000
"""Nodes of the execution tree, where a node reached by two paths counts twice."""
MAX_NESTING = 32
"""Lists within lists in a parameter, or transforms within transforms."""
MAX_BAD_ROWS_IN_A_ROW = 1000
MAX_MESSAGE_BYTES = 2**28
"""One request or reply between the editor and an engine in another process."""
