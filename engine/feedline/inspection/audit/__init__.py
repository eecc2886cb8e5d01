"""Finding the bad rows of a source: unreadable, repeated, blurry, blank and the like."""
