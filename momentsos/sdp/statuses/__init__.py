"""Checking a solver's status against the program's data, in a way that no choice of units sways."""
