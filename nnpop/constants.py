"""Lipschitz constants."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any

import numpy as np

import momentsos as ms
from momentsos.toolkit import Floats, Summarized, format_bound, relative_gap
from nnpop.network import Network
from nnpop.witness import difference_quotient, find_witness

METHODS = ("auto", "shor")


@dataclass(frozen=True, repr=False)
class LipschitzResult(Summarized):
    status: ms.Status
    bound: float | None
    """Proved to be at least the Lipschitz constant."""
    estimate: float | None
    """The relaxation's value as the solver computed it. Not proved."""
    value: float
    """The difference quotient of `witness`, rounded down: the constant is at least this."""
    witness: Floats
    """Two inputs, as rows."""
    output: int
    """The output on which the witness attains `value`."""
    stopped: ms.Stopped
    norm: str
    method: str
    seconds: float
    results: dict[int, ms.Result]
    """By output, the solved polynomial problem with its certificate."""

    @property
    def gap(self) -> float | None:
        return relative_gap(self.value, self.bound)

    def to_dict(self) -> dict[str, Any]:
        fields = {name: value for name, value in vars(self).items() if name != "results"}
        blocks = self.results[self.output].to_dict()["blocks"]
        return fields | {"witness": self.witness.tolist(), "gap": self.gap, "blocks": blocks}

    def summary_rows(self) -> list[tuple[str, str]]:
        rows = [("status", str(self.status))]
        if self.bound is not None:
            rows.append(("upper bound", f"{format_bound(self.bound, ms.Sense.MAXIMIZE)} (proved)"))
        attained = format_bound(self.value, ms.Sense.MINIMIZE)
        rows.append(("witness", f"{attained} (a pair of inputs, on output {self.output})"))
        if self.gap is not None:
            rows.append(("gap", f"{self.gap:.2g}"))
        rows.append(("method", f"{self.method}, l-{self.norm} norm"))
        return [*rows, ("time", f"{self.seconds:.2f} s ({self.stopped})")]


def lipschitz_problem(network: Network, output: int = 0) -> ms.Problem:
    """A problem whose maximum is at least the global l-inf Lipschitz constant of one output.

    The gradient is W' (v * (1 + s) / 2), with s the signs of the hidden units, and its l1 norm is
    its largest product with a vector t of signs. The two are equal if W has full row rank, as then
    some input gives each s.
    """
    if len(network.weights) != 2:
        hidden = len(network.weights) - 1
        raise ms.InputError(f"only one hidden layer is supported, and this network has {hidden}")
    if not isinstance(output, Integral) or not 0 <= output < network.sizes[-1]:
        raise ms.InputError(f"output must be from 0 to {network.sizes[-1] - 1}, not {output!r}")
    weight, outgoing = network.weights[0], network.weights[1][output]
    s = ms.variables("s", weight.shape[0], domain="spin")
    t = ms.variables("t", weight.shape[1], domain="spin")
    return ms.maximize(outgoing @ ((1 + s) / 2 * (weight @ t)))


def lipschitz(
    network: Network,
    norm: str | float,
    *,
    output: int | None = None,
    method: str = "auto",
    **options: Any,
) -> LipschitzResult:
    """Bound the Lipschitz constant over all inputs, of one output or of the whole output vector.

    The same norm is used on inputs and outputs. Other keywords go to `momentsos.solve`.
    """
    if not isinstance(network, Network):
        raise ms.InputError(f"expected a Network, as from load(), not {type(network).__name__}")
    if norm not in ("inf", math.inf):
        raise ms.InputError(f"only the norm inf is supported, not {norm!r}")
    if method not in METHODS:
        raise ms.InputError(f"method must be one of {', '.join(METHODS)}, not {method!r}")
    if options.get("order", 1) != 1:
        raise ms.InputError("the method shor is the relaxation of order 1; give no other order")
    start, settings = time.monotonic(), ms.Options.of({**options, "order": 1})
    outputs = range(network.sizes[-1]) if output is None else [output]
    results: dict[int, ms.Result] = {}
    pairs: dict[int, Floats] = {}
    stopped = ms.Stopped.CONVERGED
    for done, k in enumerate(outputs):
        # After Ctrl-C each remaining output still needs a bound, however quick and loose.
        left = (
            0 if stopped is ms.Stopped.INTERRUPTED else start + settings.seconds - time.monotonic()
        )
        own = {"order": 1, "time_limit": max(left / (len(outputs) - done), 1e-6)}
        watched = {"progress": _labelled(settings.progress, k, start)} if settings.progress else {}
        results[k] = result = ms.solve(lipschitz_problem(network, k), **options | own | watched)
        if stopped is ms.Stopped.CONVERGED or result.stopped is ms.Stopped.INTERRUPTED:
            stopped = result.stopped
        signs = ms.variables("s", network.sizes[1], domain="spin")
        active = np.ones(len(signs)) if result.point is None else signs(result.point)
        pairs[k] = find_witness(network, k, np.asarray(active) > 0, settings.seed)

    values = {k: difference_quotient(network, pair, k) for k, pair in pairs.items()}
    steepest = max(values, key=values.__getitem__)
    bound = _largest([result.bound for result in results.values()])
    gap = relative_gap(values[steepest], bound)
    status = ms.Status.ESTIMATE
    if gap is not None:
        status = ms.Status.OPTIMAL if gap <= settings.gap_tolerance else ms.Status.BOUNDED
    return LipschitzResult(
        status=status,
        bound=bound,
        estimate=_largest([result.estimate for result in results.values()]),
        value=values[steepest],
        witness=pairs[steepest],
        output=int(steepest),
        stopped=stopped,
        norm="inf",
        method="shor",
        seconds=time.monotonic() - start,
        results=results,
    )


def _largest(numbers: list[float | None]) -> float | None:
    known = [number for number in numbers if number is not None]
    return max(known) if len(known) == len(numbers) else None


def _labelled(
    show: Callable[[ms.Progress], None], output: int, start: float
) -> Callable[[ms.Progress], None]:
    return lambda progress: show(
        replace(progress, stage=f"output {output}", seconds=time.monotonic() - start)
    )
