"""Networks as they are read, beside ONNX Runtime on their files. Prints a Markdown table.

python benchmarks/reading.py --data FOLDER

Each model of `trained/` is also built as a PyTorch module from the file's weights, and that is read
by `from_torch` and from the files of both of PyTorch's exporters. An error is the largest over the
inputs, as a share of the largest output.
"""

import itertools
import re
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import click
import numpy as np
import onnx
import onnxruntime
import torch
from scipy import special
from torch import nn

import momentsos as ms
import nnpop

POINTS = 10


class Wired(nn.Module):
    """Layers, and a function of an input and of them."""

    def __init__(self, function: Callable, **layers: nn.Module) -> None:
        super().__init__()
        self.function = function
        self.layers = nn.ModuleDict(layers)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return self.function(x, **self.layers)


def max_min(x: torch.Tensor) -> torch.Tensor:
    first, second = x.chunk(2, dim=1)
    return torch.cat([torch.maximum(first, second), torch.minimum(first, second)], dim=1)


def residual(x, stem, first, second, head):
    h = stem(x).relu()
    return head((h + second(first(h).relu())).relu().flatten(1))


def halves(x, left, right, head):
    return head(torch.cat([left(x[:, :32]).relu(), right(x[:, 32:]).relu()], dim=1))


def mlp(sizes: list[int], activation: Callable[[], nn.Module], *ending: nn.Module) -> nn.Module:
    layers = []
    for inputs, outputs in itertools.pairwise(sizes):
        layers += [nn.Linear(inputs, outputs), activation()]
    return nn.Sequential(*layers[:-1], *ending)


def cnn(pool: nn.Module) -> nn.Module:
    blocks = [(nn.Conv2d(a, b, 3, padding=1), nn.ReLU(), pool) for a, b in ((1, 4), (4, 8))]
    return nn.Sequential(*blocks[0], *blocks[1], nn.Flatten(), nn.Linear(32, 10))


def cifar() -> nn.Module:
    layers = []
    for channels, side in (3, 3), (32, 4), (32, 3), (32, 4):
        layers += [nn.Conv2d(channels, 32, side, stride=side - 2, padding=1), nn.ReLU()]
    return nn.Sequential(*layers, nn.Flatten(), mlp([2048, 100, 10], nn.ReLU))


DIGITS = [64, 32, 32, 10]
MODULES = {
    "cifar_mid": cifar,
    "cnn_avg": lambda: cnn(nn.AvgPool2d(2)),
    "cnn_max": lambda: cnn(nn.MaxPool2d(2)),
    "concat": lambda: Wired(
        halves, left=nn.Linear(32, 16), right=nn.Linear(32, 16), head=nn.Linear(32, 10)
    ),
    "gelu": lambda: mlp(DIGITS, nn.GELU),
    "layernorm": lambda: mlp([64, 32, 10], lambda: nn.Sequential(nn.LayerNorm(32), nn.ReLU())),
    "maxmin": lambda: mlp(DIGITS, partial(Wired, max_min)),
    "mlp3": lambda: mlp([64, 32, 32, 32, 10], nn.ReLU),
    "mlp3_tanh": lambda: mlp([64, 32, 32, 32, 10], nn.Tanh),
    "mlp4": lambda: mlp([64, 64, 64, 64, 64, 10], nn.ReLU),
    "policy": lambda: mlp([2, 16, 16, 1], nn.ReLU, Wired(lambda x: 2 * x.tanh())),
    "prelu": lambda: mlp(DIGITS, partial(nn.PReLU, 32)),
    "relu6": lambda: mlp(DIGITS, nn.ReLU6),
    "resnet": lambda: Wired(
        residual,
        stem=nn.Conv2d(1, 4, 3, padding=1),
        first=nn.Conv2d(4, 4, 3, padding=1),
        second=nn.Conv2d(4, 4, 3, padding=1),
        head=nn.Linear(256, 10),
    ),
    "silu": lambda: mlp(DIGITS, nn.SiLU),
    "softmax": lambda: mlp([64, 32, 10], nn.ReLU, nn.Softmax(dim=1)),
}


def module_of(path: Path) -> nn.Module:
    """The file's nodes take their weights in the order of the module's parameters."""
    graph = onnx.load(path).graph
    stored = {tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in graph.initializer}
    weighted = "Gemm", "Conv", "PRelu", "LayerNormalization"
    names = [name for node in graph.node if node.op_type in weighted for name in node.input[1:]]
    module = MODULES[path.stem]().eval()
    for parameter, name in zip(module.parameters(), names, strict=True):
        parameter.data = torch.tensor(stored[name]).reshape(parameter.shape)
    return module


def exported(module: nn.Module, example: torch.Tensor, dynamo: bool) -> nnpop.Network:
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings():
        warnings.simplefilter("ignore")
        path = Path(folder) / "model.onnx"
        torch.onnx.export(module, (example,), path, dynamo=dynamo, verbose=False)
        return nnpop.load(path)


def cells(read: Callable[[], nnpop.Network], points: np.ndarray, expected: np.ndarray) -> list[str]:
    start = time.process_time()
    try:
        network = read()
    except ms.InputError as error:
        return [f"refused: {str(error).partition('. Supported')[0]}", "", ""]
    seconds = time.process_time() - start
    rows = points.reshape(POINTS, -1)
    found = special.softmax(network(rows), axis=1) if network.drops_last_step else network(rows)
    errors = (abs(each - expected).max() for each in (found, network.replay(rows)))
    return [*(f"{error / abs(expected).max():.0e}" for error in errors), f"{seconds:.2f}"]


def rows_of(path: Path) -> Iterator[list[str]]:
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    session = onnxruntime.InferenceSession(path, options)
    (source,) = session.get_inputs()
    shape = [size if isinstance(size, int) else 1 for size in source.shape]
    points = np.random.default_rng(0).uniform(size=(POINTS, *shape)).astype(np.float32)
    expected = np.array([session.run(None, {source.name: point})[0].ravel() for point in points])
    routes = {"file": partial(nnpop.load, path)}
    if path.parent.name == "trained":
        given = module_of(path), torch.zeros(shape)
        routes["from_torch"] = partial(nnpop.from_torch, *given)
        routes["TorchScript export"] = partial(exported, *given, dynamo=False)
        routes["dynamo export"] = partial(exported, *given, dynamo=True)
    for route, read in routes.items():
        yield [path.stem, route, *cells(read, points, expected)]


@click.command(help=__doc__)
@click.option("--data", type=click.Path(exists=True, path_type=Path), required=True)
@click.option("--only", default="", help="A regular expression that a file's path must match.")
def main(data: Path, only: str) -> None:
    click.echo("| Network | Read by | Error | Error of the replay | CPU seconds |")
    click.echo("| --- " * 5 + "|")
    for folder in "trained", "vnncomp-graphs":
        for path in sorted((data / folder).rglob("*.onnx")):
            for row in rows_of(path) if re.search(only, str(path)) else []:
                click.echo(f"| {' | '.join(row)} |")


if __name__ == "__main__":
    main()
