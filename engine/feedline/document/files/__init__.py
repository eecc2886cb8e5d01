"""Reading and writing .feedline files."""
