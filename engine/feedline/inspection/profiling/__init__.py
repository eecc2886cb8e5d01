"""Where a run's time goes, and what would help."""
