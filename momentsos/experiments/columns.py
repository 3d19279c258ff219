"""What the columns of a sweep are called in print, and which of them are alike."""

BOUNDS = ("bound", "first_bound")
"""These are rounded outward."""
OBJECTIVES = (*BOUNDS, "value", "best", "estimate")
SHARES = ("closed", "mean_closed", "deviation")
"""In print, these are in percent."""

_HEADINGS = {
    "bound": "Proved bound",
    "best": "Best value",
    "closed": "Gap closed (%)",
    "mean_closed": "Mean gap closed (%)",
    "deviation": "Std. dev.",
    "seconds": "Time (s)",
    "geometric_seconds": "Geom. mean time (s)",
    "geometric_nodes": "Geom. mean nodes",
    "megabytes": "Memory (MB)",
    "time_limit": "Time limit (s)",
    "solver_used": "Solver",
}


def heading(column: str) -> str:
    """The column's name in words, with its unit."""
    words = column.replace("_seconds", " (s)").replace("_", " ")
    return _HEADINGS.get(column, words.capitalize())


def is_cost(column: str) -> bool:
    """Whether ratios say more of it than differences do."""
    return column.endswith(("seconds", "nodes", "megabytes"))
