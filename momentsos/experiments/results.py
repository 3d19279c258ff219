"""The rows of a sweep, their summaries, and the files that they are saved in."""

import html
import math
import statistics
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from momentsos.errors import InputError, printable
from momentsos.experiments import plots
from momentsos.experiments.cells import FAILURES
from momentsos.experiments.table import Table
from momentsos.files.journal import JournalFormat, read_journal
from momentsos.files.layouts import Record
from momentsos.files.output import try_writing, write_figure, writing
from momentsos.files.text import FilePath
from momentsos.runtime.stages import STAGES
from momentsos.validation import require_choice

JOURNAL = JournalFormat("momentsos-sweep", "sweep.jsonl", "a sweep's journal")
_MEASURED = ("stopped", "sense", "estimate", "gap", "relaxation", "solver_used", "blocks")
_TABLES = ("results", "summary")
_TABLE_ENDINGS = (".csv", ".md", ".tex")
_PLOTS = ("time", "blocks", "profile", "setting")
_MEAN_PLOT = "mean"
_MOST_NOTES = 10
_TIE = 1e-6
"""Bounds this near, relatively, are equal."""
_NO_GAP = 1e-5
"""A bound and a value this near, relatively, are equal."""
_FIRST_REVISION_NOTE = (
    "Rows of revision 1 are shown as release 0.2.0 or an earlier one stored them. Those read a "
    "decimal as its nearest double, and could call a wrong point optimal. Run the sweep again to "
    "have them checked or solved afresh."
)


@dataclass(frozen=True, repr=False)
class SweepResults(Table):
    """A row for each cell of a sweep, with its bound, its best point and its costs."""

    settings: Sequence[str]
    """The columns that hold options."""
    is_complete: bool = True
    """False if Ctrl-C, or a budget around the sweep, ended it."""
    message: str = ""
    counts: Sequence[str] = ()
    """The columns that count the verdicts on a data set, if the cells have any."""

    @staticmethod
    def of(
        records: list[Record], best: Mapping[str, float], *, is_complete: bool
    ) -> "SweepResults":
        """The rows of stored records. Those of one question share their best value."""
        try:
            refuted = _refuted(records, best)
            best = {name: value for name, value in best.items() if name not in refuted}
            # A cell that failed has no sense, and its row has the first bound, to be rounded.
            senses = {each["question"]: each["sense"] for each in records if each.get("sense")}
            cells: list[Record] = [
                {"sense": senses.get(record["question"])} | record
                for record in records
                if not record["is_baseline"]
            ]
            names = list(dict.fromkeys(name for record in cells for name in record["settings"]))
            counts = list(dict.fromkeys(name for cell in cells for name in cell.get("counts", ())))
            ends = {
                question: _ends(group, best)
                for question, group in _grouped(records, ["question"]).items()
            }
            sizes = _sizes(records)
            rows = [
                _row(
                    record, names, counts, *ends[record["question"],], sizes.get(record["question"])
                )
                for record in cells
            ]
        except (KeyError, TypeError, ValueError) as error:
            raise InputError(f"a row of the sweep's journal is damaged: {error!r}") from None
        shown = ["instance", *_varied(rows, names), "status"]
        has_bounds = not counts or any("counts" not in cell and "bound" in cell for cell in cells)
        shown += [*counts, *["bound", "value", "closed"] * has_bounds]
        shown += ["nodes", "seconds"] if _has_trees(rows) else ["seconds"]
        shown += ["reason"] if any(row["reason"] for row in rows) else []
        notes = [
            f"The best value given for {name} is past a proved bound, and is not used."
            for name in refuted
        ]
        notes = [*list(dict.fromkeys(notes))[:_MOST_NOTES], *_function_notes(rows)]
        message = "\n".join(map(printable, notes))
        return SweepResults(rows, shown, names, is_complete, message, counts)

    @property
    def varied(self) -> list[str]:
        """The options that have more than one value."""
        return _varied(self.rows, self.settings)

    def summary(self, by: Sequence[str] | None = None) -> Table:
        """A row for each combination of these columns, by default of the options that vary."""
        by = self.varied if by is None else self.checked(by)
        is_tightest = self._tightness(_TIE)
        rows = []
        has_trees = _has_trees(self.rows)
        for values, group in _grouped(self.rows, by).items():
            proved = [row for row in group if _strength(row) > -math.inf]
            shares = [row["closed"] for row in proved if row["closed"] is not None]
            times = [max(row["seconds"], 1e-9) for row in proved]
            won = {row["question"] for row in proved if is_tightest(row)}
            measures = {
                "cells": len(group),
                "mean_closed": statistics.fmean(shares) if shares else None,
                "deviation": statistics.stdev(shares) if len(shares) > 1 else None,
                "wins": len(won),
                "geometric_seconds": statistics.geometric_mean(times) if times else None,
                "failures": len(group) - len(proved),
            }
            for name in self.counts:
                measures[name] = sum(row[name] or 0 for row in group)
            if has_trees:
                counts = [row["nodes"] or 1 for row in proved]
                measures["geometric_nodes"] = statistics.geometric_mean(counts) if counts else None
            rows.append(dict(zip(by, values, strict=True)) | measures)
        return Table(rows, list(rows[0]) if rows else by)

    def plot(self, kind: str = "level", y: str | None = None, *, mean: bool = False) -> Any:
        """A Matplotlib figure of the column `y`, by default the bound, against the column `kind`.

        There is a panel for each instance. With `mean` there is one, with the mean and the spread
        across instances, by default of the gap closed. Four kinds are no columns: "time" is
        `seconds`, "setting" all options at once, "blocks" a histogram, and "profile" the
        performance profile of the cost `y`.
        """
        require_choice("mean", mean, (True, False))
        if kind not in (*_PLOTS, *self.columns):
            kinds = ", ".join([*_PLOTS, *self.settings])
            raise InputError(f"plot one of {kinds} or another column, not {kind!r}")
        if kind in ("blocks", "profile") and (mean or (kind == "blocks" and y is not None)):
            raise InputError(f"the plot {kind} takes no {'mean' if mean else 'second column'}")
        if kind == "blocks":
            return plots.blocks(self.rows, self.varied)
        if y is not None:
            self.checked([y])
        if kind == "profile":
            is_tightest = self._tightness(_NO_GAP)
            return plots.profile(
                self.rows,
                y or "seconds",
                self.varied,
                lambda row: row["status"] == "optimal" or is_tightest(row),
            )
        y = y or (self.counts[0] if self.counts else "closed" if mean else "bound")
        draw = plots.across_instances if mean else plots.by_instance
        if kind == "setting":
            return draw(plots.with_setting(self.rows, self.varied), kind, y, [kind])
        rows = self.rows
        if kind in self.settings:  # None is a value of an option like any other
            rows = [row | {kind: "None"} if row[kind] is None else row for row in rows]
        return draw(rows, "seconds" if kind == "time" else kind, y, self.varied)

    def _tightness(self, tolerance: float) -> Callable[[Record], bool]:
        """The test of whether a row proves something, and no other of its question proves more."""
        tightest: dict[str, float] = defaultdict(lambda: -math.inf)
        for row in self.rows:
            tightest[row["question"]] = max(tightest[row["question"]], _strength(row))
        sizes = _sizes(self.rows)

        def is_tightest(row: Record) -> bool:
            question = row["question"]
            strength = _strength(row)
            is_tied = _ties(strength, tightest[question], sizes.get(question), tolerance)
            return strength > -math.inf and is_tied

        return is_tightest

    def _repr_html_(self) -> str:
        notes = (f"<p>{html.escape(line)}</p>" for line in self.message.splitlines())
        return super()._repr_html_() + "".join(notes)

    def with_note(self, note: str) -> "SweepResults":
        """With one more line in the message."""
        return replace(self, message=f"{self.message}\n{note}".strip())

    def saved(self, folder: FilePath) -> "SweepResults":
        """Write the tables, and the plots if Matplotlib is there. A failure is in the message."""
        return self.with_note(try_writing(lambda: self._save(Path(folder))))

    def _save(self, folder: Path) -> str:
        for name, table in zip(_TABLES, (self, self.summary()), strict=True):
            texts = table.to_csv(), table.to_markdown() + "\n", table.to_latex() + "\n"
            for ending, text in zip(_TABLE_ENDINGS, texts, strict=True):
                with writing(folder / f"{name}{ending}") as stream:
                    stream.write(text)
        along = [name for name in ("level", "order", "radius", *self.varied) if name in self.varied]
        if sum(not plots.is_common(self.rows, name) for name in self.varied) > 1:
            along = ["setting"]
        pictures = {kind: partial(self.plot, kind) for kind in (*along[:1], "time")}
        if not self.counts:
            pictures["blocks"] = partial(self.plot, "blocks")
        if along and len({row["question"] for row in self.rows}) > 1:
            pictures["profile"] = partial(self.plot, "profile")
        if along and len(set(self["instance"])) > 1:
            pictures[_MEAN_PLOT] = partial(self.plot, along[0], mean=True)
        for name, draw in pictures.items():
            try:
                figure = draw()
            except InputError as error:
                return f"No plots were saved: {error}"
            write_figure(figure, folder / f"{name}.png", dpi=130)
        return ""

    def to_dict(self) -> dict[str, Any]:
        """The rows, their summary and the message, as plain data for JSON."""
        fields = {"rows": self.rows, "summary": self.summary().rows}
        return fields | {"is_complete": self.is_complete, "message": self.message}


def file_names(options: Iterable[str]) -> list[str]:
    """All that a sweep over these options may write in its folder."""
    tables = [name + ending for name in _TABLES for ending in _TABLE_ENDINGS]
    return [JOURNAL.file, *tables, *(f"{kind}.png" for kind in (*_PLOTS, _MEAN_PLOT, *options))]


def read_sweep(folder: FilePath, best: Mapping[str, float] | None = None) -> SweepResults:
    """Every cell that sweeps have stored in a folder, without running any."""
    latest = {row.get("cell"): row for row in read_journal(folder, JOURNAL, "cells")}
    records = _with_versions_apart(list(latest.values()))
    revisions = {record.get("revision", 1) for record in records}
    if len(revisions) > 1:  # as a setting, it keeps them apart in summaries and plots
        for record in records:
            record["settings"] = record.get("settings", {}) | {
                "revision": record.get("revision", 1)
            }
    # A first relaxation may also be a cell that was asked for.
    firsts = [record | {"is_baseline": True} for record in records if record.get("is_first")]
    results = SweepResults.of(records + firsts, best or {}, is_complete=True)
    return results.with_note(_FIRST_REVISION_NOTE) if 1 in revisions else results


def _with_versions_apart(records: list[Record]) -> list[Record]:
    """An edited rule keeps its name, so later versions are numbered."""
    versions: dict[tuple[int, str, str], list[str]] = defaultdict(list)
    for record in records:
        for name, key in record.get("keys", {}).items():
            if isinstance(label := record["settings"].get(name), str):
                known = versions[record.get("revision", 1), name, label]
                if key not in known:
                    known.append(key)
                if key != known[0]:
                    record["settings"][name] += f" (version {known.index(key) + 1})"
    return records


def _ends(records: list[Record], given: Mapping[str, float]) -> tuple[float | None, float | None]:
    """The bound of the first relaxation, and the best value."""
    values = [record["value"] for record in records if record.get("value") is not None]
    names = {record["instance"] for record in records}
    values += [float(given[name]) for name in names if name in given]
    is_maximum = any(record.get("sense") == "maximize" for record in records)
    firsts = [
        record.get("bound")
        for record in records
        if record["is_baseline"] and record.get("stopped") != "time limit"
    ]
    first = next((bound for bound in firsts if bound is not None), None)
    return first, (max if is_maximum else min)(values, default=None)


def _sizes(records: list[Record]) -> dict[str, float]:
    """For each question, what its gaps are relative to. That is not 0 where its optimum is."""
    sizes: dict[str, float] = {}
    for record in records:
        if record.get("gap") and record.get("bound") is not None:
            size = abs(record["value"] - record["bound"]) / record["gap"]
            sizes[record["question"]] = min(size, sizes.get(record["question"], math.inf))
    return sizes


def _refuted(records: list[Record], best: Mapping[str, float]) -> list[str]:
    """The instances whose given value is past a proved bound."""
    names = set()
    sizes = _sizes(records)
    for record in records:
        if record["instance"] in best and record.get("bound") is not None:
            given = _strength(record | {"bound": best[record["instance"]]})
            proved = _strength(record)
            if given < proved and not _ties(given, proved, sizes.get(record["question"]), _NO_GAP):
                names.add(record["instance"])
    return sorted(names)


def _row(
    record: Record,
    names: list[str],
    counts: list[str],
    first: float | None,
    best: float | None,
    size: float | None,
) -> Record:
    bound = record.get("bound")
    closed = None
    if (
        bound is not None
        and first is not None
        and best is not None
        and not _ties(first, best, size, _NO_GAP)
    ):
        closed = (bound - first) / (best - first) + 0.0
    return {
        "instance": str(record["instance"]),
        **{name: record["settings"].get(name) for name in names},
        "status": record["status"],
        "reason": record.get("message") if record["status"] in FAILURES else None,
        **{name: record.get("counts", {}).get(name) for name in counts},
        "bound": bound,
        "value": record.get("value"),
        "first_bound": first,
        "best": best,
        "closed": closed,
        "nodes": record.get("nodes"),
        "seconds": record.get("seconds"),
        **{f"{name}_seconds": record.get("stages", {}).get(name) for name in STAGES[1:]},
        "megabytes": record.get("megabytes"),
        **{name: record.get(name) for name in (*_MEASURED, "subsets_used", "witness", "message")},
        **({"function": record["function"]} if record.get("function") else {}),
        **{name: record[name] for name in ("version", "question", "cell")},
        "revision": record.get("revision", 1),
    }


def _function_notes(rows: list[Record]) -> list[str]:
    """What the bounds of networks are about."""
    notes = []
    for (function,), group in _grouped(
        [row for row in rows if "function" in row], ["function"]
    ).items():
        names = ", ".join(dict.fromkeys(row["instance"] for row in group))
        notes.append(f"The bounds for {names} are about {function}.")
    return notes


def _strength(row: Record) -> float:
    if row["bound"] is None:
        return math.inf if row["status"] == "infeasible" else -math.inf
    return float(-row["bound"] if row["sense"] == "maximize" else row["bound"])


def _ties(first: float, second: float, size: float | None, tolerance: float) -> bool:
    if size is None:
        return math.isclose(first, second, rel_tol=tolerance)
    return first == second or abs(first - second) <= tolerance * size


def _has_trees(rows: list[Record]) -> bool:
    return any((row["nodes"] or 1) > 1 for row in rows)


def _varied(rows: list[Record], names: Iterable[str]) -> list[str]:
    return [name for name in names if len({row[name] for row in rows}) > 1]


def _grouped(rows: list[Record], by: Sequence[str]) -> dict[tuple[Any, ...], list[Record]]:
    groups = defaultdict(list)
    for row in rows:
        groups[
            tuple(str(row[n]) if isinstance(row[n], list | dict) else row[n] for n in by)
        ].append(row)
    return groups
