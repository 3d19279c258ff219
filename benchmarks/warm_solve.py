"""Solves an SDPA file after loading all code, and prints JSON. An outside solver runs bare."""

import json
import sys
import time
from importlib import import_module

from models import banded, spins

import momentsos as ms
from momentsos.formats import read_sdpa
from momentsos.sdp import SolverSpec
from momentsos.sdp.external.packed import Packed
from momentsos.sdp.transforms.packing import Packing


def external(solver: str, file: str, tolerance: float) -> dict:
    adapter = import_module(f"momentsos.sdp.external.{solver}")
    program = read_sdpa(file)
    spec = SolverSpec(solver)
    budget = ms.Budget()
    if not budget.fits(spec.solvers[0].memory(spec.measured(program))):
        return {"seconds": None}
    packing = Packing(program)
    packed = Packed.of(packing)
    start = time.monotonic()
    dual = adapter._answer(packed, tolerance, budget).dual
    seconds = time.monotonic() - start
    value = None if dual is None else -program.rhs @ packing.unscaled_dual(dual)
    return {"seconds": seconds, "estimate": value}


def ours(solver: str, file: str, tolerance: float) -> dict:
    for problem, order in ((banded(15), 2), (spins(14), 2), (spins(60), 1)):
        ms.solve(problem, order=order, points=False)
    result = ms.solve_sdpa(file, solver=solver, tolerance=tolerance)
    if result.seconds < 2:  # it may have loaded more kernels
        result = ms.solve_sdpa(file, solver=solver, tolerance=tolerance)
    return result.to_dict()


if __name__ == "__main__":
    solver, file, tolerance = sys.argv[1:]
    solve = external if SolverSpec(solver).solvers[0].package else ours
    print(json.dumps(solve(solver, file, float(tolerance))))
