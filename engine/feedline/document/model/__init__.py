"""The graph, its node types and its edits."""
