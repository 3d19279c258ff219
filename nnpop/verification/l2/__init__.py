"""The search for the contractions and multipliers of `nnpop.bounds.l2`. Nothing here is trusted."""
