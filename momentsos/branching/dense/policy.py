"""The tuning numbers of the dense brancher."""

from dataclasses import dataclass


@dataclass(frozen=True)
class DensePolicy:
    """A round is some steps of ADMM, then a bound, and then a change of cuts."""

    most_variables: int = 250
    most_terms: int = 500_000
    """Of the whole problem, multiplied out."""
    dense_size: int = 40
    dense_share: float = 0.1
    head_start: float = 2.0
    """With that many variables, and that share of their square as quadratic terms, it has these
    seconds before other trees, whose first nodes are then dear."""
    turn_seconds: float = 0.3
    """After this much work, a node is handed back to the tree."""

    steps: int = 20
    """In a round."""
    sweeps: int = 2
    """Through the constraints and back, in a step."""
    relaxation: float = 1.6
    """The length of a step of Douglas and Rachford's, between 0 and 2."""
    balance: float = 3.5
    """The penalty is this times the ratio of the primal matrix's norm to the dual's."""
    strict_balance: float = 0.35
    strict_after: int = 20
    """The strict balance takes its place if, after so many rounds of a node, Z costs less than the
    bound by more than the gap."""
    least_slack: float = 1e-3
    """The dual's norm counts as at least this share of the objective's."""
    spread: float = 2.0
    """The variables are scaled until the sum of their variances is the square of this."""
    diagonal_floor: float = 0.005
    """In scaling, each entry of a diagonal is raised by this share of their mean."""
    least_variance: float = 1e-3
    """In scaling, each variance is raised by this too."""
    cold_variance: float = 0.3
    """That of a variable at the start."""
    spare_vectors: int = 6
    """Eigenvectors that are tracked beyond those of the positive eigenvalues."""
    refresh: int = 5
    """One projection in so many is exact."""
    tracked_share: float = 0.25
    """With more eigenvectors than this share of the size, it is quicker to find all of them."""

    clique_width: int = 5
    clique_tries: tuple[int, int, int, int] = (40, 20, 10, 0)
    """For each variable, and each kind of try of `violated_cliques`."""
    new_cliques: int = 10
    """The most in a round, for each variable."""
    new_products: int = 20
    new_entries: int = 200_000
    """The most coefficients that a round's new products may have."""
    most_factors: int = 1200
    """Products are sought among this many of the tightest linear inequalities."""
    least_violation: float = 1e-4

    memory: int = 4
    """The rounds over which a node's rate of gain is measured."""
    strict_memory: int = 20
    """The same with the strict balance, with which bounds rise less steadily."""
    patience: float = 12.0
    """A node is split once it would need more rounds than this to be pruned, at that rate."""
    root_patience: float = 50.0
    widest_gap: float = 0.02
    """With no better cutoff, a node aims at this share of the objective's range above its bound."""
    hope: float = 3.0
    """Patience is this much greater while the objective at Z is above the cutoff."""
    hopeless: float = 2.0
    """It is split at once where that is short of the cutoff by this many duality gaps."""
    most_rounds: int = 400
    end_share: float = 0.2
    """An interval is split no nearer to an end than this share of its width."""
    narrowest: float = 1e-9
    """No interval is split that is this narrow beside its ends."""
    point_share: float = 0.15
    """Of the work on bounds, that may be added in the search for points."""
    point_variance: float = 0.05
    """Where the variances add up to less, the mean is polished even beyond that share."""

    step_seconds: float = 3e-5
    entry_seconds: float = 8e-9
    """For each coefficient of a cut, in a step."""
    eigen_seconds: float = 9e-8
    """For each entry of a matrix that is decomposed."""
    product_seconds: float = 1e-8
    """For each pair of factors that is tested."""
    round_seconds: float = 1.2e-3
    """Besides its steps. A round also costs as much as `round_steps` of the dearest steps."""
    round_steps: float = 5.0


POLICY = DensePolicy()
