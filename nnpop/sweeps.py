"""Sweeps of Lipschitz bounds over networks and settings."""

import inspect
from pathlib import Path
from typing import Any

import click

import momentsos as ms
from momentsos.cli import choice, listed, run_and_report, sweep_options
from nnpop.cli.options import NUMBER, network_options, read_vector
from nnpop.lipschitz_constants.api import METHODS, lipschitz
from nnpop.lipschitz_constants.relaxing import FORMULATIONS
from nnpop.model.domains import as_norm
from nnpop.model.mondeq import Model, require_model
from nnpop.options import require_choice
from nnpop.readers import load

_LIPSCHITZ_DEFAULTS = {
    name: parameter.default
    for name, parameter in inspect.signature(lipschitz).parameters.items()
    if parameter.kind is parameter.KEYWORD_ONLY
}
_WHOLE = ("center", "lower", "upper")


def sweep(networks: Any, norm: Any, **keywords: Any) -> "ms.SweepResults":
    """`lipschitz` of every network at every combination of the options that are given as lists.

    The networks and the other keywords are as for `momentsos.sweep`.
    """
    study = ms.Study(
        name="lipschitz",
        is_instance=lambda given: isinstance(given, Model),
        load=_loaded,
        content=_content,
        solve=_solved,
        validate=_validate,
        defaults=vars(ms.Options()) | _LIPSCHITZ_DEFAULTS,
        whole=(*_WHOLE, "cliques", "bases"),
        question=("norm", "output", "minus", "domain", "radius", *_WHOLE),
        baseline=lambda _: {"method": "shor"},
    )
    return study.run(networks, keywords | {"norm": norm})


def _loaded(given: Any) -> Model:
    network = given if isinstance(given, Model) else load(given)
    require_model(network)
    return network.with_head(network.head)


def _content(network: Model) -> list[Any]:
    """A row also says what it is about, and its witness suits the model's precision."""
    return [network.content, network.source.function, network.source.dtype.__name__]


def _validate(keywords: dict[str, Any]) -> None:
    as_norm(keywords["norm"])
    require_choice("method", keywords.get("method", "auto"), METHODS)
    require_choice("formulation", keywords.get("formulation"), (None, *FORMULATIONS))
    for_the_solver = keywords.keys() - {*_LIPSCHITZ_DEFAULTS, "norm"}
    ms.Options.of({name: keywords[name] for name in for_the_solver})


def _solved(network: Model, keywords: dict[str, Any]) -> dict[str, Any]:
    result = lipschitz(network, **keywords)
    solved = result.results.get(result.output) or next(iter(result.results.values()), None)
    return result.to_dict() | {
        "sense": "maximize",
        "relaxation": ", ".join(filter(None, [result.method, solved.relaxation if solved else ""])),
        "solver": solved and solved.solver,
        "subsets": solved.subsets if solved else [],
    }


@click.command("sweep")
@click.argument("nets", nargs=-1, required=True, metavar="NET...")
@listed("--norm", choice(["2", "inf"]), required=True)
@listed("--method", choice(METHODS))
@listed("--formulation", choice(FORMULATIONS))
@listed("--degree", int)
@listed("--output", int)
@listed("--radius", NUMBER)
@click.option("--center", metavar="X", help="Of the balls: an .npy file, or numbers.")
@network_options
@sweep_options
def command(
    nets: tuple[str, ...], activation: str | None, m: float | None, as_json: bool, **options: Any
) -> None:
    """Bound the Lipschitz constant of each network at each combination of settings."""
    if options["center"] is not None:
        options["center"] = read_vector(options["center"])
    names = [Path(net).name for net in nets]
    names = names if len(set(names)) == len(names) else list(nets)
    networks = {
        name: load(net, activation=activation, m=m) for name, net in zip(names, nets, strict=True)
    }
    run_and_report(sweep, networks, as_json, options)
