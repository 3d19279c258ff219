"""Bounds on the maximum cut of G11, by the level and the depth of ordered subsets.

DATA holds maxcut/G11.txt, from the Gset collection of C. Helmberg, F. Rendl, S. Benson, Y. Ye and
X. Zhang. There is a copy in the GitHub repository wangjie212/ManiSDP-matlab, under data/Gset.
"""

import click
from thesis_common import out_option, torus, with_data

import momentsos as ms

FILE = "maxcut/G11.txt"


@click.command(help=__doc__)
@with_data(FILE)
@out_option
def main(data, out):
    """Run the experiment, and print and return its results."""
    if data:
        table = ms.sweep({"G11": data / FILE}, level=[0, 3, 4, 5, 6, 8], depth=[1, 2, 3])
    else:
        table = ms.sweep({"torus": torus(8, 6)}, level=[0, 3, 4], depth=[1, 2])
    print(table)
    table.plot("level").savefig(out / "g11.png")
    return table


if __name__ == "__main__":
    main()
