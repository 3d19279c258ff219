"""What comes before any relaxation: closed forms, neuron bounds, and the sizes that follow."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from momentsos.runtime.budget import current_budget
from nnpop.certificates.portability import widened
from nnpop.certificates.proofs.base import LipschitzProof
from nnpop.certificates.proofs.neurons import proved_bounds
from nnpop.certificates.proofs.norms import IntervalsProof, ProductProof
from nnpop.formulations import closed_forms
from nnpop.formulations.lipschitz_query import LipschitzQuery, Part
from nnpop.lipschitz_constants import relaxations
from nnpop.lipschitz_constants.layerwise import LayerwiseBounds, dense_pass_seconds
from nnpop.lipschitz_constants.policy import POLICY, Profile
from nnpop.lipschitz_constants.run import LipschitzRun, PartBound
from nnpop.model.mondeq import MonDEQ

CLOSED_FORMS = ("product", "propagation", "pabbaraju")


def product_name(run: LipschitzRun) -> str:
    """What the method of the product is called for this model."""
    return "pabbaraju" if isinstance(run.query.model, MonDEQ) else "product"


def keep_bounds(
    run: LipschitzRun, name: str, bounds: dict[Part, float], proof: LipschitzProof
) -> None:
    """Add these to the closed forms, which count once they are offered."""
    offers = {part: PartBound(bound, name, proof=proof) for part, bound in bounds.items()}
    run.closed_forms.append(offers)


def keep_product(run: LipschitzRun, *, is_coarse: bool = False) -> None:
    """Add the product of norms. The coarse one takes a single pass over the weights."""
    if not run.query.globally().has_finite_slopes:
        bound_neurons(run)
    bounds = closed_forms.product(run.query, run.coarse_norm if is_coarse else run.spectral_norm)
    keep_bounds(run, product_name(run), bounds, ProductProof(is_coarse))


def _keep_intervals(run: LipschitzRun) -> None:
    bound_neurons(run)
    keep_bounds(run, "propagation", closed_forms.interval_jacobian(run.query), IntervalsProof())


def _keep_ellipsoids(run: LipschitzRun, *, is_by_channel: bool) -> None:
    bound_neurons(run)
    if is_by_channel or dense_pass_seconds(run.query) < POLICY.first_pass_seconds:
        layers = LayerwiseBounds.of(run, is_by_channel=is_by_channel)
        if layers and layers.pass_seconds < POLICY.first_pass_seconds:
            run.closed_forms.append(layers.first("propagation"))


def compute_closed_forms(run: LipschitzRun, names: tuple[str, ...] = CLOSED_FORMS) -> None:
    """Add to the run's closed forms those of these methods that fit the limits."""
    steps: list[tuple[str, Callable[[LipschitzRun], None]]] = [(product_name(run), keep_product)]
    if not isinstance(run.query.model, MonDEQ):
        steps += [
            ("propagation", _keep_intervals),
            ("propagation", partial(_keep_ellipsoids, is_by_channel=False)),
            ("propagation", partial(_keep_ellipsoids, is_by_channel=True)),
        ]
    for name, keep in steps:
        if name in names:
            with run.within_limits():
                keep(run)
            run.report(name)


def offer_closed_forms(run: LipschitzRun, names: tuple[str, ...] = CLOSED_FORMS) -> None:
    """Let the closed forms of these methods count, as far as they are computed."""
    for bounds in run.closed_forms:
        run.offer_bounds({part: offer for part, offer in bounds.items() if offer.method in names})


def bound_neurons(run: LipschitzRun) -> None:
    """Fix the query's neuron bounds once, as the best that a share of the time gives.

    This comes before any bound that reads them, since those of the query itself have no proof.
    """
    model = run.query.model
    domain = run.query.domain
    if domain is None or run.query.given_bounds is not None:
        return
    with current_budget().share(POLICY.neuron_bounds_share).applied():
        bounds, stopped, proof = proved_bounds(model, domain, "optimized")
    run.note_stop(stopped)
    if run.is_recorded:
        bounds = widened(bounds)
        run.bounds_proofs = [proof]
    run.query = replace(run.query, given_bounds=bounds[:-1])


def profile_of(query: LipschitzQuery) -> Profile:
    """What the policy is to know."""
    return Profile(
        norm=query.norm,
        parts=len(query.parts),
        inputs=int(query.moving.sum()),
        unstable=sum(query.unstable),
        seconds=relaxations.slope_estimate(query).seconds,
        is_in_spins=query.is_in_spins,
        has_signs=query.has_signs,
        pass_seconds=dense_pass_seconds(query),
    )
