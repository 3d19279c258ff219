"""Bound propagation beside auto_LiRPA's CROWN and alpha-CROWN, on one core and in one run.

python benchmarks/lirpa.py DATA AUTO_LIRPA [--only NAME ...] [--skip METHOD ...] [--samples N]

DATA holds the folders trained/ and vnncomp-graphs/, and AUTO_LIRPA is a checkout of the peer. Each
cell has the mean over the samples of the least lead of the label, the number of samples with a
positive one, and the processor seconds. The peer takes all samples as one batch, in single
precision and with no account of rounding. Its time leaves out tracing the model.
"""

import argparse
import sys
import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
from onnx import helper, numpy_helper
from threadpoolctl import threadpool_limits
from torch.nn import functional

import nnpop
from nnpop.formulations.classification import leads
from nnpop.model.affine import Affine

DIGITS = {"cnn_avg": 0.02, "cnn_max": 0.01, "resnet": 0.02, "mlp4": 0.02, "mlp3_tanh": 0.02}
DIGITS |= dict.fromkeys(["gelu", "silu", "relu6", "prelu"], 0.02)
PROPERTIES = {
    "resnet_2b": "cifar10_resnet/vnnlib/2b_prop_4_eps_0.008.vnnlib",
    "resnet_4b": "cifar10_resnet/vnnlib/4b_prop_3_eps_0.004.vnnlib",
    "resnet_3b2": "sri_resnet_a/vnnlib/cifar10_spec_idx_7486_eps_0.00350.vnnlib",
}
REPEATED_BELOW = 3.0
"""A run of fewer seconds is made twice, so that neither side pays for its first call."""


@dataclass(frozen=True)
class Case:
    file: Path
    centers: np.ndarray
    radius: Any
    """One number, or one for each input."""
    labels: np.ndarray


def case_named(name: str, data: Path, samples: int) -> Case:
    if name in PROPERTIES:
        path = data / "vnncomp-graphs" / PROPERTIES[name]
        (file,) = path.parents[1].glob(f"onnx/{name}*")
        (region,) = nnpop.read_property(path).regions
        label = region.clauses[0].weights[0].argmax()
        return Case(file, region.domain.center[None], region.domain.radii, np.array([label]))
    is_cifar = name == "cifar_mid"
    points = np.load(data / "trained" / ("cifar_mid_test.npz" if is_cifar else "digits_test.npz"))
    x, y = points["x"][:samples], points["y"][:samples]
    radius = 1 / 255 if is_cifar else DIGITS[name]
    return Case(data / "trained" / f"{name}.onnx", x.reshape(len(x), -1).astype(float), radius, y)


class Interpreted(torch.nn.Module):
    """An ONNX model of the few operators that these networks have."""

    def __init__(self, file: Path) -> None:
        super().__init__()
        self.graph = onnx.load(file).graph
        arrays = {each.name: numpy_helper.to_array(each) for each in self.graph.initializer}
        for node in self.graph.node:
            if node.op_type == "Constant":
                arrays[node.output[0]] = numpy_helper.to_array(node.attribute[0].t)
        self.names = list(arrays)
        tensors = (torch.tensor(array, dtype=torch.float32) for array in arrays.values())
        self.constants = torch.nn.ParameterList(map(torch.nn.Parameter, tensors))
        self.requires_grad_(False)
        (self.entry,) = (each for each in self.graph.input if each.name not in arrays)
        self.shape = [axis.dim_value for axis in self.entry.type.tensor_type.shape.dim[1:]]

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        values = dict(zip(self.names, self.constants, strict=True)) | {self.entry.name: x}
        for node in self.graph.node:
            if node.op_type != "Constant":
                options = {each.name: helper.get_attribute_value(each) for each in node.attribute}
                operands = [values[name] for name in node.input]
                values[node.output[0]] = applied(node.op_type, operands, options)
        return values[self.graph.output[0].name]


def applied(kind: str, operands: list[torch.Tensor], options: dict[str, Any]) -> torch.Tensor:
    x, *others = operands
    match kind:
        case "Conv":
            return functional.conv2d(
                *operands, stride=options["strides"], padding=options["pads"][:2]
            )
        case "Gemm":
            assert options["transB"]
            return functional.linear(*operands)
        case "MaxPool" | "AveragePool":
            pool = functional.max_pool2d if kind == "MaxPool" else functional.avg_pool2d
            return pool(x, options["kernel_shape"], options["strides"])
        case "Reshape" | "Flatten":
            return x.flatten(1)
        case "Clip":
            return functional.relu(x - others[0]) - functional.relu(x - others[1]) + others[0]
        case "PRelu":
            return functional.relu(x) - others[0] * functional.relu(-x)
    plain = {"Add": torch.add, "Mul": torch.mul, "Relu": torch.relu, "Tanh": torch.tanh}
    return (plain | {"Sigmoid": torch.sigmoid, "Gelu": functional.gelu})[kind](*operands)


def peer(case: Case, method: str) -> Callable[[], np.ndarray]:
    from auto_LiRPA import BoundedModule, BoundedTensor, PerturbationLpNorm

    model = Interpreted(case.file)
    lower, x, upper = (
        torch.tensor(case.centers + side * case.radius, dtype=torch.float32).view(-1, *model.shape)
        for side in (-1, 0, 1)
    )
    rows = np.stack([leads(model(x).shape[1], label) for label in case.labels])
    # Its patches do not go through pooling.
    has_pooling = any(node.op_type.endswith("Pool") for node in model.graph.node)
    options = {"conv_mode": "matrix" if has_pooling else "patches"}
    bounded = BoundedModule(model, x, bound_opts=options)

    def run() -> np.ndarray:
        box = BoundedTensor(x, PerturbationLpNorm(x_L=lower, x_U=upper))
        with torch.set_grad_enabled(method != "CROWN"):
            least, _ = bounded.compute_bounds(
                (box,), C=torch.tensor(rows, dtype=torch.float32), method=method, bound_upper=False
            )
        return least.detach().numpy().min(axis=1)

    return run


def propagated(case: Case, method: str) -> Callable[[], np.ndarray]:
    network = nnpop.load(case.file)

    def margin(center: np.ndarray, label: int) -> float:
        rows = network.followed_by(Affine.of(leads(network.sizes[-1], label)))
        box = nnpop.Box(center - case.radius, center + case.radius)
        return nnpop.neuron_bounds(rows, box, method)[-1][0].min()

    return lambda: np.array(list(map(margin, case.centers, case.labels)))


def certified(case: Case, _: str) -> Callable[[], np.ndarray]:
    """The whole of `certify`, which attacks and goes on where the first bound is negative."""
    if np.ndim(case.radius):
        raise NotImplementedError("a box")
    network = nnpop.load(case.file)
    certify = nnpop.certify  # its modules load now, as the peer's have

    def run() -> np.ndarray:
        found = certify(network, case.centers, case.labels, "inf", case.radius, time_limit=10)
        return np.array([sample.margin for sample in found.samples], dtype=float)

    return run


METHODS = {
    "certify": certified,
    "crown": propagated,
    "CROWN": peer,
    "optimized": propagated,
    "alpha-CROWN": peer,
}


def cell(case: Case, method: str) -> str:
    try:
        run = METHODS[method](case, method)
        for _ in range(2):
            start = time.process_time()
            margins = run()
            if (seconds := time.process_time() - start) > REPEATED_BELOW:
                break
    except (NotImplementedError, AssertionError, RuntimeError) as error:
        return f"({str(error).partition(chr(10))[0][:24] or type(error).__name__})"
    return f"{np.nanmean(margins):.4f} ({(margins > 0).sum()}) {seconds:.3f} s"


def main() -> None:
    names = ["cifar_mid", *PROPERTIES, *DIGITS]
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("peer")
    parser.add_argument("--only", nargs="+", choices=names, default=names)
    parser.add_argument("--skip", nargs="+", choices=METHODS, default=[])
    parser.add_argument("--samples", type=int, default=1)
    arguments = parser.parse_args()
    sys.path.insert(0, arguments.peer)
    warnings.simplefilter("ignore")
    torch.set_num_threads(1)
    methods = [method for method in METHODS if method not in arguments.skip]
    print("| Network |", " | ".join(methods), "|\n|" + " --- |" * (len(methods) + 1))
    for name in arguments.only:
        case = case_named(name, arguments.data, arguments.samples)
        with threadpool_limits(1):
            cells = [cell(case, method) for method in methods]
        print(f"| {name} |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
