"""What is counted in the columns of each role: one file a role."""
