"""A clause's margin as a polynomial problem, which the search solves and the checker states again.

The margin of a clause is the least, over the domain, of the largest of its rows. The clause is
refuted once that is proved positive, and met by any input that makes it zero or less.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

import momentsos as ms
from momentsos.arrays import Floats, Ints
from momentsos.rigorous import Enclosure, exact_values, untraced
from momentsos.runtime.steps import checkpoint_if_large
from nnpop.formulations.circuit import Neuron
from nnpop.formulations.lift import Lifted, lift
from nnpop.model.affine import Affine
from nnpop.model.domains import Domain, require_axes
from nnpop.model.graph import INPUT, Concatenation, Graph
from nnpop.model.intervals import Interval
from nnpop.model.models import Model
from nnpop.model.network import Network
from nnpop.model.properties import Clause, Property

RELAXATIONS = ("lp", "sdp", "sdp-layers", "sdp+", "qc", "sos")
"""The methods that solve such a problem. Each has its form of it, so certificates name them."""
TOUCHING = math.ulp(0.0)
"""Stands for a margin above 0 by less than any number. A strict row r < 0 counts as r plus such an
amount, so this refutes a clause that the outputs touch and do not meet."""
_BYTES_PER_ENTRY = 100
"""Of the folded layer, while it is formed."""


@dataclass(frozen=True)
class ClauseRows:
    """A model whose outputs are the rows of some clauses, one clause after another."""

    model: Model
    sizes: Ints
    """How many rows each clause has."""
    unfolded: tuple[Model, Sequence[Clause]]
    """The network and the clauses, whose numbers have not been rounded."""

    @staticmethod
    def of(network: Model, clauses: Sequence[Clause]) -> ClauseRows:
        """Fold the clauses into the network's last layer. One with no row is met everywhere."""
        unfolded = network, clauses
        always = Clause(np.zeros((1, network.sizes[-1])), -np.ones(1))
        clauses = [clause if len(clause.offsets) else always for clause in clauses]
        weights = Enclosure.concatenate([untraced(clause.typed_weights) for clause in clauses])
        if any(clause.input_weights is not None for clause in clauses):
            of_inputs = [untraced(clause.on_inputs(network.sizes[0])) for clause in clauses]
            weights = Enclosure.concatenate([weights, Enclosure.concatenate(of_inputs)], axis=1)
            network = _with_inputs(network)
        offsets = Enclosure.concatenate([untraced(clause.typed_offsets) for clause in clauses])
        rows = Affine.of(weights, offsets)
        terms = network.stages[-1].terms.values()
        entries = rows.shape[0] * sum(min(term.shape[1], term.entries) for term in terms)
        checkpoint_if_large(0.0, _BYTES_PER_ENTRY * entries, "the clauses")
        sizes = np.array([len(clause.offsets) for clause in clauses])
        return ClauseRows(network.followed_by(rows), sizes, unfolded)

    @property
    def owners(self) -> Ints:
        """The clause of each row."""
        return np.repeat(np.arange(len(self.sizes)), self.sizes)

    def rows(self, clauses: int | Sequence[int]) -> Ints:
        """The rows of these clauses, in ascending order."""
        return np.flatnonzero(np.isin(self.owners, clauses))

    def only(self, clauses: Sequence[int]) -> ClauseRows:
        """The same for some of the clauses, which are given in ascending order."""
        network, given = self.unfolded
        chosen = network, [given[clause] for clause in clauses]
        return ClauseRows(self.model.outputs(self.rows(clauses)), self.sizes[list(clauses)], chosen)

    def largest(self, values: Floats) -> Floats:
        """From numbers for the rows, along the last axis, the largest of each clause."""
        return np.asarray(np.maximum.reduceat(values, self.sizes.cumsum() - self.sizes, axis=-1))


def _with_inputs(network: Model) -> Network:
    """The network whose outputs are followed by its inputs."""
    if not isinstance(network, Network):
        raise ms.InputError("for a monDEQ, a comparison cannot mix inputs with outputs")
    graph = Graph(network.sizes[0])
    graph.add(Concatenation(), graph.include(network.graph, INPUT), INPUT)
    return Network.of_graph(graph)


def lifted_for(
    method: str,
    model: Model,
    domain: Domain,
    bounds: Sequence[Interval],
    watched: Sequence[Neuron] = (),
) -> Lifted:
    """The model on the domain, in the variables that this method uses."""
    compress = method in ("sdp", "sos")
    declare = method not in ("sdp", "sdp+", "qc")
    return lift(model, domain, bounds, compress=compress, declare=declare, watched=watched)


def margin_problem(
    method: str,
    lifted: Lifted,
    rows: Ints,
    output_bounds: Interval,
    assumptions: Sequence[ms.Constraint] = (),
) -> ms.Problem:
    """Minimise the largest of these outputs, where the assumptions hold."""
    constraints = lifted.constraints
    if method == "lp":
        of_domain = [each for each in lifted.of_domain if each.expression.degree < 2]
        constraints = [*of_domain, *lifted.linear]
    if len(rows) == 1:
        return ms.minimize(lifted.outputs[rows[0]], [*constraints, *assumptions])
    least, most = (ms.as_polynomial(Enclosure.exact(end[rows].max())) for end in output_bounds)
    share = ms.variables("margin")
    margin = least + (most - least) * share
    box = [share * share <= share] if lifted.is_bare else [share >= 0, share <= 1]
    return ms.minimize(margin, [*constraints, *assumptions, *box, margin >= lifted.outputs[rows]])


def quadratic_problem(
    method: str,
    model: Model,
    domain: Domain,
    bounds: Sequence[Interval],
    linear: Enclosure,
    matrix: Enclosure,
) -> tuple[ms.Problem, Lifted]:
    """Minimise the negative of linear @ y + y @ matrix @ y, over the outputs y."""
    lifted = lift(model, domain, bounds, declare=method == "sos")
    y = lifted.outputs
    return ms.minimize(-(linear @ y + y @ (matrix @ y)), lifted.constraints), lifted


def require_fitting(network: Model, prop: Property) -> None:
    """Refuse a property that is about other inputs or outputs than the network's."""
    if (prop.inputs, prop.outputs) != (network.sizes[0], network.sizes[-1]):
        raise ms.InputError(
            f"the property has {prop.inputs} inputs and {prop.outputs} outputs, but the network "
            f"has {network.sizes[0]} and {network.sizes[-1]}"
        )
    for region in prop.regions:
        require_axes(region.domain, network.source)
    clauses = (clause for region in prop.regions for clause in region.clauses)
    if network.source.is_left_out and not all(map(_only_compares, clauses)):
        raise ms.InputError(
            f"this property would be misjudged: the network gives {network.source.function}, which "
            "settle only comparisons of two outputs, such as (>= Y_0 Y_1)"
        )


def _only_compares(clause: Clause) -> bool:
    """Whether each row says that one output is at most another. A final step keeps their order."""
    weights = exact_values(clause.typed_weights)
    if weights is None or clause.input_weights is not None or clause.typed_offsets.magnitude.any():
        return False
    return bool(((weights != 0).sum(axis=1) == 2).all() and (weights.sum(axis=1) == 0).all())
