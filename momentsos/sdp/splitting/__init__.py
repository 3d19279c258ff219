"""Douglas-Rachford splitting, for programs whose Schur matrix is too large."""
