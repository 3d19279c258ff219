"""Branch and bound for a quadratic in spins or binaries with no constraints: MaxCut and QUBO.

A node's bound is Shor's relaxation with triangle and odd-clique inequalities, as in BiqBin
(Gusmeroli and others, 2022). Here it is solved on a low-rank factor, and a child inherits its
parent's factor, cliques and weights.
"""
