"""`solve`: which relaxation to try next, bounding it, and keeping the best bound and point."""
