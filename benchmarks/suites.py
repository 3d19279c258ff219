"""The cases of each suite. Paths are below the data folder."""

import csv
import re
from dataclasses import dataclass, field, replace
from pathlib import Path

SDP_PEERS = ("csdp", "sdpa")
NETWORK_PEERS = ("eclipse", "clarabel", "scs")
ROOT_ALONE = {"branch": False}
"""`branching.py` measures the trees."""


@dataclass(frozen=True)
class Case:
    kind: str
    """A subcommand, "expression", or a name in `models.MODELS`."""
    source: str
    """A file, an objective, or a model's size."""
    options: dict[str, bool | float | str] = field(default_factory=dict)
    reference: float | None = None
    peers: tuple[str, ...] = ()
    """They get the program that we solve."""

    def located(self, data: Path) -> "Case":
        """With whole paths."""
        options = {k: str(data / v) if "/" in str(v) else v for k, v in self.options.items()}
        source = str(data / self.source) if "/" in self.source else self.source
        return replace(self, source=source, options=options)

    def __str__(self) -> str:
        name = Path(self.source).name if "/" in self.source else f"{self.kind} {self.source}"
        hidden = ("center", *ROOT_ALONE)
        shown = (f"{key} {value}" for key, value in self.options.items() if key not in hidden)
        return ", ".join([name, *shown])


def engine(data: Path) -> list[Case]:
    """Dense relaxations. The references are their known values."""
    return [
        Case("expression", "x*y", {"st": "x^2+y^2<=1"}, -0.5),
        Case("solve", "pop/motzkin_bounded.json", {}, 0),
        Case("solve", "pop/robinson_polynomial.json", {}, 0),
        Case("quartic", "14", {"order": 2}, None, SDP_PEERS),
        Case("maxcut", "maxcut/G32.txt", {"order": 1}, 1567.640, SDP_PEERS),
        Case("maxcut", "maxcut/G81.txt", {"order": 1}),
        Case(
            "lipschitz",
            "chen/mnist_784_500.npz",
            {"norm": "inf", "method": "shor"},
            17.84867,
            SDP_PEERS,
        ),
    ]


def sdplib(data: Path) -> list[Case]:
    cases = []
    for folder in filter(lambda name: (data / name).is_dir(), ("sdplib", "more/sdplib")):
        with (data / folder / "reference.csv").open(encoding="utf-8") as file:
            for row in csv.DictReader(file):
                value = float(row["value"]) if row["value"] else None
                cases.append(Case("sdp", f"{folder}/{row['file']}", {}, value))
    return cases


def exported(data: Path) -> list[Case]:
    """Relaxations of every kind, for `solvers.py`."""
    second, cliques = {"order": 2}, {"order": 2, "sparsity": "correlative"}
    return [
        Case("quartic", "12", second),
        Case("quartic", "18", second),
        Case("sphere", "16", second),
        Case("spins", "18", second),
        Case("spins", "26", second),
        Case("maxcut", "maxcut/G32.txt", {"order": 1, "sparsity": "correlative"}),
        Case("banded", "100", cliques),
        Case("rosenbrock", "1000", second),
        Case("wood", "1000", second),
        Case("maxcut", "maxcut/G11.txt", {"level": 6}),
        Case("solve", "qubo/gka1d.sparse", {"level": 4}),
        Case("solve", "qubo/gka1d.sparse", {"level": 6}),
        Case("lipschitz", "chen/mnist_784_500.npz", {"norm": "inf"}),
        Case("lipschitz", "chen/random_80_80.npz", {"norm": "inf"}),
        Case("lipschitz", "chen/mondeq_784_87.npz", {"norm": 2}),
    ]


def dense(data: Path) -> list[Case]:
    """Order 2 beyond the reach of a Schur matrix."""
    sizes = {"spins": (30, 40, 60), "sphere": (30, 45)}
    return [Case(name, str(size), {"order": 2}) for name in sizes for size in sizes[name]]


def devices(data: Path) -> list[Case]:
    """Each solver on the CPU and on a GPU. The second program has 20,853 constraints."""
    return [
        Case(kind, source, options | {"device": device})
        for kind, source, options in (
            ("spins", "60", {"order": 2}),
            ("spins", "27", {"order": 2, "solver": "interior"}),
            ("maxcut", "maxcut/G81.txt", {"order": 1}),
        )
        for device in ("cpu", "cuda")
    ]


def sublevel(data: Path) -> list[Case]:
    """Ordered subsets at depth 1. The references are the bounds in Tong Chen's thesis."""
    published = {
        "maxcut/G32.txt": (1567.6, 1433.4, 1415.9, 1415.9),
        "maxcut/g200.txt": (4584.6, 4353.3, 4228.1, 4132.2),
        "qubo/gka1d.sparse": (-6592.7, -6475.3, -6403.1, -6369.6),
    }
    cases = [Case("maxcut", "maxcut/G11.txt", {"level": 6}, None, SDP_PEERS)]
    for source, values in published.items():
        kind, peers = ("solve", SDP_PEERS) if "qubo" in source else ("maxcut", ())
        cases += [
            Case(kind, source, {"level": level}, value, peers if level else ())
            for level, value in zip((0, 4, 6, 8), values, strict=True)
        ]
    return cases


def adaptive(data: Path) -> list[Case]:
    """The root alone. The references are optima or best known cuts, and for g200 a bound."""
    cuts = {"G11.txt": 564, "G32.txt": 1410, "g200.txt": 4003, "g05_60.0": 536, "g05_100.0": 1430}
    others = {"pm1s_100.0": 127, "t2g20_5555": 24838942, "t3g5_5555": 10933215}
    return [
        *(
            Case("maxcut", f"maxcut/{name}", ROOT_ALONE, value)
            for name, value in (cuts | others).items()
        ),
        Case("box_quadratic", "50", ROOT_ALONE),
    ]


def sparse(data: Path) -> list[Case]:
    """The references are the bounds of Wang, Magron, Lasserre and Mai's CS-TSSOS."""
    published = {"rosenbrock": 988.24, "wood": 15155, "broyden": 808.83}
    return [
        *(Case(name, "1000", {"order": 2}, value, SDP_PEERS) for name, value in published.items()),
        *(Case(name, "10000", {"order": 2}) for name in published),
    ]


def _referenced(data: Path, folder: str) -> list[Case]:
    """The root alone. The references are optima or best known values."""
    with (data / folder / "reference.csv").open(encoding="utf-8") as file:
        rows = [row for row in csv.DictReader(file) if row["kind"] in ("optimum", "best_known")]
    return [
        Case("solve", f"{folder}/{row['file']}", ROOT_ALONE, float(row["value"])) for row in rows
    ]


def pop(data: Path) -> list[Case]:
    return _referenced(data, "pop")


def qplib(data: Path) -> list[Case]:
    return _referenced(data, "qplib")


def qubo(data: Path) -> list[Case]:
    return _referenced(data, "qubo")


def lipschitz(data: Path) -> list[Case]:
    """The references are the best valid bounds in Tong Chen's thesis."""
    mnist, mondeq, inf = "chen/mnist_784_500.npz", "chen/mondeq_784_87.npz", {"norm": "inf"}
    ball = inf | {"center": "chen/mnist_784_500_center.npy", "radius": 0.1}
    cifar = "vnncomp/oval21/onnx/cifar_base_kw.onnx"
    rows = [
        (mnist, inf | {"time-limit": 120}, 17.85),
        (mnist, ball | {"method": "shor"}, 16.07),
        (mnist, ball | {"time-limit": 120}, 16.07),
        ("chen/random_80_80.npz", inf | {"time-limit": 30}, None),
        ("chen/random_20_20.npz", inf | {"method": "lipopt"}, None),
        ("chen/random_20_20.npz", inf | {"level": 4}, None),
        (mondeq, {"norm": 2}, 4.67),
        (mondeq, inf | {"method": "shor"}, 108.84),
        (mondeq, inf, 108.84),
        ("networks/raghunathan/nips_pgd.npz", {"norm": 2}, None),
        ("networks/raghunathan/nips_sdp.npz", {"norm": 2}, None),
        (cifar, {"norm": 2, "method": "product"}, None),
        (cifar, {"norm": 2}, None),
    ]
    return [Case("lipschitz", *row) for row in rows]


def trained(data: Path) -> list[Case]:
    """Global l2 constants of networks as people train them, and the exact ones of a tiny one."""
    files = [*data.glob("trained/*.onnx"), *data.glob("glipsdp/*.npz")]
    files += [data / "trained/mondeq.npz", data / "trained/mlp3_pruned30.npz"]
    names = sorted(str(file.relative_to(data)) for file in files)
    cases = [(name, {"norm": 2}) for name in names if not re.search("layernorm|policy", name)]
    tiny = "trained/tiny_2_8_8_8_1.npz"
    cases += [(tiny, {"norm": norm, "lower": -1, "upper": 1}) for norm in (2, "inf")]
    return [Case("lipschitz", name, options, None) for name, options in cases]


def lipsdp(data: Path) -> list[Case]:
    files = [*data.glob("networks/eclipse/**/*.*"), *data.glob("networks/lipsdp/*.mat")]
    names = sorted(str(file.relative_to(data)) for file in files)
    return [
        Case("lipschitz", name, {"norm": 2, "method": "shor"}, None, NETWORK_PEERS)
        for name in names
    ]


SUITES = {
    suite.__name__: suite
    for suite in (
        engine,
        dense,
        devices,
        sublevel,
        adaptive,
        sparse,
        pop,
        qplib,
        qubo,
        lipschitz,
        trained,
        lipsdp,
    )
}
