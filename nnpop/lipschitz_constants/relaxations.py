"""Bounds from relaxations that the core solves: one for each part."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np

import momentsos as ms
from momentsos.arrays import Floats, Ints
from momentsos.runtime.budget import OutOfTimeError, current_budget
from nnpop.bounds import first_unstable
from nnpop.bounds.operator_norms import times
from nnpop.certificates.proofs.base import LipschitzProof
from nnpop.certificates.proofs.norms import EuclideanProof
from nnpop.certificates.proofs.relaxations import RelaxedConstant
from nnpop.certificates.proofs.signs import WeighedSigns
from nnpop.formulations import lipschitz as formulations
from nnpop.formulations.circuit import Circuit
from nnpop.formulations.lipschitz import LipschitzForm, ScaledSlope
from nnpop.formulations.lipschitz_query import LipschitzQuery, Part
from nnpop.lipschitz_constants.policy import POLICY
from nnpop.lipschitz_constants.run import LipschitzRun, PartBound
from nnpop.model.mondeq import MonDEQ
from nnpop.options import FIRST_ORDER

_LARGEST_TARGET = 1e300
"""A target must be finite."""
_LEAST_TIME_LIMIT = 1e-6
"""A time limit must be positive."""
_KRIVINE_DEGREES = 3, 4
"""The default degree is the least that takes the chain rule multiplied out, within this range."""


def slope_estimate(query: LipschitzQuery) -> ms.Estimate:
    """The core's estimate for the slope relaxation of one part, before that is stated."""
    inputs = int(query.moving.sum())
    if not isinstance(query.model, MonDEQ):
        return _chain_estimate(inputs, query.unstable)
    neurons = sum(query.unstable)
    if query.norm == 2:
        inputs = min(inputs, neurons)
    size = inputs + neurons
    return ms.estimate(size, neurons, separable=inputs, terms=neurons * size)


def _chain_estimate(inputs: int, layers: Sequence[int]) -> ms.Estimate:
    """`layers` counts the unstable neurons. A neuron's row is dense up to its own layer."""
    neurons = sum(layers)
    size = inputs + neurons
    terms = neurons * size // 2
    return ms.estimate(size, neurons, separable=inputs, terms=terms, stages=len(layers))


def require_memory(query: LipschitzQuery) -> None:
    """Refuse a query if not even the least of its relaxations fits the memory."""
    current_budget().require_memory(slope_estimate(query).memory, "the relaxation")


def require_memory_by_first_layer(query: LipschitzQuery) -> None:
    """The same, as far as that can be told before the neurons are bounded."""
    if query.domain is not None and (count := first_unstable(query.model, query.domain)):
        layers = [count] + [0] * (len(query.model.activations) - 1)
        least = _chain_estimate(int(query.moving.sum()), layers)
        current_budget().require_memory(least.memory, "the relaxation of the first layer alone")


def _require_room(query: LipschitzQuery) -> None:
    """Raise unless that relaxation fits the time too, as stating it alone can take long."""
    require_memory(query)
    if not POLICY.can_begin(slope_estimate(query).seconds, current_budget().left):
        raise OutOfTimeError


def _solve(
    run: LipschitzRun, problem: ms.Problem, stage: str, share: float, **choices: Any
) -> ms.Result:
    """With that share of the time that is left. The user's keywords override the choices."""

    def show(progress: ms.Progress) -> None:
        is_whole = len(run.bounds) == 1 and stage in ("shor", "sublevel", "lipopt")
        run.report(f"{stage}: {progress.stage}", progress.bound if is_whole else None)

    of_the_run: dict[str, Any] = {
        "branch": False,
        "target": choices.get("target"),
        "progress": show if run.options.progress else None,
        "time_limit": max(share * run.budget.left, _LEAST_TIME_LIMIT),
    }
    result = ms.solve(problem, **choices | run.keywords.given | of_the_run)
    if result.stopped is ms.Stopped.INTERRUPTED:
        raise KeyboardInterrupt
    run.note_stop(result.stopped)
    return result


def proved_bound(result: ms.Result) -> float:
    """A result's bound on a maximum, and infinity if it has none."""
    return math.inf if result.bound is None else result.bound


def _offer(
    run: LipschitzRun,
    part: Part,
    result: ms.Result,
    origin: tuple[str, str],
    proof_of: Callable[[ms.Certificate], LipschitzProof],
) -> None:
    """`origin` is the method and the formulation. `proof_of` names the problem that was solved."""
    bound = proved_bound(result)
    proof = partial(proof_of, result.certificate) if result.certificate else None
    run.offer_bounds({part: PartBound(bound, *origin, result.estimate, proof)})
    known = run.results.get(part)
    if known is None or known.bound is None or bound < known.bound:
        run.results[part] = result


def solve_slope(
    run: LipschitzRun,
    circuit: Circuit,
    norms: tuple[float, float],
    stage: str,
    share: float = 1.0,
    target: float | None = None,
) -> tuple[ms.Result, ScaledSlope]:
    """Solve the slope formulation of a circuit at order 1. Also returns it as it was stated."""
    norm, output_norm = norms
    circuit = formulations.compact(circuit, norm, output_norm)
    stated = formulations.scaled_slope(circuit, norm, None, output_norm)
    choices = FIRST_ORDER | {"presolve": False, "points": False, "target": target}
    return _solve(run, stated.problem, stage, share, **choices), stated


def relax_parts(run: LipschitzRun, method: str, form: LipschitzForm) -> None:
    """Relax each part, the steepest first. The others stop once they are below its bound."""
    query = run.query
    _require_room(query)
    target = run.options.target
    parts = sorted(run.bounds, key=lambda part: -run.steepness[part])
    for part, later in _while_time_is_left(run, parts):
        if target is not None and run.bounds[part].bound <= target:
            continue
        share = POLICY.part_share(later)
        if form is LipschitzForm.SLOPE and method == "shor":
            circuit = query.tangents(part)
            result, stated = solve_slope(run, circuit, query.norms, method, share, target)
            proof = partial(RelaxedConstant.of, part, LipschitzForm.SCALED_SLOPE, stated.exponents)
            _offer(run, part, result, (method, "slope"), proof)
        else:
            relax_part(run, part, method, form, share, target=target)
        target = max(target or 0.0, min(run.bounds[part].bound, _LARGEST_TARGET))
        run.report(method)


def _while_time_is_left(run: LipschitzRun, parts: list[Part]) -> Iterator[tuple[Part, int]]:
    """Each part, with the count of those after it. The first is always begun."""
    for done, part in enumerate(parts, 1):
        yield part, len(parts) - done
        if done < len(parts) and not run.budget.allows():
            raise OutOfTimeError


def relax_part(
    run: LipschitzRun, part: Part, method: str, form: LipschitzForm, share: float, **choices: Any
) -> None:
    """Relax one part, in a form with boxes, by the method shor or sublevel."""
    problem = formulations.boxed_problem(run.query, part, form)
    is_small = len(problem.variables) <= POLICY.most_variables_for_points
    choices["points"] = is_small or not problem.constraint_count
    if method == "shor":
        choices |= FIRST_ORDER
    result = _solve(run, problem, method, share, **choices)
    formulation = "slope" if form is LipschitzForm.SLOPE else "derivative"
    _offer(run, part, result, (method, formulation), partial(RelaxedConstant.of, part, form, None))
    if result.point and formulation == "derivative" and run.query.is_in_spins:
        _offer_pattern(run, result.point, part or 0)


def relax_with_signs_weighed(
    run: LipschitzRun, part: Part, multipliers: Floats, share: float, target: float
) -> None:
    """Tighten by cuts the MaxCut problem that these multipliers of the signs make of one part."""
    problem = formulations.weighed_signs_problem(run.query, part, multipliers)
    result = _solve(run, problem, "sublevel", share, subsets="adaptive", target=target)
    proof = partial(WeighedSigns.of, part, multipliers)
    _offer(run, part, result, ("sublevel", "derivative"), proof)


def _offer_pattern(run: LipschitzRun, point: ms.Point, output: int) -> None:
    """Where every neuron of the one hidden layer has a spin, try the input with those signs."""
    circuit = run.query.circuit
    if run.query.model.sizes[1:-1] == (len(circuit.neurons),):
        # A problem whose output reads no neuron has no spins, and its point is refused.
        with suppress(ms.InputError, OutOfTimeError):
            signs = np.asarray(formulations.spins(circuit)(point))
            run.offer_points(run.search.from_pattern(signs, output))


def lipsdp(run: LipschitzRun) -> None:
    """Fazlyab and others (2019): slopes that hold everywhere, and other norms through l2."""
    query = run.query.without_bounds().in_l2()
    _require_room(query)
    factor = run.query.widening
    for part, later in _while_time_is_left(run, query.parts):
        circuit = query.tangents(part)
        result, stated = solve_slope(run, circuit, query.norms, "lipsdp", 1 / (1 + later))
        proof_of = partial(_through_l2, part, stated.exponents)
        if factor == 1:
            _offer(run, part, result, ("lipsdp", "slope"), proof_of)
        elif result.certificate:
            bound = times(factor, proved_bound(result))
            proof = partial(proof_of, result.certificate)
            run.offer_bounds({part: PartBound(bound, "lipsdp", "slope", proof=proof)})


def _through_l2(part: Part, exponents: Ints, certificate: ms.Certificate) -> EuclideanProof:
    form = LipschitzForm.SCALED_SLOPE
    return EuclideanProof(RelaxedConstant.of(part, form, exponents, certificate))


def lipopt(run: LipschitzRun, degree: int | None) -> None:
    """Latorre, Rolland and Cevher (2020): the Krivine hierarchy on the chain rule's polynomial."""
    query = run.query
    _require_room(query)
    for part, later in _while_time_is_left(run, query.parts):
        circuit = query.tangents(part).pruned()
        # The chain rule multiplies t, a switch for each stage, and u if there are several outputs.
        chain_degree = len(circuit.stages) + (2 if part is None else 1)
        krivine = degree or int(np.clip(chain_degree, *_KRIVINE_DEGREES))
        is_multilinear = circuit.margin is None and chain_degree <= krivine
        form = LipschitzForm.MULTILINEAR if is_multilinear else LipschitzForm.PRUNED_DERIVATIVE
        problem = formulations.boxed_problem(query, part, form)
        result = _solve(run, problem, "lipopt", 1 / (1 + later), krivine=krivine, points=False)
        proof_of = partial(RelaxedConstant.of, part, form, None)
        _offer(run, part, result, ("lipopt", "derivative"), proof_of)
