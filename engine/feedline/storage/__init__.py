"""Where data files are, and how they are opened."""
