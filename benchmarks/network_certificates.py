"""What a certificate adds to the default `certify` and `lipschitz`. Prints a Markdown table.

python benchmarks/network_certificates.py DATA [REGEX]

Each time is the least of several runs in this process, with and without the file in turn.
"""

import re
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

from robustness import echo_row

from nnpop import certify, check, lipschitz, load, read_samples

REPEATS = 3
REPEATED_BELOW = 3.0


def cases(data: Path) -> Iterator[tuple[str, Callable[..., Any]]]:
    trained = data / "trained"
    x, y = read_samples(trained / "digits_test.npz")
    for name, radius in ("mlp4.onnx", 0.03), ("resnet.onnx", 0.03), ("mondeq.npz", 0.03):
        run = partial(certify, load(trained / name), x[:50], y[:50], "inf", radius, clip=(0, 1))
        yield f"`certify` {name}, 50 samples", partial(run, workers=1)
    samples = read_samples(trained / "cifar_mid_test.npz")
    run = partial(certify, load(trained / "cifar_mid.onnx"), *samples, "inf", 1 / 255, first=2)
    yield "`certify` cifar_mid.onnx, 2 samples", partial(run, workers=1)
    samples = read_samples(data / "sdpcrown/mnist_200.npz")
    run = partial(certify, load(data / "sdpcrown/mnist_convsmall.onnx"), *samples, 2, 0.3, first=25)
    yield "`certify` mnist_convsmall.onnx, 25 l2 balls", partial(run, clip=(0, 1), workers=1)
    for name in "mlp4.onnx", "cnn_max.onnx", "concat.onnx", "cifar_mid.onnx":
        yield f"`lipschitz` {name}, l2", partial(lipschitz, load(trained / name), 2)
    run = partial(lipschitz, load(trained / "tiny_2_8_8_8_1.npz"), 2, lower=-1, upper=1)
    yield "`lipschitz` tiny_2_8_8_8_1.npz, on its box", run
    run = partial(lipschitz, load(trained / "mlp4.onnx"), "inf", center=x[1], radius=0.02)
    yield "`lipschitz` mlp4.onnx, on a ball", run


def seconds_of(run: Callable[[], Any]) -> float:
    start = time.perf_counter()
    run()
    return time.perf_counter() - start


def main(data: Path, only: str = "") -> None:
    echo_row("Run", "Seconds", "With a certificate", "Check", "KB")
    echo_row(*["---"] * 5)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "proof"
        for name, run in cases(Path(data)):
            if not re.search(only, name):
                continue
            steps = run, partial(run, certificate=path), partial(check, path)
            times = [list(map(seconds_of, steps))]
            while len(times) < REPEATS and times[-1][0] < REPEATED_BELOW:
                times.append(list(map(seconds_of, steps)))
            plain, writing, checking = map(min, zip(*times, strict=True))
            verdict = f"{checking / plain:.2f} times" if check(path) else "REJECTED"
            size = f"{path.stat().st_size / 1e3:.0f}"
            echo_row(name, f"{plain:.2f}", f"{writing / plain - 1:+.0%}", verdict, size)


if __name__ == "__main__":
    main(*sys.argv[1:])
