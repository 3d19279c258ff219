"""Radii, centres, ends and constants mean what was typed. The truth is worked out in fractions."""

import itertools
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pytest
from networks import exact_outputs, fractions, random_mondeq, random_network

import momentsos as ms
import nnpop
import nnpop.verification.options
from momentsos.rigorous import exact_values
from nnpop.cli.options import read_vector
from nnpop.model.literals import typed
from nnpop.model.threats import Threat, radii_of

IDENTITY = nnpop.Network([[[1.0]]])
TENTH = Fraction(1, 10)


def meant(numbers):
    """Every float here is a short decimal."""
    return np.array([Fraction(str(number)) for number in np.ravel(numbers)])


def unsafe_set(write, *assertions, inputs=1):
    names = [f"X_{number}" for number in range(inputs)] + ["Y_0"]
    lines = [f"(declare-const {name} Real)" for name in names]
    lines += [f"(assert {assertion})" for assertion in assertions]
    return write("p.vnnlib", "\n".join(lines))


def assert_between(domain, lower, upper):
    """The typed ends are within what proofs cover, and hold every double that counts as inside."""
    extent = domain.extent
    assert (fractions(extent.mid) - fractions(extent.radius) <= lower).all()
    assert (fractions(extent.mid) + fractions(extent.radius) >= upper).all()
    for end in map(fractions, domain.inner):
        assert ((lower == upper) | ((lower <= end) & (end <= upper))).all()
    assert np.allclose(domain.inner, np.array([lower, upper], dtype=float), rtol=0, atol=1e-14)


@pytest.mark.parametrize("radius", [0, 0.1, 0.3, 0.7, Fraction(8, 255), Decimal("0." + "3" * 30)])
def test_domains_cover_the_typed_set_and_hold_only_its_points(radius):
    center, size = np.arange(1, 10) / 10, Fraction(str(radius))
    lower, upper = meant(center) - size, meant(center) + size
    assert_between(nnpop.Ball(center, radius), lower, upper)
    assert_between(nnpop.Ball(center, radius, 2), lower, upper)
    assert_between(nnpop.Box(lower, upper), lower, upper)
    (typed_radius,) = radii_of(radius).values()
    for max_changed in (None, 2):
        clipped = Threat.of(np.inf, (0.1, 0.9), max_changed).around(typed(center, ""), typed_radius)
        assert_between(clipped, np.maximum(lower, TENTH), np.minimum(upper, 9 * TENTH))


def test_an_l2_ball_covers_the_typed_one_in_every_direction():
    center = np.full(400, 1000.3)
    ball = nnpop.Ball(center, Fraction(1, 3), 2)
    drift = abs(Fraction(1000.3) - Fraction("1000.3")) * 20
    assert Fraction(ball.radii[0]) >= Fraction(1, 3) + drift
    assert ball.contains(center)


def test_fixed_inputs_stay_fixed():
    box = nnpop.Box([0.1, 0.3, 0], [0.1, 0.3, 1])
    assert np.count_nonzero(box.radii) == 1
    assert nnpop.lipschitz(nnpop.Network([[[100.0, 100.0, 1.0]]]), 2, domain=box).bound < 1.001


@pytest.mark.parametrize(
    "model", [random_network(0, (2, 3, 1)), random_mondeq(0, (2, 3, 1))], ids=str
)
def test_the_errors_of_fixed_inputs_reach_every_bound(model):
    # Errors as large as these show in the bounds, where those of decimals drown in rounding.
    box = nnpop.Box.around(np.array([0.5, 0]), np.array([0.5, 0.01]), np.array([0.25, 0]))
    highest = model(list(itertools.product([0.25, 0.75], [0, 0.01]))).max()
    assert highest > model([[0.5, 0], [0.5, 0.01]]).max() + 0.01
    for options in ({"method": "interval"}, {"method": "crown", "grid": 2}, {"method": "sdp"}):
        assert nnpop.maximum(model, box, [1], **options).bound >= highest


@pytest.mark.parametrize("norm", [2, "inf"])
@pytest.mark.parametrize("options", [{}, {"clip": (0.1, 0.9)}], ids=str)
def test_counterexamples_lie_in_the_typed_ball(norm, options):
    network = random_network(2, (4, 8, 3))
    x = np.random.default_rng(0).integers(1, 10, (8, 4)) / 10
    labels = network(x).argmax(axis=1)
    radii = {0.7: 7 * TENTH, 7 / 3: Fraction(7, 3)}
    result = nnpop.certify(
        network, x, labels, norm, [0.7, Fraction(7, 3)], method="crown", workers=1, **options
    )
    assert result.falsified >= 4
    assert result.count("falsified", Fraction(7, 3)) >= 2
    for sample in result.samples:
        if sample.counterexample is not None:
            point = fractions(sample.counterexample)
            squares = (point - meant(x[sample.index])) ** 2
            assert (sum if norm == 2 else max)(squares) <= radii[sample.radius] ** 2
            assert not options or TENTH <= min(point) <= max(point) <= 9 * TENTH
            assert exact_outputs(network, point).argmax() != sample.label


def test_a_double_just_outside_the_typed_ball_is_no_counterexample():
    # The stored bias is the double 0.1, which is above 1/10.
    network = nnpop.Network([[[1.0]]], [[-0.1]])
    assert nnpop.certify(network, [0], 0, "inf", 0.1).falsified == 0
    assert nnpop.certify(network, [0], 0, "inf", Fraction(0.1)).falsified == 1


@pytest.mark.parametrize(("center", "radius"), [(0.9, 0.4), (0.8, 0.3), (0.6, TENTH)])
def test_a_tie_on_the_typed_boundary_is_falsified(center, radius):
    network = nnpop.Network([[[1.0]]], [[-0.5]])
    (sample,) = nnpop.certify(network, [center], 1, "inf", radius).samples
    assert (sample.verdict, sample.counterexample.tolist()) == ("falsified", [0.5])


@pytest.mark.parametrize(
    ("assertions", "is_sat"),
    [
        (["(<= 0 X_0 0.1)", "(>= Y_0 0.1)"], True),
        (["(<= 0 X_0 0.3)", "(>= Y_0 0.3)"], True),
        (["(= X_0 0.3)", "(= Y_0 0.3)"], True),
        (["(<= 0 X_0 0.1)", "(>= (+ Y_0 0.2) 0.3)"], True),
        (["(<= 0 X_0 (/ 1 10))", "(>= (* 3 Y_0) 0.3)"], True),
        (["(<= 0 X_0 0.1)", "(>= Y_0 0.100000000000000001)"], False),
        (["(<= 0 X_0 0.49999999999999999999)", "(>= Y_0 0.5)"], False),
        (["(<= 0 X_0 1)", "(<= Y_0 -1e-400)"], False),
        (["(<= 0.10000000000000000001 X_0 0.1)", "(>= Y_0 0)"], False),
        (["(<= 0 X_0 1)", "(<= 0.10000000000000000001 0.1)"], False),
    ],
    ids=str,
)
def test_a_property_means_its_decimals(write, assertions, is_sat):
    found = nnpop.verify(IDENTITY, unsafe_set(write, *assertions), time_limit=2)
    assert (found.verdict == "sat") == is_sat


def test_arithmetic_in_a_property_is_exact(write):
    assertions = "(<= 0 (* 3 X_0) 1)", "(<= (+ (* 0.1 Y_0) 0.1) 0.7)"
    (region,) = nnpop.read_property(unsafe_set(write, *assertions)).regions
    assert_between(region.domain, np.array([0]), np.array([Fraction(1, 3)]))
    (clause,) = region.clauses
    assert exact_values(clause.typed_weights).tolist() == [[TENTH]]
    assert exact_values(clause.typed_offsets).tolist() == [-6 * TENTH]


def test_a_maximum_is_of_the_typed_objective():
    # In doubles the two terms cancel; as typed, 1e-20 x is left.
    weights = [Fraction(1, 2) + Fraction(1, 10**20), Fraction(-1, 2)]
    twice = nnpop.Network([[[1.0], [1.0]]])
    for options in ({"method": "interval"}, {"method": "sdp"}, {"quadratic": np.zeros((2, 2))}):
        assert nnpop.maximum(twice, nnpop.Box([0], [1]), weights, **options).bound >= 1e-20
    found = nnpop.maximum(IDENTITY, nnpop.Box([0], [0.1]), [0.3])
    assert Fraction(found.point[0]) <= TENTH
    assert Fraction(found.bound) >= 3 * TENTH**2


def test_mean_and_std_mean_their_decimals():
    # 0.3 is stored as a little less than 3/10, so only in doubles is this sample's output 0.
    (sample,) = nnpop.certify(IDENTITY, [Fraction(0.3)], 0, "inf", 0, mean=0.3, std=0.1).samples
    assert sample.verdict != "falsified"


def test_constraints_of_a_domain_keep_its_fractions():
    x = ms.variables("x", 2)
    within = nnpop.encodings.within(x, nnpop.Box([Fraction(1, 10), Fraction(9, 10)], 1))
    assert ms.solve(ms.minimize(x[0], [within, x.sum() <= 1])).status != "infeasible"


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("8/255", Fraction(8, 255)),
        ("0.5/2.55", Fraction(10, 51)),
        ("0.1", 0.1),
        ("0.50000000000000000001", Fraction(1, 2) + Fraction(1, 10**20)),
    ],
)
def test_numbers_on_the_command_line(text, value):
    assert read_vector(text) == value
    assert read_vector(f"1, {text}").tolist() == [1, value]


def test_bad_numbers_on_the_command_line():
    with pytest.raises(ms.InputError, match="divides by zero"):
        read_vector("8/0")
    with pytest.raises(ms.InputError, match="range of double precision"):
        read_vector("1e-999999999")


@pytest.mark.parametrize("method", ["branch", "milp", "sdp"])
def test_a_maximum_does_not_depend_on_units_or_a_constant(method):
    network, box = random_network(1, (2, 6, 6, 1)), nnpop.Box([-1, -1], [1, 1])

    def bound(scale, constant):
        moved = nnpop.Network(
            network.weights, [*network.biases[:-1], network.biases[-1] + constant]
        )
        found = nnpop.maximum(moved, box, [scale], method=method)
        return (found.estimate if method == "milp" else found.bound) / scale - constant

    plain = bound(1, 0)
    for scale, constant in ((1e-9, 0), (1e9, 0), (1, 1e6), (1, -plain)):
        assert bound(scale, constant) == pytest.approx(plain, abs=3e-4), (scale, constant)


@pytest.mark.parametrize(
    "network",
    [
        nnpop.Network([[[1.0]], [[-1.0]]]),
        nnpop.Network([[[1.0], [1.0]], [[1.0, -1.0]]]),
        nnpop.Network([[[1.0], [1.0]], [[1.0, -1.0]]], [[5, 5], [0]]),
        nnpop.Network([[[0.0]]]),
    ],
    ids=["plateau", "constant", "stable constant", "zero"],
)
def test_a_maximum_of_zero_closes(network, monkeypatch):
    left_open = []
    run = nnpop.verification.options.run_method

    def watched(progress, *arguments):
        run(progress, *arguments)
        left_open.append(progress.open)

    monkeypatch.setattr(nnpop.verification.options, "run_method", watched)
    found = nnpop.maximum(network, nnpop.Box([-1], [0.7]), [1])
    assert left_open == [[]]
    assert found.value == 0 <= found.bound <= 1e-4
