"""Conic programs and their solvers. Nothing here knows about polynomials.

A caller states a `SolverSpec` and calls `solve`, or `attempts` to see every solver that is tried.
What it needs to know of a solver it reads from the `Solver` record, never from a name.
"""

from momentsos.sdp.catalogue import GENERAL, SOLVERS
from momentsos.sdp.choice import SolverSpec, require_memory
from momentsos.sdp.dimensions import Dimensions
from momentsos.sdp.fallback import attempts, solve
from momentsos.sdp.program import COST, BlockGroup, FreeVariables, Program
from momentsos.sdp.rates import REFERENCE, Machine, assuming
from momentsos.sdp.solution import Monitor, Settings, Solution, SolverStatus, Start
from momentsos.sdp.solver import Needs, Solver
from momentsos.sdp.transforms.factors import with_factors

__all__ = [
    "COST",
    "GENERAL",
    "REFERENCE",
    "SOLVERS",
    "BlockGroup",
    "Dimensions",
    "FreeVariables",
    "Machine",
    "Monitor",
    "Needs",
    "Program",
    "Settings",
    "Solution",
    "Solver",
    "SolverSpec",
    "SolverStatus",
    "Start",
    "assuming",
    "attempts",
    "require_memory",
    "solve",
    "with_factors",
]
