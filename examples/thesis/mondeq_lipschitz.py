"""The l2 and l-inf Lipschitz constants of the (784, 87) monDEQ, by method.

DATA holds chen/mondeq_784_87.npz. It is by T. Chen, J.-B. Lasserre, V. Magron and E. Pauwels, who
publish MATLAB files in the GitHub repositories TongCHEN779/CertDNN, CertMON and MultiMomOpt.
"""

import click
from thesis_common import load_mondeq, subset_option, time_limit_option, with_data

import momentsos as ms
import nnpop


@click.command(help=__doc__)
@with_data("chen/mondeq_784_87.npz")
@subset_option("--method", "methods", ["pabbaraju", "shor", "auto"])
@time_limit_option(60.0, "for each bound")
def main(data, methods, time_limit):
    """Run the experiment, and print and return its results."""
    results = nnpop.sweep(load_mondeq(data), [2, "inf"], method=methods, time_limit=time_limit)
    table = ms.Table(results.rows, ["norm", "method", "stopped", "bound", "value", "seconds"])
    print(table)
    return table


if __name__ == "__main__":
    main()
