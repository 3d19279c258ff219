"""Draw the manual's pictures: `python docs/pictures/draw.py`.

Each picture shows the results of its page's own Python, which is run here.
"""

import contextlib
import re
import tempfile
from pathlib import Path

import networkx as nx
import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

FOLDER = Path(__file__).resolve().parent
BLUE = "#1f6fb2"
ORANGE = "#d95f02"
PALE_BLUE = "#d3e4f3"
PALE_ORANGE = "#fbe5d2"


def orders(ax, names):
    """The feasible set of the first tutorial, under the level lines of two bounds."""
    xs = np.linspace(0, 3, 301)
    curves = [[names[name]({"x": x}) for x in xs] for name in ("first_curve", "second_curve")]
    ax.fill_between(xs, np.min(curves, axis=0).clip(0, 4), color=PALE_BLUE, label="feasible set")
    for (order, result), color in zip(names["by_order"].items(), (ORANGE, BLUE), strict=True):
        label = f"order {order}: x + y ≤ {result.bound:.3f}"
        ax.plot(xs, result.bound - xs, color=color, label=label)
    point = names["result"].point
    ax.plot(point["x"], point["y"], "ko", label="best point")
    ax.set(xlim=(0, 3), ylim=(0, 4.5), xlabel="x", ylabel="y")


def maxcut(ax, names):
    """A graph with its two sides, and the edges between them."""
    graph = names["graph"]
    side = set(names["side"])
    places = nx.kamada_kawai_layout(graph, weight=None)
    cut = list(nx.edge_boundary(graph, side))
    uncut = list(nx.restricted_view(graph, [], cut).edges)
    for edges, name, color, style in ((cut, "cut", "0.2", "-"), (uncut, "uncut", "0.6", ":")):
        nx.draw_networkx_edges(graph, places, edges, ax=ax, edge_color=color, style=style)
        ax.plot([], [], style, color=color, label=f"{len(edges)} {name} edges")
    colors = [BLUE if node in side else ORANGE for node in graph]
    nx.draw_networkx_nodes(graph, places, ax=ax, node_color=colors, node_size=70)
    ax.set_axis_off()


def lipschitz(ax, names):
    """Local bounds and witnesses against the radius, below the two global bounds."""
    local = names["local"]
    radii = list(local)
    ax.axhline(names["product"].bound, color="0.3", linestyle=":", label="product, all inputs")
    ax.axhline(names["shor"].bound, color=BLUE, linestyle="--", label="shor, all inputs")
    ax.plot(radii, [local[r].bound for r in radii], "o-", color=BLUE, label="shor, on the ball")
    ax.plot(radii, [local[r].value for r in radii], "x-", color=ORANGE, label="witness")
    ax.set(xscale="log", ylim=0, xlabel="radius", ylabel="Lipschitz constant")
    ax.set_xticks(radii, map(str, radii))
    ax.minorticks_off()


def certify(ax, names):
    """The network's classes, each sample's ball, and the counterexamples."""
    grid = np.stack(np.meshgrid(*[np.linspace(-1.2, 1.2, 200)] * 2), axis=-1)
    lead = (names["network"](grid.reshape(-1, 2)) @ [-1, 1]).reshape(grid.shape[:2])
    ax.contourf(*grid.T, lead.T, [-np.inf, 0, np.inf], colors=["0.88", "white"])
    colors = {"robust": BLUE, "falsified": ORANGE}
    for sample in names["certified"].samples:
        center = names["x"][sample.index]
        width = 2 * sample.radius
        style = {"color": colors[sample.verdict], "label": str(sample.verdict)}
        ax.add_patch(Rectangle(center - sample.radius, width, width, fill=False, **style))
        ax.plot(*center, ".", color=style["color"])
        if sample.counterexample is not None:
            ax.plot(*sample.counterexample, "kx", label="counterexample")
    ax.text(-0.4, -1.15, "class 0")
    ax.text(-1.15, 1.05, "class 1")
    ax.set(aspect="equal", xlabel="input 0", ylabel="input 1")


def cliques(ax, names):
    """The drawing that a relaxation makes of itself."""
    names["ring"].draw(ax=ax)


def levels(ax, names):
    """The bound on a cut against the level, for each depth."""
    results = names["by_level"]
    for depth, color in ((1, BLUE), (2, ORANGE)):
        bounds = {key[0]: result.bound for key, result in results.items() if key[1] == depth}
        ax.plot(list(bounds), list(bounds.values()), "o-", color=color, label=f"depth {depth}")
    best = max(result.value for result in results.values())
    ax.axhspan(best, best + 1, color="0.92", label="proves optimality")
    ax.axhline(best, color="k", linestyle="--", label="best cut")
    ax.set(xlabel="level", ylabel="proved upper bound")


def sweep(ax, names):
    """The share of the gap that is closed: a dot for each graph, and a bar for their mean."""
    settings = [(rule, level) for level in (3, 5) for rule in ("ordered", "heaviest")]
    for place, setting in enumerate(settings):
        rows = [row for row in names["table"] if (row["subsets"], row["level"]) == setting]
        shares = [100 * row["closed"] for row in rows]
        ax.bar(place, np.mean(shares), color=PALE_BLUE, label="mean")
        ax.plot([place] * len(shares), shares, "o", color=BLUE, label="one graph")
    ax.set_xticks(range(len(settings)), [f"{rule}\nlevel {level}" for rule, level in settings])
    ax.set(ylabel="gap closed (%)")


def moments(ax, names):
    """The moments with E[ac] = E[bc]. The matrix of order 1 is PSD above a parabola."""
    ac = np.linspace(-1, 1, 200)
    ax.fill_between(ac, 2 * ac**2 - 1, 1, color=PALE_ORANGE, label="allowed at order 1")
    ax.fill([-1, 0, 1], [1, -1, 1], color=PALE_BLUE, label="true moments")
    a, b, c = (names[name] for name in "abc")
    for result, color in ((names["first"], ORANGE), (names["second"], BLUE)):
        ax.plot(ac, result.bound - 2 * ac, color=color, label=f"E[f] = {result.bound:.1f}")
        place = result.moments(a * c), result.moments(a * b)
        ax.plot(*place, "o", color=color, label=f"solution of order {result.order}")
    ax.set(xlim=(-1.1, 1.1), ylim=(-1.1, 1.1), xlabel="E[ac] = E[bc]", ylabel="E[ab]")
    ax.locator_params(nbins=5)


PICTURES = {
    "tutorials/polynomials.md": (orders, maxcut),
    "tutorials/networks.md": (lipschitz, certify),
    "tutorials/hierarchies.md": (cliques, levels, sweep),
    "moment-relaxations.md": (moments,),
}


def save(picture, names, folder):
    """Write one picture, given the variables that its page's code has left."""
    figure = Figure(figsize=(6.6, 3.4), layout="constrained")
    ax = figure.subplots()
    picture(ax, names)
    handles, labels = ax.get_legend_handles_labels()
    legend = dict(zip(labels, handles, strict=True))
    if legend:
        figure.legend(legend.values(), legend, loc="outside right center", frameon=False)
    figure.savefig(folder / f"{picture.__name__}.png", dpi=100, metadata={"Software": None})


def main():
    """Run each page in a temporary folder, and replace its pictures."""
    for page, pictures in PICTURES.items():
        names = {}
        text = (FOLDER.parent / page).read_text(encoding="utf-8")
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
            exec("\n".join(re.findall(r"```python\n(.*?)```", text, re.DOTALL)), names)
        for picture in pictures:
            save(picture, names, FOLDER)


if __name__ == "__main__":
    main()
