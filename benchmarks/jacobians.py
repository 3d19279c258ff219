"""Local Lipschitz constants in the l-inf norm, beside auto_LiRPA's bounds on the Jacobian.

    python benchmarks/jacobians.py DATA NETWORK... --peer PATH_TO_AUTO_LIRPA

DATA holds samples, and each NETWORK is a chain of dense layers with ReLU or tanh. The peer runs
first, and we then get its time for a point, and each of `--seconds`. Times are the process's CPU
seconds, so use one thread. The peer takes one point and one output at a time, as its Jacobian
bounds come out equal for all points of a batch. Its mode `optimized`, which is its default, tunes
the bounds on the neurons, and `plain` does not.
"""

import argparse
import sys
import time
import warnings
from pathlib import Path

import numpy as np

import nnpop


def torch_module(network, outputs):
    """The same chain in PyTorch, with these outputs, in single precision as the peer is used."""
    import torch

    weights = [*network.weights[:-1], network.weights[-1][outputs]]
    biases = [*network.biases[:-1], network.biases[-1][outputs]]
    modules = []
    for number, (weight, bias) in enumerate(zip(weights, biases, strict=True)):
        if number:
            kind = network.activations[number - 1].kind
            modules.append({"relu": torch.nn.ReLU, "tanh": torch.nn.Tanh}[kind]())
        layer = torch.nn.Linear(*weight.shape[::-1])
        layer.weight.data = torch.tensor(weight, dtype=torch.float32)
        layer.bias.data = torch.tensor(bias, dtype=torch.float32)
        modules.append(layer)
    return torch.nn.Sequential(*modules)


def peer_constants(network, points, radius, *, is_optimized):
    """The peer's bound for each point, and the seconds that it took after tracing the models."""
    import torch
    from auto_LiRPA import BoundedModule, BoundedTensor, PerturbationLpNorm
    from auto_LiRPA.jacobian import GradNorm, JacobianOP

    class GradientNorm(torch.nn.Module):
        def __init__(self, output):
            super().__init__()
            self.model = torch_module(network, [output])
            self.norm = GradNorm(norm=1)

        def forward(self, x):
            return self.norm(JacobianOP.apply(self.model(x), x))

    def bound(module, center):
        ball = BoundedTensor(center, PerturbationLpNorm(norm=np.inf, eps=radius))
        with torch.set_grad_enabled(is_optimized):
            _, upper = module.compute_jacobian_bounds((ball,), is_optimized, bound_lower=False)
        return upper.item()

    x = torch.tensor(points, dtype=torch.float32)
    modules = [BoundedModule(GradientNorm(k), (x[:1],)) for k in range(network.sizes[-1])]
    start = time.process_time()
    found = [max(bound(module, center) for module in modules) for center in x.split(1)]
    return np.array(found), time.process_time() - start


def our_constants(network, points, radius, seconds):
    """Our bounds and witnesses, and the seconds that they took."""
    start = time.process_time()
    result = nnpop.local_lipschitz(network, points, "inf", radius, time_limit=seconds)
    bounds, values = np.array([(each.bound, each.value) for each in result.samples]).T
    return bounds, values, time.process_time() - start


def compare(path, points, arguments):
    """Print the rows of one network."""
    network = nnpop.load(path)
    peers = {}
    for mode in arguments.modes if arguments.peer else []:
        is_optimized = mode == "optimized"
        peers[mode] = peer_constants(network, points, arguments.radius, is_optimized=is_optimized)
    limits = [(f"as long as {mode}", spent / len(points)) for mode, (_, spent) in peers.items()]
    limits += [(f"{seconds} s", seconds) for seconds in arguments.seconds]
    ours = {name: our_constants(network, points, arguments.radius, each) for name, each in limits}
    best = np.max([values for _, values, _ in ours.values()], axis=0)

    def show(method, bounds, values, spent, looser):
        gaps = 100 * (bounds / values - 1)
        cells = [Path(path).stem, method, f"{spent / len(points):.3f}"]
        print(
            "|", " | ".join([*cells, f"{np.median(gaps):.2f}%", f"{gaps.max():.1f}%", looser]), "|"
        )

    for mode, (bounds, spent) in peers.items():
        show(f"auto_LiRPA, {mode}", bounds, best, spent, "")
    for name, (bounds, values, spent) in ours.items():
        # The peer's single precision is not rounded outward.
        counts = [np.sum(bounds > theirs * (1 + 1e-5)) for theirs, _ in peers.values()]
        show(f"nnpop, {name}", bounds, values, spent, " / ".join(map(str, counts)))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("networks", nargs="+")
    parser.add_argument("--peer", help="The folder that holds the package auto_LiRPA.")
    parser.add_argument("--modes", nargs="+", default=["plain", "optimized"])
    parser.add_argument("--points", type=int, default=100)
    parser.add_argument("--radius", type=float, default=0.01)
    parser.add_argument("--seconds", type=float, nargs="*", default=[0.3])
    arguments = parser.parse_args()
    if arguments.peer:
        sys.path.insert(0, arguments.peer)
        warnings.simplefilter("ignore")
    points = nnpop.read_samples(arguments.data)[0][: arguments.points]
    print("| Network | Method | Seconds a point | Median gap | Largest gap | Looser than peer |")
    print("| --- " * 6 + "|")
    for path in arguments.networks:
        compare(path, points, arguments)


if __name__ == "__main__":
    main()
