"""l-inf Lipschitz constants of random (80, 80) networks with a banded first layer, by method."""

import click
from matplotlib.figure import Figure
from thesis_common import band, out_option, random_network, small_option, time_limit_option

import momentsos as ms
import nnpop


def measured(networks, time_limit):
    """A table with a row for each network and method."""
    limits = {"time_limit": time_limit, "timeout": time_limit + 10}
    sdps = nnpop.sweep(networks, "inf", level=4, subsets=["ordered", "adaptive"], **limits)
    lps = nnpop.sweep(networks, "inf", method="lipopt", degree=[3, 4], **limits)
    rows = [
        {name: row[name] for name in ("instance", "sense")}
        | {"method": "Shor", "bound": row["first_bound"], "value": None}
        for row in sdps
        if row["subsets"] == "ordered"
    ]
    rows += [row | {"method": f"Sub-2, {row['subsets']}"} for row in sdps]
    for row in lps:
        # A method that proves nothing falls back on a closed form, which is not LipOpt's bound.
        bound = row["bound"] if "lipopt" in (row["relaxation"] or "") else None
        rows.append(row | {"method": f"LipOpt-{row['degree']}", "bound": bound})
    for name, network in networks.items():
        sampled = nnpop.lipschitz(network, "inf", method="sampling")
        rows.append({"instance": name, "method": "sampling", "value": sampled.value})
    rows.sort(key=lambda row: list(networks).index(row["instance"]))
    return ms.Table(rows, ["instance", "method", "status", "stopped", "bound", "value", "seconds"])


def plot(table):
    """A figure of the bounds over the best witness. A solve that was cut short is left out."""
    best = dict.fromkeys(table["instance"], 0)
    for row in table:
        best[row["instance"]] = max(best[row["instance"]], row["value"] or 0)
    finished = [row for row in table if row.get("stopped") != "time limit"]
    figure = Figure(figsize=(7.5, 4.5), layout="constrained")
    ax = figure.subplots()
    for method, marker in zip(dict.fromkeys(table["method"]), "osDx+v", strict=True):
        column = "value" if method == "sampling" else "bound"
        rows = [row for row in finished if row["method"] == method and row[column]]
        ratios = [row[column] / best[row["instance"]] for row in rows]
        ax.plot([row["instance"] for row in rows], ratios, marker=marker, label=method)
    ax.axhline(1, color="0.4", linestyle="--", linewidth=1)
    ax.set(ylabel="bound or sampled value, over the best witness")
    figure.legend(loc="outside right center", frameon=False)
    return figure


@click.command(help=__doc__)
@small_option
@out_option
@time_limit_option(15.0, "for each bound")
def main(small, out, time_limit):
    """Run the experiment, and print and return its results."""
    size = 8 if small else 80
    widths = [2, 3] if small else [4, 8, 20, 80]
    networks = {f"band {k}": random_network(size, size, 1, band(size, k)) for k in widths}
    table = measured(networks, time_limit)
    print(table)
    plot(table).savefig(out / "banded.png")
    return table


if __name__ == "__main__":
    main()
