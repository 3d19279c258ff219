"""The low-rank solver, for programs with a fixed diagonal."""
