"""The Passes panel."""
