"""PyTorch modules, through an ONNX export in memory."""

import copy
import importlib
import io
import warnings
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from momentsos import InputError
from momentsos.arrays import Floats
from nnpop.model.network import Network
from nnpop.model.source import FinalStep, Shape, unflattened
from nnpop.readers.guards import failing_as

_OPSET = 20
"""The first with GELU, which earlier ones spell out with rounded constants."""
_PROBE_SIZES = 1.0, 100.0
_FROZEN_NOTE = "Parametrized weights, as of a spectral norm, are taken as PyTorch computes them."


class UnsuitedExampleError(InputError):
    """The module cannot be run on an input of the example's shape."""


def from_torch(module: Any, example_input: Any) -> Network:
    """What a module computes in eval mode, on inputs shaped as the example. It is not changed.

    The whole example is one input, so give it a batch size of 1. For a module with several inputs,
    give a tuple of arrays. Their entries lie one after another, as do those of several outputs.
    """
    with failing_as("from_torch needs PyTorch"):
        torch = importlib.import_module("torch")

    from nnpop.readers.onnx import lower
    from nnpop.readers.torch_layers import Layers
    from nnpop.readers.torch_watch import require_traceable

    if not isinstance(module, torch.nn.Module):
        raise InputError(f"expected a torch.nn.Module, not {type(module).__name__}")
    layers = Layers(module)
    with warnings.catch_warnings(record=True) as raised:
        warnings.simplefilter("always")
        with failing_as("the module cannot be copied"):
            module = _copy(torch, module).cpu().eval()
            remarks = [_FROZEN_NOTE] if _freeze_parametrizations(torch, module) else []
        with failing_as("the module fails on the example input", UnsuitedExampleError):
            examples = _examples(torch, module, example_input)
            torch.no_grad()(module)(*_clones(examples))
        with failing_as("the module fails when it is run again"), torch.no_grad():
            remarks += require_traceable(module, _clones(examples))
        with failing_as("PyTorch cannot trace the module"):
            traced = torch.jit.trace(module, _clones(examples), check_trace=False, strict=False)
            doubles = _python_floats(traced) if examples[0].dtype == torch.float64 else []
            script = _saved(torch, traced)
        try:
            model = _export(torch, module, examples)
        except InputError as error:
            raise type(error)(layers.explaining(str(error), traced)) from None
        # A trace follows only the branches that the example takes. The tracer warns of those, but
        # also of harmless tests of shapes; torch.export tells the two apart.
        if any(issubclass(warning.category, torch.jit.TracerWarning) for warning in raised):
            with failing_as("the module's steps seem to depend on the input's values"):
                torch.export.export(module, examples)
    network = lower(model, doubles, layers)
    _check_agreement(torch, module, examples, network)
    if script is not None:
        shapes = [tuple(example.shape) for example in examples]
        runner = _Script(script, str(examples[0].dtype), shapes)
        network.source = replace(network.source, runner=runner)
    network.source = replace(network.source, remarks=tuple(remarks))
    return network


def output_on_noise(module: Any, shape: Shape) -> Floats | None:
    """The flat output for fixed random numbers of this shape, or None if the module fails."""
    torch = importlib.import_module("torch")
    noise = np.random.default_rng(0).normal(size=shape)
    with suppress(Exception), torch.no_grad():
        module = _copy(torch, module).cpu().eval()
        return _flat(module(*_examples(torch, module, noise)))
    return None


def _clones(tensors: Sequence[Any]) -> tuple[Any, ...]:
    """A module may write to its inputs."""
    return tuple(tensor.clone() for tensor in tensors)


def _flat(output: Any) -> Floats:
    """The entries of all its tensors, as doubles."""
    from nnpop.readers.torch_watch import tensors_in

    return np.concatenate([tensor.double().numpy().ravel() for tensor in tensors_in(output)])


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


def _examples(torch: Any, module: Any, given: Any) -> tuple[Any, ...]:
    """One for each input, in the module's own precision. A tuple of numbers is one input."""
    is_several = isinstance(given, tuple) and (len(given) == 1 or hasattr(given[0], "ndim"))
    is_several = is_several and not isinstance(given[0], np.generic)
    examples = [torch.as_tensor(each).detach().cpu() for each in (given if is_several else [given])]
    tensors = *module.parameters(), *module.buffers(), *examples
    precisions = (tensor.dtype for tensor in tensors if tensor.is_floating_point())
    precision = next(precisions, torch.get_default_dtype())
    return _clones([example.to(precision) for example in examples])


def _export(torch: Any, module: Any, examples: Sequence[Any]) -> Any:
    from onnx import TensorProto, helper

    from nnpop.readers.onnx import parse
    from nnpop.readers.onnx.activations import SELU_ALPHA, SELU_GAMMA

    # The newer exporter rounds Python numbers to float32 even in a float64 module, and constant
    # folding would merge batch normalisation into the weights, with rounding.
    stream = io.BytesIO()
    names = [f"input {number}" for number in range(len(examples))]
    options = {"dynamo": False, "do_constant_folding": False, "opset_version": _OPSET}
    with failing_as("PyTorch cannot export the module to ONNX"):
        torch.onnx.export(module, _clones(examples), stream, input_names=names, **options)
    model = parse(stream.getvalue())
    # The exporter drops an input that is not used, and leaves SELU's constants in float32.
    kinds = {torch.float16: "FLOAT16", torch.bfloat16: "BFLOAT16", torch.float64: "DOUBLE"}
    kind = getattr(TensorProto, kinds.get(examples[0].dtype, "FLOAT"))
    del model.graph.input[:]
    for name, example in zip(names, examples, strict=True):
        model.graph.input.append(helper.make_tensor_value_info(name, kind, example.shape))
    for node in model.graph.node:
        if node.op_type == "Selu" and not node.attribute:
            node.attribute.append(helper.make_attribute("alpha", SELU_ALPHA))
            node.attribute.append(helper.make_attribute("gamma", SELU_GAMMA))
        if node.op_type == "Conv":
            _spell_out_padding(node)
    return model


def _spell_out_padding(convolution: Any) -> None:
    """Give padding="same" as pads, since runtimes disagree on `auto_pad` with dilations."""
    from onnx import helper

    attributes = {each.name: each for each in convolution.attribute}
    if "auto_pad" not in attributes or attributes["auto_pad"].s != b"SAME_UPPER":
        return
    totals = (np.array(attributes["kernel_shape"].ints) - 1) * attributes["dilations"].ints
    pads = np.append(totals // 2, totals - totals // 2)
    attributes["auto_pad"].CopyFrom(helper.make_attribute("pads", pads.tolist()))


def _python_floats(traced: Any) -> list[float]:
    """Of a float64 module, such as slopes and epsilons: ONNX attributes round them to float32."""
    from nnpop.readers.onnx.activations import SELU_ALPHA, SELU_GAMMA

    graph = traced.inlined_graph  # the nodes last only as long as it does
    nodes = graph.findAllNodes("prim::Constant")
    constants = [SELU_ALPHA, SELU_GAMMA, *(node.output().toIValue() for node in nodes)]
    # The exporter computes the slope of an RReLU, as the mean of its two limits.
    rrelus = *graph.findAllNodes("aten::rrelu"), *graph.findAllNodes("aten::rrelu_")
    constants += [
        (each.inputsAt(1).toIValue() + each.inputsAt(2).toIValue()) / 2 for each in rrelus
    ]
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

    def __init__(self, content: bytes, type_name: str, shapes: list[Shape]) -> None:
        self._content = content
        self._shapes = shapes
        self._type_name = type_name.removeprefix("torch.")

    def __call__(self, point: NDArray[Any]) -> Any:
        with failing_as("the PyTorch module cannot be run"):
            torch = importlib.import_module("torch")
            parts = unflattened(point.astype(np.float64), self._shapes)
            tensors = [torch.tensor(part).to(getattr(torch, self._type_name)) for part in parts]
            with torch.no_grad(), torch.jit.optimized_execution(False):
                return _flat(self._module(*tensors))

    @cached_property
    def _module(self) -> Any:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # TorchScript is deprecated
            return importlib.import_module("torch").jit.load(io.BytesIO(self._content))

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_module"}


def _check_agreement(torch: Any, module: Any, examples: Sequence[Any], network: Network) -> None:
    """A last defence, against a module that acts otherwise when it is traced."""
    rng = np.random.default_rng(0)
    noises = [torch.as_tensor(rng.normal(size=example.shape)) for example in examples]
    precision = torch.finfo(examples[0].dtype).eps
    for size in _PROBE_SIZES:
        pairs = zip(examples, noises, strict=True)
        probes = [example + (size * noise).to(example) for example, noise in pairs]
        with np.errstate(all="ignore"):
            values = network.preactivations(_flat(probes))
        with failing_as("the module must return tensors"), torch.no_grad():
            expected = torch.as_tensor(_flat(module(*probes)))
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
