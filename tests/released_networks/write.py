"""How the files here were made: `python write.py RELEASE`, with that release on the path.

They stand for what users have stored, so they are never written again.
"""

import sys
from pathlib import Path

import numpy as np

import nnpop

HERE = Path(__file__).parent
NETWORKS = [
    "convolution.onnx",
    "normalized.onnx",
    "pooled.onnx",
    "pooled_first.onnx",
    "smooth.onnx",
    "leaky.onnx",
    "mondeq.npz",
]
RADIUS = 1 / 16
SCALING = {"mean": 0.5, "std": 0.25}


def samples(network):
    """Three inputs, with their classes as they are and when they are scaled."""
    x = np.random.default_rng(0).integers(0, 17, (3, network.sizes[0])) / 16
    return x, network(x).argmax(axis=1), network((x - 0.5) / 0.25).argmax(axis=1)


def certify_both(network, out, **options):
    """The two runs whose verdicts the journal holds."""
    x, y, of_scaled = samples(network)
    options |= {"method": "lp", "workers": 1, "out": out}
    plain = {name: value for name, value in options.items() if name != "certificate"}
    return [
        nnpop.certify(network, x, y, "inf", RADIUS, **plain),
        nnpop.certify(network, x, of_scaled, 2, RADIUS / 4, **SCALING, **options),
    ]


def sweep_all(out):
    """A row for each network, and one for its baseline."""
    networks = {name: nnpop.load(HERE / name) for name in NETWORKS}
    return nnpop.sweep(networks, 2, method="lipsdp", workers=1, out=out)


def write(folder):
    for name in NETWORKS:
        network = nnpop.load(HERE / name)
        stem = folder / Path(name).stem
        center = samples(network)[0][0]
        ball = nnpop.Ball(center, RADIUS)
        nnpop.maximum(network, ball, [1, -1], method="sdp", certificate=f"{stem}.maximum.cert")
        path = f"{stem}.lipschitz.cert"
        nnpop.lipschitz(network, 2, domain=ball, method="shor", certificate=path)
        certify_both(network, folder, certificate=f"{stem}.robust.cert")
    sweep_all(folder / "sweep")


if __name__ == "__main__":
    (HERE / sys.argv[1]).mkdir()
    write(HERE / sys.argv[1])
