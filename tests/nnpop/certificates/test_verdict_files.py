"""What `nnpop check` prints, files that release 0.2.0 wrote, and the files that verdicts go to.

Everything in the folder `release_0_2_0` was written by commit 112f067, for the networks here.
"""

import json
import re
import shutil
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
from certificate_files import packed, unpacked
from click.testing import CliRunner
from networks import random_mondeq

import momentsos as ms
import nnpop
from momentsos.files.journal import Journal
from momentsos.rigorous import Enclosure
from nnpop.certificates import writer
from nnpop.cli.main import main
from nnpop.verification import safety

OLD = Path(__file__).parents[2] / "release_0_2_0"
WEIGHTS = {"W1": [[1, 1], [1, -1]], "b1": [0, 0], "W2": [[1, 1], [0, 0]], "b2": [0, 1]}
NETWORK = nnpop.Network([WEIGHTS["W1"], WEIGHTS["W2"]], [WEIGHTS["b1"], WEIGHTS["b2"]])
SIGMOID = nnpop.Network([[[1.0]]], [[0.0]], ["sigmoid"])
X = np.array([[0, 0], [0, 0.1], [1, 1], [0.9, 0.3]])
Y = [1, 1, 0, 1]


def run(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


@pytest.fixture
def net(tmp_path):
    np.savez(tmp_path / "net.npz", **WEIGHTS)
    return tmp_path / "net.npz"


@pytest.fixture
def prop(tmp_path):
    return Path(shutil.copy(OLD / "unsat.vnnlib", tmp_path))


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("lipschitz_global", "over all inputs is at most 2.0000001"),
        ("lipschitz_local", "ball of radius 0.4 about [0.1, 0.2] is at most 2.00000000"),
        ("maximum_lp", "[0.1, -1.0] @ y <= -0.85999999"),
        ("maximum_quadratic", "y @ [[0.3, 0.0], [0.0, 1.0]] @ y <= 1.99200000"),
        ("unsat", "or ([0.0, 1.0] @ y <= 0.9)"),
        ("robust", "3 robust: 3 at l-2 radius 0.1, for inputs from 0 to 1"),
        ("robust_sparse", "2 robust: 2 at l-inf radius 0.3, with at most 1 changed ("),
    ],
)
def test_certificates_of_release_0_2_0_check(name, words):
    checked = nnpop.check(OLD / f"{name}.cert", network=NETWORK)
    assert (checked.valid, checked.arithmetic, checked.message) == (True, "exact", "")
    assert words in checked.statement
    if checked.bound is not None:
        printed = re.search(r"(?:at most|<=) (\S+)", checked.statement)[1]
        assert Fraction(printed) >= Fraction(checked.bound) == float(printed)


def test_an_old_certificate_that_misread_a_sigmoid_is_rejected():
    assert SIGMOID([-2.0]) < 0.5
    for network in (None, SIGMOID):
        checked = nnpop.check(OLD / "robust_sigmoid.cert", network=network)
        assert (checked.valid, "changes at 1/2" in checked.message) == (False, True)


def test_the_doubles_of_a_certificate_are_told_from_the_decimals_of_a_property(prop, tmp_path):
    checked = nnpop.check(OLD / "unsat.cert", property=prop)
    assert checked.valid
    assert "not the decimals of your property, but its proofs hold" in checked.message
    # With no room in the neurons' bounds, only the doubles are covered.
    tree = unpacked(OLD / "unsat.cert")
    (region,) = tree["content"]["claim"]["regions"]
    box = nnpop.Box(*(Enclosure.exact(region["domain"][end]) for end in ("lower", "upper")))
    first = region["bounds"]["layers"][0]
    first["lower"], first["upper"] = nnpop.neuron_bounds(NETWORK, box)[0]
    for proof in region["proofs"]:
        proof["bound"] /= 2
    tight = packed(tree, tmp_path / "file")
    alone = nnpop.check(tight)
    tied = nnpop.check(tight, property=prop)
    assert (alone.valid, "about the file's doubles" in alone.message) == (True, True)
    assert (tied.valid, "not proved for those decimals" in tied.message) == (False, True)
    assert "another property" in nnpop.check(OLD / "robust.cert", property=prop).message


def test_the_doubles_of_a_certificate_are_told_from_the_decimals_of_a_network():
    bias = Enclosure(np.array([0.0, 1.0]), np.array([0, 1e-17]))
    network = nnpop.Network(NETWORK.weights, [NETWORK.biases[0], bias])
    checked = nnpop.check(OLD / "robust.cert", network=network)
    assert (checked.valid, "not the decimals of your network" in checked.message) == (True, True)


def test_case_34_a_repeated_record_counts_once(tmp_path):
    tree = unpacked(OLD / "robust.cert")
    claim = tree["content"]["claim"]
    claim["samples"] = [claim["samples"][0] | {"index": index} for index in range(20)]
    checked = nnpop.check(packed(tree, tmp_path / "file"))
    assert checked.valid
    assert checked.statement.startswith("1 robust: 1 at ")
    assert "sample" not in checked.statement
    assert "sample 1 is another input" in nnpop.check(tmp_path / "file", data=(X, Y)).message


def test_a_ball_that_its_box_cuts_down_is_not_printed_as_a_whole_one(tmp_path):
    path = tmp_path / "file"
    nnpop.certify(NETWORK, [0.1, 0.2], 1, "inf", 0, method="sdp", clip=(0, 1), certificate=path)
    tree = unpacked(path)
    domain = tree["content"]["claim"]["samples"][0]["domain"]
    domain |= {"radius": 9.0, "lower": domain["center"], "upper": domain["center"]}
    statement = nnpop.check(packed(tree, path)).statement
    assert "at l-inf radius 9" not in statement
    assert "within the box from [0.0999" in statement


def test_data_ties_indices_inputs_and_labels(tmp_path):
    def checked(x, y, name="robust"):
        np.savez(tmp_path / "data.npz", x=x, y=y)
        outcome = run("check", OLD / f"{name}.cert", "--data", tmp_path / "data.npz")
        return outcome.exit_code, outcome.stdout

    status, printed = checked(X, Y)
    assert (status, "sample 2 keeps the label 0" in printed) == (0, True)
    for arguments, cause in [
        ((X, [1, 1, 1, 1]), "sample 2 has another label"),
        ((np.nextafter(X, 2), Y), "sample 0 is another input"),
        ((X[:2], Y[:2]), "the data has 2"),
        ((X, Y, "unsat"), "not about samples"),
    ]:
        status, printed = checked(*arguments)
        assert (status, cause in printed) == (1, True)


def test_a_certificate_covers_a_fraction_and_ties_a_scaled_network(tmp_path):
    model = random_mondeq(1, (2, 4, 2))
    path = tmp_path / "file"
    scaling = {"mean": 0.1, "std": 0.3}
    y = model((X - 0.1) / 0.3).argmax(axis=1)
    radius = Fraction(1, 255)
    result = nnpop.certify(
        model, X, y, "inf", radius, method="lp", workers=1, certificate=path, **scaling
    )
    checked = nnpop.check(path, network=model, data=(X, y), **scaling)
    assert (checked.valid, checked.message) == (True, "")
    count, printed = re.match(r"(\d) robust: \d at l-inf radius (\S+)", checked.statement).groups()
    assert int(count) == result.robust > 0
    assert radius <= Fraction(printed) < radius + Fraction(1, 10**17)
    assert "another network" in nnpop.check(path, network=model).message


@pytest.fixture
def journal(tmp_path):
    return Path(shutil.copy(OLD / "journal.jsonl", tmp_path))


def resumed(journal):
    return nnpop.certify(
        NETWORK, X, Y, "inf", [0.1, 0.6], clip=(0, 1), workers=1, out=journal.parent
    )


def test_a_journal_of_release_0_2_0_is_resumed(journal):
    before = journal.read_bytes()
    stored = [json.loads(line)["row"]["sample"] for line in before.splitlines()[:8]]
    result = resumed(journal)
    assert journal.read_bytes() == before
    assert (result.robust, result.falsified) == (3, 5)
    for sample, row in zip(result.samples, stored, strict=True):
        assert (sample.verdict, sample.seconds) == (row["verdict"], row["seconds"])
        assert sample.margin is None or row["margin"] - 1e-12 < sample.margin < row["margin"]


def test_old_verdicts_that_may_be_wrong_are_decided_again(journal):
    rows = [json.loads(line) for line in journal.read_text().splitlines()]
    assert [row["row"]["sample"]["verdict"] for row in rows[-2:]] == ["robust", "falsified"]
    rows[0]["row"]["sample"]["margin"] = 1e-18
    before = "".join(json.dumps(row) + "\n" for row in rows)
    journal.write_text(before)
    assert resumed(journal).samples[0].margin > 0.5
    assert nnpop.certify(SIGMOID, [[-2.0]], [1], "inf", 0.5, out=journal.parent).falsified == 1
    # The old counterexample is the double 0.1, which is outside the ball of radius 1/10.
    edge = nnpop.Network([[[1.0]]], [[-0.1]])
    assert nnpop.certify(edge, [[0.0]], [0], "inf", 0.1, method="crown", out=journal.parent).unknown
    assert journal.read_text().startswith(before)
    assert len(journal.read_text().splitlines()) == len(rows) + 3


def test_outputs_never_replace_inputs(net, prop, tmp_path):
    network = nnpop.load(net)
    contents = (net.read_bytes(), prop.read_bytes())
    (tmp_path / "link").symlink_to(prop)
    for name in ("result", "certificate"):
        for path in (net, prop, tmp_path / "link"):
            assert run("verify", net, prop, "--method", "lp", f"--{name}", path).exit_code == 2
            with pytest.raises(ms.InputError, match="would replace"):
                nnpop.verify(network, prop, method="lp", **{name: path})
    with pytest.raises(ms.InputError, match="would replace"):
        nnpop.verify(network, prop, method="lp", result=tmp_path / "a", certificate=tmp_path / "a")
    with pytest.raises(ms.InputError, match="would replace"):
        nnpop.maximum(network, nnpop.Box(0, [1, 1]), [1, 0], method="lp", certificate=net)
    for path in (net, tmp_path / "journal.jsonl"):
        with pytest.raises(ms.InputError, match="would replace"):
            nnpop.certify(network, X, Y, 2, 0.1, method="lp", out=tmp_path, certificate=path)
    assert (net.read_bytes(), prop.read_bytes()) == contents


def test_a_refused_run_leaves_no_earlier_verdict(net, prop, tmp_path, write):
    result = tmp_path / "result.txt"
    broken = write("broken.vnnlib", "(assert")
    for arguments in ([net, broken], [tmp_path / "none.npz", prop], [net, prop, "--method", "no"]):
        assert run("verify", net, prop, "--result", result).exit_code == 0
        assert result.read_text() == "unsat\n"
        assert run("verify", *arguments, "--result", result).exit_code == 2
        assert not result.exists()
    result.write_text("sat\n((X_0 0))\n")
    with pytest.raises(ms.InputError, match="never closed"):
        nnpop.verify(NETWORK, broken, result=result)
    assert not result.exists()


@pytest.mark.parametrize(
    ("owner", "function", "option"),
    [
        (safety, "write_result", "--result"),
        (writer, "write_container", "--certificate"),
        (Journal, "append", "--out"),
    ],
)
def test_the_answer_is_printed_when_writing_fails(
    owner, function, option, net, prop, tmp_path, monkeypatch
):
    calls = []

    def full_disk(*arguments):
        calls.append(arguments)
        raise ms.InputError("No space left on device")

    monkeypatch.setattr(owner, function, full_disk)
    np.savez(tmp_path / "data.npz", x=X, y=Y)
    job = ["verify", net, prop]
    answer = "unsat"
    if option == "--out":
        job = ["certify", net, tmp_path / "data.npz", "--norm", 2, "--radius", 0.1, "--workers", 1]
        answer = "3 robust"
    outcome = run(*job, "--method", "sdp", option, tmp_path / "output")
    assert (len(calls), outcome.exit_code) == (1, 2)
    assert answer in outcome.stdout
    assert "No space left" in outcome.stderr
