"""The automatic method. Its decisions are those of `POLICY`."""

import math
from collections.abc import Iterator
from contextlib import suppress
from functools import partial

import momentsos as ms
from momentsos.runtime.budget import UNAFFORDABLE
from nnpop.bounds.jacobian.cases import Root, is_homogeneous, root_work
from nnpop.certificates.proofs.jacobians import JacobianProof
from nnpop.formulations.jacobians import part_bounds, root_of
from nnpop.formulations.lipschitz import LipschitzForm
from nnpop.formulations.lipschitz_query import Part
from nnpop.lipschitz_constants import relaxations
from nnpop.lipschitz_constants.branching import (
    RunTree,
    grow_while_quick,
    jacobian_tree,
    race,
    slope_tree,
)
from nnpop.lipschitz_constants.first_steps import (
    bound_neurons,
    compute_closed_forms,
    keep_bounds,
    offer_closed_forms,
    product_name,
    profile_of,
)
from nnpop.lipschitz_constants.layerwise import by_layers
from nnpop.lipschitz_constants.policy import POLICY, Profile, Route
from nnpop.lipschitz_constants.run import LipschitzRun
from nnpop.lipschitz_constants.search_spaces import natural_length
from nnpop.lipschitz_constants.sign_multipliers import sign_multipliers
from nnpop.lipschitz_constants.witness import witness_at
from nnpop.model.costs import seconds_for
from nnpop.model.network import Network


def automatic(run: LipschitzRun, formulation: str | None) -> None:
    """From cheap bounds to dear ones, while the gap is open and time is left."""
    tree = None if formulation else _quick_tree(run)
    if run.is_done:
        return
    if run.loosest.bound < math.inf and not run.budget.allows(POLICY.negligible_seconds):
        run.note_stop(ms.Stopped.TIME_LIMIT)
        return
    bound_neurons(run)
    if not run.query.has_finite_slopes:
        run.search_witness(1.0, POLICY.search_share)
        return
    profile = profile_of(run.query)
    compute_closed_forms(run, (product_name(run),))
    offer_closed_forms(run)
    run.search_witness(POLICY.first_effort(profile), POLICY.search_share)
    if not run.is_done:
        compute_closed_forms(run, ("propagation",))
        offer_closed_forms(run)
    if run.is_done or not run.loosest.bound < POLICY.largest_relaxed_bound:
        return
    if not (tree or formulation):
        tree = _later_tree(run)
    trees = [tree] if tree else []
    if run.is_done:
        return
    route = POLICY.route(profile, formulation, run.budget.left)
    with run.within_limits():
        if route is Route.CUTS:
            _by_cuts(run, profile)
        elif route is Route.CASES:
            _by_cases(run, profile, formulation, trees)
    is_cut_short = run.stopped is not ms.Stopped.CONVERGED and not run.results
    if not run.is_done and (route is Route.LAYERS or is_cut_short):
        by_layers(run, "layerwise", partial(POLICY.has_stalled, enough=run.enough))
    race(run, trees)
    effort = POLICY.last_effort(run.loosest.bound / run.enough - 1, profile.seconds)
    if route is Route.CASES and effort > 1 and run.budget.allows():
        run.search_witness(effort, POLICY.search_share)
    if not run.budget.allows():
        run.note_stop(ms.Stopped.TIME_LIMIT)  # the steps that it left no time for say nothing


def _quick_tree(run: LipschitzRun) -> RunTree | None:
    """Linear bounds on the Jacobian come first where they are cheap, and often suffice."""
    query = run.query
    network = query.model
    if not isinstance(network, Network) or root_work(network) > POLICY.cheap_root:
        return None
    has_rays = network.sizes[0] <= POLICY.few_inputs and is_homogeneous(network)
    if query.domain is None and not has_rays:
        return None
    if query.globally().has_finite_slopes:
        compute_closed_forms(run, ("product",))
        offer_closed_forms(run)
    with run.within_limits():
        height = None if query.domain else 1 / natural_length(network)
        root = run.root or root_of(query.without_bounds(), height)
        return _tree_on(run, root, has_bounds=False)
    return None


def _later_tree(run: LipschitzRun) -> RunTree | None:
    network = run.query.model
    if run.query.domain and isinstance(network, Network):
        work = root_work(network, sum(run.query.unstable))
        if work < POLICY.dear_root and run.budget.allows(seconds_for(work, 0) / POLICY.whole_share):
            with run.within_limits():
                return _tree_on(run, root_of(run.query), has_bounds=True)
    return None


def _tree_on(run: LipschitzRun, root: Root, *, has_bounds: bool) -> RunTree | None:
    proof = JacobianProof(has_bounds, root.height)
    keep_bounds(run, "propagation", part_bounds(run.query, root.bounds), proof)
    offer_closed_forms(run)
    if run.query.domain and run.options.points and run.incumbent.witness is None:
        witness = witness_at(run.query, run.query.domain.middle)
        run.incumbent.offer_witness(-witness.value, witness)
    if run.is_done or not run.budget.allows():
        return None
    if tree := jacobian_tree(run, root, has_bounds=has_bounds):
        grow_while_quick(run, tree)
    return tree


def _by_cuts(run: LipschitzRun, profile: Profile) -> None:
    """One unstable layer in the l-inf norm is a MaxCut problem."""
    form = LipschitzForm.DERIVATIVE
    relaxations.relax_parts(run, "shor", form)
    if run.is_done:
        return
    run.search_witness(POLICY.most_effort, POLICY.cuts_search_share)
    if profile.has_signs:
        for part, share, target in _loosest_first(run):
            with run.budget.share(POLICY.multipliers_share * share).applied():
                found = sign_multipliers(run.query, part, run.options.seed)
            if POLICY.are_signs_worth_weighing(found.estimate, run.bounds[part].bound):
                relaxations.relax_with_signs_weighed(run, part, found.values, share, target)
    for part, share, target in _loosest_first(run):
        relaxations.relax_part(
            run, part, "sublevel", form, share, subsets="adaptive", target=target
        )
    if profile.has_signs and run.stopped is not ms.Stopped.TIME_LIMIT:
        _with_signs(run, profile, has_subsets=POLICY.suits_subsets(profile))


def _loosest_first(run: LipschitzRun) -> Iterator[tuple[Part, float, float]]:
    """Each part that could decide the constant, its share of the time, and a bound that will do."""
    waiting = sorted(run.bounds, key=lambda part: -run.bounds[part].bound)
    target = run.enough
    while waiting and run.budget.allows():
        part = waiting.pop(0)
        if (bound := run.bounds[part].bound) > target:
            others = [run.bounds[other].bound for other in waiting]
            yield part, POLICY.cuts_share(bound, others, target), target
        target = max(target, run.enough, run.bounds[part].bound)


def _by_cases(
    run: LipschitzRun, profile: Profile, formulation: str | None, trees: list[RunTree]
) -> None:
    relaxations.relax_parts(run, "shor", LipschitzForm.of(formulation or "slope"))
    if formulation is None and profile.has_signs:
        _with_signs(run, profile, has_subsets=False)
    has_time_to_fill = run.options.time_limit is not None
    if run.is_done or not (has_time_to_fill or POLICY.is_branching_promising(profile)):
        return
    run.search_witness(POLICY.branching_effort(profile), POLICY.search_share)
    if formulation != "derivative" and run.options.structure in ("auto", "dense"):
        race(run, [*trees, slope_tree(run, profile.seconds)])
    if formulation != "slope" and profile.has_signs:
        _with_signs(run, profile, has_subsets=POLICY.suits_subsets(profile))


def _with_signs(run: LipschitzRun, profile: Profile, *, has_subsets: bool) -> None:
    """The derivative formulation, which alone knows which patterns the domain can reach."""
    method = "sublevel" if has_subsets else "shor"
    share = POLICY.subsets_share if has_subsets else POLICY.signs_share
    form = LipschitzForm.DERIVATIVE_WITH_SIGNS
    relaxed = set()
    while not run.is_done:
        part = run.loosest_part
        if part in relaxed or not run.budget.allows(POLICY.signs_cost * profile.seconds):
            return
        relaxed.add(part)
        with suppress(*UNAFFORDABLE):
            relaxations.relax_part(run, part, method, form, share, target=run.enough)
        has_time = run.budget.allows(POLICY.seconds_to_go_on(profile))
        if run.stopped is ms.Stopped.TIME_LIMIT and has_time:
            run.stopped = ms.Stopped.STALLED  # only this step's share ran out
