"""The saved graph: what the editor edits, and what builds into a plan."""
