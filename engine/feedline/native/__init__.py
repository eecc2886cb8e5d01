"""Optional kernels in C. Each has a plain counterpart that gives the same bytes, and runs where it cannot."""
