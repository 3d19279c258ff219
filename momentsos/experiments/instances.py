"""What a user lists as instances, as named objects."""

import os
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from momentsos import formats
from momentsos.algebra import variables
from momentsos.errors import InputError
from momentsos.experiments.grid import distinct, require_cells
from momentsos.files.text import format_ending
from momentsos.model.graphs import Graph, maxcut, qubo
from momentsos.model.problem import Problem, minimize

_LARGEST_GENERATED = 5000


def _entries(size: int, density: float, seed: int) -> Any:
    """Whole numbers from -50 to 50 in the upper triangle."""
    rng = np.random.default_rng(seed)
    return np.triu(rng.integers(-50, 51, (size, size)) * (rng.random((size, size)) < density))


def _random_maxcut(size: int, density: float, seed: int) -> Problem:
    upper = np.triu(np.random.default_rng(seed).random((size, size)) < density, k=1)
    return maxcut(upper + upper.T)


def _random_box(size: int, density: float, seed: int) -> Problem:
    x, entries = variables("x", size, lower=0, upper=1), _entries(size + 1, density, seed)
    return minimize(x @ entries[1:, 1:] @ x + entries[0, 1:] @ x)


GENERATORS: dict[str, Callable[[int, float, int], Problem]] = {
    "maxcut": _random_maxcut,
    "qubo": lambda size, density, seed: qubo(_entries(size, density, seed)),
    "box": _random_box,
}


def generator_named(text: str) -> Callable[[int], Problem] | None:
    """For text such as maxcut:60 or qubo:100:0.1."""
    name, _, rest = text.lower().partition(":")
    if name not in GENERATORS or not rest:
        return None
    size, _, density = rest.partition(":")
    try:
        numbers = int(size), float(density or 0.5)
    except ValueError:
        numbers = 0, 0.0
    if not (1 <= numbers[0] <= _LARGEST_GENERATED and 0 < numbers[1] <= 1):
        raise InputError(
            f"{text}: expected {name}:SIZE[:DENSITY], with a size from 1 to "
            f"{_LARGEST_GENERATED:,} and a density above 0 and at most 1"
        )
    return lambda seed: GENERATORS[name](*numbers, seed)


def as_problem(given: Any) -> Problem:
    """A file without the ending of a problem is a graph, and a graph stands for its MaxCut."""
    if isinstance(given, str | os.PathLike):
        is_problem = format_ending(given) in formats.ENDINGS
        return formats.read(given) if is_problem else maxcut(formats.read_graph(given))
    if isinstance(given, Graph) or hasattr(given, "is_directed"):
        return maxcut(given)
    if not isinstance(given, Problem):
        kinds = "a problem, a graph, a file or a function of a seed"
        raise InputError(f"an instance must be {kinds}, not {type(given).__name__}")
    return given


def named(instances: Any, seeds: Any, is_instance: Callable[[Any], bool]) -> dict[str, Any]:
    """With each generator replaced by what it gives for each seed."""
    if isinstance(instances, Mapping):
        pairs = [(str(name), own) for name, own in instances.items()]
    else:
        is_one = (
            isinstance(instances, str)
            or is_instance(instances)
            or not isinstance(instances, Iterable)
        )
        listed = [instances] if is_one else list(instances)
        pairs = [(_name(own, number), own) for number, own in enumerate(listed)]
    seeds = seeds if isinstance(seeds, list | tuple | range | np.ndarray) else [seeds]
    require_cells(len(seeds))
    if not all(isinstance(seed, int | np.integer) and seed >= 0 for seed in seeds):
        raise InputError(f"instance_seeds must be whole numbers of at least 0, not {seeds!r}")
    found: list[tuple[str, Any]] = []
    for name, own in pairs:
        own = (isinstance(own, str) and generator_named(own)) or own
        is_generator = callable(own) and not is_instance(own)
        found += (
            [(f"{name} seed {seed}", own(int(seed))) for seed in seeds]
            if is_generator
            else [(name, own)]
        )
    if not found:
        raise InputError("there are no instances to sweep")
    return dict(zip(distinct(name for name, _ in found), (own for _, own in found), strict=True))


def _name(given: Any, number: int) -> str:
    if isinstance(given, str | os.PathLike):
        return Path(given).name
    return str(
        getattr(given, "__name__", None) or getattr(given, "name", None) or f"instance {number}"
    )
