"""Sweeps of `certify`. A cell runs the whole data set, and counts the verdicts.

The number of robust samples lies between those proved and those not falsified. So a row has the
first as its `bound` and the second as its `value`, and is compared with others as any bound is.
"""

import inspect
import sys
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

import momentsos as ms
from momentsos.validation import require_choice, require_whole
from nnpop.formulations.classification import labelled
from nnpop.model.models import Model
from nnpop.model.norms import as_norm
from nnpop.model.threats import Threat, radii_of
from nnpop.sweeps.instances import content, is_network, loaded, required
from nnpop.verification.criteria import CONSTANTS
from nnpop.verification.options import MethodOptions
from nnpop.verification.robustness import MODELS, certify

_OWN_DEFAULTS = {
    name: parameter.default
    for name, parameter in inspect.signature(certify).parameters.items()
    if parameter.kind is parameter.KEYWORD_ONLY
}
_WHOLE = ("clip", "mean", "std")
"""A list under these names is one value."""


@dataclass(frozen=True)
class _DataSet:
    network: Model
    x: Any
    y: Any


def sweep_certify(
    networks: Any, x: ArrayLike, y: ArrayLike, norm: Any = None, radius: Any = None, **keywords: Any
) -> "ms.SweepResults":
    """`certify` of every network at every combination of the options that are given as lists.

    The networks and the other keywords are as for `momentsos.sweep`. The time limit is for one
    sample. Each row counts the samples that are `robust`, `falsified` and `unknown`.
    """
    if np.ndim(y) != 1:
        raise ms.InputError("y must be a list with one label for each sample")
    study = ms.Study(
        name="certify",
        is_instance=is_network,
        load=lambda given: _DataSet(loaded(given, x), x, y),
        content=_content,
        solve=_solved,
        validate=_validate,
        defaults=vars(ms.Options()) | _OWN_DEFAULTS | {"method": "auto", "grid": None},
        whole=(*_WHOLE, "cliques", "bases"),
        question=("norm", "radius", "max_changed", "first", *_WHOLE),
        baseline=lambda _: {"method": "crown"},
        solves=lambda data, _: len(data.y),
    )
    ball = {"norm": norm, "radius": radius}
    given = {name: value for name, value in ball.items() if value is not None}
    return study.run(networks, keywords | given)


def _content(data: _DataSet) -> list[Any]:
    samples = labelled(data.network, data.x, data.y, None)
    points = [[point.mid, point.radius] for point in samples.points]
    return [content(data.network), points, np.asarray(samples.classes), samples.shape]


def _validate(keywords: dict[str, Any]) -> None:
    norm = as_norm(required(keywords, "norm"))
    Threat.of(norm, keywords.get("clip"), keywords.get("max_changed"))
    if keywords.get("first") is not None:
        require_whole("first", keywords["first"], 1, sys.maxsize)
    require_choice("constants", keywords.get("constants", "difference"), CONSTANTS)
    if len(radii_of(required(keywords, "radius"))) != 1:
        raise ms.InputError("radius must be a number, or a flat list of numbers")
    require_choice("model", keywords.get("model", "auto"), MODELS)
    for_the_method = keywords.keys() - {*_OWN_DEFAULTS, "norm", "radius"}
    MethodOptions.of({name: keywords[name] for name in for_the_method}, is_per_sample=True)


def _solved(data: _DataSet, keywords: dict[str, Any]) -> dict[str, Any]:
    result = certify(data.network, data.x, data.y, **keywords)
    counts = {"robust": result.robust, "falsified": result.falsified, "unknown": result.unknown}
    return {
        "status": "undecided" if result.unknown else "decided",
        "stopped": result.stopped,
        "sense": "minimize",
        "bound": result.robust,
        "value": len(data.y[: keywords.get("first")]) - result.falsified,
        "message": result.message,
        "function": result.function,
        "counts": counts,
    }
