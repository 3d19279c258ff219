"""The commands and the workers as processes: signals, streams, pools and read-only installs."""

import json
import os
import shutil
import signal
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path
from unittest.mock import Mock

import loky
import psutil
import pytest
from click.testing import CliRunner

import momentsos as ms
from momentsos.cli.main import main
from momentsos.errors import missing_extra
from momentsos.runtime import interrupts, threads
from momentsos.runtime.interrupts import safe_interrupts
from momentsos.runtime.jit import kernel

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="signals, /dev/full, byte names")
SOLVE = "-m momentsos solve --min α --st α>=2"  # noqa: RUF001
PACKAGE = Path(ms.__file__).parent


def python(source, *arguments, **keywords):
    command = [sys.executable, "-c", source, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=300, **keywords)


PRESSING_AT_IMPORT = """
import runpy, signal, sys
sys.addaudithook(
    lambda event, args: event == "import" and args[0] == "numpy"
    and signal.raise_signal(signal.SIGINT)
)
runpy.run_module(sys.argv.pop(1), run_name="__main__")
"""


@pytest.mark.parametrize("program", ["momentsos", "nnpop"])
def test_ctrl_c_while_a_command_starts(program, ctrl_c):
    run = python(PRESSING_AT_IMPORT, program, "--help")
    assert (run.returncode, run.stderr) == (-signal.SIGINT, "")


def test_ctrl_c_waits_for_an_import(write, monkeypatch, ctrl_c):
    path = write("pressing.py", "import signal\nsignal.raise_signal(signal.SIGINT)\nwhole = True")
    monkeypatch.syspath_prepend(path.parent)

    def work():
        with safe_interrupts():
            __import__("pressing")
            threading.Event().wait(60)

    with pytest.raises(KeyboardInterrupt):
        work()
    assert sys.modules.pop("pressing").whole
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler


def test_ctrl_c_waits_for_the_compiler(write, monkeypatch, ctrl_c):
    """Numba would lose an exception in this callback, print it, and then fail."""
    from numba.core.codegen import JITCodeLibrary

    monkeypatch.syspath_prepend(write("doubling.py", "def double(n): return 2 * n").parent)
    double = kernel()(__import__("doubling").double)
    finalize, calls = JITCodeLibrary._finalize_specific, []

    def pressing(library):
        calls.append(library)
        signal.raise_signal(signal.SIGINT)
        finalize(library)

    def work():
        with safe_interrupts():
            double(1)
            threading.Event().wait(60)

    monkeypatch.setattr(JITCodeLibrary, "_finalize_specific", pressing)
    with pytest.raises(KeyboardInterrupt):
        work()
    assert calls
    assert len(double.signatures) == 1


HELD_UP = """
import hashlib, os, signal, sys, threading
from unittest.mock import patch
import momentsos as ms
from momentsos.files.output import writing
from momentsos.runtime import interrupts, launch

def solve(problem, progress, **options):
    progress(ms.Progress("order 1", 0.0, ms.Sense.MINIMIZE, -2.5, 7.0))
    with writing(sys.argv[-1]):
        threading.Timer(0.3, os.kill, [os.getpid(), signal.SIGINT]).start()
        hashlib.pbkdf2_hmac("sha256", b"one long native call", b"", 2**31 - 1)

interrupts._PATIENCE_SECONDS = 0.05
with patch("momentsos.search.api.solve", solve):
    launch.launch("momentsos.cli.main")
"""


def test_a_native_call_cannot_hold_up_ctrl_c(tmp_path, ctrl_c):
    run = python(HELD_UP, "solve", "--min", "x", "--certificate", tmp_path / "proof")
    assert (run.returncode, run.stdout) == (130, "")
    assert "bound -2.5  value 7" in run.stderr
    assert "Interrupted" in run.stderr
    assert not list(tmp_path.iterdir())


def test_ctrl_c_that_is_delivered_forces_no_exit(monkeypatch, ctrl_c):
    waits = []
    wait = interrupts._delivered.wait
    monkeypatch.setattr(interrupts._delivered, "wait", lambda _: waits.append(wait(60)) or True)
    interrupts._delivered.clear()
    with safe_interrupts(), interrupts.forced_exit():
        with pytest.raises(KeyboardInterrupt):
            signal.raise_signal(signal.SIGINT)
        while not waits:
            threading.Event().wait(0.01)
    assert waits == [True]


def test_ctrl_c_in_check_is_not_a_verdict(monkeypatch):
    interrupted = Mock(side_effect=KeyboardInterrupt)
    monkeypatch.setattr("momentsos.proof.check.recheck", interrupted)
    outcome = CliRunner().invoke(main, ["check", "proof"])
    interrupted.assert_called_once()
    assert (outcome.exit_code, outcome.stdout) == (130, "")


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (f"{SOLVE} >/dev/full", 2, "No space left"),
        (f"{SOLVE} <&- >&- 2>&-", 0, ""),
        ("-m momentsos --help >/dev/full", 2, "No space left"),
        ("-m momentsos check absent 2>/dev/full", 2, ""),
    ],
)
def test_full_and_closed_streams(arguments, status, message):
    line = f"'{sys.executable}' " + arguments.replace(">=", r"\>=")
    run = subprocess.run(line, shell=True, capture_output=True, text=True)
    assert run.returncode == status
    assert message in run.stderr
    assert "Traceback" not in run.stderr
    assert "Exception" not in run.stderr


def test_a_reader_that_has_gone_is_no_failed_check():
    source, sink = os.pipe()
    os.close(source)
    run = subprocess.run([sys.executable, *SOLVE.split()], stdout=sink, stderr=subprocess.PIPE)
    os.close(sink)
    assert run.returncode == 141
    assert b"Error" not in run.stderr


def test_a_console_without_greek_letters():
    outcome = CliRunner(charset="cp1252").invoke(main, SOLVE.split()[2:])
    assert outcome.exit_code == 0
    assert r"\u03b1 = 2" in outcome.stdout


@pytest.mark.parametrize("name", [os.fsdecode(b"caf\xe9"), "a\x1b[2J\x9b\r\nstatus optimal\u202e"])
def test_odd_file_names_are_escaped(name, write, tmp_path):
    model = write(f"{name}.lp", "Minimize\n obj: x\nSubject To\n c: x >= 2\nEnd\n")
    for words, status in [
        (["export", model, "-o", tmp_path / f"{name}.json"], 0),
        (["solve", model, "--certificate", tmp_path / name], 0),
        (["check", tmp_path / name, "--problem", model], 0),
        (["solve", f"{name}.absent.lp"], 2),
        (["solve", model, name], 2),
    ]:
        outcome = CliRunner().invoke(main, list(map(str, words)), color=True)
        assert outcome.exit_code == status, outcome.output
        assert outcome.stdout_bytes.replace(b"\n", b"").decode().isprintable()
        assert outcome.stderr_bytes.replace(b"\n", b"").decode().isprintable()
        assert "\nstatus optimal" not in outcome.output


def test_a_read_only_install_with_no_home(tmp_path):
    """Files stand where the folders would go, which stops root too."""
    copy = tmp_path / "momentsos"
    shutil.copytree(PACKAGE, copy, ignore=shutil.ignore_patterns("__pycache__"))
    for folder in [copy, *(path for path in copy.rglob("*") if path.is_dir())]:
        (folder / "__pycache__").touch()
    nowhere = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], os.devnull)
    source = (
        "import momentsos.sdp.interior.multifrontal, momentsos.sdp.mixing.solver\n"
        "import numpy, momentsos.heuristics.annealing, momentsos.tighten.separation\n"
        "from momentsos.linalg import ordering; from momentsos.runtime import jit\n"
        "print(jit.__file__, len(ordering._with_room(numpy.arange(3), 2)))"
    )
    run = python(source, cwd=tmp_path, env=os.environ | nowhere)
    assert run.stdout.split() == [str(copy / "runtime" / "jit.py"), "3"], run.stderr


def test_a_kernel_runs_when_its_cache_cannot_be_saved(write, monkeypatch):
    monkeypatch.syspath_prepend(write("tripling.py", "def triple(n): return 3 * n").parent)
    full = Mock(side_effect=OSError("No space left on device"))
    monkeypatch.setattr("numba.core.caching.IndexDataCacheFile.save", full)
    assert kernel()(__import__("tripling").triple)(2) == 6
    full.assert_called_once()


IN_A_POOL = """
import json, multiprocessing, time
import numpy as np
import momentsos as ms, nnpop
from momentsos.runtime import workers

def bound(_):
    x = ms.variables("x", 2)
    return ms.solve(ms.minimize(x[0] * x[1], [x @ x <= 1]), order=1, solver="sdpa").bound

def verdicts(count):
    workers._WORTH_PROCESSES = -1
    network, x = nnpop.Network([np.eye(2), np.eye(2)]), np.array([[1, 0], [0.5, 0.4], [0, 1]])
    result = nnpop.certify(network, x, [0, 0, 1], "inf", 0.1, workers=count)
    return [sample.verdict for sample in result.samples]

first = bound(0)
with multiprocessing.get_context("fork").Pool(1) as pool:
    print(json.dumps([first, *pool.map(bound, [0]), *pool.map(verdicts, [None, 2])]))
    pool.close()
    pool.join()
"""


@pytest.mark.slow
def test_sdpa_and_certify_inside_a_pool():
    pytest.importorskip("sdpap")
    run = python(IN_A_POOL)
    assert "Traceback" not in run.stderr
    before, inside, *verdicts = json.loads(run.stdout)
    assert [before, inside] == pytest.approx([-0.5, -0.5], abs=1e-5)
    assert verdicts == [["robust", "falsified", "robust"]] * 2


BUSY_WORKERS = """
import ctypes, os
from momentsos.runtime import workers

def hold_the_lock(_):
    os.write(1, b"busy\\n")
    ctypes.PyDLL(None).sleep(600)

workers._WORTH_PROCESSES = -1
list(workers.Workers(2).each(hold_the_lock, [0, 1]))
"""


def test_sigterm_leaves_no_workers():
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with psutil.Popen([sys.executable, "-c", BUSY_WORKERS], **pipes) as process:
        assert [process.stdout.readline() for _ in range(2)] == [b"busy\n"] * 2
        children = process.children(recursive=True)
        process.terminate()
        try:
            # The pipes close once the last process that holds them has ended.
            assert process.communicate(timeout=60) == (b"", b"")
        finally:
            for child in children:
                with suppress(psutil.NoSuchProcess):
                    child.kill()
    assert len(children) >= 2


@pytest.mark.parametrize(("limit", "expected"), [("", 12), ("3", 3), ("40", 12)])
def test_all_cores_are_used_when_no_blas_is_visible(limit, expected, monkeypatch):
    controller = Mock(return_value=threads.ThreadpoolController().select(user_api="none"))
    monkeypatch.setattr(threads, "_controller", controller)
    monkeypatch.setattr(loky, "cpu_count", cores := Mock(return_value=12))
    monkeypatch.delenv("VECLIB_MAXIMUM_THREADS", raising=False)
    monkeypatch.setenv("OMP_NUM_THREADS", limit)
    assert threads.thread_count.__wrapped__() == expected
    controller.assert_called()
    cores.assert_called()


@pytest.mark.parametrize(
    ("extra", "package"), [("plot", "matplotlib"), ("dask", "dask["), ("cuda", "cupy-cuda12x")]
)
def test_advice_names_the_missing_package_and_not_this_one(extra, package):
    advice = str(missing_extra("this", "that", extra))
    assert package in advice
    assert "momentsos" not in advice
