"""Sweeps of Lipschitz bounds over networks and settings."""

import inspect
from typing import Any

import momentsos as ms
from momentsos.validation import require_choice
from nnpop.formulations.lipschitz import FORMULATIONS
from nnpop.lipschitz_constants.api import lipschitz
from nnpop.lipschitz_constants.methods import METHODS
from nnpop.lipschitz_constants.result import main_result
from nnpop.model.models import Model
from nnpop.model.norms import as_any_norm
from nnpop.options import parsed_options
from nnpop.sweeps.instances import content, is_network, loaded, required

_LIPSCHITZ_DEFAULTS = {
    name: parameter.default
    for name, parameter in inspect.signature(lipschitz).parameters.items()
    if parameter.kind is parameter.KEYWORD_ONLY
}
_WHOLE = ("center", "lower", "upper")
"""A list under these names is one value."""
_METHODS_CHOICES = ("sparsity", "presolve", "points")


def sweep(networks: Any, norm: Any = None, **keywords: Any) -> "ms.SweepResults":
    """`lipschitz` of every network at every combination of the options that are given as lists.

    The networks and the other keywords are as for `momentsos.sweep`.
    """
    study = ms.Study(
        name="lipschitz",
        is_instance=is_network,
        load=loaded,
        content=content,
        solve=_solved,
        validate=_validate,
        defaults=vars(ms.Options()) | _LIPSCHITZ_DEFAULTS,
        whole=(*_WHOLE, "cliques", "bases"),
        question=("norm", "output_norm", "output", "minus", "domain", "radius", *_WHOLE),
        baseline=lambda _: {"method": "shor"},
    )
    return study.run(networks, keywords if norm is None else keywords | {"norm": norm})


def _validate(keywords: dict[str, Any]) -> None:
    as_any_norm(required(keywords, "norm"))
    require_choice("method", keywords.get("method", "auto"), METHODS)
    require_choice("formulation", keywords.get("formulation"), (None, *FORMULATIONS))
    for_the_solver = keywords.keys() - {*_LIPSCHITZ_DEFAULTS, "norm"}
    parsed_options({name: keywords[name] for name in for_the_solver})


def _solved(network: Model, keywords: dict[str, Any]) -> dict[str, Any]:
    # A row's key leaves out what repeats a default, so that must not override a method's choice.
    repeats = [name for name in _METHODS_CHOICES if keywords.get(name) == getattr(ms.Options, name)]
    result = lipschitz(network, **{name: keywords[name] for name in keywords.keys() - repeats})
    solved = main_result(result)
    return result.to_dict() | {
        "sense": "maximize",
        "relaxation": ", ".join(filter(None, [result.method, solved.relaxation if solved else ""])),
        "solver": solved and solved.solver,
        "subsets": solved.subsets if solved else [],
    }
