"""The Feedline editor."""
