from .algebra import Constraint, Polynomial, as_polynomial, concatenate, stack, variables
from .certify import check
from .driver import Options, Relaxation, SdpResult, relax, solve, solve_sdpa
from .errors import InputError, OutputWarning, TooLargeError
from .experiments.results import SweepResults, read_sweep
from .experiments.running import Study, SweepPlan
from .experiments.sweeping import sweep
from .experiments.table import Table
from .formats import read, read_graph, write, write_sdpa
from .formats.certificate import read_certificate, write_certificate
from .model.certificate import Certificate
from .model.graphs import Graph, max_clique, maxcut, qubo
from .model.moments import Moments
from .model.point import Point
from .model.problem import Problem, Sense, maximize, minimize
from .model.result import Progress, Result, Status
from .rechecking import CheckResult, recheck
from .sos import (
    EmptinessResult,
    SosAnswer,
    SosProgram,
    SosResult,
    SosStatus,
    derivative,
    is_sos,
    prove_empty,
    substitute,
)
from .sparsity.site import Site
from .stopping import Stopped

__all__ = [
    "Certificate",
    "CheckResult",
    "Constraint",
    "EmptinessResult",
    "Graph",
    "InputError",
    "Moments",
    "Options",
    "OutputWarning",
    "Point",
    "Polynomial",
    "Problem",
    "Progress",
    "Relaxation",
    "Result",
    "SdpResult",
    "Sense",
    "Site",
    "SosAnswer",
    "SosProgram",
    "SosResult",
    "SosStatus",
    "Status",
    "Stopped",
    "Study",
    "SweepPlan",
    "SweepResults",
    "Table",
    "TooLargeError",
    "as_polynomial",
    "check",
    "concatenate",
    "derivative",
    "is_sos",
    "max_clique",
    "maxcut",
    "maximize",
    "minimize",
    "prove_empty",
    "qubo",
    "read",
    "read_certificate",
    "read_graph",
    "read_sweep",
    "recheck",
    "relax",
    "solve",
    "solve_sdpa",
    "stack",
    "substitute",
    "sweep",
    "variables",
    "write",
    "write_certificate",
    "write_sdpa",
]
