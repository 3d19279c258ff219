"""The commands `nnpop lipschitz` and `nnpop jacobian`."""

import math
from typing import Any

import click
import numpy as np

import momentsos as ms
import nnpop
from momentsos.cli import (
    certificate_option,
    choice,
    combined,
    hierarchy_options,
    json_option,
    progress_line,
    report,
    solver_options,
    worker_options,
)
from momentsos.model.summary import format_bound
from nnpop.cli.options import (
    NUMBER,
    domain_option,
    labels_option,
    network_options,
    read_vector,
    typed_options,
)
from nnpop.formulations.lipschitz import FORMULATIONS
from nnpop.lipschitz_constants.methods import METHODS
from nnpop.model.norms import as_norm
from nnpop.options import chosen_domain
from nnpop.readers.samples import read_inputs

_OF_ONE_DOMAIN = ("center", "lower", "upper", "domain")
_OF_DATA = ("clip", "first", "labels", "workers", "scheduler")

_subject_options = combined(
    click.option("--output", type=int, metavar="K", help="One output, from 0; by default all."),
    click.option("--minus", type=int, metavar="J", help="Subtract this output from that one."),
    click.option("--center", metavar="X", help="Of a ball of inputs: an .npy file, or numbers."),
    click.option("--radius", type=NUMBER, metavar="R", help="Of that ball, in the same norm."),
    click.option("--lower", metavar="X", help="Of a box of inputs: an .npy file, or numbers."),
    click.option("--upper", metavar="X", help="Of that box."),
    domain_option,
)


def _with_vectors(options: dict[str, Any]) -> dict[str, Any]:
    given = typed_options(options)
    return given | {n: read_vector(given[n]) for n in ("center", "lower", "upper") if n in given}


@click.command()
@click.argument("net")
@click.option("--norm", required=True, metavar="1|2|inf", help="The norm on the inputs.")
@click.option("--output-norm", metavar="1|2|inf", help="That on the outputs; by default the same.")
@_subject_options
@click.option("--data", metavar="FILE", help="A constant for the ball around each of its samples.")
@click.option("--clip", type=(NUMBER, NUMBER), metavar="LO HI", help="With --data: inputs' range.")
@click.option("--first", type=int, metavar="N", help="With --data: only that many samples.")
@labels_option
@click.option("--method", type=choice(METHODS), default="auto")
@click.option("--formulation", type=choice(FORMULATIONS), help="By default the one that suits.")
@hierarchy_options
@click.option("--degree", type=int, metavar="D", help="For lipopt; by default 3 or 4.")
@click.option("--samples", type=int, metavar="N", help="For sampling; by default 50,000.")
@certificate_option
@network_options
@solver_options
@worker_options
@json_option
def lipschitz(
    net: str, activation: str | None, m: float | None, as_json: bool, **options: Any
) -> None:
    """Bound the Lipschitz constant of the network in NET, and find a witness."""
    network = nnpop.load(net, activation=activation, m=m)
    given = _with_vectors(options)
    data = given.pop("data", None)
    for name in given.keys() & (_OF_DATA if data is None else _OF_ONE_DOMAIN):
        raise ms.InputError(f"--{name} {'goes' if data is None else 'does not go'} with --data")
    if data is not None and "radius" not in given:
        raise ms.InputError("--data goes with --radius")
    result: Any
    with progress_line() as progress:
        if data is None:
            result = nnpop.lipschitz(network, progress=progress, **given)
        else:
            x = read_inputs(data, given.pop("labels", None), network)
            result = nnpop.local_lipschitz(network, x, progress=progress, **given)
    report(result, result.to_dict(), as_json)


@click.command()
@click.argument("net")
@click.option("--norm", default="inf", metavar="2|inf", help="That of the ball; by default inf.")
@_subject_options
@click.option("--tolerance", type=float, help="Of an output's largest derivative; by default 0.01.")
@click.option("--time-limit", type=float, metavar="S", help="By default 10.")
@click.option("--memory-limit", type=float, metavar="GB")
@certificate_option
@network_options
@json_option
def jacobian(
    net: str, norm: str, activation: str | None, m: float | None, as_json: bool, **options: Any
) -> None:
    """Bound each derivative of the network in NET from both sides."""
    network = nnpop.load(net, activation=activation, m=m)
    given = _with_vectors(options)
    ball = given.pop("center", None), given.pop("radius", None)
    box = given.pop("lower", None), given.pop("upper", None)
    domain = chosen_domain(network, as_norm(norm), given.pop("domain", None), ball, box)
    bounds = nnpop.jacobian_bounds(network, domain, **given)
    lines = [f"{'output':>6} {'input':>6} {'lower':>14} {'upper':>14}"]
    for (row, column), lower in np.ndenumerate(bounds.lower):
        least = format_bound(float(lower), ms.Sense.MINIMIZE)
        most = format_bound(float(bounds.upper[row, column]), ms.Sense.MAXIMIZE)
        lines.append(f"{given.get('output', row):6} {column:6} {least:>14} {most:>14}")
    fields = {
        name: [[end if math.isfinite(end) else None for end in row] for row in ends.tolist()]
        for name, ends in bounds._asdict().items()
    }
    report("\n".join(lines), fields, as_json)
