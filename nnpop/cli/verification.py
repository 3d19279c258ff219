"""The commands `nnpop certify` and `nnpop verify`."""

from typing import Any

import click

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
from nnpop.cli.options import NUMBER, labels_option, network_options, other_option, read_vector
from nnpop.readers.samples import read_stated_samples
from nnpop.verification.criteria import CONSTANTS
from nnpop.verification.methods import METHODS
from nnpop.verification.options import SPARSE_MODELS
from nnpop.verification.result_file import withdraw_result
from nnpop.verification.robustness import MODELS


def _read_grid(given: str) -> int | str:
    return int(given) if given.isdecimal() else given.lower()


method_options = combined(
    click.option("--method", type=choice(METHODS), default="auto"),
    click.option(
        "--grid",
        metavar="N|adaptive",
        type=_read_grid,
        help="Cut each input's range into N parts, or halve cells until they are proved.",
    ),
    worker_options,
    certificate_option,
    hierarchy_options,
    network_options,
    solver_options,
    json_option,
)


@click.command()
@click.argument("net")
@click.argument("data")
@click.option("--norm", required=True, metavar="2|inf")
@click.option(
    "--radius", required=True, multiple=True, metavar="R", help="One, or several: 0.01,8/255."
)
@click.option("--clip", type=(NUMBER, NUMBER), metavar="LO HI", help="The range of every input.")
@labels_option
@click.option("--first", type=int, metavar="N", help="Only that many samples.")
@click.option("--model", type=choice(MODELS), default="auto")
@click.option("--constants", type=choice(CONSTANTS), default="difference", help="For lipschitz.")
@click.option("--mean", metavar="M", help="The network takes (x - M) / S; a value a channel.")
@click.option("--std", metavar="S")
@click.option("--max-changed", type=int, metavar="K", help="At most that many inputs change.")
@click.option("--sparse", type=choice(SPARSE_MODELS), default="l1", help="For --max-changed.")
@click.option("--out", metavar="DIR", help="Write each sample there as it finishes, and resume.")
@method_options
def certify(
    net: str, data: str, activation: str | None, m: float | None, as_json: bool, **options: Any
) -> None:
    """Prove the samples in DATA (.npz, .npy or .csv) robust, or find attacks on them."""
    network = nnpop.load(net, activation=activation, m=m)
    x, y = read_stated_samples(data, options.pop("labels"), network=network)
    options["radius"] = read_vector(",".join(options["radius"]))
    for name in ("mean", "std"):
        options[name] = options[name] and read_vector(options[name])
    with progress_line() as progress:
        result = nnpop.certify(network, x, y, progress=progress, **options)
    report(result, result.to_dict(), as_json)


class _WithdrawingCommand(click.Command):
    """Removes an earlier `--result` before parsing, which an unknown option would end."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        for word, following in zip(args, [*args[1:], ""], strict=False):
            name, has_value, value = word.partition("=")
            if name == "--result" and not ctx.resilient_parsing:
                withdraw_result(value if has_value else following)
        return super().parse_args(ctx, args)


@click.command(cls=_WithdrawingCommand)
@click.argument("net")
@click.argument("prop", metavar="PROPERTY")
@click.option("--result", metavar="FILE", help="Write the answer in the competition's format.")
@other_option
@method_options
def verify(
    net: str, prop: str, activation: str | None, m: float | None, as_json: bool, **options: Any
) -> None:
    """Decide whether some input meets the assertions in PROPERTY (VNN-LIB), the unsafe set."""
    network = nnpop.load(net, activation=activation, m=m)
    result = nnpop.verify(network, prop, **options)
    report(result, result.to_dict(), as_json)
