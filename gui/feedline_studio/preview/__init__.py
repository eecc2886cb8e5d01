"""The only bridge from the editor to running pipelines."""
