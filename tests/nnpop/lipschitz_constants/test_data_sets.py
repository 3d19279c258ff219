"""Local constants around each sample of a data set."""

import numpy as np
import pytest
from click.testing import CliRunner
from commands import answer
from networks import exact_constant, random_mondeq, random_network

import momentsos as ms
import nnpop
from nnpop.cli.main import main

NETWORK = random_network(0, (3, 5, 4, 2))
X = np.random.default_rng(0).uniform(0, 1, (4, 3)).round(2)


@pytest.mark.parametrize("model", [NETWORK, random_mondeq(0, (3, 4, 2))])
@pytest.mark.parametrize("time_limit", [1e-6, 0.2])
@pytest.mark.parametrize("norm", [2, "inf"])
def test_each_sample_is_enclosed(model, norm, time_limit, tmp_path):
    path = tmp_path / "proof"
    keywords = {"time_limit": time_limit, "workers": 1, "certificate": path}
    result = nnpop.local_lipschitz(model, X, norm, 0.3, **keywords)
    assert len(result.samples) == len(X)
    for center, sample in zip(X, result.samples, strict=True):
        ball = nnpop.Ball(center, 0.3, norm)
        assert sample.value * (1 - 1e-9) <= exact_constant(model, norm, ball) <= sample.bound
        assert all(map(ball.contains, sample.witness))
    largest = max(sample.bound for sample in result.samples)
    assert nnpop.check(path, network=model).bound == pytest.approx(largest)


def test_clipped_balls_get_their_exact_constants():
    result = nnpop.local_lipschitz(NETWORK, X, "inf", 0.5, (0, 1), output=1, time_limit=30, first=3)
    boxes = [nnpop.Box((x - 0.5).clip(0), (x + 0.5).clip(max=1)) for x in X[:3]]
    exact = [exact_constant(NETWORK, "inf", box, [0, 1]) for box in boxes]
    assert [sample.bound for sample in result.samples] == pytest.approx(exact, rel=1e-4)
    assert result.stopped == "converged"


def test_ctrl_c_keeps_the_samples_that_are_done():
    def interrupt(progress):
        if progress.stage == "2 of 4":
            raise KeyboardInterrupt

    result = nnpop.local_lipschitz(NETWORK, X, "inf", 0.1, progress=interrupt, workers=1)
    assert (len(result.samples), result.stopped) == (2, "interrupted")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((X, 1, 0.1), "l2 or the l-inf"),
        ((X, 2, [0.1, 0.2]), "one radius"),
        ((X, 2, 0), "single point"),
        ((X[0], 2, 0.1), "first axis"),
        ((X[:0], 2, 0.1), "first axis"),
        ((X.T, 2, 0.1), "3 inputs"),
        ((X, 2, 0.1, (0, 0.5)), "outside the clip range"),
    ],
)
def test_bad_arguments(arguments, message):
    with pytest.raises(ms.InputError, match=message):
        nnpop.local_lipschitz(NETWORK, *arguments)


def test_the_command_takes_samples_with_labels_or_without(tmp_path):
    net = tmp_path / "net.npz"
    np.savez(net, W1=NETWORK.weights[0], b1=NETWORK.biases[0], W2=NETWORK.weights[1])
    labelled = np.column_stack([X, [0, 1, 1, 0]])
    np.savez(tmp_path / "both.npz", x=X, y=labelled[:, -1])
    np.savez(tmp_path / "alone.npz", X)
    for name, rows in ("alone", X), ("both", labelled):
        np.save(tmp_path / name, rows)
        np.savetxt(tmp_path / f"{name}.csv", rows, "%g", ",")
    common = ["lipschitz", str(net), "--norm=inf", "--radius=0.2"]
    expected = [each.bound for each in nnpop.local_lipschitz(net, X, "inf", 0.2).samples]
    for path in [*tmp_path.glob("both.*"), *tmp_path.glob("alone.*")]:
        samples = answer(main, *common, "--data", path)["samples"]
        assert [each["bound"] for each in samples] == pytest.approx(expected, rel=1e-4), path
    for more in ["--center=0", "--first=1"], ["--center=0", "--data", str(path)]:
        assert "with --data" in CliRunner().invoke(main, common + more).output
