"""What the machine offers, read from made-up trees of /proc and /sys."""

import math
from types import SimpleNamespace

import psutil
import pytest

from momentsos.runtime import machine

TOTAL = psutil.virtual_memory().total
VERSION_1 = "4:memory:/job\n2:cpu,cpuacct:/job\n1:cpuset:/other\n"


def tree(root, listing, files):
    named = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in ({"proc/self/cgroup": listing} | named).items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(f"{text}\n" if name in named else text)
    return root


@pytest.mark.parametrize(
    ("listing", "files", "expected"),
    [
        ("0::/\n", {"memory.max": "5000"}, 5000),
        ("0::/a/b\n", {"a/b/memory.max": "max", "a/memory.max": "7000"}, 7000),
        ("0::/a\n", {"a/memory.max": "max", "b/memory.max": "7000"}, TOTAL),
        (VERSION_1, {"memory/job/memory.limit_in_bytes": "9000"}, 9000),
        (VERSION_1, {"memory/memory.limit_in_bytes": str(2**63 - 4096)}, TOTAL),
    ],
)
def test_the_memory_is_the_least_limit(listing, files, expected, tmp_path):
    assert machine.memory_bytes(tree(tmp_path, listing, files)) == expected


def of_version_1(quota):
    return {"cpu,cpuacct/job/cpu.cfs_quota_us": quota, "cpu,cpuacct/job/cpu.cfs_period_us": 100000}


@pytest.mark.parametrize(
    ("listing", "files", "expected"),
    [
        ("0::/\n", {"cpu.max": "150000 100000"}, 2),
        ("0::/\n", {"cpu.max": "10000 100000"}, 1),
        ("0::/a/b\n", {"a/b/cpu.max": "800000 100000", "a/cpu.max": "300000 100000"}, 3),
        ("0::/a\n", {"a/cpu.max": "max 100000"}, math.inf),
        (VERSION_1, of_version_1(400000), 4),
        (VERSION_1, of_version_1(-1), math.inf),
    ],
)
def test_the_quota_is_the_least_limit_rounded_up(listing, files, expected, tmp_path):
    assert machine.cpu_quota(tree(tmp_path, listing, files)) == expected


def test_a_system_without_control_groups_has_no_limits(tmp_path):
    assert (machine.memory_bytes(tmp_path), machine.cpu_quota(tmp_path)) == (TOTAL, math.inf)


def test_only_the_work_of_others_takes_cores_away(monkeypatch):
    now = SimpleNamespace(wall=0.0, ours=0.0, busy=0.0)
    clocks = SimpleNamespace(perf_counter=lambda: now.wall, process_time=lambda: now.ours)
    monkeypatch.setattr(machine, "time", clocks)
    monkeypatch.setattr(machine, "sys", SimpleNamespace(platform="other"))
    monkeypatch.setattr(machine, "os", SimpleNamespace(cpu_count=lambda: 4))
    monkeypatch.setattr(
        psutil, "cpu_times", lambda percpu: [SimpleNamespace(user=now.busy / 4, system=0.0)] * 4
    )
    load = machine.Load()
    for ours, others, expected in [(4, 0, 4), (2, 2, 2), (0.2, 3.8, 1), (1, 0.3, 4)]:
        now.wall += 1
        now.ours += ours
        now.busy += ours + others
        assert load.free_cores() == expected
