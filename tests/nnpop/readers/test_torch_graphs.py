"""Modules as users write them, against PyTorch itself, directly and through both exporters."""

import numpy as np
import pytest
from marks import slow

import momentsos as ms
import nnpop

torch = pytest.importorskip("torch")
nn, functional = torch.nn, torch.nn.functional
torch.manual_seed(0)
pytestmark = pytest.mark.filterwarnings("ignore")

VECTOR = (1, 6)
IMAGE = (1, 2, 4, 4)


class Module(nn.Module):
    """A function of some layers and the inputs."""

    def __init__(self, function, **layers):
        super().__init__()
        self.function = function
        self.layers = nn.ModuleDict(layers)

    def forward(self, *inputs):
        return self.function(*self.layers.values(), *inputs)


def after_a_layer(function):
    return Module(lambda layer, x: function(layer(x)), first=nn.Linear(6, 6)), VECTOR


def residual(first, second, head, x):
    out = second(functional.relu(first(x), inplace=True))
    out += x
    return head(functional.adaptive_avg_pool2d(out.relu_(), 1).flatten(1))


def padded(**options):
    return nn.Conv2d(2, 2, **({"kernel_size": 3, "padding": 1} | options))


FUNCTIONS = {
    "clamp": lambda z: z.clamp(0.5, 0.75),
    "clamp below": lambda z: z.clamp(min=0),
    "clamp of a clamp": lambda z: functional.hardtanh(z).clamp(0.5, 2.0) + z.relu().clamp(max=0.5),
    "clamp by signals": lambda z: z.clamp(-z.abs() / 2, z * z),
    "maximum with 0": lambda z: torch.maximum(z, torch.zeros_like(z)),
    "abs": torch.abs,
    "skip": lambda z: z + z.relu(),
    "maxmin": lambda z: torch.cat([torch.max(*z.chunk(2, 1)), torch.min(*z.chunk(2, 1))], 1),
    "groupsort": lambda z: z.view(1, 2, 3).sort(-1).values.flatten(1),
    "maxout": lambda z: z.view(1, 2, 3).amax(2) - z.view(1, 2, 3).amin(2) * z.topk(2).values,
    "split": lambda z: torch.cat([*z.split([1, 2, 3], 1)[::-1], torch.ones(1, 1)], 1),
    "dueling": lambda z: z[:, :1].expand(-1, 5) + z[:, 1:] - z[:, 1:].mean(1, keepdim=True),
    "glu": functional.glu,
    "outer product": lambda z: z.T @ z,
    "quotients": lambda z: z / (1 + z * z) + 2 / (3 + z.sin()),
    "powers": lambda z: z**5 + (z.cos() + 2) ** -2,
    "gates by hand": lambda z: z * torch.sigmoid(1.702 * z) + z * (1 + torch.erf(z / 2**0.5)),
}
ACTIVATIONS = [
    *(nn.ReLU6(), nn.LeakyReLU(-0.5), nn.PReLU(6), nn.Hardtanh(-0.3, 0.7), nn.Hardsigmoid()),
    *(nn.Hardswish(), nn.ELU(0.7), nn.SELU(), nn.CELU(0.7), nn.Softplus(3), nn.GELU()),
    *(nn.GELU("tanh"), nn.SiLU(), nn.Mish(), nn.Tanh(), nn.Sigmoid(), nn.LogSigmoid()),
]
nn.init.normal_(ACTIVATIONS[2].weight)
MODULES = {
    **{name: after_a_layer(function) for name, function in FUNCTIONS.items()},
    **{repr(each): (nn.Sequential(nn.Linear(6, 6), each), VECTOR) for each in ACTIVATIONS},
    "residual": (Module(residual, a=padded(), b=padded(), c=nn.Linear(2, 3)), IMAGE),
    "excitation": (Module(lambda x: x * x.mean((2, 3), keepdim=True).sigmoid()), IMAGE),
    "circular": (padded(padding_mode="circular"), IMAGE),
    "replicate": (padded(padding_mode="replicate"), IMAGE),
    "same, dilated": (padded(kernel_size=(2, 3), padding="same", dilation=(3, 2)), IMAGE),
    "gru": (Module(lambda cell, x: cell(x, cell(x)), a=nn.GRUCell(6, 2)), VECTOR),
    "lstm": (Module(lambda cell, x: cell(x, cell(x)), a=nn.LSTMCell(6, 2)), VECTOR),
    "two in, two out": (
        Module(lambda a, x, u: (a(torch.cat([x, u], 1)).relu(), u - x[:, :2]), a=nn.Linear(8, 3)),
        VECTOR,
        (1, 2),
    ),
}


def flat(tensors):
    tensors = tensors if isinstance(tensors, tuple | list) else [tensors]
    return np.concatenate([tensor.detach().numpy().ravel() for tensor in tensors])


def assert_agrees(network, module, shapes):
    for size in 0.1, 1, 4:
        inputs = [size * torch.randn(shape) for shape in shapes]
        expected = flat(module(*inputs))
        tolerance = 1e-5 * (1 + np.abs(expected).max())
        np.testing.assert_allclose(network(flat(inputs)), expected, atol=tolerance)
        np.testing.assert_allclose(network.replay(flat(inputs)), expected, atol=tolerance)


@pytest.mark.parametrize("name", MODULES)
def test_a_module_is_read_as_it_computes(name):
    module, *shapes = MODULES[name]
    assert_agrees(nnpop.from_torch(module, tuple(map(torch.zeros, shapes))), module, shapes)


@pytest.mark.parametrize("exporter", ["opset 13", *slow("opset 20", "dynamo")])
@pytest.mark.parametrize("name", MODULES)
def test_an_exported_file_is_read_as_the_module_computes(tmp_path, name, exporter):
    module, *shapes = MODULES[name]
    if exporter == "dynamo":
        pytest.importorskip("onnxscript")
        options = {"dynamo": True, "verbose": False}
    else:
        options = {"dynamo": False, "opset_version": int(exporter[-2:])}
    path = tmp_path / "model.onnx"
    torch.onnx.export(module.eval(), tuple(map(torch.zeros, shapes)), path, **options)
    if name == "same, dilated" and exporter != "dynamo":
        with pytest.raises(ms.InputError, match="runtimes disagree"):
            nnpop.load(path)
    else:
        assert_agrees(nnpop.load(path), module, shapes)


@pytest.mark.parametrize("is_in_place", [False, True])
def test_the_mean_slope_of_a_random_relu_stays_a_double(is_in_place):
    network = nnpop.from_torch(nn.RReLU(0.1, 0.3, is_in_place), np.zeros(1))
    assert network([-1]) == -(0.1 + 0.3) / 2


@pytest.mark.parametrize(
    ("name", "least", "most"),
    [("clamp", 0.5, 0.75), ("clamp below", 0, 1), ("abs", 0, 2), ("skip", -2, 2)],
)
def test_kinks_give_exact_ranges_and_verdicts(tmp_path, name, least, most):
    module = Module(FUNCTIONS[name])
    lower, upper = nnpop.neuron_bounds(module, nnpop.Box([-2], [1]), "optimized")[-1]
    assert lower[0] <= least
    assert upper[0] >= most
    prop = tmp_path / "p.vnnlib"
    for gap, verdict in (0.01, "unsat"), (-0.01, "sat"):
        for unsafe in f"(> Y_0 {most + gap})", f"(not (>= Y_0 {least - gap}))":
            prop.write_text(
                "(declare-const X_0 Real) (declare-const Y_0 Real)"
                f"(assert (<= -2 X_0 1)) (assert {unsafe})"
            )
            assert nnpop.verify(module, prop).verdict == verdict


@pytest.mark.parametrize(
    ("layer", "message"),
    [
        (nn.ConvTranspose2d(2, 2, 2), r"\(ConvTranspose2d\), as ConvTranspose: .* not supported"),
        (nn.InstanceNorm2d(2), r"\(InstanceNorm2d\).*Supported are Linear"),
        (nn.BatchNorm2d(2, track_running_stats=False), r"\(BatchNorm2d\).*training mode"),
        (Module(lambda x: torch.where(x > 0, x, x / 2)), r"\(Module\), as Where"),
        (Module(lambda x: torch.where(x == 0, x, x / 2)), r"\(Module\), as Equal"),
        (Module(torch.lgamma), r"\(Module\): aten::lgamma is not supported"),
    ],
)
def test_a_refusal_names_the_layer(layer, message):
    module = Module(lambda block, x: block(x), block=nn.Sequential(nn.ReLU(), layer))
    with pytest.raises(ms.InputError, match=rf"layers\.block\.1 {message}"):
        nnpop.from_torch(module, torch.zeros(IMAGE))


def test_a_stale_view_is_noticed_where_it_is_padded():
    def function(x):
        x = x.relu()
        view = x.view(1, 1, 6)
        x.clamp_(max=6000)
        return functional.pad(view, (1, 1), mode="circular")

    with pytest.raises(ms.InputError, match="in place on a view"):
        nnpop.from_torch(Module(function), torch.zeros(VECTOR))
