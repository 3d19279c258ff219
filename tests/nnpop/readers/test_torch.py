import pickle

import numpy as np
import pytest
from scipy import special

import momentsos as ms
from nnpop import Relu
from nnpop.readers import from_state_dict, from_torch, load

torch = pytest.importorskip("torch")
nn, functional = torch.nn, torch.nn.functional


class Classifier(nn.Module):
    def __init__(self):
        super().__init__()
        torch.manual_seed(0)
        self.convolution = nn.Conv2d(1, 3, 3, bias=False)
        self.normalisation = nn.BatchNorm2d(3)
        self.dropout = nn.Dropout()
        self.hidden, self.last = nn.Linear(12, 40), nn.Linear(40, 4, bias=False)
        for values in self.normalisation.state_dict().values():
            values.copy_(torch.rand(values.shape) + 0.5)

    def forward(self, x):
        x = functional.pad((x - 0.1307) / 0.3081, (1, 1, 1, 1), value=0.3)
        x = functional.leaky_relu(self.normalisation(self.convolution(x)), 0.1)
        x = functional.avg_pool2d(functional.max_pool2d(x, 2), 3, 2, 1)
        x = self.dropout(torch.tanh(self.hidden(x.view(x.size(0), -1))))
        return functional.log_softmax(self.last(x), dim=1)


class Calling(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, x):
        return self.function(x)


def assert_agrees(network, module, shape, tolerance, dtype=torch.float32):
    point = torch.as_tensor(np.random.default_rng(1).normal(size=shape), dtype=dtype)
    found = network(point.numpy().ravel())
    found = special.log_softmax(found) if network.notes else found
    assert found == pytest.approx(module.eval()(point).detach().numpy().ravel(), abs=tolerance)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("dynamo", [True, False])
def test_files_of_both_exporters(tmp_path, dynamo):
    if dynamo:
        pytest.importorskip("onnxscript")
    module, path = Classifier().eval(), tmp_path / "model.onnx"
    batch = {"dynamic_shapes": ({0: "batch"},)} if dynamo else {"dynamic_axes": {"x": {0: "batch"}}}
    example = (torch.zeros(2, 1, 8, 8),)
    torch.onnx.export(
        module, example, path, input_names=["x"], dynamo=dynamo, verbose=False, **batch
    )
    assert (tmp_path / "model.onnx.data").exists() == dynamo
    assert_agrees(load(path), module, (1, 1, 8, 8), 1e-5)


def test_a_module_is_read_in_eval_mode_and_left_alone():
    module = Classifier()
    before = {name: values.clone() for name, values in module.state_dict().items()}
    network = from_torch(module, torch.zeros(1, 1, 8, 8))
    assert all(part.training for part in module.modules())
    assert all(before[name].equal(values) for name, values in module.state_dict().items())
    assert "logits" in network.notes[0]
    assert_agrees(network, module, (1, 1, 8, 8), 1e-5)


def test_float64_modules_stay_exact():
    module = Classifier().double()
    network = from_torch(module, np.zeros((1, 1, 8, 8)))
    assert Relu(0.1) in network.activations
    assert_agrees(network, module, (1, 1, 8, 8), 1e-14, torch.float64)


def test_batch_normalisation_is_not_folded_in_float32():
    parts = Classifier()
    parts.normalisation.eps = 0.125
    module = nn.Sequential(parts.convolution, parts.normalisation)
    network = from_torch(module, torch.zeros(1, 1, 4, 4))
    assert_agrees(network, module.double(), (1, 1, 4, 4), 1e-14, torch.float64)


def test_pruned_modules():
    from torch.nn.utils import prune

    module = prune.l1_unstructured(nn.Linear(4, 3), "weight", 0.5)
    assert_agrees(from_torch(module, torch.zeros(4)), module, (4,), 1e-6)


@pytest.mark.parametrize(
    "wrap",
    [
        nn.utils.spectral_norm,
        nn.utils.parametrizations.spectral_norm,
        nn.utils.parametrizations.weight_norm,
    ],
)
def test_parametrized_weights_are_taken_as_computed(wrap):
    torch.manual_seed(0)
    module = nn.Sequential(wrap(nn.Linear(4, 3)), nn.ReLU())
    network, point = from_torch(module, torch.zeros(4)), torch.arange(4.0)
    assert "Parametrized" in network.notes[0]
    assert network(point) == pytest.approx(module.eval()(point).detach().numpy(), rel=1e-5)


@pytest.mark.parametrize(
    "function",
    [
        lambda x: x.relu() if x.shape[1] == 2 else x,
        lambda x: x.permute(0, 2, 3, 1).reshape(-1, 2)[1:].sigmoid(),
        lambda x: x.flatten(1).unflatten(1, (4, 8)).tanh(),
        lambda x: 1 - functional.adaptive_avg_pool2d(x, 1).flatten(1),
        lambda x: functional.avg_pool2d(x, 3, 2, 1, ceil_mode=True),
        lambda x: functional.max_pool2d(x, 3, 2, ceil_mode=True).mean((2, 3)),
        lambda x: functional.pad(x, (1, 0, 2, 1), mode="reflect").relu_(),
    ],
)
def test_functional_calls(function):
    module = Calling(function)
    assert_agrees(from_torch(module, torch.zeros(1, 2, 4, 4)), module, (1, 2, 4, 4), 1e-6)


def doubled_through_a_view(x):
    x = x.relu()
    x.view(-1).mul_(2)
    return x


@pytest.mark.parametrize(
    ("module", "message"),
    [
        ({}, "not dict"),
        (nn.Linear(5, 2), "fails on the example"),
        (nn.Sequential(nn.ReLU(), nn.LayerNorm(3)), r"1 \(LayerNorm\).*Supported are Linear"),
        (Calling(lambda x: x.relu() if x.sum() < 100 else -x), "depend on the input's values"),
        (Calling(functional.dropout), "training mode"),
        (Calling(doubled_through_a_view), "in place on a view"),
    ],
)
def test_what_is_unsupported_is_named(module, message):
    with pytest.raises(ms.InputError, match=message):
        from_torch(module, torch.ones(1, 3))


def stale_view(h):
    view = h.view(-1)
    h.mul_(1.0001)
    return view


def changed_by(change):
    def function(h):
        change(h)
        return h

    return function


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (changed_by(lambda h: h.view(-1).clamp_(max=6000)), "in place on a view"),
        (changed_by(lambda h: h[:, :2].mul_(1.0001)), "in place on a view"),
        (changed_by(lambda h: h.detach().clamp_(max=6000)), "in place on a view"),
        (stale_view, "in place on a view"),
        (changed_by(lambda h: h.data.clamp_(max=6000)), r"uses \.data"),
        (lambda h: h * (h.data < 6000), r"uses \.data"),
        (lambda h: h * float(h.detach().numpy().max() < 6000), "input's values"),
        (lambda h: h - h.max().clamp(min=6000).item() + 6000, "input's values"),
        (lambda h: h * torch.tensor([1.0] * 4).mul_(1.0001), "stored tensor"),
        (lambda h: h.half().float(), "cast to torch.float16"),
        (lambda h: h.view(2, 2).softmax(1), "2 of the 4 values"),
        (lambda h: functional.avg_pool2d(h.view(1, 2, 2), 2, divisor_override=5), "divisor"),
    ],
)
def test_steps_that_an_export_loses_are_refused_even_where_no_probe_shows_them(function, message):
    with pytest.raises(ms.InputError, match=message):
        from_torch(nn.Sequential(nn.ReLU(), Calling(function)), torch.zeros(1, 4))


@pytest.mark.parametrize(
    "function",
    [
        lambda x: x.relu().view(-1).mul_(2).view(1, 4).add_(1),
        lambda x: x.view(x.data.size(0), -1).double().relu().float(),
        lambda x: x * torch.full((4,), 0.1).half().float(),
        lambda x: x * torch.full((4,), 0.1).bfloat16().float(),
    ],
)
def test_harmless_writes_and_casts_are_read(function):
    module = Calling(function)
    assert_agrees(from_torch(module, torch.zeros(1, 4)), module, (1, 4), 1e-6)


def test_a_module_replays_bit_for_bit_after_pickling():
    module = nn.Sequential(Classifier(), Calling(lambda x: x)).eval()
    source = pickle.loads(pickle.dumps(from_torch(module, torch.zeros(1, 1, 8, 8)))).source
    points = np.random.default_rng(0).normal(size=(3, 64))
    with torch.no_grad():
        expected = [module(torch.tensor(row).float().view(1, 1, 8, 8))[0] for row in points]
    assert (source.shape, source.dtype) == ((1, 1, 8, 8), np.float32)
    np.testing.assert_array_equal(source.replay(points), expected)


def test_state_dicts_of_tensors():
    torch.manual_seed(0)
    layers = nn.ModuleDict(
        {name: nn.Linear(3, 3, name not in "AB") for name in ("U", "A", "B", "Wout")}
    )
    model, point = from_state_dict(dict(layers.named_parameters()), 0.5), torch.ones(3)
    z = torch.as_tensor(model.fixed_point(point), dtype=torch.float32)
    feedback = 0.5 * z - layers.A(z) @ layers.A.weight + layers.B(z) - z @ layers.B.weight
    assert torch.allclose(z, (feedback + layers.U(point)).relu(), atol=1e-6)
