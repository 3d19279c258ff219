"""`jacobian_bounds`: the least and the greatest value of each derivative on a domain."""

from __future__ import annotations

import math
import warnings
from contextlib import suppress
from functools import partial
from typing import NamedTuple

import numpy as np

from momentsos.arrays import Floats, Ints
from momentsos.files.output import require_writable
from momentsos.files.text import FilePath
from momentsos.runtime.budget import UNAFFORDABLE, Budget, without_deadline
from momentsos.runtime.run import running
from momentsos.tree.incumbent import Incumbent
from momentsos.validation import require_limits, require_positive
from nnpop.bounds.jacobian.cases import Root
from nnpop.certificates.proofs.jacobians import JacobianProof
from nnpop.certificates.writer import unless_interrupted, write_jacobian
from nnpop.formulations.jacobians import entries_query, entry_bounds, root_of
from nnpop.lipschitz_constants.case_trees import CaseTree
from nnpop.lipschitz_constants.jacobian_tree import JacobianBrancher
from nnpop.lipschitz_constants.linear_pieces import gradients_at
from nnpop.lipschitz_constants.policy import POLICY, TreeHistory
from nnpop.lipschitz_constants.witness import Witness
from nnpop.model.domains import Domain
from nnpop.options import chosen_domain
from nnpop.readers import ModelLike, as_model

_DEFAULT_SECONDS = 10.0
_PROBES = 64
_MOST_PROBED = 2e9
"""Random points that show how large each entry gets, and the multiplications for them all."""
_LEAST_SCALE = 1e-9
"""Of the largest bound."""


class JacobianBounds(NamedTuple):
    """Two matrices, with a row for each output and a column for each input."""

    lower: Floats
    upper: Floats


def jacobian_bounds(
    network: ModelLike,
    domain: Domain | None = None,
    *,
    output: int | None = None,
    minus: int | None = None,
    tolerance: float = 0.01,
    time_limit: float | None = None,
    memory_limit: float | None = None,
    certificate: FilePath | None = None,
) -> JacobianBounds:
    """Proved bounds on each derivative, wherever it exists in the domain, or at any input.

    Branching narrows them, until each is within `tolerance` times the size of its output's largest
    derivative, and no sign is open but of entries that were seen with both. It ends sooner if it
    stalls, and by default after 10 s. The other keywords are those of `lipschitz`.
    """
    require_limits(time_limit, memory_limit)
    require_positive("tolerance", tolerance)
    network = as_model(network, domain)
    if certificate is not None:
        require_writable(certificate, network.source.files)
    with running(time_limit or _DEFAULT_SECONDS, memory_limit) as budget:
        with without_deadline(is_cancellable=True):
            domain = chosen_domain(network, math.inf, domain, (None, None), (None, None))
            query = entries_query(network, output, minus, domain)
            root = root_of(query)
            aims = root.bounds
        proof = JacobianProof()
        if root.whole.are_bounded and root.unstable.any():
            with suppress(*UNAFFORDABLE):
                brancher = _EntriesBrancher(root, tolerance, is_recorded=certificate is not None)
                aims, proof = _branched(brancher, aims, budget.reserving())
        with without_deadline():
            bounds = JacobianBounds(*entry_bounds(query, aims))
        if certificate is not None:
            write = partial(write_jacobian, certificate, network, (output, minus), domain, bounds)
            if note := unless_interrupted(partial(write, proof)):
                warnings.warn(note, stacklevel=2)
    return bounds


class _EntriesBrancher(JacobianBrancher):
    """A case costs minus its gap, in units of the gap that is allowed. So -1 is good enough."""

    def __init__(self, root: Root, tolerance: float, *, is_recorded: bool) -> None:
        super().__init__(root, None, is_recorded=is_recorded)
        self._tolerance = tolerance
        self._probe()
        by_output = np.abs(self.attained).reshape(2, root.goal.outputs, -1).max(axis=(0, 2))
        finite = root.bounds[np.isfinite(root.bounds)]
        least = _LEAST_SCALE * np.abs(finite).max(initial=0) or 1.0
        self._scales = np.maximum(by_output, least)[root.goal.heads(np.arange(self.aims))[:, 0]]

    def _probe(self) -> None:
        wiring = self.wiring
        count = int(np.clip(_MOST_PROBED / (wiring.outputs * wiring.work), 1, _PROBES))
        lower, upper = self.root.whole.at(wiring.rows[0])
        shares = np.random.default_rng(0).uniform(-0.3, 1.3, (wiring.inputs, count))
        points = self.inside(lower + shares * (upper - lower)).repeat(wiring.outputs, axis=1)
        gradients = gradients_at(wiring, points, np.tile(np.arange(wiring.outputs), count))
        seen = np.nan_to_num(gradients).reshape(wiring.inputs, count, wiring.outputs)
        self.attained = self.root.goal.all_bounds((seen.min(axis=1), seen.max(axis=1)))

    def _allowed(self, aims: Ints) -> Floats:
        """An entry that has been seen on one side of 0 alone is to be proved there."""
        allowed = self._tolerance * self._scales[aims]
        attained = self.attained[aims]
        return np.asarray(np.where(attained < 0, np.minimum(allowed, -attained / 2), allowed))

    def costs(self, aims: Ints, values: Floats) -> Floats:
        """Minus the gaps. One that overflows is infinite, as a tree cannot order NaN."""
        costs = (self.attained[aims] - values) / self._allowed(aims)
        return np.asarray(np.fmax(costs, -np.inf))

    def enough(self, aims: Ints, cutoff: float) -> Floats:
        """The bounds that have that cost."""
        return np.asarray(self.attained[aims] - cutoff * self._allowed(aims))


def _branched(
    brancher: _EntriesBrancher, first: Floats, budget: Budget
) -> tuple[Floats, JacobianProof]:
    """The bounds on all aims, and their proof. After Ctrl-C, they are those found so far."""
    cases = CaseTree(brancher, Incumbent[None, Witness](lambda _: 0.0, target=-1.0))
    history = TreeHistory()
    aims = np.arange(brancher.aims)
    # The first turn bounds each aim twice, so that all have had their share before any stall.
    turn = brancher.seconds(POLICY.first_turn_cases + 2 * brancher.aims)
    with suppress(*UNAFFORDABLE, KeyboardInterrupt), budget.applied():
        while not cases.tree.is_finished and POLICY.is_worth_a_turn(history, history.bound, 0.0):
            if cases.tree.grow(budget, max(turn, cases.tree.seconds)):
                break
            gaps = -brancher.costs(aims, cases.proved()[0])
            history = history.after(cases.tree.seconds, float(np.log(gaps.clip(min=1)).sum()))
    bounds, evidence = cases.proved()
    # The tree's proof gives no more than these, though the first bounds may round differently.
    return (bounds, brancher.proof(evidence)) if cases.tree.is_whole else (first, JacobianProof())
