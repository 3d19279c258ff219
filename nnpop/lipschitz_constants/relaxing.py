"""The methods that solve one relaxation for each part."""

from typing import Any

import numpy as np

import momentsos as ms
from nnpop.formulations import lipschitz as formulations
from nnpop.formulations.circuit import Circuit
from nnpop.formulations.lipschitz_query import Part, Question
from nnpop.lipschitz_constants.closed_forms import times, widening
from nnpop.lipschitz_constants.tally import Proved, Tally
from nnpop.model.activations import Relu

FORMULATIONS = ("slope", "derivative")


def is_in_spins(question: Question) -> bool:
    """Whether the derivative formulation is a quadratic in spins, but for its sign constraints."""
    is_shallow = sum(map(bool, question.unstable)) <= 1
    return question.norm != 2 and is_shallow and question.circuit.margin is None


def has_signs(question: Question) -> bool:
    """Over all of space the inputs are free, and sign constraints add nothing that is provable."""
    are_relus = all(isinstance(each, Relu) for each in question.model.activations)
    return question.domain is not None and are_relus and any(question.unstable)


def best_formulation(question: Question) -> str:
    return "derivative" if is_in_spins(question) else "slope"


def problem_of(question: Question, part: Part, formulation: str, signs: bool = True) -> ms.Problem:
    circuit = question.tangents(part)
    if formulation == "slope":
        return formulations.slope_problem(circuit, question.norm)
    problem = formulations.derivative_problem(circuit, question.norm)
    if signs and has_signs(question):
        return problem.subject_to(formulations.sign_constraints(question))
    return problem


def solve_slope(
    tally: Tally, circuit: Circuit, norm: float, stage: str, share: float, target: float | None
) -> tuple[ms.Result, Circuit, ms.Polynomial]:
    """At order 1. Also returns the circuit as solved, and what its neurons receive."""
    circuit = formulations.compact(circuit, norm)
    problem, received = formulations.scaled_slope_problem(circuit, norm)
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
    question, parts, target = tally.question, tally.steepest_first, tally.settings.target
    for done, part in enumerate(parts):
        if tally.is_late(done):
            return
        if target is not None and tally.proved[part].bound <= target:
            continue
        # The first part is solved in full, and the others seldom are.
        share = min(1.0, 3 / (len(parts) - done + 2))
        if formulation == "slope" and method == "shor":
            result, *_ = solve_slope(
                tally, question.tangents(part), question.norm, method, share, target
            )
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
    question = tally.question
    problem = problem_of(question, part, formulation, signs)
    is_plain = not problem.inequalities.size and not problem.equalities.size
    own = {"points": is_plain or len(problem.variables) <= 60} | own
    if method == "shor":
        own = {"order": 1, "sparsity": "dense"} | own
    result = tally.solve(problem, method, share, **own)
    if result.point and formulation == "derivative" and is_in_spins(question):
        _consider_spins(tally, result.point, part or 0)
    form = formulation + " with signs" * (signs and formulation == "derivative")
    tally.record_result(part, result, method, formulation, form)
    return result


def _consider_spins(tally: Tally, point: ms.Point, output: int) -> None:
    circuit, sizes = tally.question.circuit, tally.question.model.sizes
    if len(sizes) == 3 and len(circuit.neurons) == sizes[1] and "s[0]" in point:
        signs = np.asarray(ms.variables("s", sizes[1], domain="spin")(point))
        tally.consider(tally.search.from_pattern(signs, output))


def lipsdp(tally: Tally) -> None:
    """Fazlyab and others (2019): slopes that hold everywhere, and l-inf through the l2 norm."""
    everywhere, factor = tally.question.globally(), widening(tally.question)
    parts = tally.question.parts
    for done, part in enumerate(parts):
        if tally.is_late(done):
            return
        circuit = tally.question.tangents(part, everywhere.circuit)
        result, *_ = solve_slope(tally, circuit, 2, "lipsdp", 1 / (len(parts) - done), None)
        if factor == 1:
            tally.record_result(part, result, "lipsdp", "slope")
        else:
            tally.heed(result)
            if result.bound is not None:
                tally.record(part, Proved(times(factor, result.bound), "lipsdp", "slope"))


def lipopt(tally: Tally, degree: int | None) -> None:
    """Latorre, Rolland and Cevher (2020): the Krivine hierarchy on the chain rule's polynomial."""
    question = tally.question
    for done, part in enumerate(question.parts):
        if tally.is_late(done):
            return
        circuit = question.tangents(part).pruned()
        least = len(circuit.stages) + 1 + (part is None)
        used = degree or min(max(3, least), 4)
        is_direct = circuit.margin is None and least <= used
        state = formulations.multilinear_problem if is_direct else formulations.derivative_problem
        share = 1 / (len(question.parts) - done)
        result = tally.solve(
            state(circuit, question.norm), "lipopt", share, krivine=used, points=False
        )
        tally.record_result(part, result, "lipopt", "derivative")
