"""Running one method on a task, and the method `auto`, which goes from cheap to dear."""

from contextlib import suppress

import numpy as np

from momentsos import TooLargeError
from nnpop.model.mondeq import MonDEQ
from nnpop.verification.attack import attack
from nnpop.verification.input_branching import branch_on_inputs
from nnpop.verification.milp import solve_milp
from nnpop.verification.neuron_branching import NeuronBranching
from nnpop.verification.relaxations import RELAXATIONS, relax
from nnpop.verification.sdp_branching import branch_with_sdps
from nnpop.verification.task import Task

METHODS = ("auto", "interval", "crown", *RELAXATIONS, "milp", "branch")
_MOST_INPUTS_TO_SPLIT = 10


def run(task: Task, method: str, effort: float = 1.0) -> None:
    """Every method looks for a counterexample as well."""
    task.try_points(task.domain.nearest(task.points[:1]))
    if method in ("auto", "branch"):
        _automatic(task, uses_sdp=method == "auto")
        return
    if method in ("interval", "crown"):
        task.propagate("interval" if method == "interval" else "optimized")
    elif task.open:
        # The verdict is the named method's own, though it uses the neurons' bounds.
        task.narrow("optimized")
        task.method = method
    attack(task, effort)
    if method == "milp":
        for clause in [] if task.overflows else task.open:
            solve_milp(task, clause)
    elif method in RELAXATIONS:
        relax(task, method)
    attack(task, 10 * effort * task.is_decision)
    if task.is_decision and task.bounds:  # the gap of the clauses that the method did not reach
        floors = task.largest(task.bounds[-1][0]).clip(max=0)
        task.margins = np.where(np.isneginf(task.margins), floors, task.margins)


def _automatic(task: Task, *, uses_sdp: bool) -> None:
    for method, effort in (("crown", 1), ("optimized", 4)):
        if task.open and task.left > 0:
            task.propagate(method)
            attack(task, effort)
    if not task.open or task.overflows:
        return
    if isinstance(task.model, MonDEQ):
        for clause in task.open:
            if task.left > 0 and clause in task.open:
                branch_with_sdps(task, clause)
            if task.is_decision and clause in task.open:
                attack(task, 30)
                return
    elif task.domain.is_box and np.count_nonzero(task.domain.radii) <= _MOST_INPUTS_TO_SPLIT:
        branch_on_inputs(task, min(3.0, task.left / 10))
        attack(task, 30)
        if task.open:
            branch_on_inputs(task)
    else:
        _by_neurons(task, uses_sdp=uses_sdp)


def _sdp_seconds(task: Task) -> float:
    pairs = zip(task.model.activations, task.bounds, strict=False)
    neurons = sum(int(np.less(*each.slope_bounds(bounds)).sum()) for each, bounds in pairs)
    inputs = np.count_nonzero(task.domain.radii)
    vectors = inputs + 7 * neurons
    return float(
        0.1 + 15 * (50 * neurons**2 * (inputs + neurons) + (3 * neurons + 200) * vectors**2) / 6e10
    )


def _by_neurons(task: Task, *, uses_sdp: bool) -> None:
    """Linear bounds on many cases suit some networks, and one SDP others, so both get a turn."""
    seconds, has_attacked, gain = _sdp_seconds(task), False, np.inf
    for clause in task.open:
        tree, first = NeuronBranching(task, clause), task.margins[clause]
        # After the SDP has won, branching keeps its turn only for a gap like the one it closed.
        tree.run(min(seconds / 2, task.left / 10) * (first + 1.3 * gain > task.enough[clause]))
        if clause in task.open and not has_attacked:
            attack(task, 30)
            has_attacked = True
        reached = task.margins[clause]
        if uses_sdp and clause in task.open and seconds < task.left / 2:
            with suppress(TooLargeError):
                relax(task, "sdp", [clause])
            gain = np.inf if clause in task.open else reached - first if reached > first else gain
        # Branching that is far behind the SDP would not catch up.
        is_hopeless = (
            task.margins[clause] - reached > 3 * (reached - first)
            and reached < 2 * task.margins[clause]
        )
        if clause in task.open and is_hopeless and task.is_decision:
            with suppress(TooLargeError):
                branch_with_sdps(task, clause, min(8 * seconds, task.left))
        elif clause in task.open:
            tree.run()
        if task.is_decision and clause in task.open:
            return
