"""Enough of CuPy to run the GPU path on NumPy, and as strict about where an array lives.

An array here cannot be converted, or mixed with one of NumPy's, except by `asarray` and `get`.
"""

import contextlib
import operator
import sys
from types import SimpleNamespace

import numpy as np
from scipy import linalg, sparse

# Each of these has a namesake in CuPy 14, to which NumPy hands the call.
FUNCTIONS = {
    *("broadcast_to", "concatenate", "hstack", "split", "stack", "where", "zeros_like"),
    *("cholesky", "eigh", "eigvalsh", "inv"),
}
METHODS = (
    "astype",
    "copy",
    "diagonal",
    "max",
    "min",
    "ravel",
    "reshape",
    "sum",
    "swapaxes",
    "take",
)
created = []


def _plain(value):
    if isinstance(value, list | tuple):
        return type(value)(map(_plain, value))
    if isinstance(value, np.ndarray):
        raise TypeError("an array of the CPU was mixed with one of the GPU")
    return value.data if isinstance(value, Array) else value


def _wrapped(value):
    if isinstance(value, list | tuple):
        return (list if isinstance(value, list) else tuple)(map(_wrapped, value))
    return Array(value) if isinstance(value, np.ndarray | np.generic) else value


def _on_device(function):
    def call(*args, **keywords):
        return _wrapped(function(*_plain(args), **{k: _plain(v) for k, v in keywords.items()}))

    return call


class Array:
    def __init__(self, data):
        self.data = np.asarray(data)

    def get(self):
        return self.data.copy()

    def __array__(self, *args, **keywords):
        raise TypeError("an array of the GPU was converted implicitly")

    def __array_ufunc__(self, ufunc, method, *args, **keywords):
        assert method == "__call__"
        return _on_device(ufunc)(*args, **keywords)

    def __array_function__(self, function, types, args, keywords):
        assert function.__name__ in FUNCTIONS
        return _on_device(function)(*args, **keywords)

    def __iter__(self):
        return map(Array, self.data)


for name in (*METHODS, "__getitem__", "__setitem__", "__len__", "__float__", "__int__", "__bool__"):
    setattr(Array, name, _on_device(getattr(np.ndarray, name)))
for name in ("add", "sub", "mul", "truediv", "pow", "matmul"):
    for form in ("__{}__", "__r{}__", "__i{}__"):
        setattr(Array, form.format(name), _on_device(getattr(np.ndarray, form.format(name))))
for name in ("neg", "abs", "lt", "gt"):
    setattr(Array, f"__{name}__", _on_device(getattr(operator, name)))
for name in ("T", "shape", "size", "ndim", "dtype"):
    setattr(Array, name, property(_on_device(operator.attrgetter(name))))


class SparseMatrix:
    def __init__(self, matrix):
        assert isinstance(matrix, sparse.csr_matrix)
        self.matrix = matrix

    def __matmul__(self, other):
        return _on_device(self.matrix.dot)(other)


def asarray(values):
    created.append(1)
    return values if isinstance(values, Array) else Array(np.array(values))


def install(monkeypatch):
    makers = {name: _on_device(getattr(np, name)) for name in ("zeros", "empty", "arange", "eye")}
    modules = {
        "cupy": {"asarray": asarray, "ndarray": Array, **makers},
        "cupyx": {"errstate": lambda linalg: contextlib.nullcontext()},
        "cupyx.scipy.sparse": {"csr_matrix": SparseMatrix},
        "cupyx.scipy.linalg": {"solve_triangular": _on_device(linalg.solve_triangular)},
    }
    for name, members in modules.items():
        monkeypatch.setitem(sys.modules, name, SimpleNamespace(**members))
    created.clear()
