"""The keywords that the public functions share: those of a domain, and those for the solver."""

from dataclasses import dataclass
from numbers import Number
from typing import Any

import numpy as np

import momentsos as ms
from nnpop.model.domains import Ball, Box, Domain, require_axes, require_domain
from nnpop.model.mondeq import Model


# LEFTOVER: momentsos.validation.require_choice
def require_choice(name: str, value: object, choices: tuple[str | None, ...]) -> None:
    if not any(value is own or (isinstance(value, str) and value == own) for own in choices):
        names = ", ".join(filter(None, choices))
        raise ms.InputError(f"{name} must be one of {names}, not {value!r}")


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
        return SolveKeywords(given, ms.Options.of(keywords))


# LEFTOVER: SolveKeywords
def given_options(options: dict[str, Any]) -> dict[str, Any]:
    """Those for `momentsos.solve` that differ from its defaults, which a method may then set."""
    defaults = vars(ms.Options())
    return {
        name: given
        for name, given in options.items()
        if type(given) is not type(defaults.get(name, NotImplemented)) or given != defaults[name]
    }


def chosen_domain(
    model: Model, norm: float, domain: Domain | None, ball: tuple[Any, Any], box: tuple[Any, Any]
) -> Domain | None:
    """From a domain, a centre and radius, or lower and upper bounds."""
    has_ball, has_box = ({part is not None for part in pair} for pair in (ball, box))
    if len(has_ball) > 1 or len(has_box) > 1:
        raise ms.InputError("center goes with radius, and lower with upper")
    if (domain is not None) + (True in has_ball) + (True in has_box) > 1:
        raise ms.InputError("give one domain: a ball, or a box")

    if domain is not None and isinstance(model, Model):
        require_domain(domain, model.sizes[0])
        require_axes(domain, model.source)

    def spread(values: Any) -> Any:
        """One number stands for every input."""
        is_single = isinstance(values, Number) and isinstance(model, Model)
        return np.full(model.sizes[0], values) if is_single else values

    if True in has_ball:
        return Ball(spread(ball[0]), ball[1], norm)
    return Box(*map(spread, box)) if True in has_box else domain
