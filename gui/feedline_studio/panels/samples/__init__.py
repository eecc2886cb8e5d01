"""The Samples panel: the grid, zoom, trace, variations and comparison."""
