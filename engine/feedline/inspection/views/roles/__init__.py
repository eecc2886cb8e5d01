"""How the columns of each role are shown: one file a role."""
