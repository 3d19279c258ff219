"""Random ONNX graphs with branches, against ONNX Runtime."""

import numpy as np
import onnx
import pytest
from marks import slow
from onnx_models import assert_agrees_with_runtime, chain, step

import nnpop

SHAPE = [1, 2, 4]


def random_steps(rng, number, a, b):
    """Some that keep the shape, on the values a and b. The first gives the value of that number."""

    def floats(*shape):
        return rng.choice([-1, -0.5, 0, 0.3, 1, 2], shape).astype(np.float32)

    made = f"v{number}"
    binary = "Add", "Sub", "Max", "Min", "Mean", "Mul"
    unary = "Relu", "Relu", "Neg", "Abs", "Tanh", "Sigmoid", "Softplus", "HardSwish", "Elu"
    reduction = str(rng.choice(["ReduceMax", "ReduceMin", "ReduceMean", "ReduceSum"]))
    mode = str(rng.choice(["constant", "reflect", "edge", "wrap"]))
    choices = [
        *([step(name, a, b)] for name in binary),
        *([step(name, a, floats(*SHAPE[rng.integers(4) :]))] for name in binary if name != "Mean"),
        *([step(name, a)] for name in unary),
        [step("Clip", a, floats(), floats())],
        [step("LeakyRelu", a, alpha=float(floats()))],
        [step("PRelu", a, floats(2, 1))],
        [step("MatMul", a, floats(4, 4))],
        [step("Conv", a, floats(2, 2, 3), floats(2), pads=[1, 1])],
        [step("MaxPool", a, kernel_shape=[3], pads=[1, 1])],
        [step("AveragePool", a, kernel_shape=[2], pads=[1, 0], count_include_pad=number % 2)],
        [step("Sigmoid", a), step("Mul", made, b)],
        [step(reduction, a, [rng.integers(1, 3)]), step("Sub", b, made)],
        [step("Concat", a, b, axis=2), step("Gather", rng.integers(8, size=4), axis=2)],
        [step("Pad", a, [0, 0, 2, 0, 0, 0], floats(), mode=mode), step("Slice", [0], [4], [2])],
    ]
    return choices[rng.integers(len(choices))]


@pytest.mark.parametrize("seeds", [range(40), *slow(range(40, 500))], ids=["few", "many"])
def test_random_graphs_agree_with_onnx_runtime(tmp_path, seeds):
    for seed in seeds:
        rng = np.random.default_rng(seed)
        names = ["x"]
        steps = []
        for _ in range(rng.integers(2, 9)):
            operands = rng.permutation([names[-1], rng.choice(names)]).tolist()
            steps += random_steps(rng, len(steps), *operands)
            names.append(f"v{len(steps) - 1}")
        path = tmp_path / f"{seed}.onnx"
        onnx.save(chain(SHAPE, *steps), path)
        network = nnpop.load(path)
        assert_agrees_with_runtime(network, path)
        assert (network - nnpop.load(path)).sizes == (8, 8), seed
