"""The node graph: its items, gestures and commands."""
