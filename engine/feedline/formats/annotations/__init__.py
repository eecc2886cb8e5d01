"""Files that say what is where in images."""
