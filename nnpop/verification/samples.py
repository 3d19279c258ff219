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
    """What is known of one sample at one radius. The first two are proved."""

    ROBUST = "robust"
    FALSIFIED = "falsified"
    UNKNOWN = "unknown"


@dataclass(frozen=True)
class Sample:
    """The verdict on one sample at one radius, with its margin or its counterexample."""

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
        """This verdict with the model's names for the classes, in place of their positions."""
        rival = None if self.rival is None else source.label_of(int(self.rival))
        return replace(self, label=source.label_of(int(self.label)), rival=rival)

    def to_dict(self) -> dict[str, Any]:
        """The fields as JSON can hold them."""
        point = self.counterexample
        return vars(self) | {"counterexample": None if point is None else point.tolist()}

    @staticmethod
    def of_dict(row: dict[str, Any]) -> Sample:
        """The sample whose `to_dict` is this row."""
        point = None if row["counterexample"] is None else np.array(row["counterexample"])
        return replace(Sample(**row), verdict=Verdict(row["verdict"]), counterexample=point)


@dataclass(frozen=True, repr=False)
class CertifyResult(Summarized):
    """What `certify` found on a data set."""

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
        """How many samples are proved robust, over all radii."""
        return self.count(Verdict.ROBUST)

    @property
    def falsified(self) -> int:
        """How many samples have a counterexample, over all radii."""
        return self.count(Verdict.FALSIFIED)

    @property
    def unknown(self) -> int:
        """How many samples are undecided, over all radii."""
        return self.count(Verdict.UNKNOWN)

    @property
    def radii(self) -> list[dict[str, float]]:
        """The counts for each radius."""
        return [
            {"radius": radius, **self._counts(radius)}
            for radius in sorted({sample.radius for sample in self.samples})
        ]

    def _counts(self, radius: float | None = None) -> dict[str, int]:
        return {str(verdict): self.count(verdict, radius) for verdict in Verdict}

    def to_dict(self) -> dict[str, Any]:
        """The counts and the fields, as JSON can hold them."""
        samples = [sample.to_dict() for sample in self.samples]
        return self._counts() | vars(self) | {"radii": self.radii, "samples": samples}

    def summary_rows(self) -> list[tuple[str, str]]:
        """The labels and texts of the printed summary."""
        words = "{robust} robust (proved), {falsified} falsified, {unknown} unknown"
        rows = [(f"radius {shown(row['radius'])}", words.format(**row)) for row in self.radii]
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
