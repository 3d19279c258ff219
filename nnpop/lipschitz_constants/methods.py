"""The methods of `lipschitz`: which go with which keywords, and the steps of each."""

import math
from dataclasses import dataclass, replace

import momentsos as ms
from momentsos.validation import require_choice, require_whole
from nnpop.formulations.lipschitz import FORMULATIONS, LipschitzForm
from nnpop.formulations.lipschitz_query import LipschitzQuery
from nnpop.lipschitz_constants import relaxations
from nnpop.lipschitz_constants.automatic import automatic
from nnpop.lipschitz_constants.first_steps import (
    CLOSED_FORMS,
    bound_neurons,
    compute_closed_forms,
    keep_product,
    offer_closed_forms,
    profile_of,
)
from nnpop.lipschitz_constants.layerwise import LayerwiseBounds, by_layers
from nnpop.lipschitz_constants.policy import POLICY
from nnpop.lipschitz_constants.run import LipschitzRun
from nnpop.model.models import Model
from nnpop.model.mondeq import MonDEQ

BASELINES = ("product", "propagation", "lipsdp", "layerwise", "lipopt", "pabbaraju", "sampling")
METHODS = ("auto", "shor", "sublevel", *BASELINES)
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
        if isinstance(model, MonDEQ) and name in ("product", "propagation", "layerwise"):
            raise ms.InputError(f"the method {name} does not take a monDEQ; try pabbaraju")
        if not isinstance(model, MonDEQ) and name == "pabbaraju":
            raise ms.InputError(f"the method {name} does not take a feed-forward one; try product")
        return replace(self, name=name)

    def require_bound(self) -> None:
        """Refuse the one method that has nothing for a certificate."""
        if self.name == "sampling":
            raise ms.InputError("a certificate goes with a bound, and sampling gives none")


def form_of(query: LipschitzQuery, formulation: str | None) -> LipschitzForm:
    """The form of a formulation. The default is the derivative only for a MaxCut problem."""
    return LipschitzForm.of(formulation or ("derivative" if query.is_in_spins else "slope"))


def follow(run: LipschitzRun, method: LipschitzMethod) -> None:
    """Take a method's steps."""
    if method.name == "sampling":
        run.follow_search(run.search.sampled(method.samples or _DEFAULT_SAMPLES))
        return
    has_product = run.query.globally().has_finite_slopes
    if has_product:
        keep_product(run, is_coarse=True)
    if method.name == "auto":
        automatic(run, method.formulation)
        return
    if method.name in ("shor", "sublevel", "lipopt"):
        relaxations.require_memory_by_first_layer(run.query)
    if method.name != "lipsdp" and not (has_product and method.name in ("product", "pabbaraju")):
        bound_neurons(run)
    if method.name in ("shor", "sublevel", "lipopt"):
        relaxations.require_memory(run.query)
    effort = 1.0 if method.name in BASELINES else POLICY.first_effort(profile_of(run.query))
    run.search_witness(effort, POLICY.search_share)
    if not has_product and (method.name == "lipsdp" or not run.query.has_finite_slopes):
        return
    if method.name in CLOSED_FORMS:
        compute_closed_forms(run, (method.name,))
        offer_closed_forms(run, (method.name,))
    else:
        _relax(run, method)


def _relax(run: LipschitzRun, method: LipschitzMethod) -> None:
    """Exactly that relaxation. The closed forms stand by, as it may use all the time in vain."""
    if run.budget.left < math.inf:
        stopped = run.stopped
        with run.budget.share(POLICY.fallback_share).applied():
            compute_closed_forms(run)
        run.stopped = stopped
    if method.name == "lipsdp":
        _lipsdp(run)
    elif method.name == "layerwise":
        by_layers(run, "layerwise", POLICY.has_converged)
    elif method.name == "lipopt":
        relaxations.lipopt(run, method.degree)
    else:
        relaxations.relax_parts(run, method.name, form_of(run.query, method.formulation))


def _lipsdp(run: LipschitzRun) -> None:
    query = run.query.without_bounds()
    if run.keywords.given.get("solver") or not POLICY.are_layers_quicker(profile_of(query)):
        relaxations.lipsdp(run)
    elif layers := LayerwiseBounds.of(run, is_by_channel=False, is_plain=True):
        layers.optimize("lipsdp", POLICY.has_converged)


def use_idle_time(run: LipschitzRun) -> None:
    """Where no further bound fits a user's time limit, search on for a witness."""
    is_held_back = run.stopped in (ms.Stopped.TIME_LIMIT, ms.Stopped.MEMORY) and not run.is_done
    is_early = run.budget.allows(POLICY.idle_share * run.budget.total)
    if is_held_back and is_early and run.options.time_limit not in (None, math.inf):
        run.search_witness(POLICY.most_effort, POLICY.whole_share)
