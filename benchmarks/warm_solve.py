"""Solves an SDPA file after loading all code, and prints JSON. An outside solver runs bare."""

import json
import math
import sys
import time
from importlib import import_module

from models import banded, spins

import momentsos as ms
from momentsos.formats import read_sdpa
from momentsos.sdp import Dimensions
from momentsos.sdp.outside.catalogue import OUTSIDE
from momentsos.sdp.outside.packed import Packed
from momentsos.sdp.packing import Packing


def outside(solver: str, file: str, tolerance: float) -> dict:
    adapter, program = import_module(f"momentsos.sdp.outside.{solver}"), read_sdpa(file)
    if not Dimensions.of(program).with_structure_of(program, solver).fits(solver, None):
        return {"seconds": None}
    packing = Packing(program)
    packed, start = Packed.of(packing), time.monotonic()
    dual = adapter.solve(packed, tolerance, math.inf).dual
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
    print(json.dumps((outside if solver in OUTSIDE else ours)(solver, file, float(tolerance))))
