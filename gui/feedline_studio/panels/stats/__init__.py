"""The Stats panel."""
