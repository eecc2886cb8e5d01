"""The running counterpart of each plan node."""
