"""Ordered subsets at levels 0, 4, 6 and 8 on the graphs g200 and G32, and on the QUBO gka1d.

DATA holds these files, each with the GitHub repository that has a copy:

\b
maxcut/g200.txt     by J. Wang, V. Magron, J. B. Lasserre and N. H. A. Mai; wangjie212/jiewang
maxcut/G32.txt      from the Gset collection; wangjie212/ManiSDP-matlab
qubo/gka1d.sparse   from A. Wiegele's Biq Mac Library; KULeuven-MICAS/openising
"""

import click
import networkx as nx
from thesis_common import signed, subset_option, torus, with_data

import momentsos as ms

FILES = {"g200": "maxcut/g200.txt", "G32": "maxcut/G32.txt", "gka1d": "qubo/gka1d.sparse"}


def stand_in(name):
    """A small instance with the structure of the named one."""
    banded = signed(nx.power(nx.path_graph(24), 5))
    return {"g200": banded, "G32": torus(6, 6), "gka1d": "qubo:20:0.3"}[name]


@click.command(help=__doc__)
@with_data(*FILES.values())
@subset_option("--instance", "names", list(FILES))
def main(data, names):
    """Run the experiment, and print and return its results."""
    if data:
        table = ms.sweep({name: data / FILES[name] for name in names}, level=[0, 4, 6, 8])
    else:
        table = ms.sweep({f"like {name}": stand_in(name) for name in names}, level=[0, 4, 6])
    print(table)
    return table


if __name__ == "__main__":
    main()
