"""Finding the cuts that a matrix Z violates."""

from dataclasses import replace

import numpy as np

from momentsos.arrays import Bools, Floats, Ints
from momentsos.branching.dense.duals import Duals, Pool
from momentsos.branching.dense.policy import POLICY
from momentsos.branching.dense.relaxation import Relaxation
from momentsos.proof.trees.quadratic_forms import LARGEST_SECANT, Cube
from momentsos.tighten.hypermetric import violated_cliques


def separated(
    relaxation: Relaxation, duals: Duals, moments: Floats, rng: np.random.Generator
) -> Duals:
    """The cuts that have a weight, and the most violated others."""
    cube = relaxation.cube
    count = len(cube.places)
    duals = duals.active()
    pairs = _violated_products(relaxation, moments)
    # A product of two bounds is a triangle with the constant, and is kept as one.
    is_triangle = (pairs < 2 * count).all(axis=1)
    sides = pairs[is_triangle]
    triangles = np.zeros((len(sides), duals.cliques.members.shape[1]), dtype=np.int64)
    triangles[:, :2] = np.where(sides < count, sides + 1, count - sides - 1)
    triangles[:, 2] = count
    cliques = _violated_cliques(cube, duals.cliques.members, moments, rng)
    return replace(
        duals,
        secants=duals.secants + Pool.of(_violated_secants(cube, duals.secants.members, moments)),
        products=(duals.products + Pool.of(pairs[~is_triangle])).merged(),
        cliques=(duals.cliques + Pool.of(np.concatenate([triangles, cliques]))).merged(),
    )


def separation_seconds(relaxation: Relaxation) -> float:
    """About how long it takes to look through the products."""
    factors = 2 * relaxation.cube.size + len(relaxation.inequalities)
    return POLICY.product_seconds * min(factors, POLICY.most_factors) ** 2


def _violated_cliques(cube: Cube, known: Ints, moments: Floats, rng: np.random.Generator) -> Ints:
    on_cube = (np.sign(known) * (cube.places[np.abs(known) - 1] + 1)).astype(np.int16)
    tries = np.array(POLICY.clique_tries) * cube.size
    found, violations = violated_cliques(moments, on_cube, tries, POLICY.least_violation, rng)
    found = found[_largest(violations, POLICY.new_cliques * cube.size)]
    return np.asarray(np.sign(found) * (cube.columns[np.abs(found) - 1] + 1))


def _violated_secants(cube: Cube, known: Ints, moments: Floats) -> Ints:
    """An integer whose mean lies a share f of the way to the next has a variance of f (1 - f)."""
    places = np.flatnonzero(cube.is_whole[cube.columns] & ~cube.is_two_valued)
    columns = cube.columns[places]
    means = cube.to_box[columns] @ moments[-1]
    variances = (moments[places, places] - moments[-1, places] ** 2) * cube.to_box[
        columns, places
    ] ** 2
    levels = np.floor(means)
    is_violated = (means - levels) * (levels + 1 - means) > variances + POLICY.least_violation
    is_violated &= np.abs(levels) < LARGEST_SECANT
    secants = np.column_stack([columns[is_violated], levels[is_violated].astype(np.int64)])
    is_known: Bools = (secants[:, None] == known).all(axis=2).any(axis=1)
    return secants[~is_known]


def _violated_products(relaxation: Relaxation, moments: Floats) -> Ints:
    """Pairs of factors, by the reformulation-linearisation technique (RLT). Each inequality that
    the mean violates comes too, as its product with the constant."""
    cube = relaxation.cube
    count = len(cube.places)
    rows = 2 * count + relaxation.inequalities
    numbers = np.concatenate([cube.columns[:-1], cube.columns[:-1] + count, rows])
    forms = relaxation.factors[numbers]
    forms = forms / np.linalg.norm(forms, axis=1, keepdims=True)
    slacks = forms @ moments[-1]
    violated = numbers[(slacks < 0) & (numbers >= 2 * count)]
    tight = np.sort(_largest(-slacks, POLICY.most_factors))
    numbers = numbers[tight]
    forms = forms[tight].astype(np.float32)
    values = forms @ moments.astype(np.float32) @ forms.T
    left, right = np.nonzero(values < -POLICY.least_violation)
    is_square = (numbers[right] < 2 * count) & (numbers[right] - numbers[left] == count)
    is_pair = (left < right) & ~is_square
    left = left[is_pair]
    right = right[is_pair]
    chosen = _largest(-values[left, right], POLICY.new_products * cube.size)
    lengths = np.count_nonzero(forms, axis=1)
    chosen = chosen[np.cumsum(lengths[left[chosen]] * lengths[right[chosen]]) <= POLICY.new_entries]
    alone = np.column_stack([np.full(len(violated), count - 1), violated])
    return np.concatenate([alone, np.column_stack([numbers[left[chosen]], numbers[right[chosen]]])])


def _largest(values: Floats, count: int) -> Ints:
    """The places of the largest values, in descending order."""
    places = np.arange(len(values))
    if len(values) > count:
        places = np.argpartition(-values, count)[:count]
    return places[np.argsort(-values[places])]
