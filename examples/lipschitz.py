"""Enclose the l-inf Lipschitz constant of a random network with one hidden layer."""

import numpy as np

import nnpop

rng = np.random.default_rng(0)
network = nnpop.Network([rng.normal(size=(30, 40)) / 6, rng.normal(size=(1, 30)) / 5])
result = nnpop.lipschitz(network, norm="inf")
print(result)

a, b = result.witness
print("quotient of the witness:", abs(network(a) - network(b)).max() / abs(a - b).max())
