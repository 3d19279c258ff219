"""`certify` on l2 balls, with the networks and images of SDP-CROWN. Prints a Markdown table.

python benchmarks/l2_balls.py --data FOLDER [--out FOLDER] [--images 0:200] [--only REGEX]

With --out, verdicts go into a journal. A later run, on any slice of the images, repeats none.
"""

import re
import statistics
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import click
import numpy as np
from robustness import echo_row

import nnpop


@dataclass(frozen=True)
class Case:
    """A row of Table 1 in Chiu, Chen, Zhang and Zhang (2025), with SDP-CROWN's time and share."""

    network: str
    images: str
    radius: float
    clip: tuple[int, int] | None
    seconds: float
    published: float


CASES = [
    Case("mnist_mlp", "mnist_200", 1.0, (0, 1), 2.5, 32.5),
    Case("mnist_convsmall", "mnist_200", 0.3, (0, 1), 12, 81.5),
    Case("cifar10_cnn_c", "cifar_200_normalised", 24 / 255 / 0.225, None, 10, 42.5),
]


def run(case: Case, folder: Path, images: slice, **options: object) -> None:
    with np.load(folder / f"{case.images}.npz") as data:
        x, y = data["x"][images], data["y"][images]
    network = nnpop.load(folder / f"{case.network}.onnx")
    result = nnpop.certify(
        network, x, y, 2, case.radius, clip=case.clip, time_limit=case.seconds, **options
    )
    seconds = [sample.seconds for sample in result.samples]
    methods = Counter(sample.method for sample in result.samples if sample.verdict == "robust")
    echo_row(
        case.network,
        len(seconds),
        f"{result.robust / len(seconds):.1%}",
        f"{case.published}%",
        result.falsified,
        result.unknown,
        f"{statistics.mean(seconds):.2f}",
        f"{max(seconds):.1f} of {case.seconds}",
        ", ".join(f"`{method}` {count}" for method, count in methods.most_common()),
    )


@click.command()
@click.option("--data", required=True, type=click.Path(exists=True, path_type=Path))
@click.option("--out", type=click.Path(path_type=Path), help="A folder for the journals.")
@click.option("--images", default="0:200", metavar="START:STOP")
@click.option("--only", default="", metavar="REGEX", help="Just the networks whose names match.")
@click.option("--method", default="auto")
@click.option("--workers", type=int)
def main(data: Path, out: Path | None, images: str, only: str, **options: object) -> None:
    if not re.fullmatch(r"\d+:\d+", images):
        raise click.BadParameter("give START:STOP, such as 0:50", param_hint="--images")
    chosen = slice(*map(int, images.split(":")))
    shares = "Proved", "SDP-CROWN, of 200", "Falsified", "Unknown"
    echo_row("Network", "Images", *shares, "Mean seconds", "Most seconds", "Proved by")
    echo_row(*["---"] * 9)
    for case in CASES:
        if re.search(only, case.network):
            run(case, data / "sdpcrown", chosen, out=out and out / case.network, **options)


if __name__ == "__main__":
    main()
