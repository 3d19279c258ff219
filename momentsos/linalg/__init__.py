"""Dense, batched and sparse factorisations, and enclosures of their rounding errors."""
