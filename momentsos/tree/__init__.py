"""Branch and bound for a minimum, whatever a node is. It knows no polynomials and no solvers."""
