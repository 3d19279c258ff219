"""The rows of a sweep, their summaries, and the files that they are saved in."""

import math
import statistics
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from momentsos.errors import InputError
from momentsos.experiments import plots
from momentsos.experiments.cells import FAILURES, Record
from momentsos.experiments.table import Table
from momentsos.formats.journal import JournalFormat, read_journal
from momentsos.formats.output import writing
from momentsos.formats.text import FilePath
from momentsos.stages import STAGES

JOURNAL = JournalFormat("momentsos-sweep", "sweep.jsonl", "a sweep's journal")
_MEASURED = ("stopped", "sense", "estimate", "gap", "relaxation", "solver_used", "blocks")
_TIE = 1e-6
"""Bounds this near, relatively, are equal."""


@dataclass(frozen=True, repr=False)
class SweepResults(Table):
    settings: Sequence[str]
    """The columns that hold options."""
    is_complete: bool = True
    """False after Ctrl-C."""
    message: str = ""

    @staticmethod
    def of(
        records: list[Record], best: Mapping[str, float], *, is_complete: bool
    ) -> "SweepResults":
        """Records of one question share their best value and the bound of the first relaxation."""
        try:
            refuted = _refuted(records, best)
            best = {name: value for name, value in best.items() if name not in refuted}
            cells = [record for record in records if not record["is_baseline"]]
            names = list(dict.fromkeys(name for record in cells for name in record["settings"]))
            ends = {
                question: _ends(own, best)
                for question, own in _grouped(records, ["question"]).items()
            }
            rows = [_row(record, names, *ends[record["question"],]) for record in cells]
        except (KeyError, TypeError, ValueError) as error:
            raise InputError(f"a row of the sweep's journal is damaged: {error!r}") from None
        shown = ["instance", *_varied(rows, names), "status", "bound", "value", "closed", "seconds"]
        notes = [
            f"The best value given for {name} is past a proved bound, and is not used."
            for name in refuted
        ]
        notes += [f"{row['status']}: {row['message']}" for row in rows if row["status"] in FAILURES]
        return SweepResults(
            rows, shown, names, is_complete, "\n".join(list(dict.fromkeys(notes))[:10])
        )

    @property
    def varied(self) -> list[str]:
        """The options that have more than one value."""
        return _varied(self.rows, self.settings)

    def summary(self, by: Sequence[str] | None = None) -> Table:
        """A row for each combination of these columns, by default of the options that vary."""
        by = self.varied if by is None else self.checked(by)
        tightest: dict[str, float] = defaultdict(lambda: -math.inf)
        for row in self.rows:
            tightest[row["question"]] = max(tightest[row["question"]], _strength(row))
        rows = []
        for values, own in _grouped(self.rows, by).items():
            proved = [row for row in own if _strength(row) > -math.inf]
            shares = [row["closed"] for row in proved if row["closed"] is not None]
            times = [max(row["seconds"], 1e-9) for row in proved]
            won = {
                row["question"]
                for row in proved
                if _ties(_strength(row), tightest[row["question"]])
            }
            measures = {
                "cells": len(own),
                "mean_closed": statistics.fmean(shares) if shares else None,
                "deviation": statistics.stdev(shares) if len(shares) > 1 else None,
                "wins": len(won),
                "geometric_seconds": statistics.geometric_mean(times) if times else None,
                "failures": len(own) - len(proved),
            }
            rows.append(dict(zip(by, values, strict=True)) | measures)
        return Table(rows, list(rows[0]) if rows else by)

    def plot(self, kind: str = "level") -> Any:
        """A Matplotlib figure: the bound against "time" or against an option, or the "blocks"."""
        if kind not in ("time", "blocks", *self.settings):
            raise InputError(
                f"plot one of {', '.join(['time', 'blocks', *self.settings])}, not {kind!r}"
            )
        return plots.figure(self.rows, kind, self.varied)

    def saved(self, folder: FilePath) -> "SweepResults":
        """Write the tables, and the plots if Matplotlib is there."""
        summary, folder = self.summary(), Path(folder)
        texts = {"results.csv": self.to_csv(), "summary.csv": summary.to_csv()}
        for name, table in (("results", self), ("summary", summary)):
            texts |= {
                f"{name}.md": table.to_markdown() + "\n",
                f"{name}.tex": table.to_latex() + "\n",
            }
        for name, text in texts.items():
            with writing(folder / name) as stream:
                stream.write(text)
        along = [name for name in ("level", "order", *self.varied) if name in self.varied][:1]
        try:
            for kind in (*along, "time", "blocks"):
                self.plot(kind).savefig(folder / f"{kind}.png", dpi=130)
        except (InputError, OSError) as error:
            return replace(self, message=f"{self.message}\nNo plots were saved: {error}".strip())
        return self

    def to_dict(self) -> dict[str, Any]:
        fields = {"rows": self.rows, "summary": self.summary().rows}
        return fields | {"is_complete": self.is_complete, "message": self.message}


def read_sweep(folder: FilePath, best: Mapping[str, float] | None = None) -> SweepResults:
    """Every cell that sweeps have stored in a folder, without running any."""
    latest = {row.get("cell"): row for row in read_journal(folder, JOURNAL, "cells")}
    records = _with_versions_apart(list(latest.values()))
    # A first relaxation may also be a cell that was asked for.
    firsts = [own | {"is_baseline": True} for own in records if own.get("is_first")]
    return SweepResults.of(records + firsts, best or {}, is_complete=True)


def _with_versions_apart(records: list[Record]) -> list[Record]:
    """An edited rule keeps its name, so later versions are numbered."""
    versions: dict[tuple[str, str], list[str]] = defaultdict(list)
    for record in records:
        for name, key in record.get("keys", {}).items():
            if isinstance(label := record["settings"].get(name), str):
                known = versions[name, label]
                known += [key] * (key not in known)
                record["settings"][name] += f" (version {known.index(key) + 1})" * (key != known[0])
    return records


def _ends(records: list[Record], given: Mapping[str, float]) -> tuple[float | None, float | None]:
    """The bound of the first relaxation, and the best value."""
    values = [own["value"] for own in records if own.get("value") is not None]
    values += [float(given[own["instance"]]) for own in records if own["instance"] in given]
    is_maximum = any(own.get("sense") == "maximize" for own in records)
    firsts = [
        own.get("bound")
        for own in records
        if own["is_baseline"] and own.get("stopped") != "time limit"
    ]
    first = next((bound for bound in firsts if bound is not None), None)
    return first, (max if is_maximum else min)(values, default=None)


def _refuted(records: list[Record], best: Mapping[str, float]) -> list[str]:
    """The instances whose given value is past a proved bound."""
    names = set()
    for own in records:
        if own["instance"] in best and own.get("bound") is not None:
            strength = _strength(own | {"bound": best[own["instance"]]})
            if strength < _strength(own) and not _ties(strength, _strength(own), 1e-5):
                names.add(own["instance"])
    return sorted(names)


def _row(record: Record, names: list[str], first: float | None, best: float | None) -> Record:
    bound, closed = record.get("bound"), None
    if (
        bound is not None
        and first is not None
        and best is not None
        and not _ties(first, best, 1e-5)
    ):
        closed = (bound - first) / (best - first) + 0.0
    return {
        "instance": str(record["instance"]),
        **{name: record["settings"].get(name) for name in names},
        "status": record["status"],
        "bound": bound,
        "value": record.get("value"),
        "first_bound": first,
        "best": best,
        "closed": closed,
        "seconds": record.get("seconds"),
        **{f"{name}_seconds": record.get("stages", {}).get(name) for name in STAGES[1:]},
        "megabytes": record.get("megabytes"),
        **{name: record.get(name) for name in (*_MEASURED, "subsets_used", "witness", "message")},
        **{name: record[name] for name in ("version", "question", "cell")},
    }


def _strength(row: Record) -> float:
    if row["bound"] is None:
        return math.inf if row["status"] == "infeasible" else -math.inf
    return float(-row["bound"] if row["sense"] == "maximize" else row["bound"])


def _ties(first: float, second: float, tolerance: float = _TIE) -> bool:
    return math.isclose(first, second, rel_tol=tolerance, abs_tol=tolerance)


def _varied(rows: list[Record], names: Iterable[str]) -> list[str]:
    return [name for name in names if len({row[name] for row in rows}) > 1]


def _grouped(rows: list[Record], by: Sequence[str]) -> dict[tuple[Any, ...], list[Record]]:
    groups = defaultdict(list)
    for row in rows:
        groups[
            tuple(str(row[n]) if isinstance(row[n], list | dict) else row[n] for n in by)
        ].append(row)
    return groups
