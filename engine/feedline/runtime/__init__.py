"""The threaded execution tree."""
