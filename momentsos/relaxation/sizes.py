"""The size of a relaxation, from its cliques alone. Its bases may be too long even to list."""

from collections import Counter

import numpy as np

from momentsos.algebra import monomials as mono
from momentsos.algebra.fingerprints import Keys, signatures
from momentsos.arrays import Ints
from momentsos.model.problem import Problem
from momentsos.sdp import Dimensions
from momentsos.sparsity.correlative import Cliques

_LARGEST = 10**60


def clique_dimensions(problem: Problem, cliques: Cliques, orders: Ints, bits: Keys) -> Dimensions:
    """For the moment matrices, after splitting them by the sign symmetries `bits`.

    Only `expanded` counts the localising matrices too.
    """
    sets, domains = cliques.sets, problem.variables.domains
    share = _invariant_share(sets[int(sets.sizes.argmax())], 2 * int(orders.max()), bits)
    shapes = np.column_stack([sets.sizes, cliques.shared_sizes, orders])
    _, examples, counts = np.unique(shapes, axis=0, return_index=True, return_counts=True)
    blocks, fronts, entries = Counter[int](), Counter[tuple[int, int]](), 0
    for example, count in zip(examples.tolist(), counts.tolist(), strict=True):
        own, order = domains[sets[example]], int(orders[example])
        size = min(mono.basis_size(own, order), _LARGEST)
        moments, shared = (
            max(
                int(share * min(mono.basis_size(part, 2 * order), _LARGEST)),
                min(mono.basis_size(part, order), _LARGEST),
            )
            for part in (own, own[: cliques.shared_sizes[example]])
        )
        blocks[size] += count
        fronts[moments - shared, shared - 1] += count
        entries += count * size * (size + 1) // 2
    terms = sum(len(part.simplified) for part in problem.parts[1:])
    lower = min(
        mono.basis_size(domains[sets[int(sets.sizes.argmax())]], int(orders.max()) - 1), _LARGEST
    )
    return Dimensions(
        blocks=dict(sorted(blocks.items(), reverse=True)),
        constraints=sum(own * count for (own, _), count in fronts.items()),
        entries=entries,
        expanded=entries + terms * lower * (lower + 1) // 2,
        fronts=fronts,
        entry_pairs=sum(count * (share * size**2 / 2) ** 2 for size, count in blocks.items()),
    )


def _invariant_share(members: Ints, degree: int, bits: Keys) -> float:
    if not len(members) or not bits.any():
        return 1.0
    sample = np.random.default_rng(0).choice(members, (2000, degree))
    return float((signatures(sample, bits) == 0).mean())
