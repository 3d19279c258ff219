"""The built-in rules for sublevel subsets. They see no more than a user's rule does."""

from bisect import bisect_left

from momentsos.sparsity.site import Monomial, Rule, Site


def _others(site: Site) -> list[int]:
    """The rest of the clique, cyclically from the anchor on."""
    place = bisect_left(site.clique, site.anchor)
    return [*site.clique[place + 1 :], *site.clique[:place]]


def _windows(ring: list[int], length: int, count: int) -> list[list[int]]:
    if length >= len(ring):
        return [ring]
    starts = range(min(count, len(ring)))
    return [[ring[(start + k) % len(ring)] for k in range(length)] for start in starts]


def ordered(site: Site) -> list[list[int]]:
    """Subset t is the anchor with the level - 1 members that start t places after it."""
    windows = _windows(_others(site), site.level - 1, site.depth)
    return [[site.anchor, *window] for window in windows]


def cyclic(site: Site) -> list[list[int]]:
    """On one variable, every cyclic window of the clique that holds it.

    On several, as for a neuron and its inputs, the anchor with every window of the others.
    """
    if len(site.variables) == 1:
        others = _others(site)
        reach = min(site.level, len(site.clique)) - 1
        line = [*others[len(others) - reach :], site.anchor, *others[:reach]]
        return [line[start : start + reach + 1] for start in range(reach + 1)]
    windows = _windows(_others(site), site.level - 1, len(site.clique))
    return [[site.anchor, *window] for window in windows]


def random(site: Site) -> list[list[int]]:
    """Each subset is the anchor with level - 1 members drawn at random."""
    others = _others(site)
    count = min(site.level - 1, len(others))
    return [
        [site.anchor, *site.rng.choice(others, count, replace=False)] for _ in range(site.depth)
    ]


def weighted(site: Site) -> list[list[int]]:
    """Like `ordered`, with the members ranked by the coefficients they share with the anchor."""
    weights = site.weights
    ranked = sorted(_others(site), key=lambda other: -weights[other])
    return [[site.anchor, *window] for window in _windows(ranked, site.level - 1, site.depth)]


def terms(site: Site) -> list[list[Monomial]]:
    """Up to `level` monomials of a clique of the term graph: 1 and those with the anchor first."""
    return [
        sorted(clique, key=lambda monomial: bool(monomial) and site.anchor not in monomial)[
            : site.level
        ]
        for clique in site.term_cliques[: site.depth]
    ]


def partial(site: Site) -> list[list[int]]:
    """Campos, Misener and Parpas: only the cliques of at most `level` variables go up an order."""
    return []


def multi_order(site: Site) -> list[tuple[int, ...]]:
    """Josz and Molzahn: a constraint with a positive level takes its whole clique up an order."""
    return [site.clique]


def level_by_mismatch(site: Site) -> int:
    """The default level of `multi_order`: 1 where the moments are least like a point's."""
    return int((site.mismatch or 0.0) >= 0.5)


RULES: dict[str, Rule] = {
    "ordered": ordered,
    "cyclic": cyclic,
    "random": random,
    "weighted": weighted,
    "terms": terms,
    "partial": partial,
    "multi-order": multi_order,
}
