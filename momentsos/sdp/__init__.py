"""Conic programs and their solvers. Nothing here knows about polynomials."""

from momentsos.sdp.choice import run, solve
from momentsos.sdp.dimensions import SOLVERS, Dimensions
from momentsos.sdp.outside.catalogue import require_installed
from momentsos.sdp.program import COST, BlockGroup, FreeVariables, Program
from momentsos.sdp.solution import Monitor, Settings, Solution, SolverStatus, Start

__all__ = [
    "COST",
    "SOLVERS",
    "BlockGroup",
    "Dimensions",
    "FreeVariables",
    "Monitor",
    "Program",
    "Settings",
    "Solution",
    "SolverStatus",
    "Start",
    "require_installed",
    "run",
    "solve",
]
