"""Running a PyTorch module once, to refuse the steps that tracing loses without a word.

A trace follows tensors, and not memory or Python's numbers. So it misses a write through one view
that is read through another, and it takes for a constant whatever leaves PyTorch's sight. Whether
that shows in the output depends on the input, so comparing outputs cannot find it.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from importlib import import_module
from typing import Any

from momentsos import InputError
from nnpop.readers.onnx.gates import SOFTPLUS_REMARK, SOFTPLUS_THRESHOLD

# By name, so that types check the same with PyTorch and without it.
torch: Any = import_module("torch")
TorchFunctionMode: Any = import_module("torch.overrides").TorchFunctionMode
TorchDispatchMode: Any = import_module("torch.utils._python_dispatch").TorchDispatchMode

_ON_A_VIEW = (
    "a step is done in place on a view, or on a tensor that has one, and PyTorch's export loses "
    "it; write it out of place, as in h = h.clamp(max=6)"
)
_ESCAPES = (
    torch.Tensor.numpy,
    torch.Tensor.tolist,
    torch.Tensor.__array__,
    torch.Tensor.__dlpack__,
)
_WHOLE_STEPS = torch.nn.functional.pad, torch.gru_cell, torch.lstm_cell
"""Each is one step of a trace, so its writes through views of its own tensors are not lost."""


def require_traceable(module: Any, examples: Sequence[Any]) -> list[str]:
    """Raise an `InputError` for a module whose trace on these inputs is not its function.

    Gives a remark on each difference that is too small to refuse it for.
    """
    watch = _MemoryWatch(examples)
    with watch, _PythonWatch(watch):
        output = module(*examples)
    for tensor in tensors_in(output):
        watch.read(tensor)
    if watch.complaint:
        raise InputError(watch.complaint)
    return [SOFTPLUS_REMARK] if watch.has_softplus else []


def tensors_in(value: Any) -> Iterator[Any]:
    """Those of a tensor, or of nested lists, tuples and dicts, in order."""
    if isinstance(value, torch.Tensor):
        yield value
    elif isinstance(value, list | tuple | dict):
        for part in value.values() if isinstance(value, dict) else value:
            yield from tensors_in(part)


def _memory(tensor: Any) -> int:
    """The same for a tensor and all its views."""
    return int(tensor.untyped_storage()._cdata) if tensor.layout is torch.strided else id(tensor)


class _MemoryWatch(TorchDispatchMode):  # type: ignore[misc]
    """Sees every operator, those of scripted modules too.

    It keeps its complaint for the end, as TorchScript and the module may both catch an error.
    """

    def __init__(self, examples: Sequence[Any]) -> None:
        super().__init__()
        self.complaint = ""
        self.has_softplus = False
        self._is_within_step = False
        self._type = examples[0].dtype
        self._dependent = set(map(_memory, examples))
        """The memory whose content depends on the input."""
        self._fresh = set(map(_memory, examples))
        """The memory that does not outlast the call."""
        self._writes: Counter[int] = Counter()
        self._seen = {id(example): (example, 0) for example in examples}
        """For each tensor, the writes to its memory that a trace knows. It is kept alive."""
        self._detached: dict[int, Any] = {}

    def complain(self, complaint: str) -> None:
        self.complaint = self.complaint or complaint

    def depends_on_input(self, tensor: Any) -> bool:
        return _memory(tensor) in self._dependent

    def detach(self, tensor: Any) -> None:
        """Note a tensor that a trace would take for a constant."""
        self._detached[id(tensor)] = tensor

    def read(self, tensor: Any) -> None:
        if id(tensor) in self._detached:
            self.complain("the module uses .data, which PyTorch's export takes for a constant")
        _, known = self._seen.get(id(tensor), (tensor, 0))
        if known != self._writes[_memory(tensor)] and not self._is_within_step:
            self.complain(_ON_A_VIEW)

    def as_one_step(self, func: Any, args: Any, kwargs: Any) -> Any:
        """Call a function of which a trace sees only the operands and the results."""
        for tensor in tensors_in([args, kwargs]):
            self.read(tensor)
        self._is_within_step = True
        try:
            result = func(*args, **kwargs or {})
        finally:
            self._is_within_step = False
        for tensor in tensors_in(result):
            self._seen[id(tensor)] = tensor, self._writes[_memory(tensor)]
        return result

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        operands = list(tensors_in([args, kwargs]))
        for tensor in operands:
            self.read(tensor)
        is_dependent = any(map(self.depends_on_input, operands))
        if is_dependent and torch.Tag.data_dependent_output in func.tags:
            self.complain("the module's steps depend on the input's values")
        parameters = func._schema.arguments
        given = dict(zip((each.name for each in parameters), args, strict=False)) | (kwargs or {})
        if given.get("divisor_override") is not None:
            self.complain("PyTorch's export loses the divisor_override of an average pooling")
        if func is torch.ops.aten.softplus.default:
            self.has_softplus = True
            if given.get("threshold", SOFTPLUS_THRESHOLD) < SOFTPLUS_THRESHOLD:
                self.complain(f"a softplus jumps at a threshold below {SOFTPLUS_THRESHOLD}")
        targets = [given.get(each.name) for each in parameters if _is_written(each)]
        written = list(tensors_in(targets))
        stored = {id(each): each.clone() for each in written if _memory(each) not in self._fresh}
        result = func(*args, **kwargs or {})
        for tensor in written:
            if id(tensor) in stored:
                # Pruning by hand applies its mask in every call, which changes only the first.
                if not is_dependent and torch.equal(tensor, stored[id(tensor)]):
                    continue
                self.complain("the module writes to a stored tensor, which its export does not")
            self._writes[_memory(tensor)] += 1
        shared = set(map(_memory, operands))
        for tensor in (*written, *tensors_in(result)):
            memory = _memory(tensor)
            self._seen[id(tensor)] = tensor, self._writes[memory]
            if memory not in shared:
                self._fresh.add(memory)
            if is_dependent:
                self._dependent.add(memory)
                self._require_precision(tensor)
        return result

    def _require_precision(self, tensor: Any) -> None:
        if (
            tensor.is_floating_point()
            and torch.finfo(tensor.dtype).eps > torch.finfo(self._type).eps
        ):
            self.complain(
                f"a cast to {tensor.dtype} rounds values of a {self._type} module, which is not "
                "supported; keep the module in one precision"
            )


def _is_written(parameter: Any) -> bool:
    return parameter.alias_info is not None and parameter.alias_info.is_write


def _is_same(old: Any, new: Any) -> bool:
    return bool(old.dtype == new.dtype and torch.equal(old, new))


class _PythonWatch(TorchFunctionMode):  # type: ignore[misc]
    """Sees the ways out of PyTorch that are no operators."""

    def __init__(self, watch: _MemoryWatch) -> None:
        super().__init__()
        self._watch = watch

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        is_dependent = any(map(self._watch.depends_on_input, tensors_in(args)))
        if is_dependent and func in _ESCAPES:
            self._watch.complain("the module's steps depend on the input's values, outside PyTorch")
        if func == torch.Tensor.data.__set__ and (is_dependent or not _is_same(*args)):
            self._watch.complain("the module assigns to .data, which PyTorch's export loses")
        if func in _WHOLE_STEPS:
            return self._watch.as_one_step(func, args, kwargs)
        result = func(*args, **kwargs or {})
        if is_dependent and func == torch.Tensor.data.__get__:
            self._watch.detach(result)
        return result
