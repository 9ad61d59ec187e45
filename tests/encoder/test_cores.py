import os

import pytest

from egzsl_daemon.encoder import cores

CGROUP = "sys/fs/cgroup"


@pytest.mark.parametrize(
    ("files", "quotas"),
    [
        ({}, []),
        ({f"{CGROUP}/cpu.max": "max 100000"}, []),
        ({f"{CGROUP}/cpu.max": "150000 100000"}, [1.5]),
        ({f"{CGROUP}/cpu/cpu.cfs_quota_us": "-1", f"{CGROUP}/cpu/cpu.cfs_period_us": "10"}, []),
        ({f"{CGROUP}/cpu/cpu.cfs_quota_us": "30", f"{CGROUP}/cpu/cpu.cfs_period_us": "10"}, [3]),
        (
            {
                "proc/self/cgroup": "0::/system.slice/egzsl.service\n",
                f"{CGROUP}/system.slice/cpu.max": "200000 100000",
                f"{CGROUP}/system.slice/egzsl.service/cpu.max": "400000 100000",
            },
            [2, 4],
        ),
    ],
)
def test_quotas_are_read_from_both_kinds_of_control_group(tmp_path, files, quotas):
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert sorted(cores.cpu_quotas(tmp_path)) == quotas


@pytest.mark.parametrize(("quotas", "usable"), [([], 6), ([0.5], 1), ([16, 2.5], 3), ([16], 6)])
def test_the_lesser_of_affinity_and_quota_counts(monkeypatch, quotas, usable):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(6)), raising=False)
    monkeypatch.setattr(cores, "cpu_quotas", lambda _: quotas)
    assert cores.usable_cores() == usable
