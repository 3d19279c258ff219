"""The methods that solve one relaxation for each part."""

from typing import Any

import numpy as np

import momentsos as ms
from nnpop.formulations import lipschitz as formulations
from nnpop.formulations.circuit import Circuit
from nnpop.formulations.lipschitz_query import LipschitzQuery, Part
from nnpop.lipschitz_constants.closed_forms import times, widening
from nnpop.lipschitz_constants.tally import Proved, Tally


def best_formulation(query: LipschitzQuery) -> str:
    return "derivative" if query.is_in_spins else "slope"


def problem_of(
    query: LipschitzQuery, part: Part, formulation: str, signs: bool = True
) -> ms.Problem:
    form = (
        formulations.LipschitzForm.of(formulation)
        if signs
        else formulations.LipschitzForm(formulation)
    )
    return formulations.boxed_problem(query, part, form)


def solve_slope(
    tally: Tally, circuit: Circuit, norm: float, stage: str, share: float, target: float | None
) -> tuple[ms.Result, Circuit, ms.Polynomial]:
    """At order 1. Also returns the circuit as solved, and what its neurons receive."""
    circuit = formulations.compact(circuit, norm)
    stated = formulations.scaled_slope(circuit, norm)
    problem, received = stated.problem, stated.received
    own = {"order": 1, "sparsity": "dense", "presolve": False, "points": False}
    # On a small block the core would take `interior`, which needs a second solve for its proof.
    size = len(problem.occurring)
    is_dense = size and tally.settings.structure in ("auto", "dense")
    solver = "arrow" if is_dense and (size < 100 or circuit.margin is not None) else "auto"
    return (
        tally.solve(problem, stage, share, target=target, solver=solver, **own),
        circuit,
        received,
    )


def each_part(tally: Tally, method: str, formulation: str, **own: Any) -> None:
    """The steepest part first. The others stop once they are below its bound."""
    query, parts, target = tally.query, tally.steepest_first, tally.settings.target
    for done, part in enumerate(parts):
        if tally.is_late(done):
            return
        if target is not None and tally.proved[part].bound <= target:
            continue
        # The first part is solved in full, and the others seldom are.
        share = min(1.0, 3 / (len(parts) - done + 2))
        if formulation == "slope" and method == "shor":
            result, *_ = solve_slope(tally, query.tangents(part), query.norm, method, share, target)
            tally.record_result(part, result, method, formulation, "scaled slope")
        else:
            solve_part(tally, part, method, formulation, share, target=target, **own)
        target = max(target or 0.0, min(tally.proved[part].bound, 1e300))
        tally.report(method)


def solve_part(
    tally: Tally,
    part: Part,
    method: str,
    formulation: str,
    share: float,
    signs: bool = True,
    **own: Any,
) -> ms.Result:
    query = tally.query
    problem = problem_of(query, part, formulation, signs)
    is_plain = not problem.inequalities.size and not problem.equalities.size
    own = {"points": is_plain or len(problem.variables) <= 60} | own
    if method == "shor":
        own = {"order": 1, "sparsity": "dense"} | own
    result = tally.solve(problem, method, share, **own)
    if result.point and formulation == "derivative" and query.is_in_spins:
        _consider_spins(tally, result.point, part or 0)
    form = formulation + " with signs" * (signs and formulation == "derivative")
    tally.record_result(part, result, method, formulation, form)
    return result


def _consider_spins(tally: Tally, point: ms.Point, output: int) -> None:
    circuit, sizes = tally.query.circuit, tally.query.model.sizes
    if len(sizes) == 3 and len(circuit.neurons) == sizes[1] and "s[0]" in point:
        signs = np.asarray(ms.variables("s", sizes[1], domain="spin")(point))
        tally.consider(tally.search.from_pattern(signs, output))


def lipsdp(tally: Tally) -> None:
    """Fazlyab and others (2019): slopes that hold everywhere, and l-inf through the l2 norm."""
    everywhere, factor = tally.query.globally(), widening(tally.query)
    parts = tally.query.parts
    for done, part in enumerate(parts):
        if tally.is_late(done):
            return
        circuit = tally.query.tangents(part, everywhere.circuit)
        result, *_ = solve_slope(tally, circuit, 2, "lipsdp", 1 / (len(parts) - done), None)
        if factor == 1:
            tally.record_result(part, result, "lipsdp", "slope")
        else:
            tally.heed(result)
            if result.bound is not None:
                tally.record(part, Proved(times(factor, result.bound), "lipsdp", "slope"))


def lipopt(tally: Tally, degree: int | None) -> None:
    """Latorre, Rolland and Cevher (2020): the Krivine hierarchy on the chain rule's polynomial."""
    query = tally.query
    for done, part in enumerate(query.parts):
        if tally.is_late(done):
            return
        circuit = query.tangents(part).pruned()
        least = len(circuit.stages) + 1 + (part is None)
        used = degree or min(max(3, least), 4)
        is_direct = circuit.margin is None and least <= used
        state = formulations.multilinear_problem if is_direct else formulations.derivative_problem
        share = 1 / (len(query.parts) - done)
        result = tally.solve(
            state(circuit, query.norm), "lipopt", share, krivine=used, points=False
        )
        tally.record_result(part, result, "lipopt", "derivative")
