"""The verdict on one sample at one radius, and on a data set."""

from __future__ import annotations

from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Any, SupportsFloat

import numpy as np

from momentsos import Stopped
from momentsos.arrays import Floats
from momentsos.model.summary import Summarized
from nnpop.model.literals import shown
from nnpop.model.source import Label, Source

_MOST_LISTED = 10


class Verdict(StrEnum):
    ROBUST = "robust"
    FALSIFIED = "falsified"
    UNKNOWN = "unknown"


@dataclass(frozen=True)
class Sample:
    index: int
    label: Label
    radius: float
    verdict: Verdict
    margin: float | None
    """Proved: the label's output exceeds every other by at least this. Below 0 it is the gap."""
    attained: float | None
    """The least such lead that an attack found. Not proved."""
    rival: Label | None
    """The class that came nearest."""
    counterexample: Floats | None
    """An input on which another class is proved to score at least as high as the label."""
    sensitive: list[int] | None
    """With `max_changed`: the inputs that the best attack changes, the furthest first."""
    method: str
    seconds: float

    def with_labels(self, source: Source) -> Sample:
        """With the model's names for the classes, in place of their positions."""
        rival = None if self.rival is None else source.label_of(int(self.rival))
        return replace(self, label=source.label_of(int(self.label)), rival=rival)

    def to_dict(self) -> dict[str, Any]:
        point = self.counterexample
        return vars(self) | {"counterexample": None if point is None else point.tolist()}

    @staticmethod
    def of_dict(row: dict[str, Any]) -> Sample:
        point = None if row["counterexample"] is None else np.array(row["counterexample"])
        return replace(Sample(**row), verdict=Verdict(row["verdict"]), counterexample=point)


@dataclass(frozen=True, repr=False)
class CertifyResult(Summarized):
    samples: list[Sample]
    """By sample, and then by radius."""
    stopped: Stopped
    message: str
    seconds: float
    function: str
    """What the verdicts and margins are about."""

    def count(self, verdict: str, radius: SupportsFloat | None = None) -> int:
        """How many samples have that verdict, at one radius or over all."""
        return sum(
            sample.verdict is Verdict(verdict)
            for sample in self.samples
            if radius is None or float(radius) == sample.radius
        )

    @property
    def robust(self) -> int:
        """This and the next two count over all radii."""
        return self.count(Verdict.ROBUST)

    @property
    def falsified(self) -> int:
        return self.count(Verdict.FALSIFIED)

    @property
    def unknown(self) -> int:
        return self.count(Verdict.UNKNOWN)

    @property
    def radii(self) -> list[dict[str, float]]:
        """The counts for each radius."""
        return [
            {"radius": radius, **{str(own): self.count(own, radius) for own in Verdict}}
            for radius in sorted({sample.radius for sample in self.samples})
        ]

    def to_dict(self) -> dict[str, Any]:
        counts = {str(own): self.count(own) for own in Verdict}
        return (
            counts
            | vars(self)
            | {"radii": self.radii, "samples": [own.to_dict() for own in self.samples]}
        )

    def summary_rows(self) -> list[tuple[str, str]]:
        rows = [
            (
                f"radius {shown(counts['radius'])}",
                "{robust} robust (proved), {falsified} falsified, {unknown} unknown".format(
                    **counts
                ),
            )
            for counts in self.radii
        ]
        if self.function not in self.message:
            rows.append(("about", self.function))
        unknown = [sample for sample in self.samples if sample.verdict is Verdict.UNKNOWN]
        rows += [(f"sample {sample.index}", _gap(sample)) for sample in unknown[:_MOST_LISTED]]
        if len(self.samples) == 1 and self.samples[0].sensitive is not None:
            rows.append(("sensitive", ", ".join(map(str, self.samples[0].sensitive))))
        rows.append(("time", f"{self.seconds:.2f} s ({self.stopped})"))
        if self.message:
            rows.append(("note", self.message))
        return rows


def _gap(sample: Sample) -> str:
    proved, found = (
        "?" if end is None else f"{end:.4g}" for end in (sample.margin, sample.attained)
    )
    return f"unknown at radius {shown(sample.radius)}: the margin is from {proved} to {found}"
