"""Branch and bound on linear programs over lifted monomials.

Each monomial is a column, and the product of two other columns. A node propagates its box, and
solves a linear program of the constraints, McCormick's envelopes and squares that its moments
violate. The program's multipliers are the proof.
"""
