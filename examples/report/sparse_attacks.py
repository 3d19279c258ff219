"""Attacks on k inputs of random 5-5-2 networks: an LP for each choice, against one l1 LP.

These are Table 1 and Figure 2 of the report. A bound is on the rival's lead over the class of the
centre. The l1 model counts as exact where its bound is within 1e-6 of the enumeration's.
"""

import math

import click
import numpy as np
from matplotlib.figure import Figure
from report_common import out_option, random_network, rounded_up, small_option

import momentsos as ms
import nnpop

BALL = nnpop.Ball(np.zeros(5), 0.5, "inf")


def rival_lead(network, changed, sparse):
    """The LP bound on the rival's lead, when that many inputs may change."""
    weights = [-1, 1] if network(BALL.center).argmax() == 0 else [1, -1]
    return nnpop.maximum(
        network, BALL, weights, method="lp", max_changed=changed, sparse=sparse, workers=1
    )


def compared(networks, changed):
    """One row of the table: both bounds and their times, as means over the networks."""
    row = {"k": changed, "LPs": math.comb(len(BALL.center), changed)}
    bounds = {}
    for sparse in ("enumeration", "l1"):
        results = [rival_lead(network, changed, sparse) for network in networks]
        bounds[sparse] = np.array([result.bound for result in results])
        row[sparse] = rounded_up(bounds[sparse].mean())
        row[f"{sparse}_seconds"] = float(np.mean([result.seconds for result in results]))
    excess = bounds["l1"] - bounds["enumeration"]
    return row | {"exact": int((abs(excess) <= 1e-6).sum()), "below": int((excess < -1e-6).sum())}


def plot(table, count):
    """A figure of the mean bounds, and of how often they agree."""
    figure = Figure(figsize=(9, 3.8), layout="constrained")
    left, right = figure.subplots(1, 2, subplot_kw={"xlabel": "k", "xticks": table["k"]})
    for sparse in ("enumeration", "l1"):
        left.plot(table["k"], table[sparse], "o-", label=sparse)
    left.set(ylabel="mean bound on the rival's lead")
    left.legend()
    right.bar(table["k"], 100 * np.array(table["exact"]) / count)
    right.set(ylabel="networks on which l1 is exact (%)")
    return figure


@click.command(help=__doc__)
@small_option
@out_option
def main(small, out):
    """Run the experiment, and print and return its results."""
    networks = [random_network([5, 5, 2], seed) for seed in range(1 if small else 100)]
    rows = [compared(networks, changed) for changed in range(1, 6)]
    table = ms.Table(rows, list(rows[0]))
    print(table)
    plot(table, len(networks)).savefig(out / "sparse_attacks.png")
    return table


if __name__ == "__main__":
    main()
