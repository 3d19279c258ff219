"""PyTorch modules, through an ONNX export in memory."""

import copy
import importlib
import io
import warnings
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from momentsos import InputError
from momentsos.arrays import Floats
from nnpop.model.network import Network
from nnpop.model.source import FinalStep, Shape
from nnpop.readers.guards import failing_as

_OPSET = 19
"""The first with dilated average pooling."""
_PROBE_SIZES = 1.0, 100.0
_FROZEN_NOTE = "Parametrized weights, as of a spectral norm, are taken as PyTorch computes them."


def from_torch(module: Any, example_input: Any) -> Network:
    """What a module computes in eval mode, on inputs shaped as the example. It is not changed.

    The whole example is one input, so give it a batch size of 1.
    """
    with failing_as("from_torch needs PyTorch"):
        torch = importlib.import_module("torch")

    from nnpop.readers.onnx import lower, parse
    from nnpop.readers.torch_watch import require_traceable

    if not isinstance(module, torch.nn.Module):
        raise InputError(f"expected a torch.nn.Module, not {type(module).__name__}")
    with warnings.catch_warnings(record=True) as raised:
        warnings.simplefilter("always")
        with failing_as("the module cannot be copied"):
            module = _copy(torch, module).cpu().eval()
            was_normalised = _freeze_parametrizations(torch, module)
        with failing_as("the module fails on the example input"), torch.no_grad():
            example = _example(torch, module, example_input)
            module(example.clone())
            require_traceable(module, example.clone())
        with failing_as("PyTorch cannot export the module to ONNX"):
            content = _export(torch, module, example)
            traced = torch.jit.trace(module, (example.clone(),), check_trace=False)
            doubles = _python_floats(traced) if example.dtype == torch.float64 else []
            script = _saved(torch, traced)
        # A trace follows only the branches that the example takes. The tracer warns of those, but
        # also of harmless tests of shapes; torch.export tells the two apart.
        if any(issubclass(warning.category, torch.jit.TracerWarning) for warning in raised):
            with failing_as("the module's steps seem to depend on the input's values"):
                torch.export.export(module, (example,))
    network = lower(parse(content), doubles)
    _check_agreement(torch, module, example, network)
    if script is not None:
        network.source = replace(network.source, runner=_Script(script, str(example.dtype)))
    if was_normalised:
        network.source = replace(network.source, remarks=(_FROZEN_NOTE,))
    return network


def output_on_noise(module: Any, shape: Shape) -> Floats | None:
    """The flat output for fixed random numbers of this shape, or None if the module fails."""
    torch = importlib.import_module("torch")
    noise = np.random.default_rng(0).normal(size=shape)
    with suppress(Exception), torch.no_grad():
        module = _copy(torch, module).cpu().eval()
        return np.asarray(module(_example(torch, module, noise)).double().numpy().ravel())
    return None


def _copy(torch: Any, module: Any) -> Any:
    """deepcopy alone refuses computed tensors, such as the weights that pruning leaves."""
    computed = {
        id(value): value.detach().clone()
        for part in module.modules()
        for value in vars(part).values()
        if isinstance(value, torch.Tensor) and not value.is_leaf
    }
    return copy.deepcopy(module, computed)


def _freeze_parametrizations(torch: Any, module: Any) -> bool:
    """Replace each by the weight that it gives, and say whether there was any."""
    utils = torch.nn.utils
    found = False
    for part in list(module.modules()):
        for remove in utils.remove_spectral_norm, utils.remove_weight_norm:
            with suppress(ValueError):
                remove(part)
                found = True
        if utils.parametrize.is_parametrized(part):
            # remove_parametrizations() would alter a class that the caller's module shares.
            weights = {name: getattr(part, name).detach() for name in part.parametrizations}
            part.__class__ = utils.parametrize.type_before_parametrizations(part)
            found = True
            del part.parametrizations
            for name, weight in weights.items():
                part.register_buffer(name, weight)
    return found


def _example(torch: Any, module: Any, given: Any) -> Any:
    """In the module's own precision."""
    if isinstance(given, tuple) and len(given) == 1:
        given = given[0]
    example = torch.as_tensor(given).detach().cpu().clone()
    tensors = *module.parameters(), *module.buffers(), example
    precisions = (tensor.dtype for tensor in tensors if tensor.is_floating_point())
    return example.to(next(precisions, torch.get_default_dtype()))


def _export(torch: Any, module: Any, example: Any) -> bytes:
    # The newer exporter rounds Python numbers to float32 even in a float64 module, and constant
    # folding would merge batch normalisation into the weights, with rounding.
    stream = io.BytesIO()
    options = {"dynamo": False, "do_constant_folding": False, "opset_version": _OPSET}
    torch.onnx.export(module, (example.clone(),), stream, **options)
    return stream.getvalue()


def _python_floats(traced: Any) -> list[float]:
    """Of a float64 module, such as slopes and epsilons: ONNX attributes round them to float32."""
    graph = traced.inlined_graph  # the nodes last only as long as it does
    nodes = graph.findAllNodes("prim::Constant")
    constants = [node.output().toIValue() for node in nodes]
    return [constant for constant in constants if isinstance(constant, float)]


def _saved(torch: Any, traced: Any) -> bytes | None:
    """None for a trace that calls Python, as for an autograd.Function. The export then replays."""
    if traced.inlined_graph.findAllNodes("prim::PythonOp"):
        return None
    stream = io.BytesIO()
    torch.jit.save(traced, stream)
    return stream.getvalue()


class _Script:
    """Runs a module with PyTorch's own kernels. It holds a trace, which can be pickled."""

    def __init__(self, content: bytes, type_name: str) -> None:
        self._content = content
        self._type_name = type_name.removeprefix("torch.")

    def __call__(self, point: NDArray[Any]) -> Any:
        with failing_as("the PyTorch module cannot be run"):
            torch = importlib.import_module("torch")
            tensor = torch.tensor(point.astype(np.float64)).to(getattr(torch, self._type_name))
            with torch.no_grad(), torch.jit.optimized_execution(False):
                return self._module(tensor).double().numpy()

    @cached_property
    def _module(self) -> Any:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # TorchScript is deprecated
            return importlib.import_module("torch").jit.load(io.BytesIO(self._content))

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_module"}


def _check_agreement(torch: Any, module: Any, example: Any, network: Network) -> None:
    """A last defence, against a module that acts otherwise when it is traced."""
    noise = torch.as_tensor(np.random.default_rng(0).normal(size=example.shape))
    precision = torch.finfo(example.dtype).eps
    for size in _PROBE_SIZES:
        probe = example + (size * noise).to(example)
        values = network.preactivations(probe.double().numpy().ravel())
        with failing_as("the module must return one tensor"), torch.no_grad():
            expected = module(probe).double().ravel()
            found = torch.as_tensor(values[-1]).reshape(expected.shape)
        if network.source.is_left_out:
            is_softmax = network.source.final_step is FinalStep.SOFTMAX
            found = found.softmax(0) if is_softmax else found.log_softmax(0)
        # The errors of a large input pass through a tanh, though its size does not.
        largest = max(abs(layer).max() for layer in (values if size > 1 else values[-2:]))
        tolerance = precision ** (1 / 3) * largest + precision * float(expected.abs().max())
        overflows = size > 1 and not expected.isfinite().all()
        if not overflows and not (found - expected).abs().max() <= tolerance:
            raise InputError(
                "PyTorch's ONNX export computes something other than the module does; look for "
                "random steps, and for steps that differ from one call to the next or when traced"
            )
