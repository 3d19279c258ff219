"""From the edges that a file lists to a graph: repeats, directions and weights."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence

import numpy as np

from momentsos.arrays import Bools, Ints, first_mentions
from momentsos.errors import InputError
from momentsos.files.text import UNSIGNED
from momentsos.model.graphs import Graph
from momentsos.rigorous.enclosure import Enclosure
from momentsos.rigorous.literals import of_decimals

Blame = Callable[[int, str], InputError]
"""The error for a message about the edge at a position in the file's list."""

NUMBER = re.compile(rf"[+-]?{UNSIGNED}")
INDEX_NAME = re.compile(r"(edge[ _]?)?(id|index|key|no\.?|nr\.?|number)|edge|row|unnamed: \d+|#|")
_WEIGHT_NAMES = (
    re.compile(r"weights?"),
    re.compile(r"(edge[ _.]?)?(weights?|w|wt|value|cost|capacity)( ?[(\[].*[)\]])?"),
)
_THOUSANDS = re.compile(r"[+-]?[1-9][0-9]{0,2}[.,][0-9]{3}")


def undirected(
    nodes: Sequence[str], ends: Ints, weights: Enclosure, blame: Blame, is_directed: bool = False
) -> Graph:
    """The graph of a list that has every edge once, or every edge once from each end."""
    pairs = np.column_stack([np.minimum(*ends.T), np.maximum(*ends.T)])
    is_first = first_mentions(pairs[:, :1] * len(nodes) + pairs[:, 1:])
    if is_first.all() and not is_directed:
        return Graph(nodes, pairs, weights)
    is_loop = ends[:, 0] == ends[:, 1]
    # A repeat could be a parallel edge, a correction, or a mistake.
    is_new = first_mentions(ends) | is_loop
    if not is_new.all():
        raise blame(int(is_new.argmin()), "this edge was given before; list each edge once")
    is_mirrored = _are_mirrored(ends, weights, len(nodes))
    if is_mirrored.all():
        return Graph(nodes, pairs[is_first], weights[is_first])
    if is_directed:
        raise blame(
            int(is_mirrored.argmin()),
            "the graph is directed, and this edge has no reverse of the same weight; "
            "save it as an undirected graph",
        )
    raise blame(
        int((is_first | is_loop).argmin()),
        "this edge was given before, from its other end, as in a directed graph; "
        "list each edge once, or each in both directions with one weight",
    )


def _are_mirrored(ends: Ints, weights: Enclosure, node_count: int) -> Bools:
    """Which edges are also listed backwards, with the same weight. A loop is its own reverse."""
    forward = ends[:, 0] * node_count + ends[:, 1]
    backward = ends[:, 1] * node_count + ends[:, 0]
    order = np.argsort(forward)
    partners = order[np.searchsorted(forward, backward, sorter=order).clip(max=len(ends) - 1)]
    is_equal = (weights.mid[partners] == weights.mid) & (weights.radius[partners] == weights.radius)
    return np.asarray((forward == backward) | ((forward[partners] == backward) & is_equal))


def weight_name(names: Iterable[str]) -> str | None:
    """Which of a table's columns, or of the edges' attributes, is called a weight."""
    listed = list(names)
    for pattern in _WEIGHT_NAMES:
        found = [name for name in listed if pattern.fullmatch(name.lower())]
        if len(found) > 1:
            raise InputError(f"the weights could be {found[0]!r} or {found[1]!r}; name one weight")
        if found:
            return found[0]
    return None


def require_no_numbers(name: str, values: Iterable[str]) -> None:
    """Refuse to take all weights for 1 where the edges carry numbers of another name."""
    if INDEX_NAME.fullmatch(name.lower()) or name.lower() == "label":
        return
    if any(NUMBER.fullmatch(value.replace(",", ".")) for value in values):
        raise InputError(
            f"the edges have no weight, but have numbers named {name!r}; "
            "rename those to weight, or remove them for weights of 1"
        )


def attribute_weights(attributes: Sequence[Mapping[str, str]], blame: Blame) -> Enclosure:
    """The weights among each edge's attributes. As in NetworkX, one that is absent is 1."""
    names = dict.fromkeys(name for edge in attributes for name in edge)
    chosen = weight_name(names)
    if chosen is not None:
        return weights_of([edge.get(chosen, "1") for edge in attributes], blame)
    for name in names:
        require_no_numbers(name, (edge.get(name, "") for edge in attributes))
    return Enclosure.exact(np.ones(len(attributes)))


def weights_of(texts: Sequence[str], blame: Blame) -> Enclosure:
    """The weights that these decimals mean."""
    for position, text in enumerate(texts):
        if not NUMBER.fullmatch(text):
            raise blame(position, f"the weight must be a finite number, not {text[:30]!r}")
    return of_decimals(texts, "weights")


def with_decimal_points(texts: Sequence[str], blame: Blame, has_semicolons: bool) -> list[str]:
    """A column with decimal commas made points, unless a mark could be one for thousands.

    Semicolons between cells are a sign of a country in which a point marks thousands.
    """
    with_comma = [position for position, text in enumerate(texts) if "," in text]
    with_point = [position for position, text in enumerate(texts) if "." in text]
    if with_comma and with_point:
        later = max(with_comma[0], with_point[0])
        raise blame(later, "the weights have both commas and points; write them as in 1234.5")
    doubtful = with_comma or (with_point if has_semicolons else [])
    if doubtful and all(_THOUSANDS.fullmatch(texts[position]) for position in doubtful):
        raise blame(
            doubtful[0],
            f"the mark in {texts[doubtful[0]]} could be for decimals or for thousands; "
            "add a fourth decimal, or leave the mark out",
        )
    return [text.replace(",", ".") for text in texts]


def numbered_nodes(count: int, first: int = 0) -> list[str]:
    """The names of nodes that are counted from `first`."""
    return list(map(str, range(first, first + count)))
