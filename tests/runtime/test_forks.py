"""A forked process inherits no pause and no lock from threads that it does not have."""

import os
import subprocess
import sys

import pytest

SCRIPT = """
import os, signal, threading, time
from momentsos.runtime import threads
from momentsos.runtime.clock import CLOCK

is_holding, may_end = threading.Event(), threading.Event()

def hold():
    CLOCK.pause()
    with CLOCK._lock, threads._LIMITS._lock:
        is_holding.set()
        may_end.wait()

threading.Thread(target=hold).start()
is_holding.wait()
if not os.fork():
    signal.alarm(10)
    with threads.one_thread():
        first = CLOCK.read()
        time.sleep(0.01)
        print(CLOCK.read() > first, flush=True)
    os._exit(0)
may_end.set()
os.wait()
"""


@pytest.mark.skipif(not hasattr(os, "fork"), reason="this system cannot fork")
def test_the_clock_runs_in_a_child_that_was_forked_during_a_compilation():
    done = subprocess.run([sys.executable, "-c", SCRIPT], capture_output=True, text=True)
    assert done.stdout.strip() == "True"
