"""The kinds of proof that a certificate can hold. Each is verified with no search."""
