"""Resume states, and telling whether one belongs to a pipeline."""
