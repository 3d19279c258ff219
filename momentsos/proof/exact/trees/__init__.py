"""The exact check of a proof by cases."""
