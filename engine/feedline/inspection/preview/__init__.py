"""The rows at any node, and where each came from."""
