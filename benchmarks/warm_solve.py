"""Solves an SDPA file once its code is imported, and prints JSON. An outside solver runs bare.

`seconds` is the first solve of the process, which loads its kernels from disk. `warm_seconds` is
the best of some more.
"""

import json
import pkgutil
import sys
import time
from importlib import import_module

from numba.core.registry import cpu_target

import momentsos as ms
from momentsos import sdp
from momentsos.formats import read_sdpa
from momentsos.sdp import SolverSpec
from momentsos.sdp.external.packed import Packed
from momentsos.sdp.transforms.packing import Packing

_SECONDS_FOR_REPEATS = 1.5
_MOST_REPEATS = 5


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


def import_solvers() -> None:
    for module in pkgutil.walk_packages(sdp.__path__, "momentsos.sdp."):
        if ".external." not in module.name:
            import_module(module.name)
    cpu_target.target_context.refresh()  # Numba imports most of itself only at the first call


def ours(solver: str, file: str, tolerance: float) -> dict:
    import_solvers()
    first = ms.solve_sdpa(file, solver=solver, tolerance=tolerance)
    count = min(_MOST_REPEATS, int(_SECONDS_FOR_REPEATS / first.seconds))
    again = [ms.solve_sdpa(file, solver=solver, tolerance=tolerance) for _ in range(count)]
    return first.to_dict() | {"warm_seconds": min(each.seconds for each in [first, *again])}


if __name__ == "__main__":
    solver, file, tolerance = sys.argv[1:]
    solve = external if SolverSpec(solver).solvers[0].package else ours
    print(json.dumps(solve(solver, file, float(tolerance))))
