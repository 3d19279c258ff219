"""What `lipschitz` returns."""

from dataclasses import dataclass
from typing import Any

import momentsos as ms
from momentsos.arrays import Floats
from momentsos.model.summary import Summarized, format_bound
from momentsos.results.result import relative_gap


@dataclass(frozen=True, repr=False)
class LipschitzResult(Summarized):
    """An enclosure of a Lipschitz constant, between a witness's `value` and a proved `bound`."""

    function: str
    """What the constant is of, in words."""
    status: ms.Status
    bound: float | None
    """Proved to be at least the Lipschitz constant."""
    estimate: float | None
    """The relaxation's value as the solver computed it, where one gave the bound. Not proved."""
    value: float
    """The difference quotient of `witness`, rounded down: the constant is at least this."""
    witness: Floats
    """Two inputs, as rows."""
    output: int
    """The output that changes most between them."""
    stopped: ms.Stopped
    norm: str
    output_norm: str
    method: str
    """The one that gave the bound."""
    formulation: str | None
    message: str
    seconds: float
    results: dict[int | None, ms.Result]
    """By output, the tightest polynomial problem that was solved, with its certificate.

    The key None stands for all outputs at once, in the l1 or the l2 norm.
    """

    @property
    def gap(self) -> float | None:
        """The distance from `value` to `bound`, relative to `value`."""
        return relative_gap(self.value, self.bound)

    def to_dict(self) -> dict[str, Any]:
        """The fields as plain data for JSON, with the blocks of one relaxation for `results`."""
        fields = {name: value for name, value in vars(self).items() if name != "results"}
        solved = main_result(self)
        blocks = solved.to_dict()["blocks"] if solved else []
        return fields | {"witness": self.witness.tolist(), "gap": self.gap, "blocks": blocks}

    def summary_rows(self) -> list[tuple[str, str]]:
        """The labels and texts that printing shows."""
        rows = [("about", self.function), ("status", str(self.status))]
        if self.bound is not None:
            rows.append(("upper bound", f"{format_bound(self.bound, ms.Sense.MAXIMIZE)} (proved)"))
        where = "" if self.output_norm != "inf" else f", on output {self.output}"
        attained = format_bound(self.value, ms.Sense.MINIMIZE)
        rows.append(("witness", f"{attained} (a pair of inputs{where})"))
        if self.gap is not None:
            rows.append(("gap", f"{self.gap:.2g}"))
        how = [self.method, self.formulation and f"{self.formulation} formulation"]
        target = "" if self.output_norm == self.norm else f" to l-{self.output_norm}"
        rows.append(("method", ", ".join([*filter(None, how), f"l-{self.norm}{target} norm"])))
        rows.append(("time", f"{self.seconds:.2f} s ({self.stopped})"))
        return [*rows, ("note", self.message)] if self.message else rows


def main_result(result: LipschitzResult) -> ms.Result | None:
    """The relaxation that stands for all in a report: that of the witness's output, or any."""
    return result.results.get(result.output) or next(iter(result.results.values()), None)
