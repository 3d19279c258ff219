from .algebra import Constraint, Polynomial, as_polynomial, concatenate, stack, variables
from .certify import check
from .driver import Options, Relaxation, SdpResult, relax, solve, solve_sdpa
from .errors import InputError, TooLargeError
from .formats import read, read_graph
from .model.certificate import Certificate
from .model.graphs import Graph, max_clique, maxcut, qubo
from .model.moments import Moments
from .model.point import Point
from .model.problem import Problem, Sense, maximize, minimize
from .model.result import Progress, Result, Status
from .sparsity.site import Site
from .stopping import Stopped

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
