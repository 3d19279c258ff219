"""From the current moments to the next Pattern: adaptive cuts and subsets."""
