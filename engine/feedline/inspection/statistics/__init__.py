"""What the rows of a pipeline hold."""
