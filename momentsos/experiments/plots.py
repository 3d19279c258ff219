"""The plots of a sweep, with a panel for each instance."""

import math
from collections import Counter, defaultdict
from typing import Any

import numpy as np

from momentsos.errors import printable
from momentsos.files.layouts import Record
from momentsos.files.output import new_figure

_MOST_PANELS = 12
_MOST_IN_LEGEND = 16
_PANELS_ACROSS = 3
_MARKERS = "osD^vP"


def figure(rows: list[Record], kind: str, varied: list[str]) -> Any:
    """The bounds against "time" or an option, or the "blocks", with a line for each setting."""
    panels = defaultdict(list)
    for row in rows:
        panels[row["instance"]].append(row)
    count = max(1, min(len(panels), _MOST_PANELS))
    across = min(count, _PANELS_ACROSS)
    down = math.ceil(count / across)
    # Along the time, a line joins the levels of one setting.
    joined = next((name for name in ("level", "order") if name in varied), None)
    apart = [name for name in varied if name != {"time": joined, "blocks": None}.get(kind, kind)]
    labels = list(dict.fromkeys(_label(row, apart) for row in rows))
    whole = new_figure((4.2 * across + 1.8, 3.4 * down))
    for number, (name, members) in enumerate(list(panels.items())[:count], 1):
        ax = whole.add_subplot(down, across, number)
        ax.set_title(printable(name), parse_math=False)
        series = {label: [r for r in members if _label(r, apart) == label] for label in labels}
        if kind == "blocks":
            _blocks(ax, series)
        else:
            _bounds(ax, series, kind)
    _legend(whole)
    if len(panels) > count:
        whole.suptitle(f"The first {count} of {len(panels)} instances")
    return whole


def _label(row: Record, names: list[str]) -> str:
    return printable(", ".join(f"{name} {row[name]}" for name in names)) or "bound"


def _bounds(ax: Any, series: dict[str, list[Record]], kind: str) -> None:
    rows = [row for members in series.values() for row in members]
    along = "seconds" if kind == "time" else kind
    is_numeric = kind == "time" or all(isinstance(row[along], int | float) for row in rows)
    places = list(dict.fromkeys(row[along] for row in rows))
    for number, (label, members) in enumerate(series.items()):
        points = [
            (row[along] if is_numeric else places.index(row[along]), row["bound"])
            for row in members
            if row["bound"] is not None
        ]
        style = {"marker": _MARKERS[number % len(_MARKERS)], "color": f"C{number % 10}"}
        xs, ys = np.reshape(points if kind == "time" else sorted(points), (-1, 2)).T
        ax.plot(xs, ys, label=label, linestyle="-" if is_numeric else "", alpha=0.8, **style)
    for best in {row["best"] for row in rows} - {None}:
        ax.axhline(best, color="0.4", linestyle="--", linewidth=1, label="best value")
    if kind == "time":
        ax.set_xscale("log" if any(row["bound"] is not None for row in rows) else "linear")
        ax.xaxis.set_major_formatter("{x:g}")
        ax.xaxis.set_minor_formatter(lambda x, _: f"{x:g}" if f"{x:.0e}"[0] in "25" else "")
    elif not is_numeric:
        ax.set_xticks(
            range(len(places)), [printable(str(place)) for place in places], parse_math=False
        )
    elif len(places) <= 10:
        ax.set_xticks(places)
    ax.ticklabel_format(axis="y", useOffset=False)
    ax.set(xlabel=along, ylabel="proved bound")


def _blocks(ax: Any, series: dict[str, list[Record]]) -> None:
    counts = {label: Counter[int]() for label in series}
    for label, members in series.items():
        for block in (block for row in members for block in row["blocks"] or ()):
            counts[label][block["size"]] += block["count"]
    sizes = sorted(set().union(*counts.values()))
    width = 0.85 / max(1, len(series))
    for number, (label, count) in enumerate(counts.items()):
        shift = width * (number - (len(series) - 1) / 2)
        places = [sizes.index(size) + shift for size in count]
        ax.bar(places, list(count.values()), width, color=f"C{number % 10}", label=label)
    step = 1 + len(sizes) // 12
    ax.set_xticks(range(0, len(sizes), step), list(map(str, sizes[::step])))
    ax.set(xlabel="block size", ylabel="blocks", yscale="log" if sizes else "linear")
    ax.set_ylim(bottom=0.5 if sizes else 0.0)


def _legend(whole: Any) -> None:
    entries = {
        label: handle
        for ax in whole.axes
        for handle, label in zip(*ax.get_legend_handles_labels(), strict=True)
    }
    if 0 < len(entries) <= _MOST_IN_LEGEND:
        legend = whole.legend(entries.values(), entries, loc="outside right center", frameon=False)
        for text in legend.get_texts():
            text.set_parse_math(False)
