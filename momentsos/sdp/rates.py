"""How quick the machine is taken to be. Every estimate of a solver's time comes from here.

The rates depend on the number of threads and on the device, and never on a clock. So a run that is
far from its time limit takes the same steps under any load. `benchmarks/fit_rates.py` fits them.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import NamedTuple

from momentsos.runtime.threads import thread_count


class Work(NamedTuple):
    """What one iteration does, or else the seconds that a unit of each takes on one core."""

    steps: float
    blocks: float
    cells: float
    terms: float
    """Visits to an entry of a constraint."""
    flops: float
    """In large dense operations. Only these gain from more cores."""


INTERIOR_RATES = Work(steps=5.5e-5, blocks=1e-6, cells=7e-8, terms=5e-10, flops=1.7e-11)
"""The fit gives 1.2e-11 for a flop of the first steps. Later ones are in double precision."""
SPLITTING_RATES = Work(steps=4.2e-4, blocks=6.5e-6, cells=0.0, terms=1.7e-8, flops=5e-11)

_CORE_FLOPS = 3.3e10
"""A second, over a mix of large dense operations. That is two thirds of a product's rate."""
_CORE_EXPONENT = 0.85
"""Dense operations speed up by this power of the number of threads."""
_GPU_GAINS = Work(steps=0.1, blocks=1.0, cells=20.0, terms=20.0, flops=300.0)
"""Over one core. They are rough, from a few runs on an H100."""


@dataclass(frozen=True)
class Machine:
    """What the solvers run on."""

    threads: int
    device: str = "cpu"

    @property
    def flops(self) -> float:
        """A second, in large dense operations on the CPU."""
        return float(_CORE_FLOPS * self.threads**_CORE_EXPONENT)

    def seconds(self, work: Work, rates: Work) -> float:
        """The time of that work."""
        on_cores = Work(1.0, 1.0, 1.0, 1.0, self.threads**_CORE_EXPONENT)
        gains = on_cores if self.device == "cpu" else _GPU_GAINS
        parts = zip(work, rates, gains, strict=True)
        return float(sum(amount * rate / gain for amount, rate, gain in parts))


REFERENCE = Machine(threads=2)
"""For choices that must be the same everywhere."""

_assumed: ContextVar[Machine | None] = ContextVar("machine", default=None)


def current_machine() -> Machine:
    """The one that is assumed, or else this process's threads."""
    return _assumed.get() or Machine(thread_count())


@contextmanager
def assuming(machine: Machine) -> Iterator[None]:
    """Within this, all estimates are for that machine."""
    token = _assumed.set(machine)
    try:
        yield
    finally:
        _assumed.reset(token)
