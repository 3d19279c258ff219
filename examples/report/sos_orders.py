"""Orders 1 and 2 of the SOS hierarchy on networks with two inputs and one hidden layer.

This is section 3.5 of the report. A bound is on the output over the unit l-inf ball, and `sdp` is
the bound of the report's SDP relaxation.
"""

import click
from report_common import random_network, rounded_up, small_option

import momentsos as ms
import nnpop

BALL = nnpop.Ball([0, 0], 1, "inf")


@click.command(help=__doc__)
@small_option
def main(small):
    """Run the experiment, and print and return its results."""
    width, seeds = (4, [3]) if small else (8, range(5))
    networks = {f"seed {seed}": random_network([2, width, 1], seed) for seed in seeds}
    problems = {name: nnpop.robustness_problem(net, BALL, [1]) for name, net in networks.items()}
    results = ms.sweep(problems, order=[1, 2], sparsity="dense")
    bounds = {(row["instance"], row["order"]): row["bound"] for row in results}
    rows = []
    for name, network in networks.items():
        sdp = nnpop.maximum(network, BALL, [1], method="sdp")
        orders = {f"order {order}": rounded_up(bounds[name, order]) for order in (1, 2)}
        rows.append({"network": name, "sdp": rounded_up(sdp.bound), **orders, "value": sdp.value})
    table = ms.Table(rows, list(rows[0]))
    print(table)
    return table


if __name__ == "__main__":
    main()
