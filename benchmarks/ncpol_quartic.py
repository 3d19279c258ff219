"""The dense quartic of `models`, from model to answer in ncpol2sdpa with SDPA."""

import math
import sys

from models import quartic_terms
from ncpol2sdpa import SdpRelaxation, generate_variables
from sympy import Add

x = generate_variables("x", int(sys.argv[1]), commutative=True)
rows, coefficients = quartic_terms(len(x))
padded = [1, *x]
terms = zip(rows, coefficients.tolist(), strict=True)
objective = Add(*(value * math.prod(padded[i] for i in row) for row, value in terms))
relaxation = SdpRelaxation(x)
relaxation.get_relaxation(2, objective=objective, inequalities=[1 - sum(v**2 for v in x)])
relaxation.solve(solver="sdpa")
print("objValPrimal =", relaxation.primal)
