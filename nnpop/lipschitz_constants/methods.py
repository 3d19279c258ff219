"""The methods of `lipschitz`: which go with which keywords, and the steps of each."""

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

import momentsos as ms
from momentsos.runtime.budget import UNAFFORDABLE
from momentsos.validation import require_choice, require_whole
from nnpop.certificates.portability import widened
from nnpop.certificates.proofs.neurons import proved_bounds
from nnpop.formulations.lipschitz import FORMULATIONS, LipschitzForm
from nnpop.formulations.lipschitz_query import LipschitzQuery, Part
from nnpop.lipschitz_constants import closed_forms, relaxations
from nnpop.lipschitz_constants.branching import branch
from nnpop.lipschitz_constants.policy import POLICY, Profile, Route
from nnpop.lipschitz_constants.run import LipschitzRun, PartBound
from nnpop.lipschitz_constants.sign_multipliers import sign_multipliers
from nnpop.model.models import Model
from nnpop.model.mondeq import MonDEQ

BASELINES = ("product", "propagation", "lipsdp", "lipopt", "pabbaraju", "sampling")
METHODS = ("auto", "shor", "sublevel", *BASELINES)
_CLOSED_FORMS = ("product", "propagation", "pabbaraju")
_DEFAULT_SAMPLES = 50_000
_MOST_DEGREE = 100
_MOST_SAMPLES = 10**15


@dataclass(frozen=True)
class LipschitzMethod:
    """A method, with the keywords that belong to it."""

    name: str
    formulation: str | None = None
    degree: int | None = None
    samples: int | None = None

    def resolved(self, model: Model, options: ms.Options) -> "LipschitzMethod":
        """The method that the options imply. Keywords that do not go with it are refused."""
        require_choice("method", self.name, METHODS)
        require_choice("formulation", self.formulation, (None, *FORMULATIONS))
        name = self.name
        hierarchy = options.level, options.subsets, options.rounds
        is_higher = (options.order or 1) > 1 or any(given is not None for given in hierarchy)
        if name == "auto" and (is_higher or options.order):
            name = "sublevel" if is_higher else "shor"
        if is_higher and name != "sublevel":
            raise ms.InputError(f"a higher order, a level and subsets go with sublevel, not {name}")
        if options.krivine is not None:
            raise ms.InputError("the Krivine hierarchy is the method lipopt, with a degree")
        if self.formulation and name in BASELINES:
            raise ms.InputError(f"a formulation goes with auto, shor or sublevel, not {name}")
        for keyword, owner in ("degree", "lipopt"), ("samples", "sampling"):
            if getattr(self, keyword) is not None and name != owner:
                raise ms.InputError(f"{keyword} goes with the method {owner}")
        require_whole("degree", self.degree, 1, _MOST_DEGREE, optional=True)
        require_whole("samples", self.samples, 1, _MOST_SAMPLES, optional=True)
        if isinstance(model, MonDEQ) and name in ("product", "propagation"):
            raise ms.InputError(f"the method {name} does not take a monDEQ; try pabbaraju")
        if not isinstance(model, MonDEQ) and name == "pabbaraju":
            raise ms.InputError(f"the method {name} does not take a feed-forward one; try product")
        return replace(self, name=name)


def form_of(query: LipschitzQuery, formulation: str | None) -> LipschitzForm:
    """The form of a formulation. The default is the derivative only for a MaxCut problem."""
    return LipschitzForm.of(formulation or ("derivative" if query.is_in_spins else "slope"))


def follow(run: LipschitzRun, method: LipschitzMethod) -> None:
    """Take a method's steps."""
    if method.name == "sampling":
        run.follow_search(run.search.sampled(method.samples or _DEFAULT_SAMPLES))
        return
    _keep_closed_form(run, _product_name(run), closed_forms.product(run.query, run.coarse_norm))
    if method.name in ("shor", "sublevel", "lipopt"):
        relaxations.require_memory_by_first_layer(run.query)
    if method.name not in ("product", "pabbaraju", "lipsdp"):
        _bound_neurons(run)
    if method.name not in ("auto", *_CLOSED_FORMS):
        relaxations.require_memory(run.query.globally() if method.name == "lipsdp" else run.query)
    effort = 1.0 if method.name in BASELINES else POLICY.first_effort(_profile(run.query))
    run.search_witness(effort, POLICY.search_share)
    if not (run.query.globally() if method.name == "lipsdp" else run.query).has_finite_slopes:
        return
    if method.name in _CLOSED_FORMS:
        compute_closed_forms(run, (method.name,))
        offer_closed_forms(run, (method.name,))
    elif method.name == "auto":
        _automatic(run, method.formulation)
    else:
        _relax(run, method)


def _bound_neurons(run: LipschitzRun) -> None:
    """Fix the query's neuron bounds, which are the best that a share of the time gives."""
    model = run.query.model
    domain = run.query.domain
    if domain is None:
        return
    with run.budget.share(POLICY.neuron_bounds_share).applied():
        bounds, stopped, proof = proved_bounds(model, domain, "optimized")
    run.note_stop(stopped)
    if run.is_recorded:
        bounds = widened(bounds)
        run.bounds_proofs = [proof]
    run.query = replace(run.query, given_bounds=bounds[:-1])


def _profile(query: LipschitzQuery) -> Profile:
    return Profile(
        norm=query.norm,
        parts=len(query.parts),
        inputs=int(query.moving.sum()),
        unstable=sum(query.unstable),
        seconds=relaxations.slope_estimate(query).seconds,
        is_in_spins=query.is_in_spins,
        has_signs=query.has_signs,
    )


def _product_name(run: LipschitzRun) -> str:
    return "pabbaraju" if isinstance(run.query.model, MonDEQ) else "product"


def _keep_closed_form(run: LipschitzRun, name: str, bounds: dict[Part, float]) -> None:
    run.closed_forms.append({part: PartBound(bound, name) for part, bound in bounds.items()})


def compute_closed_forms(run: LipschitzRun, names: tuple[str, ...] = _CLOSED_FORMS) -> None:
    """Add to the run's closed forms those of these methods that fit the limits."""
    query = run.query
    steps = [(_product_name(run), partial(closed_forms.product, query, run.spectral_norm))]
    if not isinstance(query.model, MonDEQ):
        steps += [
            ("propagation", partial(closed_forms.interval_jacobian, query, run.spectral_norm)),
            ("propagation", partial(closed_forms.ellipsoid_bounds, query, run.spectral_norm)),
        ]
    for name, compute in steps:
        if name in names:
            with run.within_limits():
                _keep_closed_form(run, name, compute())
            run.report(name)


def offer_closed_forms(run: LipschitzRun, names: tuple[str, ...] = _CLOSED_FORMS) -> None:
    """Let the closed forms of these methods count, as far as they are computed."""
    for bounds in run.closed_forms:
        run.offer_bounds({part: offer for part, offer in bounds.items() if offer.method in names})


def _relax(run: LipschitzRun, method: LipschitzMethod) -> None:
    """Exactly that relaxation. The closed forms stand by, as it may use all the time in vain."""
    if run.budget.left < math.inf:
        stopped = run.stopped
        with run.budget.share(POLICY.fallback_share).applied():
            compute_closed_forms(run)
        run.stopped = stopped
    if method.name == "lipsdp":
        relaxations.lipsdp(run)
    elif method.name == "lipopt":
        relaxations.lipopt(run, method.degree)
    else:
        relaxations.relax_parts(run, method.name, form_of(run.query, method.formulation))


def _automatic(run: LipschitzRun, formulation: str | None) -> None:
    """From cheap bounds to dear ones, while the gap is open and time is left."""
    compute_closed_forms(run)
    offer_closed_forms(run)
    if run.is_done or not run.loosest.bound < POLICY.largest_relaxed_bound:
        return
    profile = _profile(run.query)
    with run.within_limits():
        match POLICY.route(profile, formulation, run.budget.left):
            case Route.CUTS:
                _by_cuts(run, profile)
            case Route.CASES:
                _by_cases(run, profile, formulation)
            case Route.PIECES:
                run.stopped = ms.Stopped.TIME_LIMIT
    is_unrelaxed = run.loosest.method in ("product", "propagation")
    if is_unrelaxed and not run.is_done and run.stopped is not ms.Stopped.CONVERGED:
        with run.within_limits():
            relaxations.relax_pieces(run)


def _by_cuts(run: LipschitzRun, profile: Profile) -> None:
    """One unstable layer in the l-inf norm is a MaxCut problem."""
    form = LipschitzForm.DERIVATIVE
    relaxations.relax_parts(run, "shor", form)
    if run.is_done:
        return
    run.search_witness(POLICY.most_effort, POLICY.search_share)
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


def _by_cases(run: LipschitzRun, profile: Profile, formulation: str | None) -> None:
    relaxations.relax_parts(run, "shor", LipschitzForm.of(formulation or "slope"))
    if formulation is None and profile.has_signs:
        _with_signs(run, profile, has_subsets=False)
    if 1 in run.query.norms or run.query.norm != run.query.output_norm:
        return
    has_time_to_fill = run.options.time_limit is not None
    if run.is_done or not (has_time_to_fill or POLICY.is_branching_promising(profile)):
        return
    run.search_witness(POLICY.branching_effort(profile), POLICY.search_share)
    if formulation != "derivative" and run.options.structure in ("auto", "dense"):
        branch(run, profile.seconds)
    if formulation != "slope" and profile.has_signs:
        _with_signs(run, profile, has_subsets=POLICY.suits_subsets(profile))


def _with_signs(run: LipschitzRun, profile: Profile, *, has_subsets: bool) -> None:
    """The derivative formulation, which alone knows which patterns the domain can reach."""
    method = "sublevel" if has_subsets else "shor"
    share = POLICY.subsets_share if has_subsets else POLICY.signs_share
    form = LipschitzForm.DERIVATIVE_WITH_SIGNS
    relaxed = set()
    while not run.is_done:
        part = max(run.bounds, key=lambda part: run.bounds[part].bound)
        if part in relaxed or not run.budget.allows(POLICY.signs_cost * profile.seconds):
            return
        relaxed.add(part)
        with suppress(*UNAFFORDABLE):
            relaxations.relax_part(run, part, method, form, share, target=run.enough)
        has_time = run.budget.allows(POLICY.seconds_to_go_on(profile))
        if run.stopped is ms.Stopped.TIME_LIMIT and has_time:
            run.stopped = ms.Stopped.STALLED  # only this step's share ran out


def use_idle_time(run: LipschitzRun) -> None:
    """Where no further bound fits a user's time limit, search on for a witness."""
    is_held_back = run.stopped in (ms.Stopped.TIME_LIMIT, ms.Stopped.MEMORY) and not run.is_done
    is_early = run.budget.allows(POLICY.idle_share * run.budget.total)
    if is_held_back and is_early and run.options.time_limit not in (None, math.inf):
        run.search_witness(POLICY.most_effort, POLICY.whole_share)
