"""From moments to feasible points: extraction, rounding and local search."""
