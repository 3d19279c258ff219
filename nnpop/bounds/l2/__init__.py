"""Proved bounds on l2 balls, which keep track of how far a whole layer can move."""
