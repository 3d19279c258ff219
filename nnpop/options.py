"""The keywords that the public functions share: those of a domain, and those for the solver."""

from dataclasses import dataclass, fields
from numbers import Number
from typing import Any

import numpy as np

import momentsos as ms
from momentsos.validation import require_known
from nnpop.model.domains import Ball, Box, Domain, require_axes, require_domain
from nnpop.model.models import Model

HIERARCHY_KEYWORDS = {"order", "level", "subsets"}
"""Any of these replaces the higher relaxation that `sos` or `sublevel` takes by default."""
FIRST_ORDER = {"order": 1, "sparsity": "dense"}
"""The keywords of Shor's relaxation."""
_OF_THE_TREE = ("branch", "workers", "scheduler")
"""A certificate about a network cannot hold a tree of `momentsos.solve`, so none is grown."""


def parsed_options(keywords: dict[str, Any]) -> ms.Options:
    """Validate keywords for `momentsos.solve`. Those of its tree are unknown here."""
    require_known(
        keywords, (each.name for each in fields(ms.Options) if each.name not in _OF_THE_TREE)
    )
    return ms.Options.of(keywords)


@dataclass(frozen=True)
class SolveKeywords:
    """A user's keywords for `momentsos.solve`, validated once."""

    given: dict[str, Any]
    """They override a method's choices, even where they repeat a default. None counts as absent."""
    parsed: ms.Options

    @staticmethod
    def of(keywords: dict[str, Any]) -> "SolveKeywords":
        """Validate the keywords."""
        given = {name: value for name, value in keywords.items() if value is not None}
        return SolveKeywords(given, parsed_options(keywords))


def chosen_domain(
    model: Model, norm: float, domain: Domain | None, ball: tuple[Any, Any], box: tuple[Any, Any]
) -> Domain | None:
    """The domain itself, or that of a centre and a radius, or of lower and upper bounds."""
    if any((first is None) != (second is None) for first, second in (ball, box)):
        raise ms.InputError("center goes with radius, and lower with upper")
    if sum(given is not None for given in (domain, ball[0], box[0])) > 1:
        raise ms.InputError("give one domain: a ball, or a box")
    if domain is not None and isinstance(model, Model):
        require_domain(domain, model.sizes[0])
        require_axes(domain, model.source)

    def spread(values: Any) -> Any:
        """One number stands for every input."""
        is_single = isinstance(values, Number) and isinstance(model, Model)
        return np.full(model.sizes[0], values) if is_single else values

    if ball[0] is not None:
        return Ball(spread(ball[0]), ball[1], norm)
    return domain if box[0] is None else Box(*map(spread, box))
