"""Every rule, in the order of its findings."""

GRAPH_RULES = ()
SAMPLED_RULES = ()
