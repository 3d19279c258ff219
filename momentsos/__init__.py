"""Moment-SOS polynomial optimization, with proved bounds.

>>> import momentsos as ms
>>> x = ms.variables("x", 2)
>>> result = ms.solve(ms.minimize(x[0] * x[1], subject_to=[x @ x <= 1]))
>>> print(result.status, round(result.bound, 6))
optimal -0.5
"""

from momentsos.algebra import Constraint, Polynomial, as_polynomial, concatenate, stack, variables
from momentsos.certify import check
from momentsos.driver import Options, Relaxation, SdpResult, relax, solve, solve_sdpa
from momentsos.errors import InputError, TooLargeError
from momentsos.formats import read, read_graph
from momentsos.model.certificate import Certificate
from momentsos.model.graphs import Graph, max_clique, maxcut, qubo
from momentsos.model.moments import Moments
from momentsos.model.point import Point
from momentsos.model.problem import Problem, Sense, maximize, minimize
from momentsos.model.result import Progress, Result, Status
from momentsos.sparsity.site import Site
from momentsos.stopping import Stopped

__all__ = [
    "Certificate",
    "Constraint",
    "Graph",
    "InputError",
    "Moments",
    "Options",
    "Point",
    "Polynomial",
    "Problem",
    "Progress",
    "Relaxation",
    "Result",
    "SdpResult",
    "Sense",
    "Site",
    "Status",
    "Stopped",
    "TooLargeError",
    "as_polynomial",
    "check",
    "concatenate",
    "max_clique",
    "maxcut",
    "maximize",
    "minimize",
    "qubo",
    "read",
    "read_graph",
    "relax",
    "solve",
    "solve_sdpa",
    "stack",
    "variables",
]
