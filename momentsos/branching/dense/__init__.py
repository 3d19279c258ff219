"""Branch and bound for dense quadratic problems, by Shor's relaxation with cuts.

A node works on the cube of `proof.trees.quadratic_forms`, with a matrix Z that stands for z z'.
"""
