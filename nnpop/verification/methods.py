"""Running one method on a query. `auto` goes from cheap bounds to dear ones, as its policy says.

It attacks and propagates first. Tuned propagation is ascent on the dual of the triangle LP, which
needs no factorisation. Then it branches, on the hardest clause first. Where the signs of neurons
are split, an SDP gets a turn too, and whichever gained more goes on.
"""

import math

import numpy as np

from momentsos import TooLargeError
from momentsos.runtime.budget import Budget, OutOfTimeError, Stopped
from nnpop.formulations.margins import RELAXATIONS
from nnpop.model.mondeq import MonDEQ
from nnpop.verification.attack import attack
from nnpop.verification.exact import decide_exactly
from nnpop.verification.l2.steps import L2_METHODS, L2Steps, run_l2_method
from nnpop.verification.milp import solve_milp
from nnpop.verification.policy import POLICY, Branching, gain_to_match
from nnpop.verification.progress import QueryProgress
from nnpop.verification.relaxations import least_memory, relax, sdp_seconds
from nnpop.verification.sdp_branching import branch_with_sdps
from nnpop.verification.trees import InputTree, NeuronTree, clause_groups

METHODS = ("auto", "interval", "crown", *L2_METHODS, *RELAXATIONS, "milp", "branch")
AUTOMATIC = ("auto", "branch")
"""The methods that go on until they have decided, or the time is up."""


def run_method(progress: QueryProgress, method: str, budget: Budget, effort: float = 1.0) -> None:
    """Bound the open margins by a method, and attack them. `effort` is for a named method."""
    _try_center(progress)
    if method in AUTOMATIC:
        _automatic(progress, budget, uses_sdp=method == "auto")
        return
    if method in ("interval", "crown"):
        progress.propagate("interval" if method == "interval" else "optimized")
    elif method in L2_METHODS:
        run_l2_method(progress, method)
    elif progress.open:
        # The verdict is the named method's, though it uses the neurons' bounds.
        progress.note_method(method)
        if not budget.fits(size := least_memory(progress.query, method)):
            attack(progress, budget, effort)  # a counterexample needs no relaxation
            if progress.open and budget.allows():
                budget.require_memory(size, "the relaxation of the first layer alone")
            return
        progress.tighten_neurons("optimized")
    attack(progress, budget, effort)
    if method == "milp" and not progress.overflows:
        for clause in filter(progress.is_open, progress.open):
            solve_milp(progress, clause, budget)
    elif method in RELAXATIONS and not progress.overflows:
        relax(progress, method, progress.open, budget)
    if progress.query.is_decision:
        attack(progress, budget, POLICY.named_effort * effort)


def _try_center(progress: QueryProgress) -> None:
    """Offer the point of the domain that is nearest to its centre, or to the best input so far."""
    best = progress.best_points([0])
    nearest = progress.query.domain.nearest(best)
    is_tried = progress.attained[0] < math.inf and np.array_equal(nearest, best)
    if not is_tried:  # one input can take a large monDEQ seconds
        progress.offer_points(nearest)


def screen(progress: QueryProgress, budget: Budget) -> None:
    """Take a first look, with the cheapest steps of `auto`."""
    with progress.within(budget):
        _try_center(progress)
        progress.propagate("crown")
        attack(progress, budget, POLICY.brief_effort)


def _automatic(progress: QueryProgress, budget: Budget, *, uses_sdp: bool) -> None:
    on_l2_ball = L2Steps(progress, budget)
    on_l2_ball.before_propagation()
    for method, effort in POLICY.propagations:
        if progress.open:
            progress.propagate(method)
            attack(progress, budget, effort)
            if uses_sdp:
                on_l2_ball.after_propagation()
    if progress.open and not progress.overflows:
        with progress.if_affordable():
            decide_exactly(progress, budget.total)
    if not progress.open or progress.overflows:
        return
    domain = progress.query.domain
    branching = POLICY.branching(
        int(np.count_nonzero(domain.radii)),
        is_box=domain.is_box,
        is_equilibrium=isinstance(progress.query.model, MonDEQ),
    )
    try:
        match branching:
            case Branching.INPUTS:
                _by_inputs(progress, budget)
            case Branching.NEURONS:
                _by_neurons(progress, budget, uses_sdp=uses_sdp)
            case Branching.SDPS:
                _by_sdps(progress, budget)
    except OutOfTimeError:
        progress.note_stop(Stopped.TIME_LIMIT)
    except TooLargeError:
        progress.note_stop(Stopped.MEMORY)
        attack(progress, budget, POLICY.last_effort, share=1.0)
    if progress.is_late:
        attack(progress, budget, POLICY.last_effort, share=1.0)
    elif progress.open:  # branching may have come upon a tie that the attacks had missed
        with progress.if_affordable():
            decide_exactly(progress, budget.total)


def _by_inputs(progress: QueryProgress, budget: Budget) -> None:
    for number, clauses in enumerate(clause_groups(progress)):
        tree = InputTree(progress, clauses)
        if not number:
            tree.run(budget, POLICY.input_turn(budget.total))
            attack(progress, budget, POLICY.thorough_effort)
        tree.run(budget)
        if _ends_at(progress, *clauses):
            return


def _by_sdps(progress: QueryProgress, budget: Budget) -> None:
    for clause in filter(progress.is_open, progress.open):
        branch_with_sdps(progress, clause, budget)
        if _ends_at(progress, clause):
            attack(progress, budget, POLICY.thorough_effort)
            return


def _by_neurons(progress: QueryProgress, budget: Budget, *, uses_sdp: bool) -> None:
    """Linear bounds on many cases suit some networks, and one SDP others, so both get a turn."""
    seconds = sdp_seconds(progress)
    gain = math.inf
    has_attacked = False
    for clause in filter(progress.is_open, progress.open):
        tree = NeuronTree(progress, [clause])
        first = progress.margin(clause)
        gap = progress.enough(clause) - first
        tree.run(budget, POLICY.neuron_turn(budget.total, seconds, gap, gain))
        if progress.is_open(clause) and not has_attacked:
            attack(progress, budget, POLICY.thorough_effort)
            has_attacked = True
        branched = progress.margin(clause)
        is_sdp_put_off = uses_sdp and not POLICY.affords_sdp(seconds, budget.left)
        if uses_sdp and not is_sdp_put_off and progress.is_open(clause):
            with progress.if_affordable():
                relax(progress, "sdp", [clause], budget)
            has_closed = not progress.is_open(clause)
            gain = gain_to_match(gain, branched - first, has_sdp_closed=has_closed)
        margins = first, branched, progress.margin(clause)
        if _ends_at(progress, clause) and POLICY.prefers_sdps(*margins):
            with progress.if_affordable():
                branch_with_sdps(progress, clause, budget)
        tree.run(budget)
        if is_sdp_put_off and budget.allows():  # branching has run out of neurons, or of memory
            relax(progress, "sdp", [clause], budget)
        if _ends_at(progress, clause):
            return


def _ends_at(progress: QueryProgress, *clauses: int) -> bool:
    """Whether a decision has left one of these clauses open, so that the others cannot help."""
    return progress.query.is_decision and any(map(progress.is_open, clauses))
