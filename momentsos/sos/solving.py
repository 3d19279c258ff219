"""Solving an SOS program, and finding values near the solver's for which all of it is proved."""

import time
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from fractions import Fraction

import numpy as np

from momentsos import sdp
from momentsos.arrays import Floats
from momentsos.options import Options
from momentsos.proof.certificate import Certificate, Identity
from momentsos.rigorous.traced import of_fractions
from momentsos.runtime.budget import Stopped
from momentsos.sos.exact import Row, simplest_near, solution_near, value_of
from momentsos.sos.gram_side import GramSide
from momentsos.sos.nonnegativity import shows_nonnegative
from momentsos.sos.refuting import is_refuted
from momentsos.sos.result import SosStatus
from momentsos.sos.sides import Conditions, Margins, Side
from momentsos.sos.slack_side import SlackSide, with_one_block

MARGINS = (1e-8, 1e-7, 1e-6, 1e-4)
"""As shares of a constraint's largest coefficient."""
_SNAP = 1e-7
_GRID_BITS = 40


@dataclass(frozen=True)
class Attempt:
    status: SosStatus
    stopped: Stopped = Stopped.CONVERGED
    solver: str | None = None
    blocks: dict[int, int] = field(default_factory=dict)
    estimates: Floats | None = None
    """The solver's values, with no margin."""
    values: list[Fraction] | None = None
    identities: tuple[Identity, ...] = ()
    certificates: tuple[Certificate | None, ...] = ()


def solve_conditions(
    conditions: Conditions, options: Options, settings: sdp.Settings, margins: tuple[float, ...]
) -> Attempt:
    """First as stated, and then with growing margins until the values are verified."""
    none = Margins([0.0] * len(conditions.polynomials), 0.0)
    first = _attempt(conditions, none, options, settings)
    if first.status is SosStatus.ESTIMATE and first.estimates is not None:
        sizes = [
            float((own.working.flat.scales * np.abs(first.estimates))[used].max(initial=0)) or 1.0
            for own in conditions.polynomials
            for used in [own.working.flat.terms.counts > 0]
        ]
        last = first
        for margin in margins:
            if last.stopped in (Stopped.TIME_LIMIT, Stopped.INTERRUPTED):
                return replace(first, stopped=last.stopped)
            tightened = Margins([margin * size for size in sizes], margin)
            last = _attempt(conditions, tightened, options, settings)
            if last.status is SosStatus.VERIFIED:
                return replace(last, estimates=first.estimates)
            if last.status is SosStatus.SEEMS_INFEASIBLE:
                break
    is_doubtful = first.status is not SosStatus.VERIFIED and time.monotonic() < settings.deadline
    if is_doubtful and (margins or first.values is None) and is_refuted(conditions):
        return Attempt(SosStatus.INFEASIBLE)
    return first


def _attempt(
    conditions: Conditions, margins: Margins, options: Options, settings: sdp.Settings
) -> Attempt:
    is_quadratic = all(own.suits_matrix_form for own in conditions.polynomials)
    side: Side = (SlackSide if is_quadratic else GramSide)(conditions, margins)
    solver, solution = _run(side, options, settings)
    attempt = Attempt(SosStatus.ESTIMATE, solution.stopped, solver, side.program.blocks)
    if solution.status is side.INFEASIBLE:
        return replace(attempt, status=SosStatus.SEEMS_INFEASIBLE)
    if solution.status is side.UNBOUNDED:
        return replace(attempt, status=SosStatus.SEEMS_UNBOUNDED)
    estimates, identities = np.append(1.0, side.values(solution)), side.identities(solution)
    if not np.isfinite(estimates).all():
        return attempt
    attempt, found = replace(attempt, estimates=estimates, identities=tuple(identities)), []
    equalities = conditions.equalities.exact_rows()
    for values in _candidates(estimates, [row for row in equalities if row] + side.implied):
        pairs = zip(conditions.polynomials, identities, strict=True)
        certificates = tuple(own.prove(of_fractions(values), identity) for own, identity in pairs)
        found.append(replace(attempt, values=values, certificates=certificates))
        if (
            all(map(shows_nonnegative, certificates))
            and all(row is not None and not value_of(row, values) for row in equalities)
            and all(own.hold_at(values) for own in conditions.matrices)
        ):
            return replace(found[-1], status=SosStatus.VERIFIED)
    return found[0]


def _candidates(estimates: Floats, equalities: list[Row]) -> Iterator[list[Fraction]]:
    """The solver's values, and then simple fractions near them. Both meet the equalities."""
    if equalities:  # spare bits keep the values that follow from these exact as doubles
        grid = np.ldexp(1.0, min(0, int(np.frexp(np.abs(estimates).max())[1]) - _GRID_BITS))
        estimates = np.round(estimates / grid) * grid
    plain = [Fraction(value) for value in estimates.tolist()]
    yield solution_near(equalities, plain) or plain
    simple = [simplest_near(value, _SNAP * max(1, abs(value))) for value in estimates.tolist()]
    if any(near.denominator <= 256 for near in simple[1:]):
        yield solution_near(equalities, simple) or simple


def _run(side: Side, options: Options, settings: sdp.Settings) -> tuple[str, sdp.Solution]:
    program, requested = side.program, options.solver
    sizes = sdp.Dimensions.of(program)
    advice = "Try a lower order or level, or a sparsity."
    is_joinable = isinstance(side, SlackSide) and max(program.blocks, default=0) > 1
    if is_joinable and sizes.needs_structure(requested):
        joined = with_one_block(program)
        joined_sizes = sdp.Dimensions.of(joined).with_structure_of(joined, requested)
        if joined_sizes.solver(requested) == "arrow":
            joined_sizes.require_memory("arrow", options.memory_limit, "the program", advice)
            solution = sdp.run(joined, "arrow", settings)
            is_last = requested == "arrow" or not sizes.fits("interior", options.memory_limit)
            if solution.stopped is not Stopped.STALLED or is_last:
                return "arrow", solution
    solver = sizes.solver("interior" if requested == "auto" else requested)
    sizes.require_memory(solver, options.memory_limit, "the program", advice)
    return solver, sdp.run(program, solver, settings)
