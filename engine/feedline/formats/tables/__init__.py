"""CSV, JSON Lines, Parquet and plain text."""
